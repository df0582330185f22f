/** How the replies of GraphQL, tRPC and PostgREST are judged. An adapter adds its rules to the outbox. */
import { ROLLED_BACK } from '../protocol/headers.js'
import {
  agreedMeaning,
  type DialectAnswer,
  type DialectRules,
  meaningsOf,
  meaningWithoutData,
  type Sent,
  unwrapped,
} from './dialects.js'
import { type Meaning, meaningOf, POSTGREST, TRPC } from './error-codes.js'
import { fieldErrors } from './field-errors.js'
import { equal, field, isObject, keysOf, parseJson } from './json.js'
import type { Reply } from './types.js'

/** Rules that are asked only about the back end's own replies, and get their JSON. */
interface OwnRules extends Omit<DialectRules, 'answerOf' | 'wordsIn'> {
  answerOf(json: unknown, reply: Reply, sent: Sent, usual: string): DialectAnswer | undefined
}

function dialect(rules: OwnRules): DialectRules {
  return {
    ...rules,
    wordsIn: wordsInDialect,
    answerOf(reply, sent, usual) {
      // PostgREST refuses an ambiguous request with 300, which leads nowhere.
      const isOwn = (usual !== 'redirect' && usual !== 'page') || reply.status === 300
      return isOwn ? rules.answerOf(parseJson(reply.body), reply, sent, usual) : undefined
    },
  }
}

export const graphql = /* @__PURE__ */ dialect({
  name: 'graphql',
  answerOf(json, { headers }, { value }, usual) {
    if (ROLLED_BACK in headers) return
    if (errorsIn(json).length) {
      const answer = answerToErrors(json, value)
      // Under a 5xx a write that is safe to repeat goes again, and under a 401 a sign-in may help.
      if (answer === 'partial' && usual === 'server_error') return
      if (answer === 'refused' && usual === 'unauthenticated') return
      return answer ?? (usual === 'success' ? 'partial' : undefined)
    }
    if (usual !== 'success') return
    const data = field(json, 'data')
    if (!isObject(data)) return 'partial'
    const payloads = resultsIn(data).map(([, payload]) => payload)
    if (payloads.flatMap(userErrorsIn).length) return payloads.every(holdsOnlyErrors) ? 'refused' : 'partial'
  },
  recordIn(json) {
    const [[name, result] = [''], other] = resultsIn(field(json, 'data'))
    if (other) return
    if (field(result, 'id') !== undefined) return result
    // `createNote { note { id } }` names what it made. In `addComment { note { id } }` that is another record.
    const made = name.replace(/^(create|add|insert)|create$|_/gi, '').toLowerCase()
    return resultsIn(result).find(([key]) => key.replaceAll('_', '').toLowerCase() === made)?.[1]
  },
})

function errorsIn(json: unknown): unknown[] {
  const errors = field(json, 'errors')
  return Array.isArray(errors) ? errors : []
}

/** What the `errors` of a GraphQL reply say: `partial` where a field may have run, else what their codes agree on. */
function answerToErrors(json: unknown, request: unknown): Meaning | 'partial' | undefined {
  const [errors, data, first] = [errorsIn(json), field(json, 'data'), firstFieldOf(request)]
  if (data !== undefined)
    return stoppedAtFirstField(data, errors, first) ? agreedMeaning(meaningsOf(errors)) : 'partial'
  // Hasura names the field that failed, and cannot undo an Action before it.
  const failed = /^\$\.selectionSet\.(\w+)/.exec(`${field(field(errors[0], 'extensions'), 'path')}`)?.[1]
  return meaningWithoutData(errors) ?? (first && failed && failed !== first ? 'partial' : undefined)
}

/**
 * A mutation's fields run in turn, and an error that lies deeper came after its field had run.
 * `data: null` hides the results of the fields before the one that failed.
 */
function stoppedAtFirstField(data: unknown, errors: unknown[], first: string): boolean {
  const paths = errors.map((error) => [field(error, 'path') ?? []].flat())
  const hasFailed = (name: string): boolean => paths.some(([failed = name]) => failed === name)
  return (
    paths.every((path) => path.length < 2) &&
    (data ? resultsIn(data).every(([name, result]) => result === null && hasFailed(name)) : hasFailed(first))
  )
}

