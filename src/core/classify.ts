import { PROBLEM_PREFIX, type ProblemName } from '../protocol/problems.js'
import { field, isObject, parseJson } from './json.js'
import type { Guarantee, OperationRecord } from './records.js'
import type { Reply } from './types.js'

export type Meaning =
  | 'committed'
  | 'retry'
  | 'lost'
  /** A redirect or a web page where an API's answer should be. */
  | 'page'
  | 'sign_in'
  | 'send_alone'
  | 'conflict'
  | 'rejected'
  | 'superseded'
  | 'cancelled'
  | 'outcome_unknown'

const PROBLEM_MEANINGS: Record<ProblemName, Meaning> = {
  'key-running': 'retry',
  conflict: 'conflict',
  superseded: 'superseded',
  cancelled: 'cancelled',
  'outcome-unknown': 'outcome_unknown',
  'wrong-user': 'sign_in',
  'not-batchable': 'send_alone',
}

const MAX_EXPLANATION_LENGTH = 500

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status < 300
}

export function isGone({ status }: Reply): boolean {
  return status === 404 || status === 410
}

/** 500 and 503 are the server's own word that it failed. A gateway cannot know. */
export function isFromGateway({ status }: Reply): boolean {
  return status > 500 && status !== 503
}

export function isWebPage({ body }: Reply): boolean {
  return (
    typeof body === 'string' &&
    /^\s*(<[!?][^>]*>\s*)*<(!doctype html|html|head|body)\b/i.test(body.slice(0, 1024))
  )
}

export function meaningOf(reply: Reply, acceptPage: boolean | undefined): Meaning {
  const { status, redirected } = reply
  if (status === 401) return 'sign_in'
  // After a redirect the status is that of another page, and says nothing of the write.
  if (redirected || (status >= 300 && status < 400)) return acceptPage && status < 400 ? 'committed' : 'page'
  if (isSuccess(reply)) return acceptPage || !isWebPage(reply) ? 'committed' : 'page'
  const problem = parseJson(reply.body)
  const type = String(field(problem, 'type'))
  const named = type.startsWith(PROBLEM_PREFIX) && field(PROBLEM_MEANINGS, type.slice(PROBLEM_PREFIX.length))
  if (named) return named as Meaning
  if (isFromGateway(reply)) return 'lost'
  if (status >= 500 || [408, 425, 429].includes(status)) return 'retry'
  // How other servers say "this key is still running".
  const running =
    reply.headers['retry-after'] || /idempoten/i.test(type + field(field(problem, 'error'), 'code'))
  if (status === 409 && running) return 'retry'
  return status === 409 || status === 412 ? 'conflict' : 'rejected'
}

/** The server's own words, for people to read. Nothing is decided by them. */
export function explain(reply: Reply): string {
  const json = parseJson(reply.body)
  const error = field(json, 'error')
  const words = isObject(json)
    ? [json.detail, json.message, field(error, 'message'), error, json.title, reply.body]
    : [isWebPage(reply) || reply.body]
  const text = words.find((word) => typeof word === 'string' && word.trim() && word !== '{}') as
    | string
    | undefined
  return text?.slice(0, MAX_EXPLANATION_LENGTH) ?? `The server answered ${reply.status}.`
}

/** Whether a second copy is harmless even if the first took effect. */
export function mayRepeat(operation: OperationRecord, guarantee: Guarantee | undefined): boolean {
  return guarantee !== 'plain' || !!operation.safeToRepeat || ['PUT', 'DELETE'].includes(operation.method)
}

/** The reply's JSON `id`, else the end of its `Location`. */
export function createdIdOf(reply: Reply): string | number | undefined {
  const id = field(parseJson(reply.body), 'id')
  if (typeof id === 'string' || Number.isSafeInteger(id)) return id as string | number
  const segment = reply.headers.location?.match(/([^/?#]+)\/?(?:[?#]|$)/)?.[1]
  return segment && decodeURIComponent(segment)
}
