import { ignore } from '../../core/errors.js'
import { type Finding, isWell, readEndpointProbe, readProbe } from '../../core/probe.js'
import { isGone, isRedirect } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import type { Notifier } from '../events/notifier.js'
import type { HttpRequest, Ports } from '../ports.js'
import type { Database } from '../store/database.js'
import { TimedOut } from './deadline.js'
import { exchange, type Network, NoReply } from './exchange.js'
import type { Routes } from './routes.js'

const PROBE_TIMEOUT_MS = 10_000
// A page and its worker may name different URLs, and a URL may change with every load.
const MAX_TRUSTED = 9

interface ProberParts extends Network {
  ports: Network['ports'] & Pick<Ports, 'uuid'>
  database: Database
  routes: Routes
  notifier: Pick<Notifier, 'report'>
  /** Fires when the outbox closes. */
  signal: AbortSignal
}

/** Makes the requests that ask whether a server is there. A probe throws only what kept it from leaving. */
export class Prober {
  readonly #parts: ProberParts

  readonly #underWay = new Map<string, Promise<Finding>>()
  /** Whether the endpoint and the `probe` URL are trusted, once they have answered this outbox. */
  readonly #trusted = new Map<string, boolean>()

  constructor(parts: ProberParts) {
    this.#parts = parts
  }

  /** The endpoint or the `probe` URL, where the origin of `url` has one. It then speaks for all its URLs. */
  namedFor(url: string): string | undefined {
    const { settings, routes } = this.#parts
    return routes.lacksManifest(url) ? settings.endpoint : this.#behindSignIn(url)
  }

  /** The trusted URL that can show whether the app itself answers at the origin of `url`. */
  async witnessFor(url: string): Promise<string | undefined> {
    const probe = this.probeAt(url)
    if (probe && (await this.#isOnRecord(probe))) return probe
    return this.#parts.routes.isEndpointOrigin(url) ? this.#parts.settings.endpoint : undefined
  }

  /** Asks a `probe` URL that is not yet trusted, while the origin is known to work. */
  async tryOnce(url: string): Promise<void> {
    const probe = this.probeAt(url)
    if (probe && !this.#trusted.has(probe) && !(await this.#isOnRecord(probe))) await this.#share(probe)
  }

  /** Those who ask the same at the same time share one probe. */
  ask(url: string): Promise<Finding> {
    return this.#share(this.namedFor(url) ?? url)
  }

  underWay(url: string): Promise<Finding> | undefined {
    return this.#underWay.get(this.namedFor(url) ?? url)
  }

  /** Takes no probe that has left already, since it cannot speak of an answer that has only just come. */
  async askAnew(url: string, target = this.#behindSignIn(url) ?? url): Promise<Finding> {
    await this.#underWay.get(target)?.catch(ignore)
    return this.#share(target)
  }

  async isServed(witness: string): Promise<boolean> {
    const isServed = isWell(await this.askAnew(witness, witness))
    if (!isServed) this.#parts.routes.expire()
    return isServed
  }

  probeAt(url: string): string | undefined {
    const { probe } = this.#parts.settings
    return probe && originOf(probe) === originOf(url) ? probe : undefined
  }

  /** The named URL that can show a lapse. A gateway's endpoint cannot, since it is not behind the app's sign-in. */
  #behindSignIn(url: string): string | undefined {
    const { settings, routes } = this.#parts
    const isServers = routes.isEndpointOrigin(url) && !routes.manifest?.gateway
    return this.probeAt(url) ?? (isServers ? settings.endpoint : undefined)
  }

  async #isOnRecord(url: string): Promise<boolean> {
    const isStored = (): Promise<unknown> => this.#parts.database.read((tx) => tx.meta.trusted?.includes(url))
    if (!this.#trusted.get(url) && (await isStored().catch(ignore))) this.#trusted.set(url, true)
    return !!this.#trusted.get(url)
  }

  #share(url: string): Promise<Finding> {
    const asking = this.#underWay.get(url) ?? this.#ask(url).finally(() => this.#underWay.delete(url))
    this.#underWay.set(url, asking)
    return asking
  }

  async #ask(url: string): Promise<Finding> {
    const { settings, ports } = this.#parts
    try {
      if (url === settings.endpoint) return await this.#askEndpoint(url)
      const isProbe = url === settings.probe
      let reply = await this.#send('HEAD', url)
      // Many routers refuse a HEAD of a GET route, before the app or its session has had a say.
      if (isProbe && reply.status === 405) reply = await this.#send('GET', url)
      const finding = { ...readProbe(reply, url, isProbe, ports.clock.now()), status: reply.status }
      if (!isProbe) return finding
      return { ...finding, witness: (await this.#note(url, isWell(finding))) ? 'trusted' : 'untried' }
    } catch (error) {
      if (!(error instanceof NoReply)) throw error
      return { shows: 'down', error: `No reply: ${error.message}` }
    }
  }

  /** Gives whether the URL has ever answered as it should, on this device. */
  async #note(url: string, isWell: boolean): Promise<boolean> {
    if (this.#trusted.get(url)) return true
    this.#trusted.set(url, isWell)
    if (!isWell) return this.#isOnRecord(url)
    this.#parts.database
      .writeIfRoom(({ meta }) => {
        meta.trusted = [...new Set(meta.trusted).add(url)].slice(-MAX_TRUSTED)
      })
      .catch(ignore)
    return true
  }

  async #askEndpoint(url: string): Promise<Finding> {
    const { ports, routes, notifier } = this.#parts
    const nonce = ports.uuid()
    const askedAt = ports.clock.now()
    const reply = await this.#send('GET', `${url}${url.includes('?') ? '&' : '?'}probe=${nonce}`)
    // A proxy with no back end answers 404 too, so an endpoint that has answered on this device is only away.
    const hadManifest = !!routes.manifest || (isGone(reply) && (await this.#isOnRecord(url)))
    const finding = readEndpointProbe(reply, { url, nonce, hadManifest }, ports.clock.now())
    if (finding.shows === 'up') routes.learn(finding.manifest, askedAt)
    if (routes.manifest) void this.#note(url, true)
    const isAbsent = !routes.manifest && finding.shows === 'up'
    const notice = `No Holdpost endpoint answered at ${url} (${reply.status}), so the server counts as plain`
    notifier.report('endpoint', isAbsent ? notice : undefined)
    return { ...finding, status: reply.status, witness: 'trusted' }
  }

  /** A browser fails alike for a dead server, a redirect to another origin, and an answer without CORS. */
  async #send(method: string, url: string): Promise<Reply> {
    const { settings, signal } = this.#parts
    const timeoutMs = Math.min(settings.timeoutMs, PROBE_TIMEOUT_MS)
    const send = (how?: Partial<HttpRequest>): Promise<Reply> =>
      exchange(this.#parts, { method, url, headers: {}, ...how }, { signal, timeoutMs })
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
