import { createBadge } from '../badge.js'
import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatTime } from '../format.js'
import { createActions } from './actions.js'
import { createLedger } from './ledger.js'
import { createProgress } from './progress.js'
import { createQueue } from './queue.js'

export function createPanel(context: Context, isQuiet: () => boolean): HTMLElement {
  const heading = element('h2', { id: 'heading', tabindex: '-1' })
  const oldest = element('p', { class: 'note', part: 'oldest' })
  const problemHelp = element('p')
  const problemText = element('p', { class: 'note', lang: 'en' })
  const problem = element('div', { class: 'problem', part: 'problem' }, problemHelp, problemText)
  // The heading takes the focus. On the next row, a second press of Enter would act on an operation that was never
  // chosen.
  const actions = createActions(context, () => heading.focus({ preventScroll: true }))
  const retry = button('retry', actions.retry)
  const save = button('export', actions.save)
  const panel = element(
    'section',
    { class: 'panel', part: 'panel', 'aria-labelledby': 'heading' },
    element('div', { class: 'top' }, heading, createBadge(context, isQuiet)),
    oldest,
    element('div', { class: 'actions' }, retry, save),
    problem,
    actions.message,
    createProgress(context),
    createQueue(context, 'reviews', actions),
    createQueue(context, 'stuck', actions),
    createQueue(context, 'queue', actions),
    createLedger(context, actions),
    ...actions.dialogs,
  )

  context.onChange(() => {
    const { strings } = context
    const { status } = context.outbox
    panel.lang = strings.locale
    setText(heading, strings.outbox)
    setText(oldest, status.oldestAt === undefined ? '' : strings.oldest(formatTime(status.oldestAt, strings)))
    setText(retry, strings.retryNow)
    setText(save, strings.exportJson)
    setText(problemHelp, strings.problemHelp)
    setText(problemText, status.problem ?? '')
    problem.hidden = !status.problem
  })
  return panel
}
