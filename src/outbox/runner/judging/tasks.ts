import { answerOf } from '../../../core/answer.js'
import { retryAfterMs } from '../../../core/backoff.js'
import { explain, leadsToSignIn } from '../../../core/replies.js'
import { reviewFor } from '../../../core/reviews.js'
import { leadsToResult, taskStateOf } from '../../../core/tasks.js'
import type { Reply, Review } from '../../../core/types.js'
import { NoReply } from '../../guard/exchange.js'
import type { Ending } from '../../ledger/finish.js'
import { parseUrl } from '../../settings.js'
import type { Verdict } from '../flights.js'
import type { Sending } from '../sending/sending.js'
import { createdIdIn, revisionIn, taskStateFor } from './hooks.js'

/** The verdict on a 202 to a task: its `Location` is followed from now on. */
export function taskAccepted({ item, courier }: Sending, reply: Reply): Verdict {
  const { location } = reply.headers
  const url = location ? parseUrl(location, reply.redirectedTo ?? item.url) : undefined
  if (!url || !/^https?:$/.test(url.protocol))
    return {
      review: { ...reviewFor('outcome_unknown', 'no_task_location'), response: reply },
      health: 'served',
    }
  url.hash = ''
  return {
    taskUrl: url.href,
    health: 'served',
    status: 202,
    retryAfterMs: retryAfterMs(reply.headers, courier.ports.clock.now()),
  }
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
  if ((answer === 'unauthenticated' || answer === 'redirect') && item.signInMayHelp)
    return { ...heard, error, failure: 'sign_in', lapse: { answer } }

  const state =
    (await taskStateFor(sending, reply)) ?? (answer === 'success' ? taskStateOf(reply, item.url) : undefined)
  if (state === 'running') return { ...heard, taskUrl: item.url }
  if (state === 'failed') return inReview(reviewFor('rejected', 'task_failed', error))
  if (state === 'done') return { ...heard, ending: await endingOf(sending, reply) }
  if (answer === 'gone') return inReview(reviewFor('outcome_unknown', 'forgotten'))
  return {
    ...heard,
    error: `${reply.status}: ${error}`,
    failure: answer === 'server_error' ? answer : 'odd_answer',
    health: 'failed',
  }
}

async function endingOf(sending: Sending, response: Reply): Promise<Ending> {
  const { courier, item } = sending
  // The id and the ETag at a task's own URL are the task's. Only a redirect leads to what it made.
  const result = leadsToResult(response, item.url) ? response : { ...response, status: 202, headers: {} }
  return {
    outcome: 'committed',
    committedAt: courier.ports.clock.now(),
    committedRevision: await revisionIn(sending, result),
    sentRevision: item.base.revision,
    createdId: item.operation.creates ? await createdIdIn(sending, result) : undefined,
    response,
  }
}
