import { ignore } from '../../../core/errors.js'
import { attemptOf } from '../../../core/lanes.js'
import { pacesAfterRead, pacesWithout, scopesOf, slowedSince } from '../../../core/pace.js'
import type { Lane, Lapse, OperationRecord, Try } from '../../../core/records.js'
import { MAX_STORED_RESPONSE_SIZE, storable } from '../../../core/replies.js'
import type { Retry } from '../../../core/retry.js'
import { isRefusal } from '../../../core/reviews.js'
import { isLapseOver } from '../../../core/session.js'
import { endTry } from '../../../core/tries.js'
import type { Reply } from '../../../core/types.js'
import type { Post } from '../../events/messages.js'
import { type Ending, finish, finishRun } from '../../ledger/finish.js'
import type { Ports, TransportReply } from '../../ports.js'
import { answerRejection } from '../../queue/rejections.js'
import { replace } from '../../queue/review.js'
import type { Settings } from '../../settings.js'
import type { Transaction } from '../../store/transaction.js'
import { type Callers, endWithCaller } from '../callers.js'
import { noteFailure, noteRetry, noteRetryAfter, type Pacer } from '../failures.js'
import type { Flight, Outgoing, Stop, Verdict } from '../flights.js'
import { holdForSignIn, noteLapse, noteSuccess } from '../lapses.js'
import { leaseIdOf } from '../lease.js'
import { storeRewritten } from '../sending/rewrite.js'

export interface Settler extends Pacer {
  settings: Pick<Settings, 'backoff' | 'storeHeaders' | 'ledger'>
  ports: Pick<Ports, 'random' | 'uuid'>
  callers: Callers
  post: Post
}

interface Result {
  item: Outgoing
  verdict: Verdict
}

/** Takes out of the verdicts what must not or cannot be stored, and hands it to the callers who wait. */
export function trimReplies(
  { settings, callers, post }: Settler,
  flight: Flight,
  verdicts: Verdict[],
  isDiskFull?: boolean,
): void {
  const maxSize = isDiskFull ? 0 : Math.min(MAX_STORED_RESPONSE_SIZE, settings.ledger.maxBytes / 2)
  for (const [index, verdict] of verdicts.entries()) {
    const { operation } = flight.items[index] as Outgoing
    const trim = (given: Reply | undefined): Reply | undefined => {
      if (!given || given.bodyOmitted) return given
      const { original, ...plain } = given as TransportReply
      const stored = storable(original ? plain : given, settings.storeHeaders, maxSize)
      if (
        stored === given ||
        !operation.hasCaller ||
        (isDiskFull && callers.get(operation.operationId)?.reply)
      )
        return stored
      if (!callers.hand(operation.operationId, given)) post({ reply: [operation.operationId, plain] })
      return stored
    }
    const holder =
      'ending' in verdict
        ? verdict.ending
        : 'review' in verdict
          ? verdict.review
          : 'conflict' in verdict && verdict.conflict
    if (holder) holder.response = trim(holder.response)
    else if ('answer' in verdict) verdict.answer = trim(verdict.answer)
  }
}

