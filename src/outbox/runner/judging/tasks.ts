import { answerOf } from '../../../core/answer.js'
import { retryAfterMs } from '../../../core/backoff.js'
import type { Lapse } from '../../../core/records.js'
import { explain, leadsToSignIn } from '../../../core/replies.js'
import { reviewFor } from '../../../core/reviews.js'
import { leadsToResult, taskStateOf } from '../../../core/tasks.js'
import type { Reply, Review, ReviewCause } from '../../../core/types.js'
import { NoReply } from '../../guard/exchange.js'
import type { Ending } from '../../ledger/finish.js'
import { followLocation } from '../../settings.js'
import type { Verdict } from '../flights.js'
import type { Sending } from '../sending/sending.js'
import { revisionIn, taskStateFor } from './hooks.js'
import { commitShownBy, forbidsAll } from './judge.js'

/** The verdict on a 202 to a task: its `Location` is followed from now on. */
export function taskAccepted({ item, courier }: Sending, reply: Reply): Verdict {
  const { location } = reply.headers
  const inReview = (cause: ReviewCause, words?: string): Verdict => ({
    review: { ...reviewFor('outcome_unknown', cause, words), response: reply },
    health: 'served',
  })
  if (!location) return inReview('no_task_location')
  const next = followLocation(location, reply.redirectedTo ?? item.url, courier.settings.origins)
  if (!('url' in next)) return inReview('unusable_url', next.problem)
  const waitMs = retryAfterMs(reply.headers, courier.ports.clock.now())
  return { taskUrl: next.url, health: 'served', status: 202, retryAfterMs: waitMs }
}

/**
 * Asks a task's URL how far it is. The write itself is never sent again. An answer is never `served`,
 * since a read does not show that writes get through.
 */
export async function pollTask(sending: Sending): Promise<Verdict> {
  const { courier, item } = sending
  let reply: Reply
  try {
    reply = await sending.read()
  } catch (error) {
    if (!(error instanceof NoReply)) throw error
    return { error: `No reply: ${error.message}`, failure: 'no_reply', health: 'failed' }
  }
  const heard = { status: reply.status, retryAfterMs: retryAfterMs(reply.headers, courier.ports.clock.now()) }
  const inReview = (review: Review): Verdict => ({ ...heard, review: { ...review, response: reply } })
  const error = explain(reply)
  const answer = leadsToSignIn(reply, item.url)
    ? 'redirect'
    : answerOf({ ...reply, redirected: false }, { method: 'GET', url: item.url })
  if (answer === 'wrong_user') courier.session.refuse()
  const isLapse = answer === 'unauthenticated' || answer === 'redirect' || (await forbidsAll(sending, answer))
  if (isLapse && item.signInMayHelp)
    return { ...heard, error, failure: 'sign_in', lapse: { answer } as Lapse }

  const state =
    (await taskStateFor(sending, reply)) ?? (answer === 'success' ? taskStateOf(reply, item.url) : undefined)
  if (state === 'running') return { ...heard, taskUrl: item.url }
  if (state === 'failed') return inReview(reviewFor('rejected', 'task_failed', error))
  if (state === 'done') return { ...heard, ending: await endingOf(sending, reply) }
  if (state === 'unclear') return inReview(reviewFor('outcome_unknown', 'task_unclear'))
  if (state) return { ...heard, error: `Only the taskState option can read ${error}`, failure: 'odd_answer' }
  if (answer === 'gone') return inReview(reviewFor('outcome_unknown', 'forgotten', `${item.url} is gone.`))
  const failure = answer === 'server_error' ? answer : 'odd_answer'
  return { ...heard, error: `${reply.status}: ${error}`, failure, health: 'failed' }
}

async function endingOf(sending: Sending, response: Reply): Promise<Ending> {
  // The id and the ETag at a task's own URL are the task's. Only a redirect leads to what it made.
  const result = leadsToResult(response, sending.item.url)
    ? response
    : { ...response, status: 202, headers: {} }
  return commitShownBy(sending, result, await revisionIn(sending, result), response)
}
