import type { Operation } from '../../index.js'
import type { Context } from '../context.js'
import { element, setText } from '../dom.js'
import { formatCount, formatFailure } from '../format.js'
import { numberOf } from '../names.js'
import { createDialog } from '../review/dialog.js'
import type { Strings } from '../strings/strings.js'
import { alikeConfirmation, listAlike, sendAgain } from './alike.js'
import { CANCEL_ANSWERS, cancelAnswerIn, cancelBound, planCancel } from './cancel.js'
import { createConfirmer } from './confirm.js'
import { downloadExport } from './export.js'

type Words = (strings: Strings) => string
/** Shows the result of an action. A pending result stays until the next one. */
type Say = (words: Words, options?: { isPending: boolean }) => void

const TIME_TO_READ_MS = 5000

/** What the panel's buttons do, and the line that says how the last one went. */
export function createActions(context: Context, onFocusLost: () => void) {
  const { outbox, signal } = context
  const message = element('p', { class: 'message', part: 'message', role: 'status' })
  const dialog = createDialog(context, onFocusLost)
  const confirmer = createConfirmer(context, onFocusLost)
  let said: { words: Words; staleAt: number } | undefined
  let queued = 0
  let actionCount = 0
  let isAsking = false

  function show(words: Words | undefined, { isPending = false } = {}): void {
    said = words && { words, staleAt: isPending ? Infinity : Date.now() + TIME_TO_READ_MS }
    setText(message, words?.(context.strings) ?? '')
  }
  const onError = (error: unknown): void => show((strings) => formatFailure(error, strings))

  // A result must not stand above the receipts of later writes, as if it were theirs.
  context.onChange((receipts) => {
    const { pending, sending, needsReview } = outbox.status
    const hasGrown = pending + sending + needsReview > queued
    queued = pending + sending + needsReview
    if (!said) return
    const isStale = hasGrown ? said.staleAt < Infinity : receipts.length > 0 && said.staleAt < Date.now()
    if (isStale) show(undefined)
    else setText(message, said.words(context.strings))
  })

  /** Only the latest action may report a result, but any may report a failure. */
  function act(action: (say: Say) => Promise<void>): void {
    if (isAsking) return
    const own = ++actionCount
    show(undefined)
    action((...result) => own === actionCount && show(...result)).catch(
      (error) => signal.aborted || onError(error),
    )
  }

  /** Preparing a question reads the queue, and a press in that time must not ask a second one. */
  async function alone<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
    isAsking = true
    return ask().finally(() => {
      isAsking = false
    })
  }

  async function cancel(operation: Operation, say: Say): Promise<void> {
    const { operationId } = operation
    const bound = await alone(async () => {
      const plan = await planCancel(context, operation)
      const agreement = await confirmer.ask(plan.confirmation)
      return agreement && (agreement === 'all' ? plan.bound : [])
    })
    if (!bound) return
    const named =
      (answer: keyof typeof CANCEL_ANSWERS): Words =>
      (strings) =>
        `${numberOf(operationId)} ${context.labelOf(operation)}: ${strings[CANCEL_ANSWERS[answer]]}`
    let answer: keyof typeof CANCEL_ANSWERS | undefined = await outbox.cancel(operationId)
    if (answer === 'unknown') {
      say(named(answer), { isPending: true })
      answer = cancelAnswerIn(await outbox.settled(operationId, { signal }))
    }
    if (answer === 'cancelled') await cancelBound(outbox, bound)
    say(answer ? named(answer) : () => '')
  }

  async function sendAlike(example: Operation, say: Say): Promise<void> {
    const agreed = await alone(async () => {
      const alike = await listAlike(outbox, example)
      return alike.length > 0 && (await confirmer.ask(alikeConfirmation(context, alike))) && alike
    })
    if (!agreed) return
    const count = await sendAgain(outbox, agreed)
    say((strings) => strings.sentAgain(formatCount(count, strings)))
  }

  return {
    message,
    dialogs: [dialog.node, confirmer.node],
    onError,
    onFocusLost,
    retry: () => act(() => outbox.flush()),
    save: () => act(() => downloadExport(outbox)),
    review: (operation: Operation) => act(async () => dialog.show(operation)),
    cancel: (operation: Operation) => act((say) => cancel(operation, say)),
    sendAlike: (example: Operation) => act((say) => sendAlike(example, say)),
  }
}
