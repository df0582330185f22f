import { keptRead, keysOfReads } from '../outbox/store/reads.js'
import type { Transaction } from '../outbox/store/transaction.js'
import type { KeptRead } from './keys.js'

/** The reads that one caller holds in memory. A live query has one for as long as it lasts. */
export class Holder {
  /** The read that it shows, and the last one that the server gave to it. Both outlast their stored copies. */
  shown?: KeptRead
  answer?: KeptRead
  /** Copies of stored reads, so that a change to one row does not load a whole list again. */
  readonly #copies = new Map<string, KeptRead>()

  /** The stored keys that begin so. Copies of reads that have gone are dropped. */
  async keys(tx: Transaction, prefix: string): Promise<string[]> {
    const keys = await keysOfReads(tx.reads, prefix)
    const stored = new Set(keys)
    for (const key of this.#copies.keys())
      if (key.startsWith(prefix) && !stored.has(key)) this.#copies.delete(key)
    return keys
  }

  async load(tx: Transaction, keys: string[]): Promise<KeptRead[]> {
    const loadOne = async (key: string): Promise<KeptRead[]> => {
      const copy = [this.answer, this.shown, this.#copies.get(key)].find(
        (read) => read?.key === key && isCurrent(tx, read),
      )
      const read = copy ?? (await keptRead(tx.reads, key))
      if (read) this.#copies.set(key, read)
      return read ? [read] : []
    }
    return (await Promise.all(keys.map(loadOne))).flat()
  }
}

/** Pruning advances only the stored reads, so a copy from before it would step back. */
export function isCurrent({ meta }: Transaction, read: KeptRead): boolean {
  return read.clientId === meta.clientId && read.settles >= (meta.foldedUpTo ?? 0)
}
