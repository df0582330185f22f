import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http'
import https from 'node:https'
import { connect, isIP, type Socket } from 'node:net'
import { pipeline, Readable, type Transform } from 'node:stream'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { hasBody } from '../../server/core/answer.js'
import { type App, type AppRequest, type AppResponse, type HeaderMap, NotSent } from '../core/ports.js'

const CONNECT_MS = 5000
/** Node's 16 KiB is less than some sites' cookies. */
export const MAX_HEADER_BYTES = 64 * 1024

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
])

/** The app, over HTTP. Each request gets a new connection: a kept one that fails would leave a write in doubt. */
export class Upstream implements App {
  readonly address: { protocol: string; hostname: string; port: number }
  readonly agent: http.Agent
  readonly #isTls: boolean

  constructor({ protocol, hostname: bracketed, port }: URL) {
    const hostname = bracketed.replace(/^\[|\]$/g, '')
    this.#isTls = protocol === 'https:'
    this.address = { protocol, hostname, port: Number(port || (this.#isTls ? 443 : 80)) }
    // Node would check the certificate against `Host`, which stays the caller's.
    this.agent = this.#isTls
      ? new https.Agent({ servername: isIP(hostname) ? '' : hostname })
      : new http.Agent()
  }

  send({ method, target, headers, body }: AppRequest, signal: AbortSignal): Promise<AppResponse> {
    return new Promise((resolve, reject) => {
      let isOpen = false
      let response: IncomingMessage | undefined
      const request = (this.#isTls ? https : http).request({
        ...this.address,
        agent: this.agent,
        maxHeaderSize: MAX_HEADER_BYTES,
        method,
        path: target,
        headers: body ? { ...headers, 'content-length': body.size } : headers,
      })
      signal.addEventListener('abort', () => request.destroy(), { once: true })
      const timer = setTimeout(
        () => request.destroy(new Error('The connection did not open in time.')),
        CONNECT_MS,
      )
      request.once('close', () => clearTimeout(timer))
      request.once('socket', (socket) => {
        ignoreWriteErrors(socket)
        socket.once(this.#isTls ? 'secureConnect' : 'connect', () => {
          isOpen = true
          clearTimeout(timer)
          const source = Readable.from(body?.chunks() ?? [], { objectMode: false })
          request.once('close', () => source.destroy())
          source.on('error', (error) => request.destroy(error)).pipe(request)
        })
      })
      request.on('error', (error) => {
        // Node would end an answer without a length cleanly, even after a reset.
        if (response && !response.complete) response.destroy(error)
        reject(isOpen ? error : new NotSent(error.message || String((error as NodeJS.ErrnoException).code)))
      })
      request.once('response', (message) => {
        response = message
        resolve(decoded(message))
      })
    })
  }

  isUp(): Promise<boolean> {
    return new Promise((resolve) => {
      const socket = connect({ host: this.address.hostname, port: this.address.port, timeout: CONNECT_MS })
      const end = (isUp: boolean) => () => {
        socket.destroy()
        resolve(isUp)
      }
      socket.on('connect', end(true)).on('error', end(false)).on('timeout', end(false))
    })
  }
}

export function flatten(headers: IncomingHttpHeaders): HeaderMap {
  const { 'set-cookie': _cookies, ...others } = headers
  return others as HeaderMap
}

function decoded(message: IncomingMessage): AppResponse {
  const status = message.statusCode as number
  const headers = flatten(message.headers)
  const decoder = DECODERS.get(headers['content-encoding']?.toLowerCase() ?? '')
  if (decoder) delete headers['content-encoding']
  const isEncoded = decoder && hasBody(status) && headers['content-length'] !== '0'
  // Whoever reads the body gets its error.
  const body = isEncoded ? pipeline(message, decoder(), () => {}) : message
  return { status, headers, cookies: message.headers['set-cookie'] ?? [], body }
}

/**
 * An app that refuses an upload answers and closes without reading it. Node drops a socket at its first failed
 * write, and the unread answer with it. A broken connection still shows, on the reading side.
 */
function ignoreWriteErrors(socket: Socket): void {
  const [write, writeAll] = [socket._write.bind(socket), socket._writev?.bind(socket)]
  socket._write = (chunk, encoding, done) => write(chunk, encoding, () => done())
  socket._writev = (chunks, done) => writeAll?.(chunks, () => done())
}
