import { type Backoff, backoffMs } from './backoff.js'
import type { Hold, Meta, Pace } from './records.js'
import { originOf } from './urls.js'

/**
 * How fast requests may go while they fail. There is a pace for a URL, which counts the operations that
 * failed there in a row, and one for an origin, which counts the URLs. One failure alone slows nobody else.
 */
type Paces = Meta['paces']

// Past this many the gap has long reached its cap.
const FAILURES_COUNTED = 16
const PACES_KEPT = 32
const FIRST_UNSAFE_GAP = 8
const MAX_UNSAFE_GAP_MS = 900_000
// Of a long gap, this is time enough for another URL's probe.
const YIELDED_SHARE = 1 / 32

/** The URL without its query, and its origin. */
export function scopesOf(url: string): [path: string, origin: string] {
  return [url.split('?')[0] as string, originOf(url)]
}

function isSlowed(pace: Pace | undefined): pace is Pace {
  return !!pace && pace.failed.length > 1
}

export function isPaced(paces: Paces, url: string): boolean {
  return scopesOf(url).some((scope) => isSlowed(paces[scope]))
}

/** Since when requests to `url` have been slowed, or `now`. */
export function slowedSince(paces: Paces, url: string, now: number): number {
  return Math.min(...scopesOf(url).map((scope) => (isSlowed(paces[scope]) && paces[scope].since) || now))
}

/** The waits that the server asked for, which alone hold a caller who waits. */
export function withoutGaps(paces: Paces, now: number): Paces {
  return pacesWithout(paces, () => true, now)
}

/** The scope that holds a request to `url` back, and until when. `busy` has the scopes with one in flight. */
export function paceHolding(
  paces: Paces,
  url: string,
  unsafe: boolean,
  now: number,
  busy: ReadonlySet<string>,
): { hold: Hold; until: number } | undefined {
  for (const scope of scopesOf(url)) {
    const pace = paces[scope]
    if (!pace) continue
    const gapEnd = isSlowed(pace) ? Math.max(pace.nextAt, unsafe ? pace.nextUnsafeAt : 0) : 0
    const until = isSlowed(pace) && busy.has(scope) ? Infinity : Math.max(pace.notBefore, gapEnd)
    if (until > now) return { hold: `${unsafe ? 'unsafe' : 'paced'} ${scope}`, until }
  }
}

function paceAt(paces: Paces, scope: string): Pace {
  const pace = paces[scope] ?? { failed: [], nextAt: 0, unsafeGaps: 0, nextUnsafeAt: 0, notBefore: 0 }
  // The newest stand last, so that the oldest are the ones to go.
  delete paces[scope]
  for (const old of Object.keys(paces).slice(0, -PACES_KEPT)) delete paces[old]
  paces[scope] = pace
  return pace
}

export interface Failure {
  url: string
  operationId: string
  /** It left alone, in a turn of those that are not safe to repeat. */
  tookUnsafeTurn: boolean
  /** The next try waits for a person anyway: a caller who took the answer, or one who must sign in. */
  needsNoGap?: boolean
}

export function pacesAfterFailure(
  before: Paces,
  failure: Failure,
  now: number,
  backoff: Backoff,
  random: number,
): Paces {
  const paces = structuredClone(before)
  const [path, origin] = scopesOf(failure.url)
  for (const [scope, subject] of [
    [path, failure.operationId],
    [origin, path],
  ] as const) {
    const pace = paceAt(paces, scope)
    if (!pace.failed.length) pace.since = now
    if (!pace.failed.includes(subject) && pace.failed.length < FAILURES_COUNTED) pace.failed.push(subject)
    if (!isSlowed(pace) || failure.needsNoGap) continue
    pace.nextAt = now + backoffMs(pace.failed.length - 1, backoff, random)
    if (pace.unsafeGaps && !failure.tookUnsafeTurn) continue
    // Each of these failures ends in a review, so the gap grows fourfold.
    const slow = { initialMs: backoff.initialMs * FIRST_UNSAFE_GAP, maxMs: MAX_UNSAFE_GAP_MS }
    pace.nextUnsafeAt = now + backoffMs(2 * pace.unsafeGaps++ + 1, slow, random)
  }
  // The URL that failed last waits a little longer than its origin, so that another gets the next turn.
  const [own, shared] = [paces[path], paces[origin]] as [Pace, Pace]
  for (const turn of isSlowed(shared) ? (['nextAt', 'nextUnsafeAt'] as const) : [])
    own[turn] = Math.max(own[turn], shared[turn] + Math.ceil((shared[turn] - now) * YIELDED_SHARE))
  return paces
}

/** `Retry-After` holds its URL, and the origin once a second URL has given one. */
export function pacesAfterRetryAfter(before: Paces, url: string, until: number, now: number): Paces {
  const paces = structuredClone(before)
  const [path, origin] = scopesOf(url)
  const others = Object.entries(paces).filter(
    ([scope, pace]) => scope !== path && scope.startsWith(`${origin}/`) && pace.notBefore > now,
  )
  const hold = (scope: string, time: number): void => {
    const pace = paceAt(paces, scope)
    pace.notBefore = Math.max(pace.notBefore, time)
  }
  hold(path, until)
  // The origin waits only for as long as two of its URLs do.
  if (others.length) hold(origin, Math.min(until, Math.max(...others.map(([, pace]) => pace.notBefore))))
  return paces
}

/** Forgets the failures of these scopes, but no wait that the server asked for. */
export function pacesWithout(paces: Paces, isOver: (scope: string) => boolean, now: number): Paces {
  const left = Object.entries(paces).flatMap(([scope, pace]): [string, Pace][] => {
    if (!isOver(scope)) return [[scope, pace]]
    return pace.notBefore > now ? [[scope, { ...pace, failed: [], unsafeGaps: 0 }]] : []
  })
  return Object.fromEntries(left)
}

/** A read that gets through ends the failures of its own URL, and says nothing of the others. */
export function pacesAfterRead(before: Paces, url: string, now: number): Paces {
  const [path, origin] = scopesOf(url)
  const failed = before[origin]?.failed.filter((other) => other !== path) ?? []
  const paces = pacesWithout(before, (scope) => scope === path || (scope === origin && !failed.length), now)
  if (paces[origin]) paces[origin] = { ...paces[origin], failed }
  return paces
}

/** Gives each scope its next turn now. */
export function pacesHurried(paces: Paces): Paces {
  return Object.fromEntries(
    Object.entries(paces).map(([scope, pace]) => [scope, { ...pace, nextAt: 0, nextUnsafeAt: 0 }]),
  )
}
