import { findRoute } from '../../protocol/endpoint.js'
import { parseRoute, type Route, type RoutePattern, withRoute } from '../core/routes.js'

type Handler = (request: Request) => Response | Promise<Response>

/**
 * A `dispatch` for a framework whose router cannot be called, such as Next.js. Give it the handlers that
 * the route files export, with whatever authorisation they are wrapped in.
 *
 * @example
 * const endpoint = holdpost.endpoint(dispatchTo({ 'PUT /api/notes/:id': notes.PUT }))
 */
export function dispatchTo(handlers: Record<RoutePattern, Handler>): Handler {
  let routes: (Route & { handler: Handler })[] = []
  for (const [pattern, handler] of Object.entries(handlers)) {
    routes = withRoute(routes, { ...parseRoute(pattern, {}, Number.POSITIVE_INFINITY), handler })
  }
  return (request) => {
    const { pathname } = new URL(request.url)
    const route = findRoute(routes, request.method, pathname)
    if (!route) throw new Error(`dispatchTo was given no handler for ${request.method} ${pathname}.`)
    return route.handler(request)
  }
}
