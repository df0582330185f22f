import type { Operation } from '../../index.js'
import { createBadge } from '../badge.js'
import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatFailure } from '../format.js'
import { createDialog } from '../review/dialog.js'
import { downloadExport } from './export.js'
import { createLedger } from './ledger.js'
import { createProgress } from './progress.js'
import { createQueue } from './queue.js'

const CANCEL_ANSWERS = {
  cancelled: 'cancelDone',
  too_late: 'cancelTooLate',
  unknown: 'cancelUnknown',
} as const

export function createPanel(context: Context, isQuiet: () => boolean): HTMLElement {
  const { outbox } = context
  const heading = element('h2', { id: 'heading', tabindex: '-1' })
  const message = element('p', { class: 'message', part: 'message', role: 'status' })
  const problem = element('p', { class: 'message', part: 'problem' })
  const dialog = createDialog(context)
  const onError = (error: unknown): void => setText(message, formatFailure(error, context.strings))

  function act(action: () => Promise<void>): void {
    setText(message, '')
    action().catch(onError)
  }

  const handlers = {
    onError,
    // Not the next row: a second press of Enter would cancel an operation that was never chosen.
    onFocusLost: () => heading.focus({ preventScroll: true }),
    review: (operation: Operation) => act(async () => dialog.show(operation)),
    cancel: ({ operationId }: Operation) =>
      act(async () => setText(message, context.strings[CANCEL_ANSWERS[await outbox.cancel(operationId)]])),
  }
  const retry = button('retry', () => act(() => outbox.flush()))
  const save = button('export', () => act(() => downloadExport(outbox)))
  const panel = element(
    'section',
    { class: 'panel', part: 'panel', 'aria-labelledby': 'heading' },
    element('div', { class: 'top' }, heading, createBadge(context, isQuiet)),
    element('div', { class: 'actions' }, retry, save),
    problem,
    message,
    createProgress(context),
    createQueue(context, { ...handlers, needsReview: true }),
    createQueue(context, { ...handlers, needsReview: false }),
    createLedger(context, handlers),
    dialog.node,
  )

  context.onChange(() => {
    const { strings } = context
    panel.lang = strings.locale
    setText(heading, strings.outbox)
    setText(retry, strings.retryNow)
    setText(save, strings.exportJson)
    setText(problem, outbox.status.problem ?? '')
  })
  return panel
}
