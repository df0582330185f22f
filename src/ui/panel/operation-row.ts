import type { Operation } from '../../index.js'
import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatBytes, formatCount, formatTime, formatWait } from '../format.js'
import { numberOf } from '../names.js'
import { reviewTitle } from '../review/words.js'
import { statusWordsOf } from '../server-words.js'
import type { Strings } from '../strings/strings.js'
import { reasonsOf } from '../stuck.js'
import type { Row } from './rows.js'

const LARGE_BYTES = 100_000

export interface OperationActions {
  review(operation: Operation): void
  cancel(operation: Operation): void
}

function stateOf(operation: Operation): 'needsReview' | 'cancelling' | 'stuck' | 'sending' | 'waiting' {
  if (operation.status === 'needs_review') return 'needsReview'
  if (operation.cancelling) return 'cancelling'
  if (operation.stuck) return 'stuck'
  return operation.status === 'sending' ? 'sending' : 'waiting'
}

function detailOf(operation: Operation, strings: Strings): string {
  const { review, size, progress } = operation
  if (review)
    return [reviewTitle(operation, review, strings), statusWordsOf(review.response, strings)]
      .filter(Boolean)
      .join(' · ')
  const { lastFailure, nextAttemptAt } = operation
  // A turn that follows another request's end has no time.
  const waitMs =
    operation.status === 'pending' && Number.isFinite(nextAttemptAt) ? nextAttemptAt - Date.now() : 0
  const awaited = operation.waitingFor?.cause !== 'earlier' && operation.waitingFor?.operationId
  const parts = [
    formatTime(operation.createdAt, strings),
    size >= LARGE_BYTES && !progress && formatBytes(size, strings),
    ...reasonsOf(operation, strings),
    awaited && numberOf(awaited),
    waitMs > 0 && strings.nextRetry(formatWait(waitMs, strings)),
    operation.retryCount > 0 && strings.failedAttempts(formatCount(operation.retryCount, strings)),
    lastFailure?.status && `HTTP ${lastFailure.status}`,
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
  const uploadText = element('span')
  const uploadBar = element('progress', { part: 'progress upload' })
  const upload = element('label', { class: 'progress' }, uploadText, uploadBar)
  const node = element('li', { part: 'operation' }, label, state, detail, review, cancel, upload)

  function drawUpload({ progress, review }: Operation, strings: Strings): void {
    upload.hidden = !progress || !!review
    if (!progress) return
    const { sentBytes, totalBytes } = progress
    uploadBar.max = totalBytes
    uploadBar.value = sentBytes
    setText(uploadText, strings.uploaded(formatBytes(sentBytes, strings), formatBytes(totalBytes, strings)))
  }

  function draw(operation: Operation): void {
    shown = operation
    const { strings } = context
    const name = context.labelOf(operation)
    const needsReview = operation.status === 'needs_review'
    setText(label, name)
    label.dataset.number = numberOf(operation.operationId)
    for (const control of [review, cancel]) control.setAttribute('aria-description', label.dataset.number)
    setText(state, strings[stateOf(operation)])
    state.dataset.tone = needsReview || operation.stuck ? 'danger' : 'warning'
    setText(detail, detailOf(operation, strings))
    detail.title = operation.lastError ?? ''
    drawUpload(operation, strings)
    setText(review, strings.review)
    review.ariaLabel = `${strings.review}: ${name}`
    review.hidden = !needsReview
    setText(cancel, strings.cancel)
    cancel.ariaLabel = `${strings.cancel}: ${name}`
    cancel.hidden = needsReview || operation.cancelling
  }
  return { node, draw }
}
