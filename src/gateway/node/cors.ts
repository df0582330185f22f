import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http'

const PREFLIGHT_SECONDS = 7200

/** Answers for the listed origins, in place of the app. What the app tells other origins stays as it is. */
export class Cors {
  readonly #origins: string[]

  constructor(origins: string[]) {
    this.#origins = origins
  }

  allows({ headers: { origin } }: IncomingMessage): boolean {
    return origin !== undefined && this.#origins.includes(origin)
  }

  /** The headers of the answer, if this is a listed origin's preflight. */
  preflight(request: IncomingMessage): OutgoingHttpHeaders | undefined {
    const {
      origin,
      'access-control-request-method': method,
      'access-control-request-headers': names,
    } = request.headers
    if (request.method !== 'OPTIONS' || !method || !this.allows(request)) return undefined
    return {
      'access-control-allow-origin': origin,
      'access-control-allow-credentials': 'true',
      'access-control-allow-methods': method,
      ...(names && { 'access-control-allow-headers': names }),
      'access-control-max-age': String(PREFLIGHT_SECONDS),
      vary: 'Origin, Access-Control-Request-Method, Access-Control-Request-Headers',
    }
  }

  /** Changes an answer's headers, whose names are in lower case. */
  decorate(request: IncomingMessage, status: number | undefined, headers: OutgoingHttpHeaders): void {
    if (this.#origins.length === 0) return
    const { vary } = headers
    if (!/(^|,)\s*(origin|\*)\s*(,|$)/i.test(String(vary))) headers.vary = vary ? `${vary}, Origin` : 'Origin'
    if (!this.allows(request)) return
    for (const name of Object.keys(headers)) if (name.startsWith('access-control-')) delete headers[name]
    // With credentials, `*` is no wildcard.
    const exposed = new Set([...Object.keys(headers), 'date'])
    exposed.delete('set-cookie')
    // A 304 has few headers, and its list would replace that of the answer in the browser's cache.
    if (status !== 304) headers['access-control-expose-headers'] = [...exposed].join(', ')
    headers['access-control-allow-origin'] = request.headers.origin
    headers['access-control-allow-credentials'] = 'true'
  }
}
