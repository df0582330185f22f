/**
 * Sending through a gateway, which forwards each try once and stores its result. Until that result has come, the
 * same try goes again, as safely as to a Holdpost server. The result is then judged as the app's own answer:
 *
 *   Try 1 of a POST gets no reply, and goes again. Its result is 429, so nothing is in doubt, and try 2 follows.
 *   Had the result been 500, the POST would be in doubt, as on a plain server.
 */
import { REDIRECT, RESULT, type ResultMark } from '../protocol/tries.js'
import type { Answer } from './answer.js'
import type { Attempt, Guarantee, Try } from './records.js'
import type { Reply } from './types.js'

export function isResult({ headers }: Reply): boolean {
  return RESULT in headers
}

/** A result as the app gave it. A redirect travels under another status. */
export function unwrapRedirect(reply: Reply, url: string): Reply {
  const { [REDIRECT]: status, location = '' } = reply.headers
  return status ? { ...reply, status: +status, redirectedTo: new URL(location, url).href } : reply
}

/**
 * True for a refusal that the next try must repeat before it counts, which is safe since nothing ran. A replayed
 * one may come from an outage or a lapse that has ended, and a batch's from a lapse after the gateway's check of
 * the user. A 404 must come twice, as on a plain server.
 */
export function needsNextTry(answer: Answer, result: ResultMark, { number }: Try, isAlone: boolean): boolean {
  const isFresh = result === 'first'
  if (answer === 'gone') return !isFresh || number < 2
  return (answer === 'unauthenticated' || answer === 'forbidden') && !(isFresh && isAlone)
}

/** Ends the try and its doubt. Where its result leaves a doubt, only the app's own guarantee covers that. */
export function endTry(attempt: Attempt, sent: Try, appGuarantee: Guarantee, leavesDoubt: unknown): void {
  attempt.try = { number: sent.number + 1 }
  if (attempt.guarantee !== 'gateway') return
  attempt.inDoubt = !!leavesDoubt
  attempt.doubt = undefined
  if (leavesDoubt) attempt.guarantee = appGuarantee
}
