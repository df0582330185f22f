export const PROBLEM_PREFIX = 'urn:holdpost:problem:'

/** The problems that change what a client does. A server may send others under the same prefix. */
export type ProblemName =
  /** 409, not stored: an earlier copy still runs. */
  | 'key-running'
  /** 412, stored: the base revision is stale. */
  | 'conflict'
  /** 409, stored: a later edit won under last write wins. */
  | 'superseded'
  /** 410, stored: a cancel reached the key first. */
  | 'cancelled'
  /** 410, not stored: no record, and the send number is at or below the floor. */
  | 'outcome-unknown'
  /** 403, not stored: the operation belongs to another user than the one signed in. */
  | 'wrong-user'
  /** 400, not stored: the operation has to be sent on its own. */
  | 'not-batchable'
  /** 503, not stored: nothing ran. */
  | 'busy'
  /** 401, not stored: nobody is signed in. */
  | 'signed-out'
  /** 500, a result that a gateway makes itself: the app may have got the try, and gave no whole answer. */
  | 'no-answer'

/** An RFC 9457 problem. */
export interface Problem {
  type?: string
  title?: string
  status?: number
  detail?: string
  /** With a conflict: the server's value, whose revision is the response's ETag. */
  current?: unknown
}
