/** The parts of Express's router that are read here. */
export interface Layer {
  /** Mounted at the root, and so a match for every path. */
  slash: boolean
  matchers: ((path: string) => { path: string } | false)[]
  handle: { stack?: Layer[] }
  route?: Route
}

interface Route {
  path: unknown
  methods: Record<string, boolean | undefined>
  stack: { method?: string; handle: object }[]
}

/** Gives the handlers of the first route that would take this request. A mounted app is not looked into. */
export function firstHandlers(stack: Layer[], method: string, path: string): object[] | undefined {
  for (const layer of stack) {
    const match = layer.slash ? { path: '' } : layer.matchers.map((matches) => matches(path)).find(Boolean)
    if (!match) continue
    const { route, handle } = layer
    if (route?.methods[method] && !isMiddleware(route)) {
      return route.stack.filter((step) => step.method === method).map((step) => step.handle)
    }
    const nested =
      handle.stack &&
      firstHandlers(handle.stack, method, path.slice(match.path.replace(/\/$/, '').length) || '/')
    if (nested) return nested
  }
  return undefined
}

/** A wildcard guards many routes, and `app.all` registers every method, even one that no app handles. */
function isMiddleware({ path, methods }: Route): boolean {
  return (typeof path === 'string' && path.includes('*')) || methods.trace === true
}
