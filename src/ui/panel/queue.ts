import type { Operation } from '../../index.js'
import { type Context, spacedRead } from '../context.js'
import { button, element, setText } from '../dom.js'
import { createOperationRow, type OperationActions } from './operation-row.js'
import { createRows } from './rows.js'

const PAGE_SIZE = 25
const COUNTDOWN_TICK_MS = 1000

interface QueueOptions extends OperationActions {
  /** Shows the reviews alone, which could otherwise sit on page 300. */
  needsReview: boolean
  onError(error: unknown): void
  onFocusLost(): void
}

/** One page of operations, so that the cost of a redraw does not grow with the queue. */
export function createQueue(context: Context, options: QueueOptions): HTMLElement {
  const { needsReview } = options
  /** The last operation of each earlier page. */
  const cursors: string[] = []
  let page: Operation[] = []
  let hasNext = false

  const heading = element('h3')
  const empty = element('p', { class: 'note', hidden: '' })
  const createRow = () => createOperationRow(context, options)
  const rows = createRows(needsReview ? 'reviews' : 'queue', createRow, options.onFocusLost)
  const previous = button('previous', () => {
    cursors.pop()
    void refresh()
  })
  const next = button('next', () => {
    const last = page.at(-1)?.operationId
    if (hasNext && last && last !== cursors.at(-1)) cursors.push(last)
    void refresh()
  })
  const pager = element('div', { class: 'actions' }, previous, next)
  const section = element('div', { hidden: '' }, heading, empty, rows.node, pager)

  function draw(): void {
    const { strings } = context
    const title = needsReview ? strings.needsReview : strings.queue
    setText(heading, title)
    setText(empty, strings.emptyQueue)
    setText(previous, strings.previousPage)
    setText(next, strings.nextPage)
    const shown = needsReview ? page : page.filter((operation) => operation.status !== 'needs_review')
    rows.draw(shown, title)
    empty.hidden = page.length > 0
    // `disabled` would throw focus away on the last page.
    previous.ariaDisabled = String(cursors.length === 0)
    next.ariaDisabled = String(!hasNext)
    pager.hidden = cursors.length === 0 && !hasNext
    section.hidden = shown.length === 0 && pager.hidden && (needsReview || page.length > 0)
  }

  async function read(): Promise<void> {
    const after = cursors.at(-1)
    const operations = await context.outbox.list({ needsReview, after, limit: PAGE_SIZE + 1 })
    if (operations.length === 0 && after) {
      cursors.pop()
      return read()
    }
    page = operations.slice(0, PAGE_SIZE)
    hasNext = operations.length > PAGE_SIZE
    draw()
  }

  const refresh = spacedRead(context, read, options.onError)
  context.onChange(refresh)
  const countdown = setInterval(() => {
    if (page.some((operation) => operation.nextAttemptAt > Date.now() - COUNTDOWN_TICK_MS)) draw()
  }, COUNTDOWN_TICK_MS)
  context.signal.addEventListener('abort', () => clearInterval(countdown))
  return section
}
