import type { Operation } from '../../index.js'
import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatCount, formatTime, formatWait } from '../format.js'
import { reviewTitle } from '../review/question.js'
import type { Strings } from '../strings/strings.js'
import type { Row } from './rows.js'

export interface OperationActions {
  review(operation: Operation): void
  cancel(operation: Operation): void
}

function stateOf(operation: Operation): 'needsReview' | 'cancelling' | 'sending' | 'waiting' {
  if (operation.status === 'needs_review') return 'needsReview'
  if (operation.cancelling) return 'cancelling'
  return operation.status === 'sending' ? 'sending' : 'waiting'
}

function detailOf(operation: Operation, strings: Strings): string {
  if (operation.review) return reviewTitle(operation.review, strings)
  const waitMs = operation.status === 'pending' ? operation.nextAttemptAt - Date.now() : 0
  const parts = [
    formatTime(operation.createdAt, strings),
    // A wait for an operation that does not exist never ends by itself, so it is spelled out.
    operation.waitingFor?.operationId ? strings.waitsForAnother : operation.waitingFor?.explanation,
    waitMs > 0 && strings.nextRetry(formatWait(waitMs, strings)),
    operation.retryCount > 0 && strings.failedAttempts(formatCount(operation.retryCount, strings)),
    operation.lastError,
  ]
  return parts.filter(Boolean).join(' · ')
}

export function createOperationRow(context: Context, actions: OperationActions): Row<Operation> {
  let shown: Operation
  const label = element('bdi', { class: 'label' })
  const state = element('span', { class: 'chip', part: 'state' })
  const detail = element('span', { class: 'detail' })
  const review = button('review', () => actions.review(shown))
  const cancel = button('cancel', () => actions.cancel(shown))
  const node = element('li', { part: 'operation' }, label, state, detail, review, cancel)

  function draw(operation: Operation): void {
    shown = operation
    const { strings } = context
    const name = context.labelOf(operation)
    const needsReview = operation.status === 'needs_review'
    setText(label, name)
    setText(state, strings[stateOf(operation)])
    state.dataset.tone = needsReview ? 'danger' : 'warning'
    setText(detail, detailOf(operation, strings))
    setText(review, strings.review)
    review.ariaLabel = `${strings.review}: ${name}`
    review.hidden = !needsReview
    setText(cancel, strings.cancel)
    cancel.ariaLabel = `${strings.cancel}: ${name}`
    cancel.hidden = needsReview || operation.cancelling
  }
  return { node, draw }
}
