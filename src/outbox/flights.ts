import type { ServerId } from '../core/ids.js'
import type { Attempt, Guarantee, OperationRecord } from '../core/records.js'
import type { Review } from '../core/types.js'
import type { EffectiveBase } from './chains.js'
import type { Frozen } from './freeze.js'
import type { Ending } from './ledger.js'

/** One operation, ready to leave. */
export interface Outgoing {
  /** `verify` asks what became of an attempt that must not be repeated. */
  purpose: 'send' | 'cancel' | 'verify'
  operation: OperationRecord
  attempt: Attempt
  /** With the server's ids. */
  url: string
  ids: Record<string, ServerId>
  base: EffectiveBase
  guarantee: Guarantee
  /** The server confirms that it wraps this route. */
  wrapped: boolean
  batchable: boolean
}

/** One request's worth of operations. */
export interface Flight {
  items: Outgoing[]
  isUpload: boolean
  tenure: string
  clientId: string
  /** In store time, and by the wall clock. */
  claimedAt: number
  claimedAtWall: number
}

/** What an attempt showed. */
export type Verdict = { ending: Ending } | Stop | Retry

/** With `merged`, it goes again on their revision: with that body, or as it is. */
export type Stop = { review: Review } | { merged: Frozen | undefined; conflict: Review }

export interface Retry {
  /** Absent when the operation did not get its turn, which costs it nothing. */
  error?: string
  /** `true` after a lost reply; `false` once it is known that no attempt took effect. */
  inDoubt?: boolean
  retryAfterMs?: number
  strike?: boolean
}
