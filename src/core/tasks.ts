import { field, keysOf, parseJson } from './json.js'
import type { Reply, TaskState } from './types.js'

export const TASK_STATES: readonly TaskState[] = ['running', 'done', 'failed']

/** The known words for each of `TASK_STATES`, in its order. `ready` is none: to Django it means "ready to run". */
const WORDS = [
  /^(running|pending|queued|waiting|scheduled|accepted|started|active|processing|in.?progress)$/i,
  /^(done|succe(ss|eded|ssful)|completed?|finished)$/i,
  /^(fail(ed|ure)|error(ed)?|cancell?ed|aborted|expired)$/i,
]

/** A redirect that keeps the end of the path, as for a slash, a scheme or a prefix, has only moved the task. */
export function leadsToResult({ redirected, redirectedTo }: Reply, taskUrl: string): boolean {
  const endOf = (url: string): string => new URL(url).pathname.split('/').filter(Boolean).slice(-2).join('/')
  return !!redirected && (!redirectedTo || endOf(redirectedTo) !== endOf(taskUrl))
}

/**
 * The default `taskState`, for a success from a task's URL. Done needs evidence: `unknown` is a word that may
 * yet change to a known one, and `unclear` is a shape that only the app can read.
 */
export function taskStateOf(reply: Reply, taskUrl: string): TaskState | 'unknown' | 'unclear' {
  const isAccepted = reply.status === 202
  // The result's own fields say nothing of the task.
  if (leadsToResult(reply, taskUrl)) return isAccepted ? 'running' : 'done'
  const json = parseJson(reply.body)
  const [own] = statesIn(json)
  if (isAccepted) return own === 'failed' ? own : 'running'
  if (own !== 'done') return own ?? 'unclear'
  // An operation of Google's APIs fails as `{ done: true, error }`. Beside a word, an error may be about a part.
  if (hasError(json)) return field(json, 'done') ? 'failed' : 'unclear'
  // `{ status: 'success', data: { status: 'running' } }` says only that the poll succeeded.
  return [json, field(json, 'data')].flatMap(statesIn).every((state) => state === own) ? own : 'unclear'
}

function statesIn(json: unknown): (TaskState | 'unknown')[] {
  const done = field(json, 'done')
  return [field(json, 'status'), field(json, 'state'), done === false ? 'running' : done === true && 'done']
    .filter((word) => typeof word === 'string')
    .map((word) => TASK_STATES[WORDS.findIndex((known) => known.test(word))] ?? 'unknown')
}

function hasError(json: unknown): boolean {
  return keysOf(json).some((key) => {
    const value = /^errors?(_?message)?$/i.test(key) && field(json, key)
    return value && Object.keys(typeof value === 'object' ? value : [value]).length
  })
}
