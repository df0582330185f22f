import type { Reply } from '../../../src/core/types.js'
import { findRoute } from '../../../src/protocol/endpoint.js'
import { type Answer, asBuffer } from '../../../src/server/core/answer.js'
import { serveEndpoint } from '../../../src/server/core/endpoint.js'
import type { Route } from '../../../src/server/core/routes.js'
import { Service } from '../../../src/server/core/service.js'
import { EPOCH_MS } from '../world/device.js'
import type { World } from '../world/world.js'
import { type App, type Entity, ROUTES } from './app.js'
import { ENDPOINT, ORIGIN, type ServerRequest } from './http.js'
import { JOB_ROUTE } from './jobs.js'
import type { MemoryReceiptStore, Rows } from './memory-store.js'

/** The real server logic, behind an adapter that builds no `Request` objects. */
export class HoldpostServer {
  readonly #service: Service<Rows<Entity>>
  readonly #app: App

  constructor(world: World, store: MemoryReceiptStore<Entity>, app: App) {
    const { scheduler, scenario } = world
    this.#app = app
    this.#service = new Service({
      store,
      user: () => undefined,
      retentionMs: scenario.retentionMs,
      now: () => EPOCH_MS + scheduler.now,
      setTimer: (callback, delayMs) => scheduler.after(delayMs, callback),
      onEvent: (event) => {
        world.count(`server: ${event.type}${'batched' in event && event.batched ? ' in a batch' : ''}`)
        if (event.type === 'pruned') world.log?.(`server prunes ${event.receipts} receipts`)
      },
    })
    for (const pattern of scenario.agents ? [...ROUTES, JOB_ROUTE] : ROUTES) {
      if (scenario.forgetsRoute && pattern.endsWith('/events')) continue
      this.#service.addRoute(pattern, {
        batch: scenario.batches,
        lastWriteWins: pattern.includes('/settings/'),
      })
    }
  }

  takes({ method, target }: ServerRequest): boolean {
    return target.startsWith(ENDPOINT) || !!findRoute(this.#service.routes, method, target)
  }

  async serve(request: ServerRequest): Promise<Reply> {
    const isEnvelope = request.target.startsWith(ENDPOINT)
    const { status, headers, body } = await (isEnvelope ? this.#endpoint(request) : this.#route(request))
    return { status, headers, body: asBuffer(body).toString() }
  }

  #endpoint(request: ServerRequest): Promise<Answer> {
    const incoming = { ...headOf(request), readBody: async () => JSON.parse(request.body ?? '') }
    return serveEndpoint(this.#service, incoming, {
      callerHeaders: Object.entries(request.headers),
      isShadowed: () => false,
      dispatch: async ({ method, url, headers, body }) => {
        const refusal = request.lapseInBatch?.()
        if (refusal) return { ...refusal, body: Buffer.alloc(0) }
        return this.#route({
          method,
          target: url.pathname,
          headers,
          body: body?.toString(),
          user: request.user,
          isRepeat: request.isRepeat,
        })
      },
    })
  }

  #route(request: ServerRequest): Promise<Answer> {
    const route = findRoute(this.#service.routes, request.method, request.target) as Route
    const incoming = { ...headOf(request), readBody: async () => Buffer.from(request.body ?? '') }
    return this.#service.serve(route, incoming, (context) => this.#app.handle(request, context))
  }
}

function headOf({ method, target, headers, user }: ServerRequest) {
  return { method, url: new URL(ORIGIN + target), header: (name: string) => headers[name], user: () => user }
}
