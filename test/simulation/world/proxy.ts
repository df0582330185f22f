import type { Meta } from '../../../src/core/records.js'
import type { Reply } from '../../../src/core/types.js'
import type { Exchange } from '../checks/facts.js'
import { ENDPOINT, isWrite, ORIGIN, type ServerRequest } from '../servers/http.js'
import { lapseForAWhile } from '../workload/mishaps.js'
import type { Tab } from './tab.js'
import type { World } from './world.js'

const HTML = { 'content-type': 'text/html' }
const SIGN_IN_PAGE: Reply = {
  status: 200,
  headers: HTML,
  body: '<!doctype html><title>Sign in</title>',
  redirected: true,
  redirectedTo: `${ORIGIN}/sign-in`,
}
/** All that `fetch` shows of a redirect that it was told not to follow. */
const OPAQUE_REDIRECT: Reply = { status: 0, headers: {}, body: '', redirected: true }

export const NO_BACK_END: Reply = { status: 404, headers: {}, body: '404 page not found' }

export const bare = (status: number, headers = {}): Reply => ({ status, headers, body: '' })

/** Trouble that meets every request for a while. */
export type Spell = 'outage' | 'rate limit' | 'broken release' | 'no back end'

/** The proxy and the middleware in front of the app: what they answer themselves, and what they change. */
export class FrontProxy {
  readonly #world: World
  #spell?: { kind: Spell; until: number; status: number; isBehindGateway: boolean }

  constructor(world: World) {
    this.#world = world
  }

  begin(kind: Spell, durationMs: number): void {
    const { scheduler, random, scenario } = this.#world
    const isBehindGateway = !!scenario.gateway && kind !== 'no back end' && random.chance(0.5)
    const status = random.pick([502, 503, 504])
    this.#spell = { kind, until: scheduler.now + durationMs, status, isBehindGateway }
  }

  /** The answer where the request never reaches the app. `'lost'` is what `fetch` shows as a network error. */
  refusalOf(exchange: Exchange): Reply | 'lost' | undefined {
    const { request } = exchange
    const { obstacle, backend } = this.#world
    const isForGateway = backend.gateway?.takes(request)
    if (obstacle.isAt('blocked URL', request.target)) return 'lost'
    const meetsSpell = !(isForGateway && this.#spell?.isBehindGateway)
    const passing =
      (meetsSpell ? this.#duringSpell(request, exchange.tab) : undefined) ?? this.#byChance(exchange)
    exchange.isTurnedAway = passing === SIGN_IN_PAGE || passing?.status === 403
    if (passing) exchange.tab.device.lastFaultAt = this.#world.scheduler.now
    if (passing === SIGN_IN_PAGE) exchange.isSentToSignIn = true
    if (passing) return this.#redirected(exchange, passing)
    exchange.isTurnedAway = obstacle.isAt('unauthorised URL', request.target) && isWrite(request)
    if (exchange.isTurnedAway) return bare(401)
    if (request.user || !request.target.startsWith('/api/')) return
    exchange.lapsedAt = exchange.tab.device.lapsedAt
    if (!isForGateway) return this.#lapsed(exchange)
  }

  /** What a write that a gateway forwards meets in place of the app. */
  spellBehindGateway(request: ServerRequest): Reply | undefined {
    return this.#spell?.isBehindGateway ? this.#duringSpell(request) : undefined
  }

  /** What the middleware answers an operation of a batch, if the session lapses after the envelope has passed. */
  lapseInBatch(exchange: Exchange): Reply | undefined {
    const world = this.#world
    const { device } = exchange.tab
    if (device.isSignedIn && world.strikes('lapse in a batch', device)) lapseForAWhile(world, device)
    exchange.lapsedAt ??= device.lapsedAt
    if (exchange.lapsedAt === undefined) return
    return Number(world.scenario.lapse)
      ? bare(Number(world.scenario.lapse))
      : bare(302, { location: '/sign-in' })
  }

  /** The app's reply as it reaches the browser, after any redirect. */
  relayed(exchange: Exchange, reply: Reply): Reply {
    const { request } = exchange
    const { scenario, backend } = this.#world
    if (exchange.tab.isOld && request.target.startsWith(`${ENDPOINT}?`) && reply.status === 200)
      return { ...reply, body: JSON.stringify({ ...JSON.parse(reply.body as string), gateway: undefined }) }
    if (!request.target.startsWith('/api/') || request.target.startsWith(ENDPOINT)) return reply
    if (backend.gateway?.takes(request)) return this.#compressed(reply)
    const isSuccess = reply.status >= 200 && reply.status < 207
    if (scenario.redirects === 'see other' && isWrite(request) && isSuccess) {
      const target = reply.headers.location ?? request.target
      const page = request.method === 'DELETE' ? { ...bare(200), body: '[]' } : backend.get(target)
      return this.#redirected(exchange, { ...page, redirected: true, redirectedTo: ORIGIN + target })
    }
    if (scenario.redirects !== 'moved') return this.#compressed(reply)
    return this.#redirected(exchange, {
      ...reply,
      redirected: true,
      redirectedTo: `${ORIGIN}${request.target}/`,
    })
  }

