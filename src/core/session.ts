import type { Lapse, Meta, SessionState } from './records.js'
import { originOf } from './urls.js'

/**
 * The session at each origin. Its `count` rises at each lapse and each sign-in, and a request notes the
 * count as it leaves. An answer is news of the session only if the count is still the same:
 *
 *   A and B leave at 0. A gets 401, so the count is 1. B's success left at 0, and shows nothing.
 *   C leaves at 1 and succeeds. The session lives, and a second 401 for A is about A alone.
 */
type Sessions = Pick<Meta, 'sessions'>

export function sessionAt({ sessions }: Sessions, url: string): SessionState {
  return sessions?.[originOf(url)] ?? { count: 0, shows: 'alive' }
}

function store(meta: Sessions, url: string, state: SessionState): void {
  meta.sessions = { ...meta.sessions, [originOf(url)]: state }
}

/** Gives the new count. */
export function raiseSession(meta: Sessions, url: string, shows: 'lapsed' | 'signed_in'): number {
  const count = sessionAt(meta, url).count + 1
  store(meta, url, { count, shows })
  return count
}

/** Takes in a success of a request that left at this count. Gives whether it is the first sign of life since a lapse or a sign-in. */
export function proveSession(meta: Sessions, url: string, leftAt: number): boolean {
  const { count, shows } = sessionAt(meta, url)
  const isNews = shows !== 'alive' && count === leftAt
  if (isNews) store(meta, url, { count, shows: 'alive' })
  return isNews
}

/** Whether the lapse that a request met has ended since the request left. */
export function isLapseOver(meta: Sessions, url: string, leftAt: number): boolean {
  const { count, shows } = sessionAt(meta, url)
  return shows !== 'lapsed' && count !== leftAt
}

/** Whether the session has been shown to live since a write was turned away. Older tabs note no count. */
export function livesSince(meta: Sessions, url: string, lapse: Lapse | undefined): boolean {
  return !!lapse?.count && sessionAt(meta, url).shows === 'alive'
}

/**
 * Whose word a probe's answer is. `trusted` is the endpoint, or a `probe` URL that has answered 2xx on this
 * device. `untried` is a `probe` URL that never has, and `own` is the write's own URL.
 */
export type Witness = 'trusted' | 'untried' | 'own'

/**
 * Whether the session has lapsed, where a probe is turned away as the write is. A trusted witness outweighs any
 * success, since that may have needed no sign-in. A lesser one does so a few times, and a URL's own 403 never.
 */
export function showsLapse(
  answer: Lapse['answer'],
  witness: Witness,
  { signInMayHelp, hasStrikesLeft }: { signInMayHelp: boolean; hasStrikesLeft: boolean },
): boolean {
  if (signInMayHelp || witness === 'trusted') return true
  return hasStrikesLeft && (witness === 'untried' || answer === 'redirect')
}
