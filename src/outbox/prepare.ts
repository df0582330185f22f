import { mayRepeat } from '../core/classify.js'
import { mapUrl } from '../core/ids.js'
import { isObject } from '../core/json.js'
import { CANCEL_UNCONFIRMED, UNREADABLE } from '../core/lanes.js'
import type { Attempt, Guarantee, Lane, OperationRecord } from '../core/records.js'
import type { Review } from '../core/types.js'
import { BATCH_HEADERS } from '../protocol/endpoint.js'
import { effectiveBase } from './chains.js'
import type { Context } from './context.js'
import { needsOf } from './dependencies.js'
import type { Outgoing } from './flights.js'
import type { ProbeTarget } from './guard.js'
import { originOf, type Settings } from './settings.js'
import type { Transaction } from './transaction.js'

export type Readiness = Outgoing | { review: Review } | { awaits: string } | { probe: ProbeTarget }

function isReadable({
  url,
  method,
  headers,
  size,
  payload,
  uses = [],
  dependsOn = [],
}: OperationRecord): boolean {
  const hasBody = payload === undefined || (isObject(payload) && (size === 0 || isBody(payload.body)))
  const hasLists = Array.isArray(uses) && Array.isArray(dependsOn)
  return (
    /^https?:/.test(url) &&
    typeof method === 'string' &&
    isObject(headers) &&
    size >= 0 &&
    hasBody &&
    hasLists
  )
}

export function isBody(body: unknown): boolean {
  return typeof body === 'string' || body instanceof ArrayBuffer
}

/** A copy sent near the end of the window could arrive after it, and a clock that jumped hides time. */
export function isInWindow(
  tx: Transaction,
  { first }: Attempt,
  { idempotencyWindowMs = 0, timeoutMs }: Settings,
): boolean {
  if (!first) return idempotencyWindowMs > 0
  const margin = Math.min(timeoutMs, idempotencyWindowMs / 10)
  return first.clockShift === tx.meta.clockShift && tx.now - first.at < idempotencyWindowMs - margin
}

/** Decides what an operation needs next. It changes nothing. `ahead` goes before it in the same batch. */
export async function prepare(
  tx: Transaction,
  { settings, guard }: Context,
  lane: Lane,
  operation: OperationRecord,
  ahead?: Set<string>,
): Promise<Readiness> {
  const attempt = lane.attempts[operation.operationId] ?? { retryCount: 0 }
  if (attempt.review) return { review: attempt.review }
  if (!isReadable(operation)) return { review: UNREADABLE }
  if (attempt.cancel && attempt.guarantee !== 'holdpost') return { review: CANCEL_UNCONFIRMED }
  const { ids, awaits, failure } = await needsOf(tx, operation)
  if (failure) return { review: { reason: 'rejected', explanation: failure } }
  if (awaits) return { awaits: awaits.key }

  const url = mapUrl(operation.url, (localId) => ids[localId])
  const probe = { url, acceptPage: operation.acceptPage }
  if (guard.mustProbe(url)) return { probe }
  const route = guard.routeOf(operation.method, url)
  const honoursKey = settings.origins.includes(originOf(url)) && isInWindow(tx, attempt, settings)
  const offered: Guarantee = route ? 'holdpost' : honoursKey ? 'key' : 'plain'
  const guarantee = attempt.inDoubt && attempt.guarantee !== offered ? 'plain' : offered
  if (attempt.cancel && !route) return { review: CANCEL_UNCONFIRMED }
  // After a lost reply, a refusal cannot claim that nothing happened.
  const refuse = (explanation: string): Readiness => ({
    review: { reason: attempt.inDoubt ? 'outcome_unknown' : 'rejected', explanation },
  })
  if (operation.onConflict === 'last-write-wins' && !route?.lastWriteWins) {
    return refuse('The server does not offer last write wins on this route.')
  }
  if (!route && settings.user && !settings.headers && !settings.currentUser) {
    return refuse('The server does not wrap this route, so it needs the headers or currentUser option.')
  }
  const unsafe = !mayRepeat(operation, guarantee)
  const purpose = attempt.cancel ? 'cancel' : unsafe && attempt.inDoubt ? 'verify' : 'send'
  if (purpose === 'send' && unsafe && guard.mustProbe(url, true)) return { probe }

  const { payload, headers, credentials } = operation
  return {
    purpose,
    operation,
    attempt,
    url,
    ids,
    base: await effectiveBase(tx, operation, ahead),
    guarantee,
    wrapped: !!route,
    batchable:
      purpose === 'send' &&
      !!route?.batch &&
      !!payload &&
      typeof payload.body !== 'object' &&
      !credentials &&
      Object.keys(headers).every((name) => BATCH_HEADERS.includes(name)),
  }
}