  /** An ETag as it comes out of the compressing proxy. */
  spell(revision: string): string {
    const { etags } = this.#world.scenario
    return etags === 'weak'
      ? `W/${revision}`
      : etags === 'suffixed'
        ? `${revision.slice(0, -1)}-gzip"`
        : revision
  }

  #compressed(reply: Reply): Reply {
    const { etag } = reply.headers
    if (!etag || this.#world.scenario.etags === 'plain') return reply
    return { ...reply, headers: { ...reply.headers, etag: this.spell(etag) } }
  }

  #redirected({ followsRedirects }: Exchange, reply: Reply): Reply {
    return reply.redirected && !followsRedirects ? OPAQUE_REDIRECT : this.#compressed(reply)
  }

  #duringSpell(request: ServerRequest, tab?: Tab): Reply | undefined {
    const { scheduler, isHealed } = this.#world
    if (!this.#spell || isHealed) return
    const { kind, until, status } = this.#spell
    if (scheduler.now >= until) return
    if (kind === 'outage') return bare(status)
    // A device on which neither the endpoint nor the probe has worked yet believes a 404, by design.
    const isTold = !!(tab?.account.tables.peek('meta', 'meta') as Meta | undefined)?.trusted
    if (kind === 'no back end') return isTold ? NO_BACK_END : undefined
    if (kind === 'broken release') return isWrite(request) ? bare(500) : undefined
    return bare(429, { 'retry-after': `${Math.ceil((until - scheduler.now) / 1000)}` })
  }

  #byChance(exchange: Exchange): Reply | undefined {
    const world = this.#world
    const { request, operations } = exchange
    if (world.strikes('proxy error', exchange)) return bare(502)
    if (world.strikes('503', exchange)) return bare(503)
    if (world.strikes('429', exchange)) return bare(429, { 'retry-after': `${world.random.between(1, 20)}` })
    if (world.strikes('sign-in page', exchange)) return SIGN_IN_PAGE
    if (operations.length && world.strikes('403', exchange)) return bare(403)
    const isBatch = operations.length && request.target === ENDPOINT
    if (isBatch && world.strikes('batch too large', exchange)) return bare(413)
  }

  /** How the scenario's framework treats a person who is not signed in. The app gives the 401 itself. */
  #lapsed(exchange: Exchange): Reply | 'lost' | undefined {
    const { lapse } = this.#world.scenario
    if (lapse === '401') return
    if (lapse === '403') return bare(403)
    // A stale CSRF token stops only writes.
    if (lapse === '419') return isWrite(exchange.request) ? bare(419) : undefined
    exchange.isSentToSignIn = lapse === 'sign-in page' || !exchange.followsRedirects
    // The sign-in site allows no other origin to read it.
    return exchange.isSentToSignIn ? this.#redirected(exchange, SIGN_IN_PAGE) : 'lost'
  }
}