const USER_ERRORS = /^errors$|usererrors$/i

/** What a payload lists as `userErrors` or `errors`. In a record, which has an `id`, `errors` is data. */
function userErrorsIn(payload: unknown): unknown[] {
  const lists = resultsIn(payload).filter(([name]) => name !== 'errors' || !field(payload, 'id'))
  return lists.flatMap(([name, list]) => (USER_ERRORS.test(name) && Array.isArray(list) ? list : []))
}

function resultsIn(data: unknown): [string, unknown][] {
  return keysOf(data).flatMap((key) => (key === '__typename' ? [] : [[key, field(data, key)]]))
}

/** `success: false` and an empty list are no results. */
function holdsOnlyErrors(payload: unknown): boolean {
  const isResult = ([name, value]: [string, unknown]): boolean =>
    name !== 'clientMutationId' &&
    !USER_ERRORS.test(name) &&
    ![null, false, []].some((nothing) => equal(value, nothing))
  return userErrorsIn(payload).length > 0 && !resultsIn(payload).some(isResult)
}

/**
 * The name of a mutation's first field, or '' where the request does not plainly show it, as with a persisted
 * document.
 */
function firstFieldOf(request: unknown): string {
  const query = String(field(request, 'query'))
  const name = field(request, 'operationName')
  const mutations = [...query.matchAll(/\bmutation\b\s*(\w*)[^{]{0,9999}\{\s*(\w*)/g)]
  return mutations.find((found) => !name || found[1] === name)?.[2] ?? ''
}

export const trpc = /* @__PURE__ */ dialect({
  name: 'trpc',
  answerOf: (json, _reply, _sent, usual) =>
    meaningOf(TRPC, field(unwrapped(field(json, 'error')), 'code')) ??
    (usual === 'success' && !field(json, 'result') ? 'partial' : undefined),
  recordIn: (json) => unwrapped(field(field(json, 'result'), 'data')),
})

export const postgrest = /* @__PURE__ */ dialect({
  name: 'postgrest',
  answerOf(json, reply, { method, user }, usual) {
    // In a success, `code` is a column.
    const code = reply.status < 300 ? undefined : field(json, 'code')
    // `.single()` fails, and changes nothing, unless one row matches.
    if (code === 'PGRST116' && method !== 'POST' && /\b0 rows/.test(`${field(json, 'details')}`))
      return 'gone'
    const meaning = meaningOf(POSTGREST, code)
    // Under a 401 the write ran as nobody, and may be allowed once its user is signed in.
    if (meaning) return usual === 'unauthenticated' && user ? usual : meaning
    // A 404 is never about a row. Without a code it may be a proxy's, and then a delete must not count as done.
    if (usual === 'conflict' || (usual === 'gone' && code)) return 'refused'
    if (usual === 'gone' && method === 'DELETE') return 'later'
    if (usual !== 'success' || method === 'POST') return
    if (matchedNoRow(reply)) return 'gone'
    // Something on the way hid the count, so only a read can show the result.
    if (method === 'PATCH' && !reply.body && !reply.headers['content-range']) return 'no_reply'
  },
  recordIn: (json) => (Array.isArray(json) && json.length < 2 ? (json[0] ?? null) : json),
  // PostgREST must be asked for a list, in the write's schema, with every column.
  readBackOf({ url, headers }) {
    const read = new URL(url)
    const select = read.searchParams.get('select')
    if (select && !select.split(',').includes('*')) read.searchParams.set('select', `${select},*`)
    const schema = headers['content-profile']
    return {
      url: read.href,
      headers: { accept: 'application/json', ...(schema && { 'accept-profile': schema }) },
    }
  },
})

function matchedNoRow({ headers, body }: Reply): boolean {
  return headers['content-range'] === '*/0' || equal(parseJson(body), [])
}

/** What a success says of its failure: PostgREST's count of no rows, or a GraphQL payload's errors. */
export function wordsInDialect(reply: Reply, json: unknown): unknown {
  if (reply.status < 300 && reply.headers['content-range'] === '*/0')
    return 'No row matched: it is gone, or this user may not change it.'
  return (
    fieldErrors(resultsIn(field(json, 'data')).flatMap(([, payload]) => userErrorsIn(payload))) || undefined
  )
}
