import { LAST_ID } from '../../core/ids.js'
import type { Meta, ReadRecord } from '../../core/records.js'
import type { StoreTransaction } from './schema.js'

const PAGE = 8

/** The last known state of what was read, and its total size. */
export function readsIn(store: StoreTransaction, meta: Meta) {
  return {
    store,

    /** A few of the kept reads that began before the receipt at this position. */
    before(position: number): Promise<ReadRecord[]> {
      return store.range('reads', { byIndex: true, from: [0], to: [position - 1, Infinity], limit: PAGE })
    },

    /** Puts `next`, or nothing, in the place of `stored`. */
    replace(stored: ReadRecord | undefined, next?: ReadRecord): void {
      meta.readBytes = (meta.readBytes ?? 0) - (stored?.bytes ?? 0) + (next?.bytes ?? 0)
      if (next) store.put('reads', next)
      else if (stored) store.delete('reads', stored.key)
    },

    clear(): void {
      meta.readBytes = 0
      store.delete('reads', '', LAST_ID)
    },
  }
}

type KeptReads = ReturnType<typeof readsIn>

// The rest are functions of their own, so that an app without kept reads does not ship them.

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
