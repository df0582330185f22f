import type { IncomingMessage, ServerResponse } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { finished, pipeline } from 'node:stream/promises'
import { setTimeout as delay } from 'node:timers/promises'
import { type Faults, isWrite } from './faults.js'
import { forward } from './upstream.js'

export interface Result {
  /** `unreachable` means that the target, or the client, broke off by itself. */
  outcome: 'passed' | 'offline' | 'sign_in_page' | 'failed' | 'reply_lost' | 'repeated' | 'unreachable'
  /** What the target answered, or the proxy in its place. */
  status?: number
}

const SIGN_IN_PAGE = '<!doctype html><html lang="en"><title>Sign in</title><h1>Sign in to go on</h1></html>'

export async function answer(
  target: URL,
  faults: Faults,
  request: IncomingMessage,
  response: ServerResponse,
  closing: AbortSignal,
): Promise<Result> {
  // Read first, so that a delayed request still arrives after its sender has given up.
  const body = await buffer(request)
  if (faults.delayMs) await delay(faults.delayMs, undefined, { signal: closing })
  const write = isWrite(request.method)

  if (faults.offline) {
    response.destroy()
    return { outcome: 'offline' }
  }
  if (faults.signInPage) {
    response.writeHead(200, { 'content-type': 'text/html', 'cache-control': 'no-store' }).end(SIGN_IN_PAGE)
    return { outcome: 'sign_in_page', status: 200 }
  }
  if (write && faults.failWith) {
    response
      .writeHead(faults.failWith, { 'content-type': 'text/plain' })
      .end('The fault proxy failed this request.')
    return { outcome: 'failed', status: faults.failWith }
  }

  const repeat = write && faults.repeatRequests
  if (repeat) await finished((await forward(target, request, body, closing)).resume())
  const reply = await forward(target, request, body, closing)
  const status = reply.statusCode ?? 502
  if (write && faults.loseReplies) {
    await finished(reply.resume())
    // A browser silently resends a request that got no byte back, so begin a reply and then cut it.
    response.writeHead(502, { 'content-length': 2 }).write(' ', () => response.destroy())
    return { outcome: 'reply_lost', status }
  }

  const { connection: _, ...headers } = reply.headers
  if (headers.location?.startsWith(`${target.origin}/`)) {
    headers.location = `http://${request.headers.host}${headers.location.slice(target.origin.length)}`
  }
  await pipeline(reply, response.writeHead(status, headers))
  return { outcome: repeat ? 'repeated' : 'passed', status }
}
