import { backoffMs } from '../core/backoff.js'
import type { Attempt, Lane } from '../core/records.js'
import type { Context } from './context.js'
import type { Flight, Outgoing, Retry, Stop, Verdict } from './flights.js'
import { tenureOf } from './lease.js'
import { finish } from './ledger.js'
import { endsWithCaller, isRefusal, replace } from './review.js'
import type { Transaction } from './transaction.js'

/** Stores what a flight showed. A receipt counts from any tenure; all else only from the current one. */
export async function settle(
  tx: Transaction,
  context: Context,
  flight: Flight,
  verdicts: Verdict[],
): Promise<void> {
  const isCurrent = tenureOf(tx) === flight.tenure
  const entityIds = [...new Set(flight.items.map(({ operation }) => operation.entityId))]
  const lanes = await Promise.all(entityIds.map((entityId) => tx.lane(entityId)))
  const dueAt = new Map<Lane, number>()
  for (const [index, item] of flight.items.entries()) {
    const verdict = verdicts[index] as Verdict
    const lane = await tx.lane(item.operation.entityId)
    const attempt = lane.attempts[item.operation.operationId]
    if (!attempt) continue
    if ('ending' in verdict) await finish(tx, item.operation, verdict.ending)
    else if (isCurrent) {
      attempt.inFlight = false
      if ('review' in verdict || 'merged' in verdict) await stop(tx, context, item, attempt, verdict)
      else {
        const backoff = retry(tx, context, lane, attempt, verdict)
        // A cancel that cut this attempt short goes next, at once.
        const wait = attempt.cancel && item.purpose === 'send' ? 0 : backoff
        // Only the first failure in a lane sets its wait: the rest never got their turn.
        if (!dueAt.has(lane)) dueAt.set(lane, wait && tx.now + wait)
      }
    }
  }
  for (const lane of isCurrent ? lanes : []) tx.reopen(lane, dueAt.get(lane))
}

async function stop(
  tx: Transaction,
  context: Context,
  { operation }: Outgoing,
  attempt: Attempt,
  verdict: Stop,
): Promise<void> {
  const review = 'review' in verdict ? verdict.review : verdict.conflict
  attempt.review = review
  attempt.lastError = review.explanation
  if (attempt.cancel && isRefusal(review)) {
    await finish(tx, operation, { outcome: 'cancelled', conflictReason: review.explanation })
  } else if ('merged' in verdict) {
    await replace(tx, context, operation, review, { ...verdict.merged, merges: (operation.merges ?? 0) + 1 })
  } else if (context.awaitedByCaller.has(operation.operationId)) await endsWithCaller(tx, operation, review)
}

/** Notes a failed attempt, and gives how long the lane waits. */
function retry(
  tx: Transaction,
  { settings, ports }: Context,
  lane: Lane,
  attempt: Attempt,
  verdict: Retry,
): number {
  attempt.inDoubt = verdict.inDoubt ?? attempt.inDoubt
  if (!verdict.error) return 0
  attempt.lastError = verdict.error
  attempt.strikes = verdict.strike ? (attempt.strikes ?? 0) + 1 : attempt.strikes
  if (verdict.retryAfterMs) lane.notBefore = tx.now + verdict.retryAfterMs
  return backoffMs(++attempt.retryCount, settings.backoff, ports.random())
}
