import { RECEIPT, REPLAYED, ROLLED_BACK } from '../protocol/headers.js'
import { PROBLEM_PREFIX, type ProblemName } from '../protocol/problems.js'
import { meaningWithoutData } from './dialects.js'
import { field, keysOf, parseJson } from './json.js'
import type { OperationRecord } from './records.js'
import { isRedirect, isSuccess, isWebPage, leadsToPage, leadsToSignIn } from './replies.js'
import type { Reply } from './types.js'

/** What an attempt heard, before anything is concluded from it. */
export type Answer =
  | 'success'
  /** A success that holds a failure. */
  | 'partial'
  | 'refused'
  | 'gone'
  | 'forbidden'
  | 'unauthenticated'
  /** 409, and 412. */
  | 'conflict'
  | 'stale'
  /** Not now: 408, 425, 429, and a Holdpost server that is busy. */
  | 'later'
  /** An earlier copy with this key still runs. */
  | 'running'
  | 'server_error'
  | 'no_reply'
  | 'redirect'
  | 'page'
  /** The rest are a Holdpost server's. */
  | 'superseded'
  | 'cancelled'
  | 'forgotten'
  | 'wrong_user'
  | 'not_batchable'

const PROBLEMS: Record<ProblemName, Answer> = {
  'key-running': 'running',
  conflict: 'stale',
  superseded: 'superseded',
  cancelled: 'cancelled',
  'outcome-unknown': 'forgotten',
  'wrong-user': 'wrong_user',
  busy: 'later',
  'signed-out': 'unauthenticated',
  'not-batchable': 'not_batchable',
  'no-answer': 'no_reply',
}

const STATUSES: Record<number, Answer> = {
  207: 'partial',
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'gone',
  408: 'later',
  409: 'conflict',
  410: 'gone',
  412: 'stale',
  419: 'unauthenticated',
  425: 'later',
  429: 'later',
}

export function answerOf(
  reply: Reply,
  { method, url, acceptPage }: Pick<OperationRecord, 'method' | 'url' | 'acceptPage'>,
): Answer {
  const { status, headers } = reply
  if (headers[ROLLED_BACK] === 'true') return 'refused'
  // `fetch` hides whether it followed a 303 or a 308, so the status may be that of another page.
  const isOwn = (status === 201 || RECEIPT in headers) && !isRedirect({ ...reply, redirected: false })
  if (isRedirect(reply) && !isOwn)
    return acceptPage && leadsToPage(reply) && !leadsToSignIn(reply, url) ? 'success' : 'redirect'
  if (isSuccess(reply)) {
    if (isWebPage(reply) && !isOwn) return acceptPage ? 'success' : 'page'
    return STATUSES[status] ?? (method === 'POST' ? graphQlFailure(reply) : undefined) ?? 'success'
  }
  const named = answerInProblem(reply)
  if (named) return named
  if (status >= 500) return 'server_error'
  const json = parseJson(reply.body)
  if (status === 409 && /idempoten/i.test(`${field(json, 'type')}${field(field(json, 'error'), 'code')}`))
    return 'running'
  if (status === 409 && headers['retry-after']) return 'later'
  return STATUSES[status] ?? 'refused'
}

/** What a Holdpost server or a gateway says in its own name. */
export function answerInProblem(reply: Reply): Answer | undefined {
  const [, name = ''] = isSuccess(reply)
    ? []
    : `${field(parseJson(reply.body), 'type')}`.split(PROBLEM_PREFIX)
  return field(PROBLEMS, name) as Answer | undefined
}

/** `data: null` is no refusal: a field can fail after its mutation has run. */
function graphQlFailure({ body }: Reply): Answer | undefined {
  const json = typeof body === 'string' && body.includes('"errors"') ? parseJson(body) : undefined
  const errors = field(json, 'errors')
  const isFailure =
    Array.isArray(errors) &&
    typeof field(errors[0], 'message') === 'string' &&
    keysOf(json).every((key) => ['data', 'errors', 'extensions'].includes(key))
  if (isFailure)
    return field(json, 'data') === undefined ? (meaningWithoutData(errors) ?? 'refused') : 'partial'
}

/** The server marks it as the answer that it keeps for this key, which then speaks for every copy. */
export function isStoredAnswer({ headers }: Reply): boolean {
  return RECEIPT in headers || headers[REPLAYED] === 'true'
}

/** A 409 that asks for a wait, or has these words, may be about a copy that the browser repeated unasked. */
export function speaksOfAnotherCopy({ status, headers, body }: Reply): boolean {
  const saysSo = (): boolean =>
    typeof body === 'string' && /idempoten|still in progress/i.test(body.slice(0, 2000))
  return status === 409 && (!!headers['retry-after'] || saysSo())
}
