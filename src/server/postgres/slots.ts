import type { Pool } from 'pg'
import type { Work } from '../core/store.js'
import { UserQueues } from '../core/user-queues.js'

interface Slot extends Work {
  clientId: string | undefined
}

const slotsByPool = new WeakMap<Pool, Slots>()

/**
 * Decides which request gets a connection next. Handlers never get the whole pool: one that also reads
 * through the pool would wait for ever for a connection that only its like can free.
 *
 * A device's batched operations run one at a time. Side by side they could deadlock or fail to serialize, and
 * a handler would run again only because it came in a batch.
 */
export class Slots {
  readonly #queues = new UserQueues()
  readonly #held = new Set<Slot>()
  readonly #most: number
  readonly #mostForBatches: number

  static of(pool: Pool): Slots {
    const slots = slotsByPool.get(pool) ?? new Slots(pool.options.max)
    slotsByPool.set(pool, slots)
    return slots
  }

  private constructor(poolSize: number) {
    this.#most = Math.max(1, Math.floor(poolSize * 0.8))
    this.#mostForBatches = Math.max(1, Math.floor(poolSize / 2))
  }

  /** Resolves with the function that frees the slot. It may be called twice. */
  take(work: Work, clientId: string | undefined): Promise<() => void> {
    const slot = { clientId, ...work }
    const free = (): void => {
      if (!this.#held.delete(slot)) return
      this.#queues.sendToBack(slot.user)
      this.#fill()
    }
    return new Promise((resolve) => {
      this.#queues.add(slot.user, () => {
        if (this.#mustWait(slot)) return false
        this.#held.add(slot)
        resolve(free)
        return true
      })
      this.#fill()
    })
  }

  #mustWait({ user, clientId, batched, lockedPath, writtenPath }: Slot): boolean {
    const held = [...this.#held]
    const path = lockedPath ?? writtenPath
    // The database locks the path too, but waiting there would take up a connection.
    if (path !== undefined && held.some((other) => other.lockedPath === path)) return true
    if (!batched) return false
    const batches = held.filter((other) => other.batched)
    return (
      batches.length >= this.#mostForBatches ||
      batches.some((other) => other.user === user && other.clientId === clientId)
    )
  }

  #fill(): void {
    while (this.#held.size < this.#most && this.#queues.startNext()) {}
  }
}
