import { createHash } from 'node:crypto'
import { readReply } from '../../../src/browser/transport.js'
import { openOutbox } from '../../../src/outbox/outbox.js'
import { ManualClock } from '../../../src/testing/memory/clock.js'
import { MemoryDatabase, openMemoryStore } from '../../../src/testing/memory/store.js'
import { MemoryTabs } from '../../../src/testing/memory/tabs.js'
import type { Random } from '../../simulation/world/random.js'

const never = () => new Promise<never>(() => {})

/** Like the test kit's device, but its disk takes time, and a tab can die between any two steps. */
export class Device {
  readonly clock = new ManualClock(1_800_000_000_000)
  readonly tabs = new MemoryTabs()
  readonly databases = new Map<string, MemoryDatabase>()
  readonly #random: Random
  readonly #diskMs: number

  constructor(random: Random, diskMs: number) {
    this.#random = random
    this.#diskMs = diskMs
  }

  wait(ms: number): Promise<void> {
    return new Promise((resolve) => this.clock.after(ms, resolve))
  }

  open(send: (request: Request) => Promise<Response>, options = {}) {
    const { clock } = this
    const random = this.#random
    const life = { isDead: false }
    const host = this.tabs.hostFor('chat')
    const alive = async (value) => (life.isDead ? never() : value)
    const outbox = openOutbox(
      { name: 'chat', user: null, ...options },
      {
        baseUrl: 'http://localhost/',
        clock: {
          now: () => clock.now(),
          after: (ms, callback) => clock.after(ms, () => life.isDead || callback()),
        },
        host: { ...host, post: (message) => life.isDead || host.post(message) },
        openStore: (name, onLost) => {
          if (!this.databases.has(name)) this.databases.set(name, new MemoryDatabase())
          const store = openMemoryStore(this.databases.get(name), onLost)
          const transact = async (mode, work) => {
            if (this.#diskMs) await this.wait(random.between(0, this.#diskMs))
            await alive(undefined)
            return store.transact(mode, work).then(alive)
          }
          return { ...store, transact }
        },
        transport: async ({ url, method, headers, body, streams }, signal) => {
          await alive(undefined)
          if (!this.tabs.online) throw new TypeError('offline')
          signal.throwIfAborted()
          return readReply(await send(new Request(url, { method, headers, body })).then(alive), streams)
        },
        passThrough: send,
        random: () => random.next(),
        uuid: () => random.uuid(),
        hash: async (bytes) => createHash('sha256').update(bytes).digest('hex'),
      },
    )
    const kill = () => {
      life.isDead = true
      host.leave()
    }
    return { outbox, life, kill }
  }
}
