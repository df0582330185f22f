export const ORIGIN = 'https://app.test'
export const ENDPOINT = '/api/holdpost'

export interface ServerRequest {
  method: string
  /** Path and query. */
  target: string
  headers: Record<string, string>
  body: string | undefined
  /** Whom the cookie or the token names. */
  user: string | undefined
}
