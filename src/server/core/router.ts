import { BATCH_HEADERS, findRoute, type WrappedRoute } from '../../protocol/endpoint.js'
import type { Answer } from './answer.js'
import { decodeSegment, shapeOf } from './routes.js'

/** An operation of a batch, as the request that it would have been on its own. */
export interface EntryRequest {
  method: string
  url: URL
  headers: Record<string, string>
  body: Uint8Array | undefined
}

/** An adapter's way into the app's router. */
export interface EntryRouter {
  /** The envelope's own headers, which carry the caller's credentials. */
  callerHeaders: Iterable<[string, string]>
  /** Whether the router would give this request to another route than the wrapped one. */
  isShadowed(route: WrappedRoute, url: URL): boolean
  dispatch(request: EntryRequest): Promise<Answer>
}

/** A route of the app's router, wrapped or not. */
export interface RouterRoute {
  method: string
  path: string
}

const ENVELOPE_ONLY_HEADERS = new Set([
  ...BATCH_HEADERS,
  ...['content-length', 'content-encoding', 'content-digest', 'transfer-encoding', 'accept-encoding'],
  ...['connection', 'keep-alive', 'expect', 'upgrade', 'te', 'trailer'],
  // Middleware that obeys these would send an entry to a route that did not opt in.
  ...['x-http-method-override', 'x-http-method', 'x-method-override', 'x-original-url', 'x-rewrite-url'],
])

export function inheritedHeaders(callerHeaders: Iterable<[string, string]>): Record<string, string> {
  return Object.fromEntries(
    [...callerHeaders].filter(([name]) => !ENVELOPE_ONLY_HEADERS.has(name) && name[0] !== ':'),
  )
}

/** For a router that takes the first match. A path with a wildcard is taken to be middleware. */
export function isShadowedIn(routes: readonly RouterRoute[], wrapped: WrappedRoute, url: URL): boolean {
  const candidates = routes.filter(({ method, path }) => method === wrapped.method && !path.includes('*'))
  const isCaught = (pathname: string): boolean => {
    const path = findRoute(candidates, wrapped.method, pathname)?.path ?? wrapped.path
    return path !== wrapped.path && shapeOf(path) !== shapeOf(wrapped.path)
  }
  const { pathname } = url
  return isCaught(pathname) || (pathname.includes('%') && isCaught(decodedPath(pathname)))
}

function decodedPath(pathname: string): string {
  return pathname.replace(/[^/]*%[^/]*/g, (part) => decodeSegment(part).replaceAll('/', '%2F'))
}
