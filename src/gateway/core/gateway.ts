import { TRY } from '../../protocol/tries.js'
import { Refusal, tooLarge } from '../../server/core/problems.js'
import { Pruner } from '../../server/core/pruner.js'
import { pathOf } from './app-call.js'
import { nameFor, parseTryName, readAttempt } from './attempt.js'
import { CookieJar } from './cookies.js'
import { Endpoint } from './endpoint.js'
import { answerOfError, report, type Subject } from './events.js'
import { Ledger } from './ledger.js'
import type { GatewayAnswer, GatewayRequest, GatewaySettings } from './ports.js'
import { type Forwarded, isForwarded, Tries } from './tries.js'
import { identify } from './users.js'

/** One gateway process. It reaches the clock, the store and the app only through its settings. */
export class Gateway {
  readonly #settings: GatewaySettings
  readonly #ledger: Ledger
  readonly #tries: Tries
  readonly #endpoint: Endpoint
  readonly #pruner: Pruner

  constructor(settings: GatewaySettings) {
    this.#settings = settings
    this.#ledger = new Ledger(settings)
    this.#tries = new Tries(settings, this.#ledger)
    this.#endpoint = new Endpoint(settings, this.#ledger, this.#tries)
    this.#pruner = new Pruner(settings)
  }

  /** Whether the request is the gateway's to answer. All others pass through. */
  takes({ target, headers }: { target: string; headers: Record<string, unknown> }): boolean {
    return headers[TRY] !== undefined || pathOf(target) === this.#settings.endpoint
  }

  /** Never rejects, and goes on whether or not the caller is still there. */
  async serve(request: GatewayRequest): Promise<GatewayAnswer> {
    const jar = new CookieJar(this.#settings.now)
    const isEndpoint = pathOf(request.target) === this.#settings.endpoint
    const serving = isEndpoint ? this.#endpoint.serve(request, jar) : this.#serveTry(request, jar)
    const answer = await this.#ledger.track(serving)
    if (request.method !== 'GET') void this.#ledger.track(this.#pruner.stepIfDue())
    return { ...answer, cookies: jar.lines() }
  }

  /** Resolves once every try has its result stored, and every stream its end. */
  idle(): Promise<void> {
    return this.#ledger.idle()
  }

  async #serveTry(request: GatewayRequest, jar: CookieJar): Promise<GatewayAnswer> {
    const startedAt = this.#settings.now()
    const subject: Subject = {
      type: 'write',
      method: request.method,
      path: pathOf(request.target),
      batched: false,
    }
    const answer = await this.#answerTry(request, jar, subject).catch((error) =>
      answerOfError(this.#settings, error),
    )
    report(this.#settings, subject, answer, startedAt)
    return answer
  }

  async #answerTry(request: GatewayRequest, jar: CookieJar, subject: Subject): Promise<GatewayAnswer> {
    const settings = this.#settings
    const { headers, target } = request
    const name = parseTryName(headers)
    Object.assign(subject, { key: name.key, try: name.number })
    if (/^(GET|HEAD|OPTIONS)$/.test(request.method))
      throw new Refusal('malformed-header', `Only a write may have the ${TRY} header.`)
    if (target[0] !== '/')
      throw new Refusal('malformed-url', 'The URL must be a path, with or without a query.')
    if (Number(headers['content-length']) > settings.limits.bodyBytes)
      throw tooLarge(settings.limits.bodyBytes)
    const caller = await identify(settings, headers, jar)
    subject.user = caller.user
    const attempt = await readAttempt(settings, nameFor(caller, name), request)
    try {
      const taken = (await this.#tries.take(attempt)) as GatewayAnswer | Forwarded
      return isForwarded(taken) ? await this.#tries.keep(taken) : taken
    } finally {
      attempt.request.body?.release()
    }
  }
}
