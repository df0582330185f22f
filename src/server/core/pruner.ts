import type { ServerEvent } from './options.js'
import type { ReceiptStore } from './store.js'

export type PruneEvent = Extract<ServerEvent, { type: 'pruned' | 'prune-failed' }>

interface PrunerSettings {
  store: Pick<ReceiptStore<unknown>, 'prune'>
  retentionMs: number
  now(): number
  onEvent(event: PruneEvent): void
}

const STEP_RECEIPTS = 1000
const REST_MS = 60_000

/**
 * Prunes as traffic arrives. That needs no timer, so it also works where processes sleep between
 * requests, and a step deletes more receipts than a request can add.
 */
export class Pruner {
  readonly #settings: PrunerSettings
  #dueAt = Number.NEGATIVE_INFINITY

  constructor(settings: PrunerSettings) {
    this.#settings = settings
  }

  async stepIfDue(): Promise<void> {
    const { now, onEvent } = this.#settings
    const startedAt = now()
    // The second test notices a clock that was set back.
    if (startedAt < this.#dueAt && startedAt >= this.#dueAt - REST_MS) return
    this.#dueAt = startedAt + REST_MS
    try {
      if ((await this.#step()) === STEP_RECEIPTS) this.#dueAt = startedAt
    } catch (error) {
      onEvent({ type: 'prune-failed', error, durationMs: now() - startedAt })
    }
  }

  async pruneAll(): Promise<number> {
    let total = 0
    let deleted: number
    do {
      deleted = await this.#step()
      total += deleted
    } while (deleted === STEP_RECEIPTS)
    return total
  }

  async #step(): Promise<number> {
    const { store, now, retentionMs, onEvent } = this.#settings
    const startedAt = now()
    if (retentionMs === Number.POSITIVE_INFINITY) return 0
    const receipts = await store.prune(Math.floor(startedAt - retentionMs), STEP_RECEIPTS)
    if (receipts > 0) onEvent({ type: 'pruned', receipts, durationMs: now() - startedAt })
    return receipts
  }
}
