import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import type { ReadableStream } from 'node:stream/web'
import type { Application, Request, RequestHandler, Response } from 'express'
import type { Answer, Reply } from '../core/answer.js'
import type { BodyMeter } from '../core/body.js'
import type { HandlerContext } from '../core/context.js'
import { serveEndpoint } from '../core/endpoint.js'
import type { ServerOptions, UserId } from '../core/options.js'
import { type ParamsOf, parsePrefix, type RouteOptions, type RoutePattern } from '../core/routes.js'
import { Service } from '../core/service.js'
import { contentOfParsed, hasUnreadBody, readUnparsed } from '../node/body.js'
import { routerOver } from '../node/dispatch.js'
import { headOf } from '../node/head.js'
import { holdingBack } from '../node/hold-back.js'
import { markStreamEnd } from '../node/stream-end.js'
import { dropUnreadBody } from '../node/unread-body.js'
import { findRouteUnder, routeTableOf } from './route-table.js'
import { describeUploads, type WithUploads } from './uploads.js'

interface ExpressHoldpostOptions<Tx> extends ServerOptions<Tx> {
  /** Says who is signed in, from the request or `res.locals`. Keys are scoped by this id. */
  user: (request: Request, locals: Response['locals']) => UserId | Promise<UserId>
}

export interface ExpressHoldpost<Tx> {
  /**
   * Makes a route's last handler. It returns its reply instead of sending it, because nothing may leave
   * before the commit. A body that no parser took arrives in `request.body`: JSON parsed, else a Buffer.
   *
   * @example
   * app.put('/api/notes/:id', requireSignIn, holdpost.wrap('PUT /api/notes/:id', saveNote, { batch: true }))
   */
  wrap<Pattern extends RoutePattern>(
    pattern: Pattern,
    handler: (
      request: Request,
      context: HandlerContext<Tx, ParamsOf<Pattern>>,
      locals: Response['locals'],
    ) => Reply | Promise<Reply>,
    options?: RouteOptions,
  ): RequestHandler
  /**
   * Makes the handler for the client's `endpoint`. Give it the outermost app, and put it before
   * `express.json()`, whose limit of 100 kB would keep batches small.
   *
   * @example
   * app.all('/api/holdpost', holdpost.endpoint(app))
   */
  endpoint(app: Application): RequestHandler
  /**
   * Refuses every request under the prefix whose `Holdpost-User` is not the signed-in user, and says so in
   * the manifest. Call it on the outermost app, after the middleware that `user` needs and before the routes.
   *
   * @example
   * holdpost.checkUser(app, '/api')
   */
  checkUser(app: Application, prefix: string): void
  /** Deletes all expired receipts now, and counts them. Traffic does the same by itself, step by step. */
  prune(): Promise<number>
}

/** Holdpost for Express 4 and 5. */
export function createExpressHoldpost<Tx>(options: ExpressHoldpostOptions<Tx>): ExpressHoldpost<Tx> {
  const service = new Service(options)
  const wrappedHandlers = new WeakSet<object>()
  const checkingHandlers = new WeakSet<object>()
  const checkedPrefixes = new WeakMap<Application, string[]>()
  const head = (request: Request, { locals }: Response) =>
    headOf(request, request.originalUrl, () => options.user(request, locals))

  /** Passes the request on if there is no answer. Express 4 does not look at a handler's promise. */
  function handlerOf(answerTo: (request: Request, response: Response) => Promise<Answer | undefined>) {
    const handler: RequestHandler = (request, response, next) =>
      answerTo(request, response)
        .then((answer) => (answer ? send(answer, request, response) : next()))
        .catch(next)
    checkingHandlers.add(handler)
    return handler
  }

  return {
    wrap(pattern, handler, routeOptions) {
      const route = service.addRoute(pattern, routeOptions)
      const wrapped = handlerOf((request, response) => {
        const readBody = async (meter: BodyMeter) => {
          const body = await parsedBody(request, meter)
          return contentOfParsed(request, body, await describeUploads(request as WithUploads), meter)
        }
        return holdingBack(response, () =>
          service.serve(route, { ...head(request, response), readBody }, (context) =>
            handler(request, context as HandlerContext<Tx, ParamsOf<typeof pattern>>, response.locals),
          ),
        )
      })
      wrappedHandlers.add(wrapped)
      return wrapped
    },

    endpoint(app) {
      requireApp(app, 'endpoint')
      const table = routeTableOf(app, wrappedHandlers)
      return handlerOf((request, response) => {
        const router = routerOver(app, request, {
          isShadowed: (route, { pathname }) => table.findReach(route, pathname) !== 'reached',
          table,
          // Inside another app, these prefixes are not the paths that a browser sends.
          checksUser: 'parent' in app || request.app !== app ? [] : checkedPrefixes.get(app),
        })
        const readBody = (meter: BodyMeter) => parsedBody(request, meter)
        return serveEndpoint(service, { ...head(request, response), readBody }, router)
      })
    },

    checkUser(app, givenPrefix) {
      requireApp(app, 'checkUser')
      const prefix = parsePrefix(givenPrefix)
      const earlier = findRouteUnder(app, prefix, checkingHandlers)
      if (earlier)
        throw new Error(`Call checkUser earlier: ${earlier} comes first and may answer under ${prefix}.`)
      app.use(
        prefix,
        handlerOf((request, response) => service.checkUser(head(request, response))),
      )
      checkedPrefixes.set(app, [...(checkedPrefixes.get(app) ?? []), prefix])
    },

    prune: () => service.pruner.pruneAll(),
  }
}

function requireApp(app: Application, method: string): void {
  if (typeof app !== 'function' || typeof app.set !== 'function') {
    throw new TypeError(`holdpost.${method} needs the Express app, and not a router or anything else.`)
  }
}

async function parsedBody(request: Request, meter: BodyMeter): Promise<unknown> {
  if (hasUnreadBody(request)) request.body = await readUnparsed(request, meter)
  return request.body
}

/** Writes the answer without `response.send`, whose own ETag a client would take for a revision. */
function send(
  { status, headers, body, cookies = [], stream }: Answer,
  request: Request,
  response: Response,
): void {
  response.statusCode = status
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value)
  for (const cookie of cookies) response.appendHeader('set-cookie', cookie)
  dropUnreadBody(status, request, response)
  if (!stream) {
    response.end(body)
    return
  }
  markStreamEnd(request, response)
  response.flushHeaders()
  // A failure cuts the connection, and `onEvent` has heard of it.
  pipeline(Readable.fromWeb(stream as ReadableStream), response).catch(() => undefined)
}
