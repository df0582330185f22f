import type { Reply } from '../../../src/core/types.js'
import type { HttpRequest } from '../../../src/outbox/ports.js'
import { ENDPOINT, ORIGIN, type ServerRequest } from '../servers/http.js'
import type { Tab } from './tab.js'
import type { World } from './world.js'

const SIGN_IN_PAGE: Reply = {
  status: 200,
  headers: { 'content-type': 'text/html' },
  body: '<!doctype html><title>Sign in</title>',
  redirected: true,
}
const LONGEST_DELAY_MS = 100_000

const bare = (status: number, headers = {}): Reply => ({ status, headers, body: '' })

/** Everything between a tab and the server. Aborting a request never stops it. */
export class Network {
  /** Copies of requests that the server has yet to finish. */
  underWay = 0
  readonly #world: World
  #sent = 0

  constructor(world: World) {
    this.#world = world
  }

  send(tab: Tab, { method, url, headers, body }: HttpRequest): Promise<Reply> {
    const world = this.#world
    const { device } = tab
    const { random } = world
    const user = device.isSignedIn ? (headers.authorization ?? device.user) : undefined
    const request = { method, target: url.slice(ORIGIN.length), headers, body: body as string, user }
    const name = `${tab.name} #${++this.#sent}`
    world.log?.(
      `${name} sends ${method} ${request.target} as ${user} ${JSON.stringify(headers)} ${body ?? ''}`,
    )
    const answered = world.history.sent(request)
    const delay = (fault: 'late request' | 'late reply') =>
      world.strikes(fault, { name }) ? random.duration(1000, LONGEST_DELAY_MS) : random.duration(2, 200)

    return new Promise((resolve, reject) => {
      // A dead connection either fails or stays silent until the time-out.
      const lose = () => {
        if (random.chance(0.8)) tab.after(random.duration(1, 500), () => reject(new Error('No connection')))
      }
      const answer = (reply: Reply) =>
        tab.after(delay('late reply'), () => {
          world.log?.(`${name} gets ${reply.status} ${reply.headers.etag ?? ''} ${reply.body}`)
          answered(reply)
          resolve(reply)
        })
      if (!device.isOnline || world.strikes('lost request', { name })) return lose()
      const refusal = this.#refusalOf(request, name)
      if (refusal) return answer(refusal)
      if (method !== 'GET' && method !== 'HEAD' && world.strikes('repeated request', { name })) {
        this.#carry(request, random.duration(2, LONGEST_DELAY_MS), () => {})
      }
      this.#carry(request, delay('late request'), (reply) => {
        if (!device.isOnline || world.strikes('lost reply', { name })) lose()
        else answer(world.strikes('gateway error', { name }) ? bare(504) : reply)
      })
    })
  }

  /** What a proxy answers without asking the server. */
  #refusalOf({ method, target, body }: ServerRequest, name: string): Reply | undefined {
    const world = this.#world
    const victim = { name }
    if (world.strikes('gateway error', victim)) return bare(502)
    if (world.strikes('503', victim)) return bare(503)
    if (world.strikes('429', victim)) return bare(429, { 'retry-after': `${world.random.between(1, 20)}` })
    if (world.strikes('sign-in page', victim)) return SIGN_IN_PAGE
    const isBatch = method === 'POST' && target === ENDPOINT && body?.startsWith('{"operations"')
    if (isBatch && world.strikes('batch too large', victim)) return bare(413)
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
