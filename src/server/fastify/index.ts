import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { findRoute } from '../../protocol/endpoint.js'
import { type Answer, asBuffer, type Reply } from '../core/answer.js'
import { BATCH_TOKEN } from '../core/batch.js'
import type { BodyLimits } from '../core/body.js'
import type { HandlerContext } from '../core/context.js'
import { serveEndpoint } from '../core/endpoint.js'
import type { ServerOptions, UserId } from '../core/options.js'
import { problem } from '../core/problems.js'
import { type ParamsOf, type RouteOptions, type RoutePattern, shapeOf } from '../core/routes.js'
import { Service } from '../core/service.js'
import { bytesOfParsed, hasUnreadBody } from '../node/body.js'
import { routerOver } from '../node/dispatch.js'
import { headOf } from '../node/head.js'
import { describeForm } from './uploads.js'

export type FastifyHandler = (request: FastifyRequest, reply: FastifyReply) => Promise<FastifyReply>

interface FastifyHoldpostOptions<Tx> extends ServerOptions<Tx> {
  /** Says who is signed in. It runs after the route's hooks. Keys are scoped by this id. */
  user: (request: FastifyRequest) => UserId | Promise<UserId>
}

export interface FastifyHoldpost<Tx> {
  /**
   * Makes a route's handler. It returns its reply instead of sending it, because nothing may leave
   * before the commit.
   *
   * @example
   * app.put('/api/notes/:id', holdpost.wrap('PUT /api/notes/:id', saveNote, { batch: true }))
   */
  wrap<Pattern extends RoutePattern>(
    pattern: Pattern,
    handler: (
      request: FastifyRequest,
      context: HandlerContext<Tx, ParamsOf<Pattern>>,
    ) => Reply | Promise<Reply>,
    options?: RouteOptions,
  ): FastifyHandler
  /**
   * Adds the client's `endpoint` at this path, a parser for merge patches, and a hook that keeps batches
   * from unwrapped routes. Call it on the root instance, before registering plugins that hold routes.
   *
   * @example
   * holdpost.mount(app, '/api/holdpost')
   */
  mount(app: FastifyInstance, path: string): void
  /** Deletes all expired receipts now, and counts them. Traffic does the same by itself, step by step. */
  prune(): Promise<number>
}

const MERGE_PATCH = 'application/merge-patch+json'

/** Holdpost for Fastify 5. */
export function createFastifyHoldpost<Tx>(options: FastifyHoldpostOptions<Tx>): FastifyHoldpost<Tx> {
  const service = new Service(options)
  const head = (request: FastifyRequest) =>
    headOf(request.raw, request.originalUrl, () => options.user(request))

  /** Fastify says which route it chose, so an entry is stopped there and not foreseen. */
  function strayedFromWrappedRoute(request: FastifyRequest): boolean {
    if (!service.batches.has(String(request.headers[BATCH_TOKEN]))) return false
    const wrapped = findRoute(service.routes, request.method, head(request).url.pathname)
    return shapeOf(wrapped?.path ?? '') !== shapeOf(request.routeOptions.url ?? '')
  }

  return {
    wrap(pattern, handler, routeOptions) {
      const route = service.addRoute(pattern, routeOptions)
      return async (request, reply) => {
        const readBody = async (limits: BodyLimits) => bytesOfParsed(await contentOf(request), [], limits)
        const answer = await service.serve(route, { ...head(request), readBody }, (context) =>
          handler(request, context as HandlerContext<Tx, ParamsOf<typeof pattern>>),
        )
        return send(answer, reply)
      }
    },

    mount(app, path) {
      if (!app.hasContentTypeParser(MERGE_PATCH)) {
        app.addContentTypeParser(
          MERGE_PATCH,
          { parseAs: 'string' },
          app.getDefaultJsonParser('error', 'error'),
        )
      }
      app.addHook('onRequest', async (request, reply) => {
        if (!strayedFromWrappedRoute(request)) return
        return send(problem('not-batchable', 'Another route than the wrapped one has this path.'), reply)
      })
      app.route({
        method: ['GET', 'POST'],
        url: path,
        bodyLimit: service.settings.limits.batchBytes,
        async handler(request, reply) {
          const router = routerOver(app.routing, request.raw, () => false)
          const readJson = async () => request.body
          return send(await serveEndpoint(service, { ...head(request), readJson }, router), reply)
        },
      })
    },

    prune: () => service.pruner.pruneAll(),
  }
}

async function contentOf({ headers, body, raw }: FastifyRequest): Promise<unknown> {
  if (/^multipart\/form-data/i.test(headers['content-type'] ?? '') && !(body instanceof Uint8Array)) {
    return describeForm(body)
  }
  if (hasUnreadBody(raw)) throw new TypeError('A wrapped route needs a parser that reads the whole body.')
  return body
}

function send({ status, headers, body, cookies = [] }: Answer, reply: FastifyReply): FastifyReply {
  reply.code(status).headers(headers)
  for (const cookie of cookies) reply.header('set-cookie', cookie)
  return reply.send(body.length > 0 ? asBuffer(body) : undefined)
}
