import { PROBLEM_PREFIX, type ProblemName } from '../../protocol/problems.js'
import { type Answer, jsonAnswer } from './answer.js'
import type { DatabaseFault } from './store.js'

const PROBLEMS = {
  'key-running': [409, 'The operation is still running'],
  conflict: [412, 'The base revision is stale'],
  superseded: [409, 'A later edit won'],
  cancelled: [410, 'The operation was cancelled'],
  'outcome-unknown': [410, 'The outcome is no longer known'],
  'wrong-user': [403, 'The operation belongs to another user'],
  'key-reused': [422, 'The key was used for another request'],
  'signed-out': [401, 'Nobody is signed in'],
  'malformed-header': [400, 'A header is malformed'],
  'malformed-body': [400, 'The body is malformed'],
  'malformed-url': [400, 'The URL is malformed'],
  'not-batchable': [400, 'The operation must be sent on its own'],
  'unsupported-policy': [400, 'The route does not offer last write wins'],
  'wrong-route': [404, 'The request does not match the wrapped route'],
  'wrong-method': [405, 'The method is not allowed'],
  'incomplete-body': [408, 'The body is incomplete'],
  'too-large': [413, 'The request is too large'],
  'unsupported-type': [415, 'The body has an unsupported type'],
  'invalid-value': [422, 'The database cannot take a value'],
  'constraint-violated': [422, 'The write breaks a rule of the database'],
  forbidden: [403, 'The user may not write this'],
  'unchecked-revision': [500, 'The handler did not check the revision'],
  busy: [503, 'The server is busy'],
  failed: [500, 'The server failed'],
  timeout: [503, 'The server ran out of time'],
  'no-answer': [500, 'The app gave no answer'],
} as const satisfies Record<ProblemName, unknown> & Record<string, readonly [number, string]>

type ServerProblemName = keyof typeof PROBLEMS

interface Extras {
  headers?: Record<string, string>
  current?: unknown
}

export function problem(name: ServerProblemName, detail: string, { headers, current }: Extras = {}): Answer {
  const [status, title] = PROBLEMS[name]
  return jsonAnswer(
    status,
    { type: PROBLEM_PREFIX + name, title, status, detail, current },
    { 'content-type': 'application/problem+json', ...headers },
  )
}

/** Ends a request early with a problem. */
export class Refusal extends Error {
  override name = 'HoldpostRefusal'
  readonly answer: Answer

  constructor(name: ServerProblemName, detail: string, extras?: Extras) {
    super(detail)
    this.answer = problem(name, detail, extras)
  }
}

export function busy(reason: string): Refusal {
  return new Refusal('busy', `${reason} Send it again shortly.`, { headers: { 'retry-after': '1' } })
}

/** The database's own message may quote another user's data, so it goes only to the log. */
const FAULT_PROBLEMS = {
  value: ['invalid-value', 'A value has a form or a size that cannot be stored.'],
  duplicate: ['constraint-violated', 'Something with the same value exists already.'],
  reference: ['constraint-violated', 'It refers to something that does not exist, or is still referred to.'],
  rule: ['constraint-violated', 'A value is missing or not allowed.'],
  policy: ['forbidden', 'You may not write this.'],
} as const

export function problemOfFault(fault: Exclude<DatabaseFault, 'contention'>): Answer {
  const [name, detail] = FAULT_PROBLEMS[fault]
  return problem(name, detail)
}

export function tooLarge(maxBytes: number): Refusal {
  return new Refusal('too-large', `The body is over the limit of ${maxBytes} bytes.`)
}
