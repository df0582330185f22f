import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { findRoute, type WrappedRoute } from '../../protocol/endpoint.js'
import { TRY } from '../../protocol/tries.js'
import { type Answer, jsonAnswer } from '../../server/core/answer.js'
import { within } from '../../server/core/deadline.js'
import { NO_STORE } from '../../server/core/endpoint.js'
import { setRealTimer } from '../../server/core/options.js'
import { pathOf, withOtherSlash } from '../core/app-call.js'
import { Gateway } from '../core/gateway.js'
import { publicHost } from '../core/headers.js'
import type { GatewayEvent, GatewaySettings, HeaderMap } from '../core/ports.js'
import { openStore } from '../stores/open.js'
import { Cors } from './cors.js'
import { PassThrough } from './pass-through.js'
import { respond } from './respond.js'
import { spool } from './spool.js'
import { flatten, MAX_HEADER_BYTES, Upstream } from './upstream.js'

export interface GatewayOptions
  extends Pick<GatewaySettings, 'routes' | 'endpoint' | 'userUrl' | 'retentionMs' | 'limits'> {
  upstream: URL
  host: string
  port: number
  /** The path of an SQLite file, or a PostgreSQL URL. */
  database: string
  origins: string[]
}

export interface RunningGateway {
  url: string
  port: number
  storeId: string
  /** Takes no new request, finishes those that it has, and closes the store. */
  close(): Promise<void>
}

/** An upload may take any time, but not be silent for longer than this. */
const SILENT_UPLOAD_MS = 120_000
/** Longer than front proxies keep a connection, so that they never send on one that is closing. */
const KEEP_ALIVE_MS = 75_000
const SWEEP_MS = 50

export async function startGateway(
  options: GatewayOptions,
  onEvent: (event: GatewayEvent) => void,
): Promise<RunningGateway> {
  const store = await openStore(options.database)
  const app = new Upstream(options.upstream)
  let isClosing = false
  const settings: GatewaySettings = {
    ...options,
    store,
    app,
    spool,
    now: Date.now,
    setTimer: setRealTimer,
    onEvent,
    isClosing: () => isClosing,
  }
  const gateway = new Gateway(settings)
  const cors = new Cors(options.origins)
  const passThrough = new PassThrough(app, cors, onEvent)

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url: target = '/' } = request
    if (isClosing) response.shouldKeepAlive = false
    // With a listener on the response, Node leaves a silent answer alone.
    response.on('timeout', () => {})
    request.setTimeout(SILENT_UPLOAD_MS, () => request.destroy())
    addForwardedHeaders(request)
    const preflight = cors.preflight(request)
    if (preflight) return void response.writeHead(204, preflight).end()
    const headers = flatten(request.headers)
    if (!gateway.takes({ target, headers })) {
      const missed = routeMissedBySlash(settings.routes, method, pathOf(target))
      if (missed) {
        const message = `A write differs from the route "${method} ${missed.path}" by its last slash, so it is not protected. Make the two agree.`
        onEvent({ type: 'warning', message })
      }
      if (pathOf(target) !== `${options.endpoint}/health`) return passThrough.request(request, response)
      return respond(request, response, await health(settings), cors)
    }
    if (!cors.allows(request) && isReadFromAnotherOrigin(method, headers)) {
      const message = `A page on ${headers.origin} asked for the endpoint. If it is yours, list it with --origin.`
      onEvent({ type: 'warning', message })
    }
    const body = { [Symbol.asyncIterator]: () => request.iterator({ destroyOnReturn: false }) }
    await respond(request, response, await gateway.serve({ method, target, headers, body }), cors)
  }

  const server = createServer(
    {
      requestTimeout: 0,
      headersTimeout: 60_000,
      keepAliveTimeout: KEEP_ALIVE_MS,
      maxHeaderSize: MAX_HEADER_BYTES,
    },
    (request, response) =>
      handle(request, response).catch((error) => {
        onEvent({ type: 'warning', message: 'An answer could not be sent.', error })
        response.destroy()
      }),
  )
  const sockets = new Set<Socket>()
  server.on('connection', (socket) => {
    if (!sockets.has(socket)) sockets.add(socket.once('close', () => sockets.delete(socket)))
  })
  server.on('upgrade', (request, socket, head) => {
    const isWebSocket = request.headers.upgrade?.toLowerCase() === 'websocket' && !(TRY in request.headers)
    if (!isWebSocket) return declineUpgrade(server, request, socket as Socket, head)
    socket.on('error', () => socket.destroy())
    addForwardedHeaders(request)
    passThrough.upgrade(request, socket as Socket, head)
  })
  await listen(server, options).catch(async (error) => {
    await store.close()
    throw error
  })

  const { address, family, port } = server.address() as AddressInfo
  return {
    url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    port,
    storeId: store.id,
    async close() {
      isClosing = true
      const sweeper = setInterval(() => {
        server.closeIdleConnections()
        // Browsers open connections ahead of need, and Node counts one as idle only after a request.
        for (const socket of sockets) if (!socket.bytesRead) socket.destroy()
        passThrough.closeEndless()
      }, SWEEP_MS)
      const { lookUpMs, batchMs, answerMs } = options.limits
      const finished = once(server.close(), 'close').then(() => gateway.idle())
      await within(settings, lookUpMs + batchMs + answerMs, 'Finishing', finished).catch(() =>
        onEvent({ type: 'warning', message: 'Some requests did not end in time, and were cut.' }),
      )
      clearInterval(sweeper)
      server.closeAllConnections()
      await store.close()
    },
  }
}

