import { isUnderPrefix } from '../../protocol/endpoint.js'
import type { HeaderMap } from './ports.js'

interface Cookie {
  line: string
  name: string
  pair: string
  path: string
  isDeleted: boolean
}

/** The cookies that the app sets while one request is served. They live only as long as that request. */
export class CookieJar {
  readonly #now: () => number
  readonly #cookies = new Map<string, Cookie>()

  constructor(now: () => number) {
    this.#now = now
  }

  /** Takes the `Set-Cookie` lines of the answer to this path. */
  take(lines: string[], path: string): void {
    for (const line of lines) {
      const attribute = (name: string) => new RegExp(`;\\s*${name}\\s*=([^;]*)`, 'i').exec(line)?.[1]?.trim()
      const pair = (line.split(';', 1)[0] as string).trim()
      const [maxAge, ownPath] = [attribute('max-age'), attribute('path')]
      const scope = ownPath?.startsWith('/') ? ownPath : path.slice(0, path.lastIndexOf('/')) || '/'
      const cookie = {
        // The browser would take the default path from the URL that it asked for, which may be the endpoint's.
        line: scope === ownPath ? line : `${line}; Path=${scope.replace(/;.*/, '')}`,
        name: nameIn(pair),
        pair,
        path: scope.replace(/(?<=.)\/$/, ''),
        isDeleted: maxAge ? Number(maxAge) <= 0 : Date.parse(attribute('expires') ?? '') <= this.#now(),
      }
      const identity = `${cookie.name};${scope};${attribute('domain')}`
      this.#cookies.delete(identity)
      this.#cookies.set(identity, cookie)
    }
  }

  /** The headers with the cookies that a browser would send to this path by now. */
  renew(headers: HeaderMap, path: string): HeaderMap {
    if (this.#cookies.size === 0) return headers
    const renewed = [...this.#cookies.values()].filter((cookie) => isUnderPrefix(cookie.path, path))
    const { cookie: sent = '', ...others } = headers
    const pairs = [
      ...sent.split(/;\s*/).filter((pair) => pair && !renewed.some(({ name }) => name === nameIn(pair))),
      ...renewed.filter(({ isDeleted }) => !isDeleted).map(({ pair }) => pair),
    ]
    return pairs.length > 0 ? { ...others, cookie: pairs.join('; ') } : others
  }

  /** For the caller. */
  lines(): string[] {
    return [...this.#cookies.values()].map(({ line }) => line)
  }
}

function nameIn(pair: string): string {
  return (pair.split('=', 1)[0] as string).trim()
}
