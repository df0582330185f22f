import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { hasBody } from '../../server/core/answer.js'
import type { GatewayAnswer } from '../core/ports.js'
import type { Cors } from './cors.js'

export async function respond(
  request: IncomingMessage,
  response: ServerResponse,
  { status, headers: own, cookies, body, chunks }: GatewayAnswer,
  cors: Cors,
): Promise<void> {
  const headers: OutgoingHttpHeaders = { ...own }
  if (cookies?.length) headers['set-cookie'] = cookies
  if (chunks) headers['x-accel-buffering'] = 'no'
  else if (hasBody(status)) headers['content-length'] = body.length
  cors.decorate(request, status, headers)
  // A browser reads no answer until it has sent its whole body.
  request.resume()
  response.writeHead(status, headers)
  if (!chunks) return void response.end(body)
  response.flushHeaders()
  try {
    for await (const chunk of chunks) {
      if (response.destroyed) return
      await write(response, chunk)
    }
    response.end()
  } catch {
    // HTTP/1.0, which nginx speaks by default, has no chunks: only a reset tells a cut from an end.
    if (request.httpVersion === '1.0') response.socket?.resetAndDestroy()
    else response.destroy()
  }
}

function write(response: ServerResponse, chunk: Uint8Array): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      response.off('close', done)
      resolve()
    }
    response.once('close', done).write(chunk, done)
  })
}
