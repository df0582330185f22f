import type { WrappedRoute } from '../../protocol/endpoint.js'
import { requirePositive } from './options.js'
import { Refusal } from './problems.js'

/** A method and a full path in which `:name` stands for one segment, as in `PUT /api/notes/:id`. */
export type RoutePattern = `${'POST' | 'PUT' | 'PATCH' | 'DELETE'} /${string}`

type ParamNames<Pattern> = Pattern extends `${string}/:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | ParamNames<`/${Tail}`>
    : Rest
  : never

export type ParamsOf<Pattern> = Record<ParamNames<Pattern>, string>

export interface RouteOptions {
  /**
   * Lets operations reach this route inside an envelope. They pass the router and its middleware, but a
   * gateway in front of the app sees only the endpoint's path. Default false.
   */
  batch?: boolean
  /** Lets clients ask for last write wins. The handler must store `editedAt`. Default false. */
  lastWriteWins?: boolean
  /** Replaces `limits.bodyBytes` for this route. */
  bodyBytes?: number
}

export interface Route extends WrappedRoute {
  pattern: string
  bodyBytes: number
}

const PATTERN = /^(POST|PUT|PATCH|DELETE) ((?:\/(?::\w+|[\w.~%@$&'+,;=!-][\w.~%@$&'+,;=!:-]*))*\/?)$/

export function parseRoute(pattern: string, options: RouteOptions, defaultBodyBytes: number): Route {
  const [, method, path] = PATTERN.exec(pattern) ?? []
  if (!method || !path) {
    throw new TypeError(
      `Cannot wrap "${pattern}". Give POST, PUT, PATCH or DELETE and a full path without wildcards, ` +
        'as in "PUT /api/notes/:id".',
    )
  }
  const { batch = false, lastWriteWins = false, bodyBytes = defaultBodyBytes } = options
  requirePositive('bodyBytes', bodyBytes)
  return { pattern, method, path, batch, lastWriteWins, bodyBytes }
}

/** The path with the parameters' names left out, and so the same in every router's spelling. */
export function shapeOf(path: string): string {
  return path.replace(/\/:\w+/g, '/:')
}

/**
 * The first match counts, so a fixed segment sorts before a parameter. A route that is wrapped again, as
 * in a hot reload, replaces the old one.
 */
export function withRoute<Item extends WrappedRoute>(routes: readonly Item[], route: Item): Item[] {
  const rank = ({ path }: Item) => path.replace(/\/[^/]*/g, (segment) => (segment[1] === ':' ? '1' : '0'))
  const others = routes.filter(
    (old) => old.method !== route.method || shapeOf(old.path) !== shapeOf(route.path),
  )
  return [...others, route].sort((a, b) => rank(a).localeCompare(rank(b)))
}

export function readParams(route: WrappedRoute, pathname: string): Record<string, string> {
  const segments = pathname.split('/')
  const params: Record<string, string> = {}
  for (const [index, part] of route.path.split('/').entries()) {
    if (part[0] === ':') params[part.slice(1)] = decodeSegment(segments[index] ?? '')
  }
  return params
}

export function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    throw new Refusal('malformed-url', 'The path is not percent-encoded UTF-8.')
  }
}
