import { type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import type { Duplex } from 'node:stream'

export function parseTarget(target: string | URL): URL {
  const url = URL.canParse(target) ? new URL(target) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    throw new TypeError(`The target must be an origin such as http://127.0.0.1:3000, not "${target}".`)
  }
  return url
}

/** To the target, a page that the proxy served looks like one of its own. */
function openRequest(target: URL, request: IncomingMessage, signal: AbortSignal): ClientRequest {
  const headers = { ...request.headers, host: target.host }
  if (headers.origin === `http://${request.headers.host}`) headers.origin = target.origin
  const open = target.protocol === 'https:' ? httpsRequest : httpRequest
  // No pool: a connection that the target has just closed would be a fault that nobody asked for.
  return open(target, { method: request.method, path: request.url, headers, agent: false, signal })
}

export function forward(
  target: URL,
  request: IncomingMessage,
  body: Buffer,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    openRequest(target, request, signal).on('response', resolve).on('error', reject).end(body)
  })
}

/** Joins a WebSocket, such as a development server's, to the target. */
export function tunnel(target: URL, request: IncomingMessage, socket: Duplex, signal: AbortSignal): void {
  const drop = (): void => void socket.destroy()
  socket.on('error', drop)
  openRequest(target, request, signal)
    .on('upgrade', (reply, upstream, head) => {
      const headers = reply.rawHeaders.map((text, index) => (index % 2 ? `${text}\r\n` : `${text}: `))
      socket.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.join('')}\r\n`)
      socket.write(head)
      upstream.on('error', drop).pipe(socket).pipe(upstream)
      socket.on('close', () => upstream.destroy())
    })
    .on('response', (reply) => {
      reply.destroy()
      drop()
    })
    .on('error', drop)
    .end()
}
