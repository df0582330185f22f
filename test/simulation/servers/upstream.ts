import type { Reply } from '../../../src/core/types.js'
import { type AppRequest, type AppResponse, NotSent } from '../../../src/gateway/core/ports.js'
import type { TriesCheck } from '../checks/tries.js'
import { bare } from '../world/proxy.js'
import type { World } from '../world/world.js'
import { ENDPOINT, ORIGIN, PROBE, type ServerRequest, tryOf, writesIn } from './http.js'

/** Stands in for a cookie, and tells which of the browser's requests a forwarded one comes from. */
const COPY = 'x-copy'
const LONGEST_OUTAGE_MS = 60_000
const TO_SIGN_IN = bare(302, { location: '/sign-in' })
const REFUSALS = [
  bare(503),
  bare(403),
  bare(429, { 'retry-after': '2' }),
  TO_SIGN_IN,
  { status: 200, headers: { 'content-type': 'text/html' }, body: '<!doctype html><title>Back soon</title>' },
]

/** The plain app and its middleware, as a gateway meets them. */
export class Upstream {
  readonly #world: World
  readonly #check: TriesCheck
  readonly #copies: ServerRequest[] = []
  #downUntil = 0

  constructor(world: World, check: TriesCheck) {
    this.#world = world
    this.#check = check
  }

  get isUp(): boolean {
    return this.#world.scheduler.now >= this.#downUntil
  }

  goDown(): void {
    this.#downUntil = this.#world.scheduler.now + this.#world.random.duration(200, LONGEST_OUTAGE_MS)
  }

  tag(copy: ServerRequest): Record<string, string> {
    return { [COPY]: `${this.#copies.push(copy) - 1}` }
  }

  async send(sent: AppRequest, signal: AbortSignal): Promise<AppResponse> {
    if (!this.isUp) throw new NotSent('ECONNREFUSED')
    const copy = this.#copies[Number(sent.headers[COPY])] as ServerRequest
    const { body, ...head } = await (sent.target === PROBE
      ? this.#lookUp(copy)
      : this.#write(sent, copy, signal))
    return { ...head, cookies: [], body: [Buffer.from(body as string)] }
  }

  async #lookUp({ user }: ServerRequest): Promise<Reply> {
    const world = this.#world
    if (world.strikes('look-up fails')) {
      await world.scheduler.sleep(world.random.duration(1, 20_000))
      return bare(500)
    }
    if (!user) return this.#lapsed()
    return { status: 200, headers: { 'content-type': 'application/json' }, body: `{"id":"${user}"}` }
  }

  async #write({ method, target, headers, body }: AppRequest, copy: ServerRequest, signal: AbortSignal) {
    const world = this.#world
    const isMoved = world.scenario.redirects === 'moved'
    if (isMoved && !target.endsWith('/')) return bare(308, { location: `${ORIGIN}${target}/` })
    const named = writesIn(copy).find((write) => write.headers.accept === headers.accept) as ServerRequest
    const request: ServerRequest = {
      method,
      target: isMoved ? target.slice(0, -1) : target,
      headers,
      body: Buffer.concat((body?.chunks() ?? []) as Uint8Array[]).toString(),
      user: copy.user,
      isRepeat: copy.isRepeat,
      try: tryOf(named),
    }
    const operation = this.#check.forwarded(request)
    const giveUp = () => this.#check.appLeftDoubt(operation)
    signal.addEventListener('abort', giveUp)
    world.network.underWay++
    try {
      const reply = await this.#handle(request, copy)
      this.#check.appAnswered(operation, reply)
      return reply
    } catch (error) {
      giveUp()
      throw error
    } finally {
      signal.removeEventListener('abort', giveUp)
      world.network.underWay--
    }
  }

  async #handle(request: ServerRequest, copy: ServerRequest): Promise<Reply> {
    const world = this.#world
    const { scheduler, random, scenario } = world
    const meetFaults = async (): Promise<void> => {
      if (world.strikes('app hangs')) await scheduler.sleep(random.between(50_000, 90_000))
      if (!world.strikes('app crashes')) return
      this.goDown()
      throw new Error('ECONNRESET')
    }
    await scheduler.sleep(random.between(1, 10))
    const refusal = request.user
      ? (copy.target === ENDPOINT && copy.lapseInBatch?.()) || world.proxy.spellBehindGateway(request)
      : this.#lapsed()
    if (refusal) return refusal
    if (world.strikes('middleware refuses')) return random.pick(REFUSALS)
    await meetFaults()
    const reply = await world.backend.serveApp(request)
    await meetFaults()
    const isSuccess = reply.status >= 200 && reply.status < 207
    return scenario.redirects === 'see other' && isSuccess
      ? bare(303, { location: reply.headers.location ?? request.target })
      : reply
  }

  #lapsed(): Reply {
    const status = Number(this.#world.scenario.lapse)
    return status ? bare(status) : TO_SIGN_IN
  }
}
