import { isAtLastChunk } from '../../core/chunks.js'
import { unknownOperation } from '../../core/errors.js'
import { answersCancel } from '../../core/readiness.js'
import type { ReceiptRecord } from '../../core/records.js'
import { CANCEL_UNCONFIRMED, isRefusal } from '../../core/reviews.js'
import { finish } from '../ledger/finish.js'
import type { Transaction } from '../store/transaction.js'
import { leavingReview } from './chains.js'

export type CancelAnswer = 'cancelled' | 'too_late' | 'unknown'

export function cancelAnswerFrom({ outcome, inDoubt }: ReceiptRecord): CancelAnswer {
  if (outcome === 'committed' || outcome === 'replaced') return 'too_late'
  return inDoubt ? 'unknown' : 'cancelled'
}

/** Gives the answer where this device can, or `undefined` once a cancel is stored for the server. */
export async function requestCancel(tx: Transaction, operationId: string): Promise<CancelAnswer | undefined> {
  const operation = await tx.operations.get(operationId)
  if (!operation) {
    const receipt = await tx.receipts.get(operationId)
    if (receipt) return cancelAnswerFrom(receipt)
    throw unknownOperation(operationId)
  }
  const lane = await tx.lanes.get(operation.entityId)
  const attempt = lane.attempts[operationId]
  const lacksItsEnd =
    operation.file && attempt && !attempt.inFlight && !isAtLastChunk(operation.file, attempt)
  if (!attempt?.first || lacksItsEnd || (attempt.review && isRefusal(attempt.review))) {
    const review = attempt?.review
    await leavingReview(tx, [operation], review, () =>
      finish(tx, operation, { outcome: 'cancelled', conflictReason: review?.explanation }),
    )
    return 'cancelled'
  }
  attempt.cancel = true
  tx.lanes.reopen(lane)
  if (answersCancel(attempt)) {
    attempt.review = undefined
    return
  }
  // An upload that is cut short tells whether its last chunk had left.
  if (attempt.inFlight && operation.file) return
  if (!attempt.inFlight) attempt.review ??= CANCEL_UNCONFIRMED
  return 'unknown'
}
