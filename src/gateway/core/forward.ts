import { findRoute } from '../../protocol/endpoint.js'
import { REDIRECT } from '../../protocol/tries.js'
import { type Answer, NO_BYTES } from '../../server/core/answer.js'
import { isJsonType } from '../../server/core/json.js'
import { problem } from '../../server/core/problems.js'
import { AppCall, PastLimit, pathOf, withOtherSlash } from './app-call.js'
import { ANY_ORIGIN, type Attempt } from './attempt.js'
import { isBatchTarget } from './batch-rules.js'
import { headersFromApp, publicHost } from './headers.js'
import { type AppResponse, type GatewaySettings, type HeaderMap, NotSent } from './ports.js'
import { isRedirect } from './users.js'

/** What the app said to a try. */
export interface Heard {
  answer: Answer
  /** The body of a streamed answer, still to be read. */
  stream?: { chunks: AsyncIterable<Uint8Array>; close(): void }
}

const MAX_REDIRECTS = 5

export function noAnswer(reason: string): Answer {
  return problem('no-answer', `${reason} The write may have taken effect.`)
}

/** Never rejects. Gives nothing if the app cannot have seen the try. */
export async function forward(settings: GatewaySettings, attempt: Attempt): Promise<Heard | undefined> {
  const call = new AppCall(settings, attempt.caller.jar, settings.limits.answerMs)
  let heard: Heard | undefined
  try {
    const response = await sendAndFollow(settings, call, attempt)
    const { status } = response
    const headers = headersFromApp(response.headers)
    if (isRedirect(status)) {
      heard = { answer: { status: 207, headers: { ...headers, [REDIRECT]: String(status) }, body: NO_BYTES } }
    } else if (isStream(response) && !attempt.isBatched) {
      const stream = { chunks: readStream(call, response), close: () => call.end() }
      headers.location ??= `${settings.endpoint}?${new URLSearchParams({ stream: attempt.key, try: String(attempt.number) })}`
      heard = { answer: { status, headers, body: NO_BYTES }, stream }
    } else {
      heard = { answer: { status, headers, body: await call.readAll(response.body) } }
    }
  } catch (error) {
    if (error instanceof NotSent) {
      settings.onEvent({
        type: 'warning',
        message: 'The app takes no connection at --upstream, so writes wait.',
        error,
      })
      return undefined
    }
    const reason = error instanceof PastLimit ? error.message : "The app's answer broke off."
    settings.onEvent({
      type: 'warning',
      message: reason,
      error: error instanceof PastLimit ? undefined : error,
    })
    heard = { answer: noAnswer(reason) }
  } finally {
    if (!heard?.stream) call.end()
  }
  return heard
}

async function sendAndFollow(
  settings: GatewaySettings,
  call: AppCall,
  attempt: Attempt,
): Promise<AppResponse> {
  const visited = [attempt.request.target]
  let response = await call.send(attempt.request)
  while (visited.length <= MAX_REDIRECTS) {
    const target = listedTarget(settings, attempt, visited.at(-1) as string, response)
    if (target === undefined || visited.includes(target)) break
    visited.push(target)
    try {
      response = await call.send({ ...attempt.request, target })
    } catch (error) {
      // The app has seen the try by now, so the redirect is its result.
      if (error instanceof NotSent) break
      throw error
    }
  }
  return response
}

/** Where a 307 or 308 leads, if that is a listed route of the same site. */
function listedTarget(
  { routes }: GatewaySettings,
  { request, isBatched }: Attempt,
  from: string,
  { status, headers: { location } }: AppResponse,
): string | undefined {
  if ((status !== 307 && status !== 308) || !location || !URL.canParse(location, ANY_ORIGIN)) return undefined
  const url = new URL(location, ANY_ORIGIN + from)
  const ownHosts = [publicHost(request.headers), request.headers.host?.toLowerCase()]
  if (url.origin !== ANY_ORIGIN && !ownHosts.includes(url.host)) return undefined
  const target = url.pathname + url.search
  if (isBatched) return isBatchTarget(routes, request.method, target) ? target : undefined
  // A route that has left the list has taken its other spelling with it.
  const isRespelt = url.pathname === withOtherSlash(pathOf(from))
  const isListed = (path: string) => findRoute(routes, request.method, path)
  return isListed(url.pathname) || (isRespelt && !isListed(pathOf(from))) ? target : undefined
}

function isStream({ status, headers }: AppResponse): boolean {
  const type = headers['content-type'] ?? ''
  if (status !== 200 && status !== 201) return false
  return isEventStream(headers) || !('content-length' in headers || isJsonType(type) || /html/i.test(type))
}

export function isEventStream(headers: HeaderMap): boolean {
  return /^text\/event-stream/i.test(headers['content-type'] ?? '')
}

async function* readStream(call: AppCall, { body }: AppResponse): AsyncGenerator<Uint8Array> {
  call.renewDeadline()
  for await (const chunk of call.read(body)) {
    yield chunk
    call.renewDeadline()
  }
}
