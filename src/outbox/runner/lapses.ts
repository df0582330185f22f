import { attemptOf, hold, NEVER } from '../../core/lanes.js'
import type { Lane, Lapse } from '../../core/records.js'
import type { Retry } from '../../core/retry.js'
import { livesSince, proveSession, raiseSession } from '../../core/session.js'
import type { Transaction } from '../store/transaction.js'
import type { Outgoing } from './flights.js'

/** Notes that the session at `url` turned an operation away. A lapse right after a sign of life costs a strike. */
export function noteLapse(
  { meta }: Transaction,
  lane: Lane,
  operationId: string,
  url: string,
  { answer }: Lapse,
): Pick<Retry, 'lapse' | 'strike'> {
  const strike = livesSince(meta, url, attemptOf(lane, operationId).lapse)
  return { strike, lapse: { answer, count: raiseSession(meta, url, 'lapsed') } }
}

/**
 * A probe can show that a 403 or a redirect has ended, so those lanes look again after `waitMs`.
 * After a 401, only `resume`, an opening or another write's success ends the wait.
 */
export function holdForSignIn(tx: Transaction, lane: Lane, { answer }: Lapse, waitMs: number): void {
  hold(lane, 'sign-in', answer === 'unauthenticated' ? NEVER : tx.time.now + waitMs)
  tx.lanes.changed(lane)
}

/** The held lanes go behind the others, whose success would show that the session lives. */
export async function releaseSignInHold(tx: Transaction): Promise<void> {
  if (!tx.meta.held['sign-in']) return
  for (const lane of await tx.lanes.inState('sign-in')) tx.lanes.reopen(lane, tx.time.now)
}

export function noteSignIn(tx: Transaction): Promise<void> {
  for (const origin in tx.meta.origins) raiseSession(tx.meta, origin, 'signed_in')
  return releaseSignInHold(tx)
}

export async function noteSuccess(tx: Transaction, { url, sessionCount }: Outgoing): Promise<void> {
  if (proveSession(tx.meta, url, sessionCount)) await releaseSignInHold(tx)
}
