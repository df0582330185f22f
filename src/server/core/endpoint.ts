import { type EnvelopeReply, type Manifest, PROTOCOL_VERSION } from '../../protocol/endpoint.js'
import { type Answer, jsonAnswer } from './answer.js'
import { Batch, type BatchSource } from './batch.js'
import { type BodyLimits, requireDeclaredSize } from './body.js'
import { within } from './deadline.js'
import { parseEnvelope, type RawOperation, toResult } from './envelope.js'
import type { Incoming } from './incoming.js'
import { isJsonType } from './json.js'
import { type Caller, eventOf, outcomeOfError } from './outcome.js'
import { Refusal } from './problems.js'
import { cancel } from './receipts.js'
import { parseClaim, requireUser } from './request-headers.js'
import type { EntryRouter } from './router.js'
import type { Service } from './service.js'

interface EndpointRequest extends Omit<Incoming, 'readBody'> {
  readJson(limits: BodyLimits): Promise<unknown>
}

const NO_STORE = { 'cache-control': 'no-store' }
/** Envelope, operations, operation, headers. */
const ENVELOPE_DEPTH = 4

/** Answers the manifest, batches and cancels. Never rejects. */
export async function serveEndpoint<Tx>(
  service: Service<Tx>,
  request: EndpointRequest,
  router: EntryRouter,
): Promise<Answer> {
  if (request.method === 'GET' || request.method === 'HEAD') return manifest(service, request.url)
  const { now, onEvent, limits } = service.settings
  const receivedAt = now()
  const caller: Caller = {}
  try {
    requireJsonPost(request)
    const user = requireUser(await request.user(), request.header)
    caller.user = user
    const bodyLimits = { bytes: limits.batchBytes, jsonDepth: Math.max(limits.jsonDepth, ENVELOPE_DEPTH) }
    requireDeclaredSize(request.header, bodyLimits)
    const envelope = parseEnvelope(await request.readJson(bodyLimits), limits.batchOperations)
    if ('operations' in envelope) {
      const source = { user, origin: request.url.origin, receivedAt, routes: service.routes, router }
      return envelopeReply(await runBatch(service, source, envelope.operations, true))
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
    if (caller.user !== undefined) void service.pruner.stepIfDue()
  }
}

function manifest<Tx>({ routes, settings: { limits } }: Service<Tx>, url: URL): Answer {
  const body: Manifest = {
    holdpost: PROTOCOL_VERSION,
    probe: url.searchParams.get('probe'),
    routes: routes.map(({ method, path, batch, lastWriteWins }) => ({ method, path, batch, lastWriteWins })),
    limits: { operations: limits.batchOperations, bytes: limits.batchBytes },
  }
  return jsonAnswer(200, body, NO_STORE)
}

/** Another site's form can post text with the user's cookies, but it cannot call that text JSON. */
function requireJsonPost({ method, header }: EndpointRequest): void {
  if (method !== 'POST') {
    throw new Refusal('wrong-method', 'The endpoint takes GET and POST.', {
      headers: { allow: 'GET, HEAD, POST' },
    })
  }
  if (!isJsonType(header('content-type'))) {
    throw new Refusal('unsupported-type', 'An envelope is sent as application/json.')
  }
}

async function runBatch<Tx>(
  service: Service<Tx>,
  source: BatchSource,
  operations: RawOperation[],
  shareCommit: boolean,
): Promise<(Answer | null)[]> {
  const { settings, batches } = service
  const batch = new Batch(settings, source, operations, shareCommit)
  batches.set(batch.token, batch)
  const answers = await batch.run().finally(() => batches.delete(batch.token))
  try {
    await within(settings, 2 * settings.timeoutMs, 'The commit', batch.flush())
  } catch (error) {
    if (error instanceof Refusal) throw error
    // One operation can sink a shared commit, say by a deferred constraint. On their own, only it fails.
    return runBatch(service, source, operations, false)
  }
  for (const event of batch.events) settings.onEvent(event)
  return answers
}

/** Cookies go on the envelope: inside a result, scripts could read those that are `HttpOnly`. */
function envelopeReply(answers: (Answer | null)[]): Answer {
  const reply: EnvelopeReply = { results: answers.map((answer) => answer && toResult(answer)) }
  const cookies = answers.flatMap((answer) => answer?.cookies ?? [])
  const lastByName = new Map(cookies.map((cookie) => [cookie.split('=', 1)[0], cookie]))
  return { ...jsonAnswer(200, reply, NO_STORE), cookies: [...lastByName.values()] }
}
