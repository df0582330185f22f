import type { Application } from 'express'
import { isUnderPrefix } from '../../protocol/endpoint.js'
import type { Reach, RouteTable } from '../core/router.js'

type Handler = ((...args: never[]) => unknown) & { stack?: Layer[]; set?: unknown }

/** The parts of Express's router that are read here. */
interface Layer {
  /** Express 5.3 gives the part that matched. Before it, that part is put in the layer's `path`. */
  match(path: string): boolean | { path: string }
  path?: string
  handle: Handler
  route?: Route
}

interface Route {
  path: unknown
  methods: Record<string, boolean | undefined>
  stack: { method?: string; handle: Handler }[]
}

/** What something in the router does with a request that reaches it. */
type Role = 'wrapped' | 'passes on' | 'answers' | 'probably answers' | 'may answer'

/** Express 4 throws on `app.router`. */
function stackOf(app: Application): Layer[] {
  const router = 'lazyrouter' in app ? app._router : app.router
  return router?.stack ?? []
}

export function routeTableOf(app: Application, wrapped: WeakSet<object>): RouteTable {
  return {
    paths: () => pathsIn(stackOf(app)),
    findReach({ method, path }, pathname): Reach {
      const roles = [...rolesIn(stackOf(app), method.toLowerCase(), pathname, wrapped)]
      const position = roles.indexOf('wrapped')
      const before = roles.slice(0, position)
      if (position < 0) return 'unsure'
      // An earlier handler that covers the whole pattern and could be a guard must not take the route off the manifest.
      if (before.includes('answers') || (before.includes('probably answers') && pathname !== path))
        return 'taken'
      return before.every((role) => role === 'passes on') ? 'reached' : 'unsure'
    },
  }
}

/** Names something in the app that may answer a request under the prefix, if there is any. */
export function findRouteUnder(app: Application, prefix: string, own: WeakSet<object>): string | undefined {
  for (const layer of stackOf(app)) {
    const { route, handle } = layer
    if (route) {
      const isOwn = route.stack.every((step) => own.has(step.handle))
      if (!isOwn && roleOfRoute(route, route.stack) !== 'passes on' && mayLieUnder(route.path, prefix)) {
        return `the route ${route.path}`
      }
    } else if (
      !own.has(handle) &&
      (handle.stack || roleOfMiddleware(handle) !== 'passes on' || !layer.match(prefix))
    ) {
      return `${handle.name || 'a handler'}, which app.use added,`
    }
  }
  return undefined
}

function mayLieUnder(path: unknown, prefix: string): boolean {
  if (typeof path !== 'string') return true
  const [fixed = ''] = path.toLowerCase().split(/[^\w/.~-]/, 1)
  const lower = prefix.toLowerCase()
  return isUnderPrefix(lower, fixed) || (fixed.length < path.length && lower.startsWith(fixed.slice(0, -1)))
}

function pathsIn(stack: Layer[]): string[] {
  return stack.flatMap(({ route, handle }) =>
    route ? [route.path].flat().filter((path) => typeof path === 'string') : pathsIn(handle.stack ?? []),
  )
}

function* rolesIn(stack: Layer[], method: string, path: string, wrapped: WeakSet<object>): Iterable<Role> {
  for (const layer of stack) {
    const match = layer.match(path)
    if (!match) continue
    const matched = (match === true ? layer : match).path ?? ''
    const { route, handle } = layer
    if (route) {
      const steps = route.stack.filter((step) => (step.method ?? method) === method)
      if (steps.some((step) => wrapped.has(step.handle))) yield 'wrapped'
      else if (steps.length > 0) yield roleOfRoute(route, steps)
    } else if (handle.stack) {
      yield* rolesIn(handle.stack, method, path.slice(matched.replace(/\/$/, '').length) || '/', wrapped)
    } else {
      yield wrapped.has(handle) ? 'wrapped' : roleOfMiddleware(handle)
    }
  }
}

/** A route for all methods that takes `next` is a guard. Any other may take `next` only for its errors. */
function roleOfRoute({ path, methods }: Route, steps: Route['stack']): Role {
  if (steps.some(({ handle }) => isLast(handle))) return 'answers'
  // `app.all` registers every method, even one that no app handles.
  if (methods._all || methods.trace) return 'passes on'
  return typeof path === 'string' && !path.includes('*') ? 'probably answers' : 'may answer'
}

/** Express keeps the routes of a mounted app out of sight. */
function roleOfMiddleware(handle: Handler): Role {
  if (handle.name === 'mounted_app' || handle.set) return 'may answer'
  return isLast(handle) ? 'answers' : 'passes on'
}

/** Whether a handler takes no `next`. A handler that names no parameter is a wrapper that passes on whatever it gets. */
function isLast({ length }: Handler): boolean {
  return length === 1 || length === 2
}
