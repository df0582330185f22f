import { mapUrl } from '../../../core/ids.js'
import { paceHolding, withoutGaps } from '../../../core/pace.js'
import type { Finding } from '../../../core/probe.js'
import { isInWindow, missingCapability, type Needs, readinessOf, reviewDue } from '../../../core/readiness.js'
import type { Attempt, Hold, Lane, OperationRecord } from '../../../core/records.js'
import { heldBack } from '../../../core/reviews.js'
import { livesSince, sessionAt } from '../../../core/session.js'
import type { Review } from '../../../core/types.js'
import { originOf } from '../../../core/urls.js'
import type { Guard } from '../../guard/guard.js'
import type { Routes } from '../../guard/routes.js'
import { needsOf } from '../../ledger/dependencies.js'
import { streamHolding } from '../../ledger/streams.js'
import { effectiveBase, FETCH_LANE } from '../../queue/chains.js'
import type { Settings } from '../../settings.js'
import type { Transaction } from '../../store/transaction.js'
import type { Callers } from '../callers.js'
import type { Outgoing } from '../flights.js'

// TCP's longest life of a segment.
const LONGEST_TRANSIT_MS = 120_000

export type Readiness =
  | Outgoing
  | { review: Review }
  | { awaits: NonNullable<Needs['awaits']> }
  | { hold: Hold }
  /** An answer is still streaming in, at least until this store time. */
  | { until: number }
  | { probe: string }
  /** The probe for it failed, or was turned away. */
  | { url: string; finding: Exclude<Finding, { shows: 'up' }> }

export interface Preparer {
  settings: Settings
  guard: Guard
  routes: Routes
  callers: Callers
}

export function keyStillHolds(tx: Transaction, attempt: Attempt, settings: Settings, inMs = 0): boolean {
  return isInWindow(attempt, { now: tx.time.now + inMs, clockShift: tx.meta.clockShift }, settings)
}

/**
 * Gathers what decides an operation's next step. It changes nothing. `busy` has the URLs and origins
 * with a request in flight, and `ahead` the operations that go before this one in the same batch.
 */
export async function prepare(
  tx: Transaction,
  { settings, guard, routes, callers }: Preparer,
  lane: Lane,
  operation: OperationRecord,
  busy: ReadonlySet<string>,
  ahead?: Set<string>,
): Promise<Readiness> {
  const attempt = lane.attempts[operation.operationId] ?? { retryCount: 0 }
  const missing = !attempt.review && missingCapability(operation, settings.capabilities)
  if (missing) return { hold: `needs ${missing}` }
  const review = reviewDue(operation, attempt, tx.time.wall)
  if (review) return { review }
  const { ids, awaits, failure } = await needsOf(tx, operation)
  if (failure) return { review: heldBack(attempt, failure.cause, failure.explanation) }
  if (awaits) return { awaits }

  const until = lane.entityId === FETCH_LANE || attempt.cancel ? undefined : streamHolding(tx, lane.entityId)
  if (until) return { until }

  const url = attempt.task?.url ?? mapUrl(operation.url, (localId) => ids[localId])
  const { listed, store } = routes.find(operation.method, url)
  const isNamed = settings.origins.includes(originOf(url))
  const signInMayHelp = isNamed && !livesSince(tx.meta, url, attempt.lapse)
  const isAwaited = callers.get(operation.operationId)?.isLive && !attempt.first
  const paces = isAwaited ? withoutGaps(tx.meta.paces, tx.time.now) : tx.meta.paces
  const next = readinessOf(operation, attempt, {
    listed,
    store,
    honoursKey: isNamed && keyStillHolds(tx, attempt, settings),
    lacksManifest: routes.lacksManifest(url),
    hasSession: isNamed,
    signInMayHelp,
    finding: guard.findingFor(url),
    mustProbe: (unsafe) => guard.mustProbe(url, unsafe),
    paceHold: (unsafe) => paceHolding(paces, url, unsafe, tx.time.now, busy)?.hold,
  })
  if (next === 'probe') return { probe: url }
  if ('finding' in next) return { url, finding: next.finding }
  if (!('purpose' in next)) return next
  const base = await effectiveBase(tx, operation, ahead)
  return {
    ...next,
    operation,
    attempt,
    url,
    ids,
    base,
    wrapped: !!listed && !store,
    signInMayHelp,
    sessionCount: sessionAt(tx.meta, url).count,
    keyOutlastsCopies:
      next.appGuarantee === 'key'
        ? keyStillHolds(tx, attempt, settings, LONGEST_TRANSIT_MS)
        : next.guarantee === 'holdpost',
    isFirst: !attempt.first,
  }
}
