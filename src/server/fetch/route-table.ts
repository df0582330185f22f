import { isUnderPrefix, type WrappedRoute } from '../../protocol/endpoint.js'
import type { Reach, RouteTable } from '../core/router.js'
import { decodeSegment, shapeOf } from '../core/routes.js'

type Handler = ((...args: never[]) => unknown) & { __COMPOSED_HANDLER?: Handler }

/** A route of a router that takes the first match, wrapped or not, as Hono lists it in `app.routes`. */
export interface RouterRoute {
  method: string
  path: string
  handler?: Handler
}

const ALL_METHODS = 'ALL'
/** A parameter with its own expression and `?`, a wildcard, or any other character. */
const PATH_PART = /\/:\w+(?:\{(.+?)\}(?=\??(?:\/|$)))?(\?)?|\/\*$|\*|\W/g
const expressions = new WeakMap<RouterRoute, RegExp>()

export function routeTableOf(routes: readonly RouterRoute[]): RouteTable {
  function reachOf(wrapped: WrappedRoute, pathname: string): Reach {
    const shape = shapeOf(wrapped.path)
    const matching = routes.filter(
      (route) =>
        [wrapped.method, ALL_METHODS].includes(route.method) &&
        !isMiddleware(route) &&
        matches(route, pathname),
    )
    const isOwn = ({ path }: RouterRoute) => shapeOf(path.replace(/\{.*?\}(?=\??(?:\/|$))|\?/g, '')) === shape
    const position = matching.findLastIndex(isOwn)
    if (position < 0) return matching.length === 0 ? 'reached' : 'unsure'
    const before = matching.slice(0, position).filter((route) => !isOwn(route))
    if (before.length === 0) return 'reached'
    // An earlier handler that covers the whole pattern and could be a guard must not take the route off the manifest.
    return pathname !== wrapped.path || before.some((route) => innerHandler(route)?.length === 1)
      ? 'taken'
      : 'unsure'
  }
  return {
    paths: () => routes.map(({ path }) => path),
    findReach(wrapped, pathname) {
      const reach = reachOf(wrapped, pathname)
      return reach === 'reached' && pathname.includes('%') ? reachOf(wrapped, decodedPath(pathname)) : reach
    },
  }
}

/** Gives the first route that may answer a request under the prefix. */
export function findRouteUnder(routes: readonly RouterRoute[], prefix: string): RouterRoute | undefined {
  return routes.find((route) => {
    const [fixed = ''] = route.path.split(/[:*]/, 1)
    // Middleware for a part of the prefix may be a whole API, such as a GraphQL server.
    if (isMiddleware(route) && route.path.endsWith('*') && matches(route, prefix)) return false
    return isUnderPrefix(prefix, fixed) || (fixed !== route.path && prefix.startsWith(fixed))
  })
}

/** The prefixes on which the middleware comes before every route. */
export function prefixesBehind(
  routes: readonly RouterRoute[],
  isCheck: (handler?: object) => boolean,
  endpointPath: string,
): string[] {
  // Without the endpoint's own path, these are the routes of an inner app, and lack the outer prefix.
  if (!routes.some(({ path }) => path === endpointPath)) return []
  return routes.flatMap((route, position) => {
    if (!isCheck(innerHandler(route))) return []
    const prefix = route.path.replace(/\/\*$/, '') || '/'
    const before = routes.slice(0, position).filter((it) => !isCheck(innerHandler(it)))
    return !/[:*]/.test(prefix) && !findRouteUnder(before, prefix) ? [prefix] : []
  })
}

/**
 * Middleware takes `next`, which is also how Hono tells it from a handler. `app.mount` adds a function
 * named `handler`, which takes `next` but gives the request to another app.
 */
function isMiddleware(route: RouterRoute): boolean {
  const handler = innerHandler(route)
  const isBroad = route.method === ALL_METHODS || route.path.includes('*')
  if (!handler || !isBroad) return isBroad
  return handler.length > 1 && handler.name !== 'handler'
}

/** Hono wraps the handlers of an inner app that has its own `onError`. */
function innerHandler({ handler }: RouterRoute): Handler | undefined {
  let inner = handler
  while (inner?.__COMPOSED_HANDLER) inner = inner.__COMPOSED_HANDLER
  return inner
}

function matches(route: RouterRoute, pathname: string): boolean {
  const expression = expressions.get(route) ?? expressionOf(route.path)
  expressions.set(route, expression)
  return expression.test(pathname)
}

function expressionOf(path: string): RegExp {
  const source = path.replace(PATH_PART, (part, own = '[^/]+', optional = '', offset) => {
    if (part.startsWith('/:')) return `(?:/(?:${own}))${optional}`
    if (part === '/*') return '(?:/.*)?'
    if (part === '*') return offset === path.length - 1 ? '.*' : '[^/]*'
    return `\\${part}`
  })
  return new RegExp(`^${source}$`)
}

function decodedPath(pathname: string): string {
  return pathname.replace(/[^/]*%[^/]*/g, (part) => decodeSegment(part).replaceAll('/', '%2F'))
}
