import { ROLLED_BACK } from '../protocol/headers.js'
import { equal, field, isObject, keysOf, parseJson } from './json.js'
import type { Dialect, Reply } from './types.js'

type DialectAnswer = 'partial' | 'refused' | 'gone' | 'unauthenticated' | 'server_error' | 'no_reply'

/** What was sent. `value` is its JSON, and `user` is absent in an app without accounts. */
interface Sent {
  method: string
  user?: string
  value?: unknown
}

interface Read {
  url: string
  headers: Record<string, string>
}

interface Rules {
  /** Where the reply means something else than it would from any server. */
  answerOf(json: unknown, reply: Reply, sent: Sent, usual: string): DialectAnswer | undefined
  /** The record in a reply's JSON: `null` where it says that there is none. */
  recordIn(json: unknown): unknown
}

const graphql: Rules = {
  answerOf(json, { headers }, { value }, usual) {
    const [errors, data] = [field(json, 'errors'), field(json, 'data')]
    if (usual === 'server_error') return
    if (!Array.isArray(errors) || !errors.length)
      return usual === 'success' && !isObject(data) ? 'partial' : undefined
    // Servers put one field's error into the status, though another field has run.
    if (data !== undefined && !(ROLLED_BACK in headers) && !stoppedAtFirstField(data, errors, value))
      return 'partial'
    if (errors.every((error) => field(field(error, 'extensions'), 'code') === 'UNAUTHENTICATED'))
      return 'unauthenticated'
    if (usual === 'success') return 'partial'
  },
  recordIn(json) {
    const [[name, result] = [''], other] = resultsIn(field(json, 'data'))
    if (other) return
    if (field(result, 'id') !== undefined) return result
    // `createNote { note { id } }` names what it made. In `addComment { note { id } }` that is another record.
    const made = name.replace(/^(create|add|insert)|create$|_/gi, '').toLowerCase()
    return resultsIn(result).find(([key]) => key.replaceAll('_', '').toLowerCase() === made)?.[1]
  },
}

/** A mutation's fields run in turn, and an error that lies deeper came after its field had run. */
function stoppedAtFirstField(data: unknown, errors: unknown[], request: unknown): boolean {
  const paths = errors.map((error) => [field(error, 'path') ?? []].flat())
  const hasFailed = (name: string): boolean => paths.some(([failed = name]) => failed === name)
  const first = firstFieldOf(request)
  return (
    paths.every((path) => path.length < 2) &&
    (first === undefined || hasFailed(first)) &&
    resultsIn(data).every(([name, result]) => result === null && hasFailed(name))
  )
}

function resultsIn(data: unknown): [string, unknown][] {
  return keysOf(data).flatMap((key) => (key === '__typename' ? [] : [[key, field(data, key)]]))
}

/** Nothing for a persisted document, and '' where the text does not plainly show it. */
function firstFieldOf(request: unknown): string | undefined {
  const query = field(request, 'query')
  if (typeof query !== 'string') return
  const name = field(request, 'operationName')
  const mutations = [...query.matchAll(/\bmutation\b\s*(\w*)[^{]{0,9999}\{\s*(\w*)/g)]
  return mutations.find((found) => !name || found[1] === name)?.[2] ?? ''
}

const trpc: Rules = {
  answerOf(json, { status }, _, usual) {
    if (usual === 'success' && !field(json, 'result')) return 'partial'
    // A procedure throws TIMEOUT itself, perhaps after it has written.
    if (status === 408 && field(json, 'error')) return 'server_error'
  },
  recordIn(json) {
    const data = field(field(json, 'result'), 'data')
    // A transformer such as superjson wraps the value.
    return keysOf(data).every((key) => key === 'json' || key === 'meta') ? field(data, 'json') : data
  },
}

const postgrest: Rules = {
  answerOf(json, reply, { method }, usual) {
    // A 404 is about the table, and a 409 about a constraint.
    if (usual === 'gone' || usual === 'conflict') return 'refused'
    if (method === 'POST') return
    // `.single()` fails, and changes nothing, unless one row matches.
    if (field(json, 'code') === 'PGRST116' && /\b0 rows/.test(`${field(json, 'details')}`)) return 'gone'
    if (usual !== 'success') return
    if (matchedNoRow(reply)) return 'gone'
    // Something on the way hid the count, so only a read can show the result.
    if (method === 'PATCH' && !reply.body && !reply.headers['content-range']) return 'no_reply'
  },
  recordIn: (json) => (Array.isArray(json) && json.length < 2 ? (json[0] ?? null) : json),
}

function matchedNoRow({ headers, body }: Reply): boolean {
  return headers['content-range'] === '*/0' || equal(parseJson(body), [])
}

const RULES: Record<Dialect, Rules> = { graphql, trpc, postgrest }

export const DIALECTS = Object.keys(RULES) as Dialect[]

/** `usual` is what the reply would mean from any server. */
export function answerInDialect<Usual extends string>(
  dialect: Dialect,
  reply: Reply,
  sent: Sent,
  usual: Usual,
): Usual | DialectAnswer {
  const isOwn = usual !== 'redirect' && usual !== 'page'
  return (isOwn && RULES[dialect].answerOf(parseJson(reply.body), reply, sent, usual)) || usual
}

export function recordIn(dialect: Dialect | undefined, json: unknown): unknown {
  return dialect ? RULES[dialect].recordIn(json) : json
}

/** The GET that shows what a write left. PostgREST must be asked for a list, in the write's schema, with every column. */
export function readBackOf(dialect: Dialect | undefined, { url, headers }: Read): Read {
  if (dialect !== 'postgrest') return { url, headers: { accept: headers.accept ?? 'application/json' } }
  const read = new URL(url)
  const select = read.searchParams.get('select')
  if (select && !select.split(',').includes('*')) read.searchParams.set('select', `${select},*`)
  const schema = headers['content-profile']
  return {
    url: read.href,
    headers: { accept: 'application/json', ...(schema && { 'accept-profile': schema }) },
  }
}

/** Words for the replies that have none where other servers put them. */
export function wordsInDialect(reply: Reply, json: unknown): unknown {
  if (reply.status < 300 && reply.headers['content-range'] === '*/0')
    return 'No row matched: it is gone, or this user may not change it.'
  return field(field(field(json, 'error'), 'json'), 'message')
}
