import { localIdsIn } from '../core/ids.js'
import { REPLICA_LAG_MS } from '../core/snapshots.js'
import type { Change, Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { storedName } from '../outbox/ledger/local-ids.js'

/** One entity, or all with a prefix, and the URL that it is read from. With neither, everything. */
export interface Names {
  entityId?: string
  prefix?: string
  url?: string | URL
}

// Behind this many recent receipts of other records, one of its own is assumed.
const RECEIPTS_LOOKED_AT = 8

/** Tells which changes concern a query, also after the server has replaced a local id in its name. */
export class Subject {
  readonly #outbox: Outbox
  readonly #name: string
  readonly #isPrefix: boolean
  readonly #hasLocalId: boolean
  #stored: string

  constructor(outbox: Outbox, { entityId, prefix = '', url = '' }: Names) {
    this.#outbox = outbox
    this.#name = this.#stored = entityId ?? prefix
    this.#isPrefix = entityId === undefined
    this.#hasLocalId = localIdsIn(`${this.#name} ${url}`).length > 0
  }

  async learnServerIds(): Promise<void> {
    if (this.#hasLocalId)
      this.#stored = await extensionOf(this.#outbox).read((tx) => storedName(tx, this.#name))
  }

  /** Its operations whose answers are streaming in. */
  openStreams(): Promise<string[]> {
    return extensionOf(this.#outbox).read(({ meta }) =>
      Object.entries(meta.streams ?? {}).flatMap(([id, { entityId }]) => (this.has(entityId) ? id : [])),
    )
  }

  /** For how much longer a replica may lack one of its writes. */
  lagLeftMs(): Promise<number> {
    return extensionOf(this.#outbox).read(async (tx) => {
      for (let link = tx.meta.lastReceipt, steps = 0; link; steps++) {
        const leftMs = link[1] + REPLICA_LAG_MS - tx.time.now
        const receipt = leftMs > 0 && (await tx.receipts.get(link[0]))
        if (!receipt) break
        const isOwn = receipt.outcome === 'committed' && this.has(receipt.entityId)
        if (isOwn || steps === RECEIPTS_LOOKED_AT) return leftMs
        link = receipt.previous
      }
      return 0
    })
  }

  isChangedBy(change: Change): boolean {
    return this.isSettledBy(change) || !!change.entityIds?.some((entityId) => this.has(entityId))
  }

  /** Whether the server may have something new for it. */
  isSettledBy({ entityIds, receipts }: Change): boolean {
    return (
      !entityIds ||
      receipts.some(
        ({ entityId, createdId }) => this.has(entityId) || (this.#hasLocalId && createdId !== undefined),
      )
    )
  }

  has(entityId: string): boolean {
    return [this.#name, this.#stored].some((name) =>
      this.#isPrefix ? entityId.startsWith(name) : entityId === name,
    )
  }
}
