import type { Operation, Outbox, Receipt } from '../../index.js'
import type { Context } from '../context.js'
import { createFiles } from '../files.js'
import { formatCount } from '../format.js'
import { namesOf } from '../names.js'
import { dependantsOf } from '../waiting.js'
import type { Confirmation } from './confirm.js'

export const CANCEL_ANSWERS = {
  cancelled: 'cancelDone',
  too_late: 'cancelTooLate',
  unknown: 'cancelUnknown',
} as const

/** What a receipt says of a cancel that was not confirmed. Nothing, if the person sent it again after all. */
export function cancelAnswerIn({ outcome, inDoubt }: Receipt): keyof typeof CANCEL_ANSWERS | undefined {
  if (outcome === 'replaced') return undefined
  if (outcome === 'committed') return 'too_late'
  return inDoubt ? 'unknown' : 'cancelled'
}

/** The dependants that are cancelled with `target`: what an upload is for, and the later saves of a new record. */
function boundTo(target: Operation, dependants: Operation[]): Operation[] {
  if (!target.creates) return []
  return dependants.filter(({ entityId, dependsOn }) =>
    target.progress ? dependsOn?.includes(target.operationId) : entityId === target.entityId,
  )
}

/**
 * A cancel is asked about, and never delayed for an undo: the write could leave meanwhile, and a reload would
 * lose the cancel. Submitting it anew would lose its place, its condition and its dependants.
 */
export async function planCancel(
  context: Context,
  target: Operation,
): Promise<{ confirmation: Confirmation; bound: Operation[] }> {
  const queue = await context.outbox.list()
  const { strings, labelOf } = context
  const dependants = dependantsOf(target, queue)
  const bound = boundTo(target, dependants)
  const [isDependant, isBound] = [new Set(dependants), new Set(bound)]
  const heldBack = dependants.filter((other) => !isBound.has(other))
  const lane = queue.filter((other) => other.entityId === target.entityId && !isDependant.has(other))
  const hasLater = lane.some(({ operationId }) => operationId > target.operationId)
  const isCreate = target.creates ? !target.progress : target.baseRevision === null && lane.length === 1
  const notes = [
    isCreate && { text: strings.cancelCreates },
    bound.length > 0 && { text: strings.cancelBound, names: namesOf(context, bound) },
    heldBack.length > 0 && { text: strings.cancelDependants, names: namesOf(context, heldBack) },
    hasLater && { text: strings.cancelLater },
  ]
  const confirmation = {
    subject: labelOf(target),
    operationId: target.operationId,
    title: strings.cancelTitle,
    help: target.mayHaveBeenSent ? strings.cancelSentHelp : strings.cancelHelp,
    files: await createFiles(context, target),
    notes: notes.filter((note) => note !== false),
    confirmLabel: bound.length
      ? strings.cancelAll(formatCount(bound.length + 1, strings))
      : strings.cancelConfirm,
    lesserLabel: bound.length ? strings.cancelOnlyThis : undefined,
    keepLabel: strings.cancelKeep,
  }
  return { confirmation, bound }
}

/** Once their parent has gone, a draft's later save may take the place of an earlier one, under a new id. */
export async function cancelBound(outbox: Outbox, bound: Operation[]): Promise<void> {
  for (const { operationId } of [...bound].reverse()) {
    let id: string | undefined = operationId
    while (id && (await outbox.cancel(id)) === 'too_late') id = (await outbox.receipt(id))?.replacedBy
  }
}
