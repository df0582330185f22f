import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { createProxyServer, type ProxyServer } from 'httpxy'
import type { GatewayEvent } from '../core/ports.js'
import type { Cors } from './cors.js'
import type { Upstream } from './upstream.js'

/** Carries the traffic that names no try, as any reverse proxy would. */
export class PassThrough {
  readonly #proxy: ProxyServer
  readonly #cors: Cors
  readonly #onEvent: (event: GatewayEvent) => void
  /** WebSockets and event streams, which no shutdown can wait for. */
  readonly #endless = new Set<Socket | ServerResponse>()

  constructor({ address, agent }: Upstream, cors: Cors, onEvent: (event: GatewayEvent) => void) {
    this.#cors = cors
    this.#onEvent = onEvent
    this.#proxy = createProxyServer({ target: address, agent })
    this.#proxy.on('open', (socket) => this.#noteEndless(socket))
    this.#proxy.on('proxyRes', ({ statusCode, headers }, request, response) => {
      // An app that closes each connection must not close the caller's, which is slow to open again.
      delete headers.connection
      delete headers['keep-alive']
      cors.decorate(request as IncomingMessage, statusCode, headers)
      if (request.method !== 'GET' || !headers['content-type']?.startsWith('text/event-stream')) return
      this.#noteEndless(response as ServerResponse)
      queueMicrotask(() => (response as ServerResponse).flushHeaders())
    })
  }

  request(request: IncomingMessage, response: ServerResponse): void {
    this.#proxy.web(request, response).catch((error) => {
      if (response.destroyed) return
      this.#onEvent({
        type: 'warning',
        message: 'The app did not answer a request that passes through.',
        error,
      })
      if (response.headersSent) return void response.destroy()
      const headers: OutgoingHttpHeaders = { 'content-type': 'text/plain', 'cache-control': 'no-store' }
      this.#cors.decorate(request, 502, headers)
      request.unpipe().resume()
      response.writeHead(502, headers).end('The app did not answer.\n')
    })
  }

  upgrade(request: IncomingMessage, socket: Socket, head: Buffer): void {
    this.#noteEndless(socket)
    this.#proxy.ws(request, socket, {}, head).catch(() => socket.destroy())
  }

  closeEndless(): void {
    for (const connection of this.#endless) connection.destroy()
  }

  #noteEndless(connection: Socket | ServerResponse): void {
    this.#endless.add(connection)
    connection.once('close', () => this.#endless.delete(connection))
  }
}
