import { textOrBytes } from '../core/json.js'
import type { Reply } from '../core/types.js'
import { type HttpRequest, OWN_REQUEST } from '../outbox/ports.js'

export async function fetchTransport(
  send: typeof fetch,
  request: HttpRequest,
  signal: AbortSignal,
): Promise<Reply> {
  const { url, confidential, ...init } = request
  const isOwnOrigin = new URL(url).origin === location.origin
  const response = await send(url + OWN_REQUEST, {
    ...init,
    signal,
    cache: 'no-store',
    // Browsers carry API-key and CSRF headers along a redirect to any origin.
    ...(confidential && (isOwnOrigin ? { mode: 'same-origin' } : { redirect: 'manual' })),
  })
  const reply = await readReply(response)
  if (init.method === 'HEAD' && !reply.redirected && response.url.split('#')[0] !== url) {
    throw new Error('A cache answered the probe')
  }
  return reply
}

export async function readReply(response: Response): Promise<Reply> {
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    body: textOrBytes(await response.arrayBuffer()),
    redirected: response.redirected || response.type === 'opaqueredirect',
    redirectedTo: response.redirected ? response.url.split('#')[0] : undefined,
  }
}
