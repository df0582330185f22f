import type { Reply } from '../core/answer.js'
import type { HandlerContext } from '../core/context.js'
import { serveEndpoint } from '../core/endpoint.js'
import type { Incoming } from '../core/incoming.js'
import { isJsonType, parseJson } from '../core/json.js'
import type { ServerOptions, UserId } from '../core/options.js'
import { type EntryRouter, isShadowedIn, type RouterRoute } from '../core/router.js'
import type { ParamsOf, RouteOptions, RoutePattern } from '../core/routes.js'
import { Service } from '../core/service.js'
import { BufferedRequest, readBytes } from './buffered-request.js'
import { readResponse, toResponse } from './responses.js'
import { asUnread } from './unread.js'

/** `Locals` is whatever the app passes beside the request, such as Hono's context. */
export type FetchHandler<Locals = unknown> = (
  request: Request,
  ...locals: unknown extends Locals ? [locals?: Locals] : [locals: Locals]
) => Promise<Response>

type Dispatch<Locals = unknown> = (request: Request, locals: Locals) => Response | Promise<Response>

interface HoldpostServerOptions<Tx, Locals = unknown> extends ServerOptions<Tx> {
  /** Says who is signed in. Keys are scoped by this id, and nobody gets 401. */
  user: (request: Request, locals: Locals) => UserId | Promise<UserId>
}

export interface HoldpostServer<Tx, Locals = unknown> {
  /**
   * Makes a handler whose writes and receipt commit together, and lists its route in the manifest.
   *
   * @example
   * const put = holdpost.wrap('PUT /api/notes/:id', async (request, { tx, user, params, checkRevision }) => {
   *   checkRevision(readNote(tx, user, params.id))
   *   const revision = writeNote(tx, user, params.id, await request.json())
   *   return { status: 200, headers: { ETag: `"${revision}"` }, json: { revision } }
   * }, { batch: true })
   * app.put('/api/notes/:id', (c) => put(c.req.raw))
   */
  wrap<Pattern extends RoutePattern>(
    pattern: Pattern,
    handler: (
      request: Request,
      context: HandlerContext<Tx, ParamsOf<Pattern>>,
      locals: Locals,
    ) => Reply | Promise<Reply>,
    options?: RouteOptions,
  ): FetchHandler<Locals>
  /**
   * Makes the handler for GET and POST on the client's `endpoint`. Each operation of a batch goes to
   * `dispatch` as a request with the caller's headers. With the router's `routes`, an operation that
   * another route would catch first is refused.
   *
   * @example
   * const endpoint = holdpost.endpoint((request) => app.fetch(request), { routes: app.routes })
   * app.on(['GET', 'POST'], '/api/holdpost', (c) => endpoint(c.req.raw))
   */
  endpoint(dispatch: Dispatch<Locals>, options?: { routes?: readonly RouterRoute[] }): FetchHandler<Locals>
  /** Deletes all expired receipts now, and counts them. Traffic does the same by itself, step by step. */
  prune(): Promise<number>
}

/** Holdpost for handlers that take a `Request` and give a `Response`, as in Hono and Next.js. */
export function createHoldpostServer<Tx, Locals = unknown>(
  options: HoldpostServerOptions<Tx, Locals>,
): HoldpostServer<Tx, Locals> {
  const service = new Service(options)

  const headOf = (request: Request, locals: Locals): Omit<Incoming, 'readBody'> => ({
    method: request.method,
    url: new URL(request.url),
    header: (name) => request.headers.get(name) ?? undefined,
    user: () => options.user(request, locals),
  })

  return {
    wrap(pattern, handler, routeOptions) {
      const route = service.addRoute(pattern, routeOptions)
      return async (request: Request, locals?: Locals) => {
        const head = headOf(request, locals as Locals)
        let unread = request
        const readBody: Incoming['readBody'] = async (limits) => {
          const bytes = await readBytes(request, head.header, limits)
          const isJson = bytes.length > 0 && isJsonType(head.header('content-type'))
          unread = asUnread(request, bytes, isJson ? parseJson(bytes, limits.jsonDepth) : undefined)
          return bytes
        }
        const answer = await service.serve(route, Object.assign(head, { readBody }), (context) =>
          handler(unread, context as HandlerContext<Tx, ParamsOf<typeof pattern>>, locals as Locals),
        )
        return toResponse(answer)
      }
    },

    endpoint(dispatch, { routes = [] } = {}) {
      return async (request: Request, locals?: Locals) => {
        const head = headOf(request, locals as Locals)
        const router: EntryRouter = {
          callerHeaders: request.headers,
          isShadowed: (route, url) => isShadowedIn(routes, route, url),
          dispatch: async ({ url, method, headers, body }) =>
            readResponse(
              await dispatch(new BufferedRequest(url.href, method, headers, body), locals as Locals),
            ),
        }
        const answer = await serveEndpoint(
          service,
          {
            ...head,
            readJson: async (limits) =>
              parseJson(await readBytes(request, head.header, limits), limits.jsonDepth),
          },
          router,
        )
        return toResponse(answer)
      }
    },

    prune: () => service.pruner.pruneAll(),
  }
}
