import { type EnvelopeReply, type Manifest, PROTOCOL_VERSION } from '../../protocol/endpoint.js'
import { KEY, SEND } from '../../protocol/headers.js'
import { TRY } from '../../protocol/tries.js'
import { type Answer, jsonAnswer } from '../../server/core/answer.js'
import { type BodyMeter, refuseBrokenOff } from '../../server/core/body.js'
import { BodyMemory } from '../../server/core/body-memory.js'
import { envelopeMeter, NO_STORE, readEnvelope, requireJsonPost } from '../../server/core/endpoint.js'
import { parseEnvelope, toResult } from '../../server/core/envelope.js'
import { gzipAnswer, isGzippedEnvelope } from '../../server/core/gzip.js'
import { busy } from '../../server/core/problems.js'
import { ANY_ORIGIN, nameFor, parseTryName } from './attempt.js'
import { Batch } from './batch.js'
import type { CookieJar } from './cookies.js'
import { answerOfError, report, type Subject } from './events.js'
import { publicHost, siteName, storeIdAt } from './headers.js'
import type { Ledger } from './ledger.js'
import type { GatewayAnswer, GatewayRequest, GatewaySettings, HeaderMap } from './ports.js'
import { outcomeUnknown } from './results.js'
import { findTry } from './store.js'
import type { Cancelled, Tries } from './tries.js'
import { type Caller, identify, isAppThere } from './users.js'

/** Answers the manifest, batches, cancels and stored streams. */
export class Endpoint {
  readonly #settings: GatewaySettings
  readonly #ledger: Ledger
  readonly #tries: Tries
  readonly #memory: BodyMemory

  constructor(settings: GatewaySettings, ledger: Ledger, tries: Tries) {
    this.#settings = settings
    this.#ledger = ledger
    this.#tries = tries
    this.#memory = new BodyMemory(settings.limits.totalBodyBytes)
  }

  /** Never rejects. */
  async serve(request: GatewayRequest, jar: CookieJar): Promise<GatewayAnswer> {
    const isRead = request.method === 'GET' || request.method === 'HEAD'
    const startedAt = this.#settings.now()
    const subject: Subject = { type: 'envelope' }
    let answer: GatewayAnswer
    try {
      const query = new URL(ANY_ORIGIN + request.target).searchParams
      if (!isRead) answer = await this.#envelope(request, jar, subject)
      else if (query.has('stream')) answer = await this.#stream(query, request.headers, jar)
      else answer = await this.#manifest(query, request.headers, jar)
    } catch (error) {
      answer = answerOfError(this.#settings, error)
      if (!isRead) report(this.#settings, subject, answer, startedAt)
    }
    return { ...answer, headers: { ...answer.headers, ...NO_STORE } }
  }

  async #manifest(query: URLSearchParams, headers: HeaderMap, jar: CookieJar): Promise<Answer> {
    const { store, routes, limits } = this.#settings
    if (!(await isAppThere(this.#settings, headers, jar))) throw busy('The app is down.')
    const manifest: Manifest = {
      holdpost: PROTOCOL_VERSION,
      probe: query.get('probe'),
      routes: [],
      limits: { operations: limits.batchOperations, bytes: limits.batchBytes },
      gzip: true,
      gateway: { store: storeIdAt(siteName(publicHost(headers)), store.id), routes },
    }
    return jsonAnswer(200, manifest)
  }

  async #stream(query: URLSearchParams, headers: HeaderMap, jar: CookieJar): Promise<GatewayAnswer> {
    const { host, user, via } = await identify(this.#settings, headers, jar)
    const id = { host, user, key: query.get('stream') as string }
    const record = /^[ -~]{1,255}$/.test(id.key) ? await this.#ledger.read(id) : undefined
    const entry = findTry(record, Number(query.get('try')))
    if (!entry?.stream || record?.via !== via) return outcomeUnknown('This user has no such stream.')
    const answer = await this.#tries.replay(id, entry, true)
    return answer.chunks ? { ...answer, status: 200 } : answer
  }

  async #envelope(request: GatewayRequest, jar: CookieJar, subject: Subject): Promise<Answer> {
    const settings = this.#settings
    const { method, headers, body } = request
    const header = (name: string) => headers[name]
    requireJsonPost({ method, header })
    const caller = await identify(settings, headers, jar)
    subject.user = caller.user
    const meter = envelopeMeter({ settings }, header, this.#memory.reserveFor(caller.user))
    try {
      const readBody = (counting: BodyMeter) => counting.collect(body).catch(refuseBrokenOff)
      const envelope = parseEnvelope(
        await readEnvelope({ header, readBody }, meter),
        settings.limits.batchOperations,
      )
      if ('cancel' in envelope) return jsonAnswer(200, await this.#cancel(caller, envelope.cancel))
      const { operations, echo } = envelope
      const answers = await new Batch(settings, this.#tries, caller, headers, operations).run()
      const results = answers.map(
        (answer, index) => answer && toResult(answer, echo && operations[index]?.body),
      )
      const reply = jsonAnswer(200, { results } satisfies EnvelopeReply)
      return isGzippedEnvelope(header('content-type')) ? await gzipAnswer(reply) : reply
    } finally {
      meter.release()
    }
  }

  async #cancel(
    caller: Caller,
    cancel: { key: string; send?: string; try?: unknown },
  ): Promise<EnvelopeReply> {
    const startedAt = this.#settings.now()
    const subject: Subject = { type: 'cancel', user: caller.user }
    let cancelled: Cancelled = {
      answer: outcomeUnknown('A write that names no try passes through.'),
      results: [],
    }
    if (cancel.try !== undefined) {
      const tryHeader = typeof cancel.try === 'string' ? cancel.try : ''
      const name = parseTryName({ [KEY]: cancel.key, [SEND]: cancel.send, [TRY]: tryHeader })
      Object.assign(subject, { key: name.key, try: name.number })
      cancelled = await this.#tries.cancel(nameFor(caller, name))
    }
    report(this.#settings, subject, cancelled.answer, startedAt)
    return {
      results: [toResult(cancelled.answer)],
      tries: Object.fromEntries(cancelled.results.map(([number, result]) => [number, toResult(result)])),
    }
  }
}
