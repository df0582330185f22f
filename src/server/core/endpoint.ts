import { type EnvelopeReply, GZIPPED_ENVELOPE } from '../../protocol/endpoint.js'
import { type Answer, jsonAnswer } from './answer.js'
import { Batch } from './batch.js'
import { BodyMeter } from './body.js'
import type { Reservation } from './body-memory.js'
import { parseEnvelope, type RawOperation, toResult } from './envelope.js'
import { gunzipJson, gzipAnswer, isGzippedEnvelope } from './gzip.js'
import type { Head } from './incoming.js'
import { isJsonType, parseJson } from './json.js'
import { manifestOf } from './manifest.js'
import type { Limits } from './options.js'
import { type Caller, eventOf, outcomeOfError } from './outcome.js'
import { Refusal } from './problems.js'
import { cancel } from './receipts.js'
import { type HeaderReader, parseClaim, requireUser } from './request-headers.js'
import type { EntryRouter } from './router.js'
import type { Service } from './service.js'

interface EndpointRequest extends Head {
  /** Gives the bytes, or the value where the framework has parsed them. */
  readBody(meter: BodyMeter): Promise<unknown>
  /** Comes with `meter`. */
  reservation?: Reservation | undefined
}

type EnvelopeLimits = Pick<Limits, 'jsonDepth' | 'jsonValues' | 'batchOperations' | 'batchBytes'>

export const NO_STORE = { 'cache-control': 'no-store' }
/** Envelope, operations, operation, headers. */
const ENVELOPE_DEPTH = 4
/** Its fields and headers. */
const VALUES_PER_OPERATION = 16

/** Answers the manifest, batches and cancels. Never rejects. */
export async function serveEndpoint<Tx>(
  service: Service<Tx>,
  request: EndpointRequest,
  router: EntryRouter,
): Promise<Answer> {
  if (request.method === 'GET' || request.method === 'HEAD')
    return jsonAnswer(200, manifestOf(service, router, request.url), NO_STORE)
  const { now, onEvent, limits } = service.settings
  const receivedAt = now()
  const caller: Caller = {}
  let { meter } = request
  try {
    requireJsonPost(request)
    const user = requireUser(await request.user(), request.header)
    caller.user = user
    const reservation = request.reservation ?? service.memory.reserveFor(user)
    meter ??= envelopeMeter(service, request.header, reservation)
    const envelope = parseEnvelope(await readEnvelope(request, meter), limits.batchOperations)
    if ('operations' in envelope) {
      const { routes } = service
      const source = {
        user,
        origin: request.url.origin,
        receivedAt,
        readAt: now(),
        routes,
        router,
        reservation,
      }
      const answers = await new Batch(service, source, envelope.operations).run()
      const reply = envelopeReply(answers, envelope.echo ? envelope.operations : [])
      const isGzipped = isGzippedEnvelope(request.header('content-type'))
      return isGzipped ? await gzipAnswer(reply) : reply
    }
    const claim = parseClaim(user, envelope.cancel.key, envelope.cancel.send)
    caller.key = claim.key
    const outcome = await cancel(service.settings, claim)
    onEvent(eventOf(outcome, 'endpoint', caller, now() - receivedAt, false))
    return envelopeReply([outcome.answer])
  } catch (error) {
    const outcome = outcomeOfError(error)
    onEvent(eventOf(outcome, 'endpoint', caller, now() - receivedAt, false))
    return outcome.answer
  } finally {
    meter?.release()
    if (caller.user !== undefined) void service.pruner.stepIfDue()
  }
}

export function envelopeMeter(
  { settings: { limits } }: { settings: { limits: EnvelopeLimits } },
  header: HeaderReader,
  reservation: Reservation,
): BodyMeter {
  const jsonDepth = Math.max(limits.jsonDepth, ENVELOPE_DEPTH)
  const jsonValues = Math.max(limits.jsonValues, limits.batchOperations * VALUES_PER_OPERATION)
  return new BodyMeter({ bytes: limits.batchBytes, jsonDepth, jsonValues }, header, reservation)
}

/** Another site's form can post text with the user's cookies, but it cannot call that text JSON. */
export function requireJsonPost({ method, header }: Pick<Head, 'method' | 'header'>): void {
  if (method !== 'POST') {
    throw new Refusal('wrong-method', 'The endpoint takes GET and POST.', {
      headers: { allow: 'GET, HEAD, POST' },
    })
  }
  if (!isJsonType(header('content-type')) && !isGzippedEnvelope(header('content-type'))) {
    throw new Refusal('unsupported-type', `An envelope is sent as application/json or ${GZIPPED_ENVELOPE}.`)
  }
}

export async function readEnvelope(
  request: Pick<EndpointRequest, 'header' | 'readBody'>,
  meter: BodyMeter,
): Promise<unknown> {
  const body = await request.readBody(meter)
  if (!(body instanceof Uint8Array)) return body
  return parseJson(isGzippedEnvelope(request.header('content-type')) ? await gunzipJson(body, meter) : body)
}

/** Cookies go on the envelope: inside a result, scripts could read those that are `HttpOnly`. */
function envelopeReply(answers: (Answer | null)[], echoed: RawOperation[] = []): Answer {
  const results = answers.map((answer, index) => answer && toResult(answer, echoed[index]?.body))
  const reply: EnvelopeReply = { results }
  const cookies = answers.flatMap((answer) => answer?.cookies ?? [])
  const lastByName = new Map(cookies.map((cookie) => [cookie.split('=', 1)[0], cookie]))
  return { ...jsonAnswer(200, reply, NO_STORE), cookies: [...lastByName.values()] }
}
