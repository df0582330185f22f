import { type Finding, readEndpointProbe, readProbe } from '../../core/probe.js'
import { isRedirect } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import type { Notifier } from '../events/notifier.js'
import type { HttpRequest, Ports } from '../ports.js'
import { TimedOut } from './deadline.js'
import { exchange, type Network, NoReply } from './exchange.js'
import type { Routes } from './routes.js'

const PROBE_TIMEOUT_MS = 10_000

interface ProberParts extends Network {
  ports: Network['ports'] & Pick<Ports, 'uuid'>
  routes: Routes
  notifier: Pick<Notifier, 'report'>
}

/** Makes the requests that ask whether a server is there. A probe throws only what kept it from leaving. */
export class Prober {
  readonly #parts: ProberParts
  readonly #signal: AbortSignal
  readonly #underWay = new Map<string, Promise<Finding>>()

  constructor(parts: ProberParts, signal: AbortSignal) {
    this.#parts = parts
    this.#signal = signal
  }

  /** The endpoint or the `probe` URL, where the origin of `url` has one. It then speaks for all its URLs. */
  namedFor(url: string): string | undefined {
    const { settings, routes } = this.#parts
    const { probe, endpoint } = settings
    if (probe && originOf(probe) === originOf(url) && !routes.lacksManifest(url)) return probe
    return routes.isEndpointOrigin(url) ? endpoint : undefined
  }

  /** Those who ask the same at the same time share one probe. */
  ask(url: string): Promise<Finding> {
    const named = this.namedFor(url)
    const target = named ?? url
    const asking =
      this.#underWay.get(target) ?? this.#ask(target, !!named).finally(() => this.#underWay.delete(target))
    this.#underWay.set(target, asking)
    return asking
  }

  /** The same, but only a probe that leaves from now on can show that the server is down. */
  async askAnew(url: string): Promise<Finding> {
    const earlier = await this.#underWay.get(this.namedFor(url) ?? url)
    return earlier && earlier.shows !== 'down' ? earlier : this.ask(url)
  }

  async #ask(url: string, isNamed: boolean): Promise<Finding> {
    const { settings, ports } = this.#parts
    try {
      if (isNamed && url === settings.endpoint) return await this.#askEndpoint(url)
      return readProbe(await this.#send('HEAD', url), url, isNamed, ports.clock.now())
    } catch (error) {
      if (!(error instanceof NoReply)) throw error
      return { shows: 'down', error: `No reply: ${error.message}` }
    }
  }

  async #askEndpoint(url: string): Promise<Finding> {
    const { ports, routes, notifier } = this.#parts
    const nonce = ports.uuid()
    const askedAt = ports.clock.now()
    const reply = await this.#send('GET', `${url}${url.includes('?') ? '&' : '?'}probe=${nonce}`)
    const finding = readEndpointProbe(
      reply,
      { url, nonce, hadManifest: !!routes.manifest },
      ports.clock.now(),
    )
    if (finding.shows === 'up') routes.learn(finding.manifest, askedAt)
    const isAbsent = !routes.manifest && finding.shows === 'up'
    const notice = `No Holdpost endpoint answered at ${url} (${reply.status}), so the server counts as plain`
    notifier.report('endpoint', isAbsent ? notice : undefined)
    return finding
  }

  /** A browser fails alike for a dead server, a redirect to another origin, and an answer without CORS. */
  async #send(method: string, url: string): Promise<Reply> {
    const { settings } = this.#parts
    const timeoutMs = Math.min(settings.timeoutMs, PROBE_TIMEOUT_MS)
    const send = (how?: Partial<HttpRequest>): Promise<Reply> =>
      exchange(this.#parts, { method, url, headers: {}, ...how }, { signal: this.#signal, timeoutMs })
    if (originOf(url) === settings.pageOrigin) {
      const reply = await send({ redirect: 'manual' })
      return isRedirect(reply) ? send().catch(() => reply) : reply
    }
    return send().catch((error) => {
      const mayLackCors = method === 'HEAD' && error instanceof NoReply && !(error.cause instanceof TimedOut)
      if (mayLackCors) return send({ mode: 'no-cors' })
      throw error
    })
  }
}
