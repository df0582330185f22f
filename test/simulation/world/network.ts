import type { Reply } from '../../../src/core/types.js'
import type { HttpRequest } from '../../../src/outbox/ports.js'
import type { Exchange } from '../checks/facts.js'
import { isWrite, ORIGIN, type ServerRequest } from '../servers/http.js'
import { bare } from './proxy.js'
import type { Tab } from './tab.js'
import type { World } from './world.js'

const LONGEST_DELAY_MS = 100_000
const NO_CONNECTION = new TypeError('Failed to fetch')

/** The link between a tab and the proxy. Aborting a request never stops it. */
export class Network {
  /** Copies of requests that the server has yet to finish. */
  underWay = 0
  readonly #world: World
  #sent = 0

  constructor(world: World) {
    this.#world = world
  }

  send(tab: Tab, sent: HttpRequest, signal: AbortSignal): Promise<Reply> {
    const world = this.#world
    const { device } = tab
    const { random, proxy, history, scheduler } = world
    const { method, url, headers } = sent
    const body = sent.body instanceof ArrayBuffer ? Buffer.from(sent.body).toString() : (sent.body as string)
    const user = device.isSignedIn ? (headers.authorization ?? device.user) : undefined
    const request: ServerRequest = {
      method,
      target: url.slice(ORIGIN.length),
      headers,
      body,
      user,
    }
    const name = `${tab.name} #${++this.#sent}`
    // As `fetch` does unless it is told otherwise.
    const followsRedirects = (sent as RequestInit).redirect !== 'manual'
    const exchange: Exchange = {
      name,
      tab,
      request,
      signal,
      followsRedirects,
      at: scheduler.now,
      operations: [],
    }
    world.log?.(
      `${name} sends ${method} ${request.target} as ${user} ${JSON.stringify(headers)} ${body ?? ''}`,
    )
    history.left(exchange)
    const delay = (fault: 'late request' | 'late reply') => {
      if (!world.strikes(fault, exchange)) return random.duration(2, 200)
      device.lastFaultAt = scheduler.now
      return random.duration(1000, LONGEST_DELAY_MS)
    }

    return new Promise((resolve, reject) => {
      const fail = (delayMs = random.duration(1, 500)) =>
        tab.after(delayMs, () => {
          world.log?.(`${name} fails`)
          exchange.isOver = true
          reject(NO_CONNECTION)
        })
      // A dead connection either fails, or stays silent until the browser's keep-alive finds it out.
      const lose = () => {
        device.lastFaultAt = scheduler.now
        fail(random.chance(0.8) ? undefined : random.between(45_000, LONGEST_DELAY_MS))
      }
      const answer = (reply: Reply) =>
        tab.after(delay('late reply'), () => {
          world.log?.(`${name} gets ${signal.aborted ? 'too late ' : ''}${JSON.stringify(reply)}`)
          exchange.isOver = true
          if (!signal.aborted) history.heard(exchange, reply)
          resolve(reply)
        })
      if (!device.isOnline || world.strikes('lost request', exchange)) return lose()
      const refusal = proxy.refusalOf(exchange)
      if (refusal) return refusal === 'lost' ? fail() : answer(refusal)
      if (isWrite(request) && world.strikes('repeated request', exchange)) {
        this.#carry({ ...request, isRepeat: true }, random.duration(2, LONGEST_DELAY_MS), () => {})
      }
      request.lapseInBatch = () => proxy.lapseInBatch(exchange)
      this.#carry(request, delay('late request'), (reply) => {
        if (world.scenario.gateway && reply.status >= 502) device.lastFaultAt = scheduler.now
        if (!device.isOnline || world.strikes('lost reply', exchange)) return lose()
        if (!world.strikes('5xx after the answer', exchange)) return answer(proxy.relayed(exchange, reply))
        device.lastFaultAt = scheduler.now
        answer(bare(random.pick([502, 503, 504])))
      })
    })
  }

  #carry(request: ServerRequest, delayMs: number, onReply: (reply: Reply) => void): void {
    this.underWay++
    this.#world.scheduler.after(delayMs, async () => {
      const reply = await this.#world.backend.serve(request)
      this.underWay--
      onReply(reply)
    })
  }
}