/** A page that sends a token gets no further than its preflight. Other methods name their own origin too. */
function isReadFromAnotherOrigin(method: string, headers: HeaderMap): boolean {
  return (
    ['GET', 'OPTIONS'].includes(method) &&
    !!headers.origin &&
    !headers.origin.endsWith(`//${publicHost(headers)}`)
  )
}

/** Java and curl offer HTTP/2 on ordinary requests. Node has let go of the socket, so it reads the request anew. */
function declineUpgrade(server: Server, request: IncomingMessage, socket: Socket, head: Buffer): void {
  const { method, url, httpVersion, headersDistinct } = request
  const lines = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    name === 'upgrade' ? [] : values.map((value) => `${name}: ${value}\r\n`),
  )
  socket.unshift(
    Buffer.concat([
      Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`, 'latin1'),
      head,
    ]),
  )
  server.emit('connection', socket)
}

/** `Host` stays the caller's. Where a front proxy has described the caller, the app hears only that proxy. */
function addForwardedHeaders({ headers, socket }: IncomingMessage): void {
  if (Object.keys(headers).some((name) => name === 'forwarded' || name.startsWith('x-forwarded-'))) return
  headers['x-forwarded-proto'] = 'http'
  if (socket.remoteAddress) headers['x-forwarded-for'] = socket.remoteAddress
  if (headers.host) headers['x-forwarded-host'] = headers.host
}

/** An app that is down is no reason to restart its gateway, so only the database decides the status. */
async function health({ store, app, onEvent }: GatewaySettings): Promise<Answer> {
  const reading = store.update([{ id: { host: '', user: '', key: '' }, decide: () => undefined }]).then(
    () => true,
    (error) => {
      onEvent({ type: 'warning', message: 'The database failed the health check.', error })
      return false
    },
  )
  const [hasStore, hasApp] = await Promise.all([reading, app.isUp()])
  const state = { database: hasStore ? 'up' : 'down', app: hasApp ? 'up' : 'down' }
  return jsonAnswer(hasStore ? 200 : 503, state, NO_STORE)
}

async function listen(server: Server, { host, port }: GatewayOptions): Promise<void> {
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    const fix =
      code === 'EADDRINUSE'
        ? 'The port is in use. Stop what listens there, or give another --port.'
        : `Check --host and --port. ${message}`
    throw new Error(`Cannot listen on ${host}:${port}. ${fix}`)
  }
}

function routeMissedBySlash(routes: WrappedRoute[], method: string, path: string): WrappedRoute | undefined {
  return findRoute(routes, method, path) ? undefined : findRoute(routes, method, withOtherSlash(path))
}
