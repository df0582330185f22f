import { textOrBytes } from '../core/json.js'
import { type HttpRequest, OWN_REQUEST, type TransportReply } from '../outbox/ports.js'
import { GZIPPED_ENVELOPE } from '../protocol/endpoint.js'

function piped({ body }: Response, transform: GenericTransformStream): Promise<ArrayBuffer> {
  return new Response(body?.pipeThrough(transform)).arrayBuffer()
}

export async function fetchTransport(
  send: typeof fetch,
  request: HttpRequest,
  signal: AbortSignal,
): Promise<TransportReply> {
  const { url, confidential, streams, gzip, ...init } = request
  if (gzip) {
    init.body = await piped(new Response(init.body), new CompressionStream('gzip'))
    init.headers = { ...init.headers, 'content-type': GZIPPED_ENVELOPE }
  }
  const isRead = init.method === 'GET' || init.method === 'HEAD'
  const response = await send(url + OWN_REQUEST, {
    // Browsers carry API-key and CSRF headers along a redirect to any origin. `no-cors` drops them.
    ...(confidential &&
      !init.mode &&
      (new URL(url).origin === location.origin ? { mode: 'same-origin' } : { redirect: 'manual' })),
    // A write that bypasses the cache would leave the stale copy in it.
    cache: isRead ? 'no-store' : 'default',
    ...init,
    signal,
  })
  const reply = await readReply(response, streams)
  if (init.method === 'HEAD' && !reply.redirected && response.status && response.url.split('#')[0] !== url) {
    throw new Error('A cache answered the probe')
  }
  return reply
}

export async function readReply(
  response: Response,
  streams?: HttpRequest['streams'],
): Promise<TransportReply> {
  const isHidden = response.type === 'opaqueredirect'
  const type = response.headers.get('content-type') ?? ''
  const isEvents = /^text\/event-stream/i.test(type)
  // A page, a task's 202 or the end of a redirect has to be read before it can be judged.
  const isPlainSuccess = [200, 201].includes(response.status) && !response.redirected && !/html/i.test(type)
  const live = isPlainSuccess && (streams === 'any' || (streams && isEvents)) && response.body
  const readBytes = (): Promise<ArrayBuffer> =>
    type.startsWith(GZIPPED_ENVELOPE)
      ? piped(response, new DecompressionStream('gzip'))
      : response.arrayBuffer()
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    body: isHidden || live ? '' : textOrBytes(await readBytes()),
    redirected: response.redirected || isHidden,
    redirectedTo: response.redirected ? response.url.split('#')[0] : undefined,
    ...(live && { live }),
    ...(isHidden && { original: response }),
  }
}
