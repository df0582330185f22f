import { BATCH_HEADERS, type WrappedRoute } from '../protocol/endpoint.js'
import { DIALECTS } from './dialects.js'
import type { ServerId } from './ids.js'
import { isObject } from './json.js'
import type { Finding } from './probe.js'
import type { Attempt, Guarantee, Hold, OperationRecord } from './records.js'
import { hasStrikesLeft } from './retry.js'
import { CANCEL_UNCONFIRMED, heldBack, UNREADABLE } from './reviews.js'
import { showsLapse } from './session.js'
import type { Review, ReviewCause } from './types.js'
import { mayRepeat } from './verdict.js'

/** What an operation needs of others. */
export interface Needs {
  /** The server's ids for the local ones that it uses, as far as they are known. */
  ids: Record<string, ServerId>
  /** The operation or local id that it waits for. */
  awaits?: { key: string; operationId?: string }
  /** All the operations that it waits for. */
  parents: string[]
  lacksId?: boolean
  /** Why it can never go. */
  failure?: { cause: ReviewCause; explanation: string }
}

/** What is known of the way to an operation's URL. */
export interface Route {
  /** Set where the server confirms that it wraps the route. */
  wrapped?: WrappedRoute
  honoursKey: boolean
  lacksManifest: boolean
  /** Its origin gets credentials. */
  hasSession: boolean
  signInMayHelp: boolean
  /** What a probe for it has just found. */
  finding?: Finding
  mustProbe(unsafe: boolean): boolean
  paceHold(unsafe: boolean): Hold | undefined
}

export interface Departure {
  /** `verify` asks what became of an attempt that must not be repeated, and `poll` of a task. */
  purpose: 'send' | 'cancel' | 'verify' | 'poll'
  guarantee: Guarantee
  /** It could not go again if its reply were lost. */
  unsafe: boolean
  batchable: boolean
}

export function isBody(body: unknown): boolean {
  return typeof body === 'string' || body instanceof ArrayBuffer
}

function isReadable(operation: OperationRecord): boolean {
  const { url, method, headers, size, payload, uses = [], dependsOn = [] } = operation
  const hasBody = payload === undefined || (isObject(payload) && (size === 0 || isBody(payload.body)))
  const hasRequest = /^https?:/.test(url) && typeof method === 'string' && isObject(headers) && size >= 0
  return hasRequest && hasBody && Array.isArray(uses) && Array.isArray(dependsOn)
}

/** What this version can do beyond a plain request. */
const CAPABILITIES: string[] = [...DIALECTS, 'stream', 'task', 'send-once']

/** Those that a subpath has added, by name. */
export type AddedCapabilities = ReadonlyMap<string, unknown>

export function missingCapability(
  { capabilities }: OperationRecord,
  added?: AddedCapabilities,
): string | undefined {
  return Array.isArray(capabilities)
    ? capabilities.find((name) => !CAPABILITIES.includes(name) && !added?.has(name))
    : undefined
}

export function isCapableOf(hold: Hold, added: AddedCapabilities): boolean {
  return [...CAPABILITIES, ...added.keys()].some((name) => hold === `needs ${name}`)
}

/** The review that an operation needs whatever the network does. */
export function reviewDue(operation: OperationRecord, attempt: Attempt, wallNow: number): Review | undefined {
  if (attempt.review) return attempt.review
  if (!isReadable(operation)) return UNREADABLE
  if (attempt.cancel && attempt.guarantee !== 'holdpost') return CANCEL_UNCONFIRMED
  // One that may have taken effect goes on until that is known.
  if (wallNow > (operation.expiresAt ?? Infinity) && !attempt.inDoubt && !attempt.cancel)
    return heldBack(attempt, 'expired')
}

/** A copy sent near the end of the window could arrive after it, and a clock that jumped hides time. */
export function isInWindow(
  { first }: Attempt,
  { now, clockShift }: { now: number; clockShift: number },
  { idempotencyWindowMs = 0, timeoutMs }: { idempotencyWindowMs?: number; timeoutMs: number },
): boolean {
  if (!first) return idempotencyWindowMs > 0
  const margin = Math.min(timeoutMs, idempotencyWindowMs / 10)
  return first.clockShift === clockShift && now - first.at < idempotencyWindowMs - margin
}

/** What an operation that waits for no other needs next. */
export function readinessOf(
  operation: OperationRecord,
  attempt: Attempt,
  route: Route,
):
  | Departure
  | { review: Review }
  | { hold: Hold }
  | { finding: Exclude<Finding, { shows: 'up' }> }
  | 'probe' {
  const { wrapped, finding, lacksManifest } = route
  const offered: Guarantee = wrapped ? 'holdpost' : route.honoursKey ? 'key' : 'plain'
  const guarantee = attempt.inDoubt && attempt.guarantee !== offered ? 'plain' : offered
  const repeats = mayRepeat({
    server: guarantee,
    method: operation.method,
    dialect: operation.dialect,
    safeToRepeat: !!operation.safeToRepeat,
  })
  const mustVerify = attempt.inDoubt && (!repeats || attempt.owesRead)
  const purpose = attempt.task ? 'poll' : attempt.cancel ? 'cancel' : mustVerify ? 'verify' : 'send'
  const unsafe = purpose === 'send' && !repeats

  // Until the manifest has come, nothing is known to be unsafe.
  const hold = route.paceHold(unsafe && !(lacksManifest && !finding))
  if (hold) return { hold }
  // A probe can tell whether a 403 or a redirect still stands, and so spares the write.
  const turnedAwayBy = attempt.lapse?.answer
  const asksFirst = turnedAwayBy && turnedAwayBy !== 'unauthenticated'
  if (!finding && (route.mustProbe(unsafe) || asksFirst)) return 'probe'
  if (asksFirst && finding?.shows === 'up' && finding.status === 429)
    return { finding: { shows: turnedAwayBy } }
  if (finding && finding.shows !== 'up') {
    if (finding.shows === 'down' || lacksManifest) return { finding }
    // Many URLs forbid a HEAD, so that counts only once the write has been forbidden too. No endpoint does.
    const counts = route.hasSession && (finding.shows !== 'forbidden' || turnedAwayBy === 'forbidden')
    const facts = { signInMayHelp: route.signInMayHelp, hasStrikesLeft: hasStrikesLeft(attempt) }
    if (counts && showsLapse(finding.shows, finding.witness ?? 'own', facts)) return { finding }
  }
  if (attempt.cancel && !wrapped) return { review: CANCEL_UNCONFIRMED }
  if (!attempt.task && operation.onConflict === 'last-write-wins' && !wrapped?.lastWriteWins)
    return { review: heldBack(attempt, 'no_last_write_wins') }
  return {
    purpose,
    guarantee,
    unsafe,
    // Beside others, a second refusal could not show whether it is about this write or the session.
    batchable: purpose === 'send' && !!wrapped?.batch && !turnedAwayBy && fitsInBatch(operation),
  }
}

function fitsInBatch({
  payload,
  headers,
  credentials,
  isForm,
  stream,
  task,
  beside,
}: OperationRecord): boolean {
  return (
    !!payload &&
    typeof payload.body !== 'object' &&
    !credentials &&
    !(isForm || stream || task || beside) &&
    Object.keys(headers).every((name) => BATCH_HEADERS.includes(name))
  )
}
