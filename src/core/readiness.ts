import { BATCH_HEADERS, type WrappedRoute } from '../protocol/endpoint.js'
import { DIALECTS } from './dialects.js'
import type { ServerId } from './ids.js'
import { isObject } from './json.js'
import type { Finding } from './probe.js'
import type { Attempt, Guarantee, Hold, OperationRecord, Try } from './records.js'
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
  /** Set where a Holdpost server wraps the route, or a gateway lists it. */
  listed?: WrappedRoute
  /** The id of the store of the gateway that is in front of it. */
  store?: string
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
  /** Set where it goes through a gateway. */
  try?: Try
  /** The guarantee of the server that runs it, which is all that covers a doubt in a try's result. */
  appGuarantee: Guarantee
  /** It could not go again if the app failed to answer. */
  unsafe: boolean
  /** It may go in an envelope, if its body is text. */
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
const CAPABILITIES = ['stream', 'task', 'send-once']

/** Those that a subpath has added, by name. */
export type AddedCapabilities = ReadonlyMap<string, unknown>

/** Without `added`, the question is whether a view can show the operation, which needs no dialect's rules. */
export function missingCapability(
  { capabilities }: OperationRecord,
  added?: AddedCapabilities,
): string | undefined {
  return Array.isArray(capabilities)
    ? capabilities.find(
        (name) => !CAPABILITIES.includes(name) && !(added?.has(name) ?? DIALECTS.includes(name)),
      )
    : undefined
}

export function isCapableOf(hold: Hold, added: AddedCapabilities): boolean {
  return [...CAPABILITIES, ...added.keys()].some((name) => hold === `needs ${name}`)
}

/** True if the server can say for certain whether a cancel came in time. */
export function answersCancel({ guarantee }: Attempt): boolean {
  return guarantee === 'holdpost' || guarantee === 'gateway'
}

/** The review that an operation needs whatever the network does. */
export function reviewDue(operation: OperationRecord, attempt: Attempt, wallNow: number): Review | undefined {
  if (attempt.review) return attempt.review
  if (!isReadable(operation)) return UNREADABLE
  if (attempt.cancel && !answersCancel(attempt)) return CANCEL_UNCONFIRMED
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
  const { listed, finding, lacksManifest } = route
  // A gateway still serves a try once its route is off the list. An upload has no single request to try.
  const store = (listed || attempt.try?.store) && !operation.file && route.store
  const ofApp: Guarantee = listed && !route.store ? 'holdpost' : route.honoursKey ? 'key' : 'plain'
  const offered = store ? 'gateway' : ofApp
  // A try's result will end its doubt. Any other doubt is covered only by the guarantee that it arose under.
  const isInDoubt = attempt.inDoubt && !(store && attempt.guarantee === 'gateway')
  const appGuarantee = isInDoubt && attempt.guarantee !== ofApp ? 'plain' : ofApp
  const guarantee = isInDoubt ? appGuarantee : offered
  const repeats = mayRepeat({ ...operation, server: appGuarantee })
  const mustVerify = isInDoubt && (!repeats || attempt.owesRead)
  const purpose = attempt.task ? 'poll' : attempt.cancel ? 'cancel' : mustVerify ? 'verify' : 'send'
  const sent =
    store && (purpose === 'send' || purpose === 'cancel') ? { number: 1, store, ...attempt.try } : undefined
  const unsafe = purpose === 'send' && !repeats && !attempt.inDoubt

  // Until the manifest has come, nothing is known to be unsafe.
  const hold = route.paceHold(unsafe && !(lacksManifest && !finding))
  if (hold) return { hold }
  // A probe can tell whether a 403 or a redirect still stands, and so spares the write.
  const turnedAwayBy = attempt.lapse?.answer
  const asksFirst = turnedAwayBy && turnedAwayBy !== 'unauthenticated'
  if (!finding && (route.mustProbe(unsafe && !sent) || asksFirst)) return 'probe'
  if (asksFirst && finding?.shows === 'up' && finding.status === 429)
    return { finding: { shows: turnedAwayBy } }
  if (finding && finding.shows !== 'up') {
    if (finding.shows === 'down' || lacksManifest) return { finding }
    // Many URLs forbid a HEAD, so that counts only once the write has been forbidden too. No endpoint does.
    const counts = route.hasSession && (finding.shows !== 'forbidden' || turnedAwayBy === 'forbidden')
    const facts = { signInMayHelp: route.signInMayHelp, hasStrikesLeft: hasStrikesLeft(attempt) }
    if (counts && showsLapse(finding.shows, finding.witness ?? 'own', facts)) return { finding }
  }
  if (attempt.cancel && attempt.guarantee !== offered) return { review: CANCEL_UNCONFIRMED }
  if (!attempt.task && operation.onConflict === 'last-write-wins' && !listed?.lastWriteWins)
    return { review: heldBack(attempt, 'no_last_write_wins') }
  return {
    purpose,
    guarantee,
    try: sent,
    appGuarantee,
    unsafe,
    // Beside others, a second refusal could not show whether it is about this write or the session.
    batchable:
      purpose === 'send' &&
      !!listed?.batch &&
      !turnedAwayBy &&
      !attempt.strikes &&
      (sent?.number ?? 1) < 2 &&
      fitsInBatch(operation),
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
    typeof payload?.body !== 'object' &&
    !credentials &&
    !(isForm || stream || task || beside) &&
    Object.keys(headers).every((name) => BATCH_HEADERS.includes(name))
  )
}
