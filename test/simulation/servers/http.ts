import type { Reply } from '../../../src/core/types.js'
import { TRY } from '../../../src/protocol/tries.js'

export const ORIGIN = 'https://app.test'
export const ENDPOINT = '/api/holdpost'
/** The `probe` URL, which needs a session. */
export const PROBE = '/api/session'

export interface ServerRequest {
  method: string
  /** Path and query. */
  target: string
  headers: Record<string, string>
  body: string | undefined
  /** Whom the cookie or the token names. */
  user: string | undefined
  /** A copy that the browser or a proxy made, and whose answer nobody hears. */
  isRepeat?: boolean
  /** For what a gateway has forwarded: the try that it named. */
  try?: string
  /** Asked before each operation of a batch. Gives the middleware's answer once the session has lapsed. */
  lapseInBatch?(): Reply | undefined
}

export function isWrite({ method }: ServerRequest): boolean {
  return method !== 'GET' && method !== 'HEAD'
}

/** The request itself if it is a write, or the operations of a batch. */
export function writesIn(request: ServerRequest): ServerRequest[] {
  if (!isWrite(request)) return []
  return request.target === ENDPOINT ? (JSON.parse(request.body ?? '').operations ?? []) : [request]
}

/** The try that a write names: a store's id and a number. */
export function tryOf({ headers }: ServerRequest): string | undefined {
  return headers[TRY]
}
