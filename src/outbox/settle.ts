import { backoffMs } from '../core/backoff.js'
import { withoutCredentials } from '../core/credentials.js'
import { ignore } from '../core/errors.js'
import { attemptOf } from '../core/lanes.js'
import type { Attempt, Lane, OperationRecord } from '../core/records.js'
import type { Context } from './context.js'
import type { Flight, Outgoing, Retry, Stop, Verdict } from './flights.js'
import { tenureOf } from './lease.js'
import { type Ending, finish, finishRun } from './ledger.js'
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
  const results = new Map<string, Result[]>()
  for (const [index, item] of flight.items.entries()) {
    const verdict = verdicts[index] as Verdict
    const { entityId } = item.operation
    setCredentialsAside(context, item, verdict)
    if (!results.get(entityId)?.push({ item, verdict })) results.set(entityId, [{ item, verdict }])
  }
  // Each lane is settled as its read arrives, so that a wide batch is many short tasks.
  const reads = [...results.keys()].map((entityId) => tx.lane(entityId))
  Promise.all(reads).catch(ignore)
  for (const read of reads) {
    const lane = await read
    const open =
      results.get(lane.entityId)?.filter(({ item }) => lane.attempts[item.operation.operationId]) ?? []
    if (isCurrent) await settleLane(tx, context, lane, open)
    else
      for (const { item, verdict } of open)
        if ('ending' in verdict) await finish(tx, item.operation, verdict.ending)
  }
}

interface Result {
  item: Outgoing
  verdict: Verdict
}

async function settleLane(tx: Transaction, context: Context, lane: Lane, results: Result[]): Promise<void> {
  const run: [OperationRecord, Ending][] = []
  for (const { item, verdict } of lane.mixed ? [] : results) {
    if (!('ending' in verdict)) break
    run.push([item.operation, verdict.ending])
  }
  if (run.length) await finishRun(tx, run)
  let dueAt: number | undefined
  for (const { item, verdict } of results.slice(run.length)) {
    const attempt = attemptOf(lane, item.operation.operationId)
    attempt.inFlight = false
    if ('ending' in verdict) await finish(tx, item.operation, verdict.ending)
    else if ('review' in verdict || 'merged' in verdict) await stop(tx, context, item, attempt, verdict)
    else {
      const backoff = retry(tx, context, lane, attempt, verdict)
      // A cancel that cut this attempt short goes next, at once.
      const wait = attempt.cancel && item.purpose === 'send' ? 0 : backoff
      // Only the first failure in a lane sets its wait: the rest never got their turn.
      dueAt ??= wait && tx.now + wait
    }
  }
  tx.reopen(lane, dueAt)
}

function setCredentialsAside({ awaitedByCaller }: Context, { operation }: Outgoing, verdict: Verdict): void {
  const holder = 'ending' in verdict ? verdict.ending : 'review' in verdict ? verdict.review : undefined
  if (!holder?.response) return
  const caller = awaitedByCaller.get(operation.operationId)
  if (caller) caller.headers ??= holder.response.headers
  holder.response = withoutCredentials(holder.response)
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
    const merges = (operation.merges ?? 0) + 1
    await replace(tx, context, operation, review, verdict.merged && { ...verdict.merged, merges })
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
