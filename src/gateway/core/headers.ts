import { createHash } from 'node:crypto'
import { isIP } from 'node:net'
import { KEY } from '../../protocol/headers.js'
import type { HeaderMap } from './ports.js'

/** These describe one connection, or a body's form on it. */
const OF_ONE_HOP =
  /^(connection|keep-alive|proxy-\w+|te|trailer|transfer-encoding|upgrade|expect|content-length)$/
/** The first five make frameworks take another method or path. The rest are about one body or one entity. */
const OF_ONE_REQUEST =
  /^(x-http-method(-override)?|x-method-override|x-(original|rewrite)-url|content-.*|(repr-)?digest|if-.*|range|accept)$/

export function without(headers: HeaderMap, isDropped: (name: string, value: string) => boolean): HeaderMap {
  return Object.fromEntries(Object.entries(headers).filter(([name, value]) => !isDropped(name, value)))
}

function isForGateway(name: string): boolean {
  return OF_ONE_HOP.test(name) || name.startsWith('holdpost-')
}

export function headersForApp(headers: HeaderMap): HeaderMap {
  return { ...without(headers, isForGateway), 'accept-encoding': 'identity' }
}

/** The gateway answers for CORS itself, and a stored `Date` would be stale. */
export function headersFromApp(headers: HeaderMap): HeaderMap {
  return without(
    headers,
    (name) => isForGateway(name) || name === 'date' || name.startsWith('access-control-'),
  )
}

/** What a request says of its caller, for the look-up and for the operations of a batch. */
export function callerHeaders(headers: HeaderMap): HeaderMap {
  // CGI and WSGI servers read `_` in a name as `-`.
  return without(headers, (name) => name === KEY || OF_ONE_REQUEST.test(name.replaceAll('_', '-')))
}

/** The host that the browser asked for, with its port. */
export function publicHost(headers: HeaderMap): string {
  return (headers['x-forwarded-host']?.split(',', 1)[0]?.trim() || headers.host || '').toLowerCase()
}

/**
 * A host as it scopes keys. Ports and addresses do not count: they tell gateways apart and not sites, and a
 * copy that reaches another gateway must find its key.
 */
export function siteName(host = ''): string {
  const name = host.toLowerCase().replace(/:\d*$/, '').replace(/\.$/, '')
  return name.startsWith('[') || isIP(name) ? '' : name
}

/**
 * The store's id as one site sees it. Each site has keys of its own, so a copy that a proxy has given another
 * host would find no key. With this id it names another store, and is refused.
 */
export function storeIdAt(site: string, storeId: string): string {
  return site ? `${storeId}.${createHash('sha256').update(site).digest('hex').slice(0, 8)}` : storeId
}
