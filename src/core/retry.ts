import { type Backoff, backoffMs } from './backoff.js'
import type { Attempt, Lapse } from './records.js'
import type { FailureCause, Reply, ReviewCause } from './types.js'

// An odd answer is taken for a passing fault this many times before a person is asked.
const MAX_STRIKES = 3
export const STUCK_AFTER_MS = 300_000

const HEALTHY = { lastError: undefined, lapse: undefined, failingSince: undefined, stuck: false }

export interface Retry {
  /** Absent when the operation did not get its turn, which costs it nothing. */
  error?: string
  /** Why it may have taken effect; `false` once it is known that no attempt did. */
  doubt?: ReviewCause | false
  owesRead?: boolean
  strike?: boolean
  failure?: FailureCause
  status?: number
  /** It is a task that is still running, at this URL. */
  taskUrl?: string
  /** How far an upload has come. */
  progress?: Attempt['progress']
  /** The request did not leave. */
  unsent?: boolean
  lapse?: Lapse
  plainRevision?: boolean
  /** For a `fetch` caller who still waits. */
  answer?: Reply
}

export function hasStrikesLeft({ strikes = 0 }: Attempt): boolean {
  return strikes < MAX_STRIKES
}

export interface RetryContext {
  now: number
  /** Since when the link has been up, in store time. */
  liveSince: number
  backoff: Backoff
  random: number
}

/** What an attempt that settled nothing leaves behind, and how long its lane waits. */
export function afterRetry(
  before: Attempt,
  retry: Retry,
  context: RetryContext,
): { attempt: Attempt; waitMs: number } {
  const { error, doubt, lapse, answer } = retry
  const attempt = { ...before, inFlight: false, answer }
  if (doubt !== undefined) Object.assign(attempt, { inDoubt: !!doubt, doubt: doubt || undefined })
  attempt.owesRead = retry.owesRead ?? before.owesRead
  if (retry.plainRevision) attempt.plainRevision = true
  if (retry.progress) {
    attempt.progress = retry.progress
    // An upload that moves on is not failing, however often it is cut.
    if (retry.progress.sentBytes > (before.progress?.sentBytes ?? -1))
      Object.assign(attempt, { ...HEALTHY, failure: undefined, retryCount: 0, strikes: 0 })
  }
  if (retry.taskUrl) {
    const polls = (before.task?.polls ?? 0) + 1
    // It is under way on the server, where no cancel reaches it.
    const running = {
      ...attempt,
      ...HEALTHY,
      task: { url: retry.taskUrl, polls },
      inDoubt: true,
      guarantee: 'plain',
    } as const
    return { attempt: running, waitMs: backoffMs(polls, context.backoff, context.random) }
  }
  if (!error) return { attempt, waitMs: 0 }

  attempt.lastError = error
  attempt.failure = { cause: retry.failure ?? 'unreachable', status: retry.status }
  if (retry.strike) attempt.strikes = (attempt.strikes ?? 0) + 1
  const { now, liveSince, backoff, random } = context
  if (lapse) {
    // Waiting for a sign-in is no failure, and shows by itself.
    const times = (before.lapse?.times ?? 0) + 1
    // A lapse that may pass at the next look must not hide how long the failures around it have lasted.
    const failingSince = before.lapse || lapse.answer === 'unauthenticated' ? undefined : before.failingSince
    const waiting = { ...attempt, lapse: { ...lapse, times }, failingSince, stuck: false }
    return { attempt: waiting, waitMs: backoffMs(times, backoff, random) }
  }
  attempt.lapse = undefined
  attempt.failingSince = Math.max(attempt.failingSince ?? now, liveSince)
  attempt.stuck ||= now - attempt.failingSince >= STUCK_AFTER_MS
  return { attempt, waitMs: backoffMs(++attempt.retryCount, backoff, random) }
}
