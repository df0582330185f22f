import type { Operation, Receipt } from '../../index.js'
import type { Context } from '../context.js'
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

/**
 * A cancel is asked about, and never delayed for an undo: the write could leave meanwhile, and a reload would
 * lose the cancel. Submitting it anew would lose its place, its condition and its dependants.
 */
export async function cancelConfirmation(context: Context, target: Operation): Promise<Confirmation> {
  const queue = await context.outbox.list()
  const { strings, labelOf } = context
  const dependants = dependantsOf(target, queue)
  const isDependant = new Set(dependants)
  const hasLater = queue.some(
    (other) =>
      other.entityId === target.entityId && other.operationId > target.operationId && !isDependant.has(other),
  )
  const notes = [
    dependants.length > 0 && { text: strings.cancelDependants, names: dependants.map(labelOf) },
    hasLater && { text: strings.cancelLater },
  ]
  return {
    subject: labelOf(target),
    title: strings.cancelTitle,
    help: target.mayHaveBeenSent ? strings.cancelSentHelp : strings.cancelHelp,
    notes: notes.filter((note) => note !== false),
    confirmLabel: strings.cancelConfirm,
    keepLabel: strings.cancelKeep,
  }
}
