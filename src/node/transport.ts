/** The browser's transport, over a `fetch` that first does what a browser's does by itself. */
import { fetchTransport } from '../browser/transport.js'
import { ignore, messageOf } from '../core/errors.js'
import { type HttpRequest, OWN_REQUEST, type Transport } from '../outbox/ports.js'
import { parseUrl } from '../outbox/settings.js'

const MAX_REDIRECTS = 20
const REDIRECTS = [301, 302, 303, 307, 308]
// A browser drops these. Node refuses the request, and a stored one would then never leave.
const OF_THE_CONNECTION =
  /^(connection|content-length|expect|host|keep-alive|te|trailer|transfer-encoding|upgrade)$/i
const OF_THE_BODY = /^content-(encoding|language|location|type)$/i

type Init = RequestInit & { headers: Record<string, string> }

function without(headers: Init['headers'], names: RegExp): Init['headers'] {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.test(name)))
}

/** Follows redirects itself, since Node would carry an API key or a CSRF token along to any origin. */
async function follow(send: typeof fetch, request: HttpRequest, given: Init): Promise<Response> {
  let url = new URL(request.url)
  let { method, body } = given
  let headers = without(given.headers, OF_THE_CONNECTION)
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const { signal, cache } = given
    const href = url.href.split('#')[0] + OWN_REQUEST
    const response = await send(href, { method, headers, body, signal, cache, redirect: 'manual' })
    const { status } = response
    const location = REDIRECTS.includes(status) && !request.redirect && response.headers.get('location')
    const next = location ? parseUrl(location, url.href) : undefined
    if (!next || !/^https?:$/.test(next.protocol) || next.username || next.password)
      return endedAt(url, response, hops > 0)
    if (status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST') {
      method = 'GET'
      body = undefined
      headers = without(headers, OF_THE_BODY)
    }
    if (request.confidential && next.origin !== url.origin) {
      // Without its credentials a write would be nobody's, so it ends here. A read goes on with none.
      if (method !== 'GET' && method !== 'HEAD') return endedAt(next, response, true)
      headers = without(headers, /^(?!accept$)/i)
    }
    response.body?.cancel().catch(ignore)
    url = next
  }
  throw new Error(`${request.url} redirects more than ${MAX_REDIRECTS} times`)
}

function endedAt(url: URL, response: Response, isRedirected: boolean): Response {
  return Object.defineProperties(response, { url: { value: url.href }, redirected: { value: isRedirected } })
}

export function nodeTransport(send: typeof fetch): Transport {
  return async (request, signal) => {
    try {
      const reply = await fetchTransport(
        (_, init) => follow(send, request, init as Init),
        { ...request, confidential: false },
        signal,
      )
      // A page never sees this header, and replies are stored.
      delete reply.headers['set-cookie']
      return reply
    } catch (error) {
      // Node says only "fetch failed", and keeps a refused connection or a bad certificate in the cause.
      const { cause } = error as { cause?: Error & { errors?: Error[] } }
      if (signal.aborted || !cause) throw error
      throw new Error(`${messageOf(error)}: ${messageOf(cause.errors?.[0] ?? cause)}`, { cause })
    }
  }
}
