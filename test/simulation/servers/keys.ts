import type { Reply } from '../../../src/core/types.js'
import { KEY, REPLAYED } from '../../../src/protocol/headers.js'
import { bare } from '../world/proxy.js'
import { hasKeys } from '../world/scenario.js'
import type { World } from '../world/world.js'
import type { ServerRequest } from './http.js'

interface Remembered {
  at: number
  /** Absent while the first request runs. */
  reply?: Reply
  /** The middleware missed the end of the request, and takes it for running until the key expires. */
  isLeftRunning?: boolean
}

/** Middleware that honours `Idempotency-Key`, outside the app's transaction. */
export class Keys {
  readonly #world: World
  readonly #known = new Map<string, Remembered>()

  constructor(world: World) {
    this.#world = world
  }

  honours(method: string): boolean {
    const { scenario } = this.#world
    return hasKeys(scenario) && (method === 'POST' || !scenario.keys.onPostAlone)
  }

  /** Whether every copy with this key will fail until it expires. */
  isSpoilt(user: string, key: string): boolean {
    const known = this.#recall(`${user} ${key}`)
    return !!known?.reply && (known.reply.status >= 500 || !!known.isLeftRunning)
  }

  async runOnce(request: ServerRequest, run: () => Promise<Reply>): Promise<Reply> {
    const world = this.#world
    const { marksReplays, storesFailures } = world.scenario.keys
    const name = `${request.user} ${request.headers[KEY]}`
    const known = this.#recall(name)
    if (known?.isLeftRunning) return bare(409)
    if (known && !known.reply) return bare(409, { 'retry-after': '1' })
    if (known?.reply) {
      world.count(known.reply.status >= 500 ? 'server: replayed a stored 500' : 'server: replayed a key')
      return marksReplays
        ? { ...known.reply, headers: { ...known.reply.headers, [REPLAYED]: 'true' } }
        : known.reply
    }
    const at = world.scheduler.now
    this.#known.set(name, { at })
    const reply = await run()
    const isLeftRunning = !request.isRepeat && world.strikes('key left running')
    if (reply.status < 500 || storesFailures) this.#known.set(name, { at, reply, isLeftRunning })
    else this.#known.delete(name)
    return reply
  }

  #recall(name: string): Remembered | undefined {
    const { scheduler, scenario } = this.#world
    const known = this.#known.get(name)
    return known?.reply && scheduler.now - known.at > scenario.retentionMs ? undefined : known
  }
}
