export const PROTOCOL_VERSION = 1

/**
 * The content type of an envelope's or its answer's JSON, gzipped. `Content-Encoding` would be one more header
 * for CORS to allow, frameworks would unpack it past Holdpost's limits, and Next.js drops it from an answer.
 */
export const GZIPPED_ENVELOPE = 'application/vnd.holdpost+gzip'

/** A route that the server wraps. */
export interface WrappedRoute {
  method: string
  /** A full path in which `:name` stands for one segment, as in `/api/notes/:id`. */
  path: string
  batch: boolean
  lastWriteWins: boolean
  /** Paths that fit `path` but belong to a route that is not wrapped. They are written as `path` is. */
  except?: string[]
}

/** The answer to `GET <endpoint>?probe=<nonce>`. */
export interface Manifest {
  holdpost: typeof PROTOCOL_VERSION
  /** The nonce, which shows that no cache answered. */
  probe: string | null
  routes: WrappedRoute[]
  /** The most that one envelope may hold. */
  limits: { operations: number; bytes: number }
  /** The endpoint takes gzipped envelopes. The limits hold for what they unpack to. */
  gzip?: boolean
  /**
   * The paths at and below which the server checks `Holdpost-User` for every method, wrapped or not. Each
   * is made of whole segments, and `/` covers all.
   */
  checksUser?: string[]
  /** A gateway lists its routes here and leaves `routes` empty, so that older clients see a plain server. */
  gateway?: { store: string; routes: WrappedRoute[] }
}

/** The only headers that an operation in a batch may set. All others are the envelope's. */
export const BATCH_HEADERS: readonly string[] = [
  'accept',
  'content-type',
  'if-match',
  'if-none-match',
  'idempotency-key',
  'holdpost-send',
  'holdpost-age',
]

export interface BatchOperation {
  /** Operations with one number run in order, and none of them after one that is not 2xx. */
  lane: number
  method: string
  /** Path and query. */
  url: string
  headers: Record<string, string>
  body?: string
  /**
   * The index of an earlier operation of this lane. Its ETag replaces this one's preconditions as
   * `If-Match`. If it gave none, this operation is not run.
   */
  follows?: number
}

/**
 * The body of `POST <endpoint>`. `echo` lets results use `around`. A cancel repeats the operation's key and
 * send headers, and at a gateway its try header.
 */
export type Envelope =
  { operations: BatchOperation[]; echo?: boolean } | { cancel: { key: string; send?: string; try?: string } }

export interface EnvelopeResult {
  status: number
  headers: Record<string, string>
  body?: string
  /** In place of a body that repeats the request: its text before and after `echoOf` the request's body. */
  around?: [before: string, after: string]
  /** Set when the body is not UTF-8. */
  encoding?: 'base64'
}

/**
 * The 200 answer to an envelope: a result for each operation, `null` where it was not run.
 * A cancel has one result, which is what a copy of the operation would now be told.
 */
export interface EnvelopeReply {
  results: (EnvelopeResult | null)[]
  /** With a gateway's answer to a cancel: the result of every try of the key, by its number. */
  tries?: Record<number, EnvelopeResult>
}

/** What an answer is likely to repeat of a body: all of it, or an object's members beside some of its own. */
export function echoOf(body: string): string {
  return body[0] === '{' && body.endsWith('}') ? body.slice(1, -1) : body
}

export function findRoute<Route extends Pick<WrappedRoute, 'method' | 'path' | 'except'>>(
  routes: readonly Route[],
  method: string,
  pathname: string,
): Route | undefined {
  const segments = pathname.split('/')
  const fits = (path: string): boolean => {
    const pattern = path.split('/')
    return (
      pattern.length === segments.length &&
      pattern.every((part, index) => (part[0] === ':' ? segments[index] : part === segments[index]))
    )
  }
  const route = routes.find((candidate) => candidate.method === method && fits(candidate.path))
  return route?.except?.some(fits) ? undefined : route
}

/** Whether the path is the prefix or lies below it. `/api` covers `/api/notes`, and not `/apis`. */
export function isUnderPrefix(prefix: string, pathname: string): boolean {
  return prefix === '/' || pathname === prefix || pathname.startsWith(`${prefix}/`)
}
