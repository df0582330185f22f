import { LAST_ID } from '../../core/ids.js'
import type { Meta, ReadRecord } from '../../core/records.js'
import type { StoreTransaction } from './schema.js'

const PAGE = 8

/** The last known state of what was read, and its total size. */
export class KeptReads {
  readonly store: StoreTransaction
  readonly #meta: Meta

  constructor(store: StoreTransaction, meta: Meta) {
    this.store = store
    this.#meta = meta
  }

  /** A few of those whose read began before the receipt at this position. */
  before(position: number): Promise<ReadRecord[]> {
    return this.store.range('reads', { byIndex: true, from: [0], to: [position - 1, Infinity], limit: PAGE })
  }

  /** Puts `next`, or nothing, in the place of `stored`. */
  replace(stored: ReadRecord | undefined, next?: ReadRecord): void {
    this.#meta.readBytes = (this.#meta.readBytes ?? 0) - (stored?.bytes ?? 0) + (next?.bytes ?? 0)
    if (next) this.store.put('reads', next)
    else if (stored) this.store.delete('reads', stored.key)
  }

  clear(): void {
    this.#meta.readBytes = 0
    this.store.delete('reads', '', LAST_ID)
  }
}

// These are no methods, so that an app without kept reads does not ship them.

export function keptRead({ store }: KeptReads, key: string): Promise<ReadRecord | undefined> {
  return store.get('reads', key)
}

export function keysOfReads({ store }: KeptReads, prefix: string): Promise<string[]> {
  return store.keys('reads', { from: prefix, to: prefix + LAST_ID }) as Promise<string[]>
}

/** All keys, beginning with what was read longest ago. */
export function keysByAge({ store }: KeptReads): Promise<string[]> {
  return store.keys('reads', { byIndex: true, from: [0], to: [Infinity, Infinity] }) as Promise<string[]>
}
