import type { ServerId } from '../../core/ids.js'
import type { Departure } from '../../core/readiness.js'
import type { Attempt, OperationRecord } from '../../core/records.js'
import type { Retry } from '../../core/retry.js'
import type { Review } from '../../core/types.js'
import type { ResultMark } from '../../protocol/tries.js'
import type { Ending } from '../ledger/finish.js'
import type { EffectiveBase } from '../queue/chains.js'
import type { Frozen } from '../queue/freeze.js'

/** One operation, ready to leave. */
export interface Outgoing extends Departure {
  operation: OperationRecord
  attempt: Attempt
  /** With the server's ids. */
  url: string
  ids: Record<string, ServerId>
  base: EffectiveBase
  /** A Holdpost server wraps this route. */
  wrapped: boolean
  signInMayHelp: boolean
  /** The count of its origin's session as it leaves. */
  sessionCount: number
  /** The server has known its key since the first copy, and still will when a delayed one arrives. */
  keyOutlastsCopies: boolean
  /** No earlier attempt has left. */
  isFirst: boolean
}

/** One request's worth of operations. */
export interface Flight {
  items: Outgoing[]
  isUpload: boolean
  /** Since its last time-out, another tab has said that a caller waits for it. */
  isAwaited?: boolean
  /** It got a 403, which may yet turn out to be a lapse or a failure of the whole origin. */
  isForbidden?: boolean
  /** It goes alone, in a turn that the pace of a failing origin gave it. */
  isPaced: boolean
  leaseId: string
  clientId: string
  /** In store time, and by the wall clock. */
  claimedAt: number
  claimedAtWall: number
}

/** With `merged`, it goes again on their revision: with that body, or as it is. */
export type Stop = { review: Review } | { merged: Frozen | undefined; conflict: Review }

/** What an attempt showed: of its operation, and of the origin. */
export type Verdict = ({ ending: Ending } | Stop | Retry) & {
  health?: 'served' | 'failed'
  retryAfterMs?: number
  status?: number
  /** What `beforeSend` has made of it. */
  rewritten?: Frozen
  /** The answer was the try's result. */
  result?: ResultMark
  /** The answer was the endpoint's, to the whole batch. */
  endpoint?: string
}
