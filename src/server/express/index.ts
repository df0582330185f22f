import type { Application, Request, RequestHandler, Response } from 'express'
import type { Answer, Reply } from '../core/answer.js'
import type { BodyLimits } from '../core/body.js'
import type { HandlerContext } from '../core/context.js'
import { serveEndpoint } from '../core/endpoint.js'
import type { ServerOptions, UserId } from '../core/options.js'
import type { ParamsOf, RouteOptions, RoutePattern } from '../core/routes.js'
import { Service } from '../core/service.js'
import { bytesOfParsed, hasUnreadBody, readUnparsed } from '../node/body.js'
import { routerOver } from '../node/dispatch.js'
import { headOf } from '../node/head.js'
import { holdingBack } from '../node/hold-back.js'
import { firstHandlers, type Layer } from './shadowing.js'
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
  /** Deletes all expired receipts now, and counts them. Traffic does the same by itself, step by step. */
  prune(): Promise<number>
}

/** Holdpost for Express 5. */
export function createExpressHoldpost<Tx>(options: ExpressHoldpostOptions<Tx>): ExpressHoldpost<Tx> {
  const service = new Service(options)
  const wrappedHandlers = new WeakSet<object>()
  const head = (request: Request, { locals }: Response) =>
    headOf(request, request.originalUrl, () => options.user(request, locals))

  return {
    wrap(pattern, handler, routeOptions) {
      const route = service.addRoute(pattern, routeOptions)
      const wrapped: RequestHandler = async (request, response) => {
        const readBody = async (limits: BodyLimits) =>
          bytesOfParsed(
            await parsedBody(request, limits),
            await describeUploads(request as WithUploads),
            limits,
          )
        const answer = await holdingBack(response, () =>
          service.serve(route, { ...head(request, response), readBody }, (context) =>
            handler(request, context as HandlerContext<Tx, ParamsOf<typeof pattern>>, response.locals),
          ),
        )
        send(answer, request, response)
      }
      wrappedHandlers.add(wrapped)
      return wrapped
    },

    endpoint(app) {
      if (typeof app !== 'function')
        throw new TypeError('holdpost.endpoint needs the Express app, to route batches.')
      return async (request, response) => {
        const router = routerOver(app, request, ({ method }, { pathname }) => {
          const handlers = firstHandlers(
            app.router.stack as unknown as Layer[],
            method.toLowerCase(),
            pathname,
          )
          return handlers !== undefined && !handlers.some((handler) => wrappedHandlers.has(handler))
        })
        const readJson = (limits: BodyLimits) => parsedBody(request, limits)
        send(
          await serveEndpoint(service, { ...head(request, response), readJson }, router),
          request,
          response,
        )
      }
    },

    prune: () => service.pruner.pruneAll(),
  }
}

async function parsedBody(request: Request, limits: BodyLimits): Promise<unknown> {
  if (hasUnreadBody(request)) request.body = await readUnparsed(request, limits)
  return request.body
}

/** Not `response.send`, which would add an ETag of its own that a client would take for a revision. */
function send({ status, headers, body, cookies = [] }: Answer, request: Request, response: Response): void {
  response.statusCode = status
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value)
  for (const cookie of cookies) response.appendHeader('set-cookie', cookie)
  // Keeping the connection would mean reading the rest of a body that was refused for its size.
  if (status === 413 && !request.complete) response.setHeader('connection', 'close')
  response.end(body)
}
