/** What every outbox knows of GraphQL, tRPC and PostgREST. The rules that judge their replies come with the adapters. */
import { APOLLO, HASURA, type Meaning, meaningOf } from './error-codes.js'
import { field, keysOf } from './json.js'
import type { Dialect, Reply } from './types.js'

export const DIALECTS: string[] = ['graphql', 'trpc', 'postgrest'] satisfies Dialect[]

export type DialectAnswer = Meaning | 'partial' | 'gone' | 'no_reply'

/** What was sent. `value` is its JSON, and `user` is absent in an app without accounts. */
export interface Sent {
  method: string
  user?: string
  value?: unknown
}

interface Read {
  url: string
  headers: Record<string, string>
}

export interface DialectRules {
  name: Dialect
  /** Where a reply means something else than `usual`, which is what it would mean from any server. */
  answerOf(reply: Reply, sent: Sent, usual: string): DialectAnswer | undefined
  /** The record in a reply's JSON: `null` where it says that there is none. */
  recordIn(json: unknown): unknown
  /** Words for the replies that have none where other servers put them. */
  wordsIn(reply: Reply, json: unknown): unknown
  /** The GET that shows what a write left, where a plain one does not. */
  readBackOf?(write: Read): Read
}

export function recordIn(rules: DialectRules | undefined, json: unknown): unknown {
  return rules ? rules.recordIn(json) : json
}

/** The GET that shows what a write left. */
export function readBackOf(rules: DialectRules | undefined, { url, headers }: Read): Read {
  return (
    rules?.readBackOf?.({ url, headers }) ?? {
      url,
      headers: { accept: headers.accept ?? 'application/json' },
    }
  )
}

/** What the code of each of a GraphQL reply's errors says. */
export function meaningsOf(errors: unknown[]): (Meaning | undefined)[] {
  return errors.map((error) => {
    const code = field(field(error, 'extensions'), 'code')
    return meaningOf(APOLLO, code) ?? meaningOf(HASURA, code)
  })
}

export function agreedMeaning(meanings: (Meaning | undefined)[]): Meaning | undefined {
  return new Set(meanings).size === 1 ? meanings[0] : undefined
}

/** What the errors of a GraphQL reply without `data` say. One failure of the server leaves the whole in doubt. */
export function meaningWithoutData(errors: unknown[]): Meaning | undefined {
  const meanings = meaningsOf(errors)
  return meanings.includes('server_error') ? 'server_error' : agreedMeaning(meanings)
}

/** A transformer such as superjson wraps each value. */
export function unwrapped(value: unknown): unknown {
  return keysOf(value).every((key) => key === 'json' || key === 'meta') ? field(value, 'json') : value
}
