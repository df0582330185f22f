import type { Receipt } from '../../index.js'
import { type Context, spacedRead } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatTime } from '../format.js'
import { numberOf } from '../names.js'
import { serverWords, statusWordsOf } from '../server-words.js'
import { createRows, type Row } from './rows.js'

const STEP = 20

function outcomeOf({
  outcome,
  operationId,
  proposal,
}: Receipt): Receipt['outcome'] | 'approved' | 'declined' {
  if (proposal?.proposalId !== operationId) return outcome
  return proposal.answer === 'declined' ? 'declined' : 'approved'
}

function createReceiptRow(context: Context): Row<Receipt> {
  const label = element('bdi', { class: 'label' })
  const outcome = element('span', { class: 'chip', part: 'state' })
  const detail = element('span', { class: 'detail' })
  return {
    node: element('li', { part: 'receipt' }, label, outcome, detail),
    draw(receipt) {
      const time = formatTime(receipt.settledAt, context.strings)
      setText(label, context.labelOf(receipt))
      label.dataset.number = numberOf(receipt.operationId)
      setText(outcome, context.strings[outcomeOf(receipt)])
      outcome.dataset.tone = receipt.outcome === 'committed' ? 'success' : 'neutral'
      const { response, inDoubt, byPerson } = receipt
      const doubt = byPerson ? context.strings.saidArrived : inDoubt && context.strings.mayHaveArrived
      const refusal =
        response &&
        response.status >= 400 &&
        (serverWords(response) ?? statusWordsOf(response, context.strings))
      setText(detail, [time, doubt, refusal].filter(Boolean).join(' · '))
    },
  }
}

/** The latest receipts, newest first. */
export function createLedger(
  context: Context,
  { onError, onFocusLost }: { onError(error: unknown): void; onFocusLost(): void },
): HTMLElement {
  let limit = STEP
  const heading = element('h3')
  const empty = element('p', { class: 'note' })
  const rows = createRows<Receipt>(
    'receipts',
    ({ operationId }) => operationId,
    () => createReceiptRow(context),
    onFocusLost,
  )
  const more = button('more', () => {
    limit += STEP
    rows.node.focus()
    void refresh()
  })
  const section = element('div', { part: 'ledger', hidden: '' }, heading, empty, rows.node, more)

  async function read(): Promise<void> {
    const shownCount = limit
    const receipts = await context.outbox.receipts({ limit: shownCount + 1 })
    const { strings } = context
    setText(heading, strings.ledger)
    setText(empty, strings.emptyLedger)
    setText(more, strings.showMore)
    rows.draw(receipts.slice(-shownCount).reverse(), strings.ledger)
    empty.hidden = receipts.length > 0
    more.hidden = receipts.length <= shownCount
    section.hidden = false
  }

  const refresh = spacedRead(context, read, onError)
  context.onChange(refresh)
  return section
}
