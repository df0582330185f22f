import { type Answer, answerInProblem, answerOf } from '../../../core/answer.js'
import { messageOf } from '../../../core/errors.js'
import type { Try } from '../../../core/records.js'
import { isSuccess, leadsToPage } from '../../../core/replies.js'
import type { Retry } from '../../../core/retry.js'
import { reviewFor } from '../../../core/reviews.js'
import { needsNextTry, unwrapRedirect } from '../../../core/tries.js'
import type { Reply } from '../../../core/types.js'
import { RESULT, type ResultMark } from '../../../protocol/tries.js'
import { NoReply } from '../../guard/exchange.js'
import { NotTheApp } from '../../guard/missing.js'
import { HeldBack, WrongUser } from '../../guard/session.js'
import type { Verdict } from '../flights.js'
import type { Sending } from '../sending/sending.js'
import { answerFor } from './hooks.js'
import { judge } from './judge.js'
import { taskAccepted } from './tasks.js'

/** The claim no longer held when the request was about to leave. */
export class StaleClaim extends Error {}

export async function judgeFailure(sending: Sending, error: unknown): Promise<Verdict> {
  if (error instanceof NoReply && sending.item.purpose !== 'verify') {
    const verdict = await judge(sending, { answer: 'no_reply', error: `No reply: ${error.message}` })
    // A request that this side cut short says nothing of the origin.
    return sending.signal.aborted ? { ...verdict, health: undefined } : verdict
  }
  // A request that a proxy answered has left all the same, so its key's window has begun.
  return {
    ...notSent(sending, error),
    ...(error instanceof NotTheApp ? { health: 'failed' } : { unsent: true }),
  }
}

function notSent({ courier, signal }: Sending, error: unknown): Retry {
  if (error instanceof WrongUser || error instanceof StaleClaim || signal.aborted) return {}
  courier.notifier.report('user', error instanceof HeldBack ? error.message : undefined)
  return { error: messageOf(error), failure: error instanceof NotTheApp ? 'unreachable' : 'app_error' }
}

export async function judgeReply(sending: Sending, reply: Reply): Promise<Verdict> {
  const result = sending.item.try && (reply.headers[RESULT] as ResultMark | undefined)
  return { ...(await judgeAnswer(sending, reply, result)), result }
}

/** A result as `fetch` would have given it. Only a caller who waits needs the page that a redirect leads to. */
async function asFetched({ courier, item, read }: Sending, result: Reply): Promise<Reply> {
  const reply = unwrapRedirect(result, item.url)
  const url = reply !== result && leadsToPage(reply) && reply.redirectedTo
  if (!url || item.operation.isForm || !courier.callers.has(item.operation.operationId)) return reply
  return read({ url, headers: {} }).then(
    (page) => ({ ...page, redirected: true, redirectedTo: page.redirectedTo ?? url }),
    () => reply,
  )
}

async function judgeAnswer(sending: Sending, reply: Reply, result?: ResultMark): Promise<Verdict> {
  const { item, flight } = sending
  let answer: Answer | undefined
  try {
    if (result) reply = await asFetched(sending, reply)
    // The app's hooks know the app's answers, and not those of a gateway or of a proxy in front of one.
    const isApps = !item.try || ((result || isSuccess(reply)) && !answerInProblem(reply))
    answer = isApps ? await answerFor(sending, reply) : answerOf(reply, item.operation)
    if (result && needsNextTry(answer, result, item.try as Try, flight.items.length < 2)) return {}
    if (answer === 'success' && reply.status === 202 && item.operation.task)
      return taskAccepted(sending, reply)
    return await judge(sending, { answer, reply, result })
  } catch (error) {
    if (!answer)
      return { review: { ...reviewFor('outcome_unknown', 'app_error', messageOf(error)), response: reply } }
    // A read that the verdict needs could not leave, so the attempt is made again, or looked into.
    const doubt = answer === 'redirect' || answer === 'page' ? answer : undefined
    return { ...notSent(sending, error), doubt, owesRead: doubt && true }
  }
}