/** Stores what a flight showed. A receipt counts from any lease; all else only from the current one. */
export async function settle(
  tx: Transaction,
  settler: Settler,
  flight: Flight,
  verdicts: Verdict[],
): Promise<void> {
  const isCurrent = leaseIdOf(tx) === flight.leaseId
  // One refused request is one lapse, however many operations it carried. The others just go again.
  const turnedAway = verdicts.findIndex((verdict) => 'lapse' in verdict && verdict.lapse)
  const all = flight.items.map((item, index): Result => {
    const verdict = verdicts[index] as Verdict
    const isNews = index === turnedAway && !isLapseOver(tx.meta, item.url, item.sessionCount)
    const goesAgain = 'lapse' in verdict && verdict.lapse && !isNews
    return { item, verdict: goesAgain ? { ...verdict, lapse: undefined, error: undefined } : verdict }
  })
  const results = new Map<string, Result[]>()
  for (const result of all) {
    const { entityId } = result.item.operation
    if (!results.get(entityId)?.push(result)) results.set(entityId, [result])
  }
  // Each lane is settled as its read arrives, so that a wide batch is many short tasks.
  const reads = [...results.keys()].map((entityId) => tx.lanes.get(entityId))
  Promise.all(reads).catch(ignore)
  if (isCurrent) await notePace(tx, settler, flight, all)
  for (const read of reads) {
    const lane = await read
    const open =
      results.get(lane.entityId)?.filter(({ item }) => lane.attempts[item.operation.operationId]) ?? []
    if (isCurrent) await settleLane(tx, settler, lane, open)
    else
      for (const { item, verdict } of open)
        if ('ending' in verdict) await finish(tx, item.operation, verdict.ending)
  }
}

/** A request counts once, however many operations it carried. */
async function notePace(tx: Transaction, settler: Settler, flight: Flight, results: Result[]): Promise<void> {
  const { meta } = tx
  // A cancel never reaches the app's handlers, so its answer says nothing of them.
  const served = results.filter(
    ({ item, verdict }) => verdict.health === 'served' && item.purpose !== 'cancel',
  )
  if (Object.keys(meta.paces).length) {
    const scopes = new Set(served.flatMap(({ item }) => scopesOf(item.url)))
    // A success that left before the failures began, and is stored only now, says nothing of them.
    const isOver = (scope: string): boolean =>
      scopes.has(scope) && flight.claimedAt >= (meta.paces[scope]?.since ?? 0)
    meta.paces = pacesWithout(meta.paces, isOver, tx.time.now)
    for (const { item, verdict } of results)
      if (item.purpose === 'poll' && verdict.status && !('error' in verdict))
        meta.paces = pacesAfterRead(meta.paces, item.url, tx.time.now)
  }
  const isTaken = ({ item, verdict }: Result): boolean =>
    settler.callers.has(item.operation.operationId) &&
    !!('review' in verdict ? verdict.review.response : 'answer' in verdict && verdict.answer)
  // What the app's own set-up holds back would else go round a backlog, with a probe for each write.
  const isHeldBack = ({ verdict }: Result): boolean =>
    'unsent' in verdict && !!verdict.unsent && !!verdict.error
  const isForbidden = ({ verdict }: Result): boolean =>
    'lapse' in verdict && verdict.lapse?.answer === 'forbidden'
  const failed = results.filter(
    (result) => result.verdict.health === 'failed' || isHeldBack(result) || isForbidden(result),
  )
  if (failed[0] && !served.length) {
    const { url, operation, unsafe } = failed[0].item
    noteFailure(tx, settler, {
      url,
      operationId: operation.operationId,
      tookUnsafeTurn: unsafe && flight.isPaced && !isHeldBack(failed[0]),
      needsNoGap: isTaken(failed[0]) || isForbidden(failed[0]),
    })
  }
  // The endpoint's wait comes beside that of a write's own URL, and so holds the origin.
  for (const { item, verdict } of failed)
    for (const url of verdict.retryAfterMs ? [item.url, verdict.endpoint] : [])
      if (url) noteRetryAfter(tx, url, verdict.retryAfterMs as number)

  // A commit that a read, a poll, `confirm` or a replay brings to light does not show that writes get through now.
  const success = served.find(
    ({ item, verdict }) =>
      'ending' in verdict &&
      verdict.ending.outcome === 'committed' &&
      item.purpose === 'send' &&
      verdict.result !== 'replayed' &&
      (verdict.status ?? 0) < 400,
  )
  if (success) await noteSuccess(tx, success.item)
}

