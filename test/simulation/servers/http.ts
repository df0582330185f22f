import type { Reply } from '../../../src/core/types.js'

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
  /** Asked before each operation of a batch. Gives the middleware's answer once the session has lapsed. */
  lapseInBatch?(): Reply | undefined
}

export function isWrite({ method }: ServerRequest): boolean {
  return method !== 'GET' && method !== 'HEAD'
}
