import { CANCEL_UNCONFIRMED } from '../core/lanes.js'
import type { ReceiptRecord } from '../core/records.js'
import type { Context } from './context.js'
import { finish } from './ledger.js'
import { post } from './messages.js'
import { unknownOperation } from './queue.js'
import { isRefusal } from './review.js'
import type { Runner } from './runner.js'
import type { Transaction } from './transaction.js'

type Answer = 'cancelled' | 'too_late' | 'unknown'

function answerFrom({ outcome, inDoubt }: ReceiptRecord): Answer {
  if (outcome === 'committed' || outcome === 'replaced') return 'too_late'
  return inDoubt ? 'unknown' : 'cancelled'
}

/** Gives the answer where this device can, or `undefined` once a cancel is stored for the server. */
async function requestCancel(tx: Transaction, operationId: string): Promise<Answer | undefined> {
  const operation = await tx.operation(operationId)
  if (!operation) {
    const receipt = await tx.store.get('receipts', operationId)
    if (receipt) return answerFrom(receipt)
    throw unknownOperation(operationId)
  }
  const lane = await tx.lane(operation.entityId)
  const attempt = lane.attempts[operationId]
  if (!attempt?.first || (attempt.review && isRefusal(attempt.review))) {
    await finish(tx, operation, { outcome: 'cancelled', conflictReason: attempt?.review?.explanation })
    return 'cancelled'
  }
  attempt.cancel = true
  tx.reopen(lane)
  if (attempt.guarantee === 'holdpost') {
    attempt.review = undefined
    return
  }
  if (!attempt.inFlight) attempt.review ??= CANCEL_UNCONFIRMED
  return 'unknown'
}

export async function cancel(context: Context, runner: Runner, operationId: string): Promise<Answer> {
  const { database, notifier, guard } = context
  const answer = await database.write((tx) => requestCancel(tx, operationId))
  if (answer !== 'cancelled' && answer !== 'too_late') {
    runner.abort(operationId)
    post(context, { abort: operationId })
  }
  if (answer) return answer
  // Offline, the runner comes to rest first. The cancel stays stored, and the receipt will tell.
  guard.hurry()
  const waiting = new AbortController()
  await Promise.race([notifier.settled(operationId, waiting.signal), runner.rested()])
  waiting.abort()
  const receipt = await database.read((tx) => tx.store.get('receipts', operationId))
  return receipt ? answerFrom(receipt) : 'unknown'
}