async function settleLane(tx: Transaction, settler: Settler, lane: Lane, results: Result[]): Promise<void> {
  const run: [OperationRecord, Ending][] = []
  for (const { item, verdict } of lane.mixed ? [] : results) {
    if (!('ending' in verdict)) break
    run.push([item.operation, verdict.ending])
  }
  if (run.length) await finishRun(tx, run)
  // Only the first failure in a lane sets its wait: the rest never got their turn.
  let first: { waitMs: number; lapse?: Lapse } | undefined
  for (const { item, verdict } of results.slice(run.length)) {
    const attempt = attemptOf(lane, item.operation.operationId)
    attempt.inFlight = false
    if (verdict.result) {
      const doubt = 'review' in verdict ? verdict.review.inDoubt : (verdict as Retry).doubt
      endTry(attempt, item.try as Try, item.appGuarantee, doubt)
    }
    if ('ending' in verdict) await finish(tx, item.operation, verdict.ending)
    else if ('review' in verdict || 'merged' in verdict) await stop(tx, settler, item, lane, verdict)
    else {
      const wait = await retry(tx, settler, item, lane, verdict)
      first ??= wait
    }
  }
  // Even with no wait it goes behind the lanes that are due, or it could take every turn of a slow pace.
  tx.lanes.reopen(lane, first && tx.time.now + first.waitMs)
  if (first?.lapse && lane.state === 'ready') holdForSignIn(tx, lane, first.lapse, first.waitMs)
}

async function stop(
  tx: Transaction,
  settler: Settler,
  { operation }: Outgoing,
  lane: Lane,
  verdict: Stop,
): Promise<void> {
  const review = 'review' in verdict ? verdict.review : verdict.conflict
  const attempt = attemptOf(lane, operation.operationId)
  Object.assign(attempt, { review, lastError: review.explanation, answer: undefined, lapse: undefined })
  if (attempt.cancel && isRefusal(review)) {
    await finish(tx, operation, { outcome: 'cancelled', conflictReason: review.explanation })
  } else if ('merged' in verdict) {
    const merges = (operation.merges ?? 0) + 1
    await replace(tx, settler.ports, operation, review, verdict.merged && { ...verdict.merged, merges })
  } else if (settler.callers.has(operation.operationId)) await endWithCaller(tx, operation, attempt)
  else await answerRejection(tx, settler.ports, lane)
}

async function retry(
  tx: Transaction,
  settler: Settler,
  { operation, purpose, isFirst, url }: Outgoing,
  lane: Lane,
  verdict: Retry & Pick<Verdict, 'retryAfterMs' | 'rewritten' | 'result'>,
): Promise<{ waitMs: number; lapse?: Lapse } | undefined> {
  const { operationId } = operation
  // In a backlog, its first turn may come long after the failures began.
  if (verdict.error)
    attemptOf(lane, operationId).failingSince ??= Math.max(
      operation.editedAt,
      slowedSince(tx.meta.paces, url, tx.time.now),
    )
  const lapsed = verdict.lapse && noteLapse(tx, lane, operationId, url, verdict.lapse)
  const waitMs = noteRetry(tx, settler, lane, operationId, { ...verdict, ...lapsed })
  const attempt = attemptOf(lane, operationId)
  // An upload that is known to lack its end has had no effect, like a request that never left.
  if ((verdict.unsent && isFirst) || (verdict.progress && verdict.doubt === false)) attempt.first = undefined
  if (attempt.cancel && !attempt.first) return void (await finish(tx, operation, { outcome: 'cancelled' }))
  if (verdict.rewritten) await storeRewritten(tx, settler, operation, attempt, verdict.rewritten)
  if (settler.callers.has(operationId) && (await endWithCaller(tx, operation, attempt))) return
  if (verdict.retryAfterMs) lane.notBefore = tx.time.now + verdict.retryAfterMs
  // A cancel that cut this attempt short, or that has just ended a try, goes next, at once.
  if (attempt.cancel && (purpose === 'send' || verdict.result)) return
  // So does a write whose try ended without a failure.
  if (verdict.result && !verdict.error && !verdict.taskUrl) return
  return { waitMs, lapse: verdict.lapse }
}
