import { orderPrefixOf } from '../../core/ids.js'
import { countsOf, emptyLane } from '../../core/lanes.js'
import { withoutGaps } from '../../core/pace.js'
import type { Meta } from '../../core/records.js'
import { Extras } from './extras.js'
import { Lanes, readLane } from './lanes.js'
import { News } from './news.js'
import { Operations } from './operations.js'
import { KeptReads } from './reads.js'
import type { StoreTransaction } from './schema.js'
import { DraftTable, Receipts, Table } from './tables.js'
import { type Alarm, type StoreTime, storeTimeAt } from './time.js'

function emptyMeta(clientId: string): Meta {
  return {
    key: 'meta',
    clientId,
    version: 0,
    submits: 0,
    sends: 0,
    settles: 0,
    settledBytes: 0,
    counts: countsOf(emptyLane('')),
    held: {},
    pausedBy: [],
    paces: {},
    origins: {},
    dependants: 0,
    ledger: { receipts: 0, bytes: 0, prunedAt: 0 },
    hasNoOldSecrets: true,
    epoch: 0,
    lastNow: 0,
    clockShift: 0,
  }
}

/** Reads the totals, and with them the lanes that the work is known to need. */
export async function beginTransaction(
  store: StoreTransaction,
  entityIds: string[],
  { clock, uuid }: { clock: { now(): number }; uuid(): string },
  alarm?: Alarm,
): Promise<Transaction> {
  const [meta, ...lanes] = await Promise.all([
    store.get('meta', 'meta') as Promise<Meta | undefined>,
    ...entityIds.map((entityId) => readLane(store, entityId)),
  ])
  const tx = new Transaction(store, meta ?? emptyMeta(uuid()), clock.now(), alarm)
  for (const lane of lanes) tx.lanes.adopt(lane)
  return tx
}

/** The tables of one store transaction. */
export class Transaction {
  readonly meta: Meta
  readonly time: StoreTime
  readonly news = new News()
  readonly lanes: Lanes
  readonly operations: Operations
  readonly receipts: Receipts
  readonly drafts: DraftTable
  readonly localIds: Table<'localIds'>
  readonly reads: KeptReads
  readonly extras: Extras
  readonly #store: StoreTransaction
  readonly #metaBefore: string
  readonly #undoSteps: (() => void)[] = []

  constructor(store: StoreTransaction, meta: Meta, wallNow: number, alarm?: Alarm) {
    this.#store = store
    this.#metaBefore = JSON.stringify(meta)
    this.meta = meta
    this.time = storeTimeAt(wallNow, meta, alarm)
    this.lanes = new Lanes(store, meta, this.time, this.news)
    this.operations = new Operations(store)
    this.receipts = new Receipts(store, 'receipts')
    this.drafts = new DraftTable(store, 'drafts')
    this.localIds = new Table(store, 'localIds')
    this.extras = new Extras(store)
    this.reads = new KeptReads(store, meta)
  }

  /** Lets the page's other tasks run. Inside a transaction, only waiting for a read does that. */
  yieldToPage(): Promise<unknown> {
    return this.#store.get('meta', 'meta')
  }

  /** `undo` takes back a change to memory if the transaction fails. */
  onRollback(undo: () => void): void {
    this.#undoSteps.push(undo)
  }

  rollBack(): void {
    while (this.#undoSteps.length) this.#undoSteps.pop()?.()
  }

  /** Writes what is left, and tells whether anything changed. */
  async save(): Promise<boolean> {
    this.lanes.save()
    await this.#dateQueue()
    if (
      !this.news.entityIds.size &&
      !this.news.draftIds.size &&
      JSON.stringify(this.meta) === this.#metaBefore
    )
      return false
    this.meta.version++
    this.meta.lastNow = this.time.now
    this.#store.put('meta', this.meta)
    return true
  }

  /** Finds the oldest operation again once it has left, and forgets what only a queue needs. */
  async #dateQueue(): Promise<void> {
    const { meta } = this
    const oldestId = meta.oldest?.operationId
    if (!oldestId || !this.news.receipts.some(({ operationId }) => operationId === oldestId)) return
    const [next] = meta.counts.queued ? await this.operations.ofAllLanes(1, orderPrefixOf(oldestId)) : []
    meta.oldest = next && { operationId: next.operationId, createdAt: next.createdAt }
    if (!next)
      Object.assign(meta, {
        origins: {},
        waitsAhead: undefined,
        paces: withoutGaps(meta.paces, this.time.now),
      })
  }
}
