import type { OutboxOptions } from 'holdpost'
import { Gateway } from '../../../src/gateway/core/gateway.js'
import { DEFAULT_LIMITS, NotSent } from '../../../src/gateway/core/ports.js'
import { MemoryGatewayDatabase, spoolInMemory } from '../../gateway/memory-store.js'
import { createRestApp } from '../../support/scripted-server.js'
import { deviceFor } from '../rig.js'

type Step = (pass: () => Response | Promise<Response>, request) => Response | Promise<Response>

const ROUTES = ['POST /jobs', 'PUT /jobs/:id', 'PATCH /jobs/:id', 'DELETE /jobs/:id'].map((route) => {
  const [method, path] = route.split(' ')
  return { method, path, batch: true, lastWriteWins: false }
})

/** A device, the gateway's core and a plain app, on one manual clock. `link` and `app` script the next writes. */
export function gatewayRig(options: Partial<OutboxOptions> = {}) {
  const { state, applyOnce, read } = createRestApp(!!options.idempotencyWindowMs)
  const world = {
    link: [] as Step[],
    app: [] as Step[],
    /** The try that each write named on the link, or a list of them for a batch. */
    tries: [] as unknown[],
    forwarded: [] as string[],
    manifests: 0,
    user: 'ann' as string | undefined,
    isAppDown: false,
    isBypassed: false,
    database: new MemoryGatewayDatabase(),
    routes: ROUTES,
  }

  async function askApp({ method, target, headers }, body: string) {
    if (target === '/me') return Response.json({ id: world.user }, { status: world.user ? 200 : 403 })
    if (method === 'GET' || method === 'HEAD') return read(target)
    const request = { method, url: target, headers, body, key: headers['idempotency-key'] }
    world.forwarded.push(`${method} ${target}`)
    const pass = () => applyOnce(request)
    return world.app.length ? world.app.shift()(pass, request) : pass()
  }

  let gateway: Gateway
  const restart = () => {
    gateway = new Gateway({
      store: world.database.open(),
      app: {
        isUp: async () => !world.isAppDown,
        async send(request) {
          if (world.isAppDown) throw new NotSent()
          const response = await askApp(request, Buffer.concat(request.body?.chunks() ?? []).toString())
          const body = Buffer.from(await response.arrayBuffer())
          const headers = { ...Object.fromEntries(response.headers), 'content-length': `${body.length}` }
          return { status: response.status, headers, cookies: [], body: [body] }
        },
      },
      spool: spoolInMemory,
      now: () => device.clock.now(),
      setTimer: (callback, delayMs) => device.clock.after(delayMs, callback),
      onEvent() {},
      routes: world.routes,
      endpoint: '/holdpost',
      userUrl: '/me',
      retentionMs: 86_400_000,
      limits: DEFAULT_LIMITS,
    })
  }

  async function server(request: Request) {
    const { pathname, search } = new URL(request.url)
    const head = {
      method: request.method,
      target: pathname + search,
      headers: Object.fromEntries(request.headers),
    }
    const body = await request.text()
    const pass = async () => {
      if (!gateway.takes(head) || (world.isBypassed && pathname !== '/holdpost')) return askApp(head, body)
      const answer = await gateway.serve({ ...head, body: [Buffer.from(body)] })
      return new Response(answer.body.length ? answer.body : null, answer)
    }
    if (head.target.startsWith('/holdpost?')) world.manifests++
    if (head.method === 'GET' || head.method === 'HEAD') return pass()
    const numberIn = (named?: string) => named && Number(named.split('/')[1])
    const { operations, cancel } = pathname === '/holdpost' ? JSON.parse(body) : {}
    world.tries.push(
      operations?.map(({ headers }) => numberIn(headers['holdpost-try'])) ??
        (cancel ? `cancel ${numberIn(cancel.try)}` : numberIn(head.headers['holdpost-try'])),
    )
    return world.link.length ? world.link.shift()(pass, head) : pass()
  }

  const device = deviceFor(server, {
    endpoint: '/holdpost',
    user: 'ann',
    currentUser: () => 'ann',
    ...options,
  })
  restart()
  const outbox = device.open()
  const send = async (method: string, url: string, body?: unknown, more = {}) =>
    (await outbox.submit({ entityId: url, method, url, body, ...more })).operationId
  return {
    world,
    ...state,
    device,
    outbox,
    restart,
    send,
    elapse: (durationMs = 60_000) => device.clock.advance(durationMs),
    /** Queues POSTs, each in a lane of its own, so that they leave as a batch. */
    async backlog(count: number) {
      outbox.pause()
      const ids = []
      while (ids.length < count)
        ids.push(await send('POST', '/jobs', ids.length, { entityId: `${ids.length}` }))
      outbox.resume()
      return ids
    },
    /** Its outcome, the reason for its review, or that it waits. */
    async fate(operationId: string) {
      const [queued] = await outbox.list({ operationId })
      return queued ? (queued.review?.reason ?? 'waiting') : (await outbox.receipt(operationId))?.outcome
    },
  }
}

export const says =
  (status: number, headers: HeadersInit = {}) =>
  () =>
    new Response(null, { status, headers })
export const runsThenSays = (status: number) => async (pass) => (await pass()) && says(status)()
export const losesRequest = () => Promise.reject(new TypeError('Failed to fetch'))
export const losesReply = async (pass) => (await pass()) && losesRequest()
/** As a browser does on a connection that is reset: only the second answer shows. */
export const repeats = async (pass) => (await pass()) && pass()
