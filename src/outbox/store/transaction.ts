import { orderPrefixOf } from '../../core/ids.js'
import { countsOf, emptyLane } from '../../core/lanes.js'
import { withoutGaps } from '../../core/pace.js'
import type { Meta } from '../../core/records.js'
import { newPage, type Page } from '../../core/snapshots.js'
import { extrasIn } from './extras.js'
import { Lanes, readLane } from './lanes.js'
import { News } from './news.js'
import { operationsIn } from './operations.js'
import { readsIn } from './reads.js'
import type { StoreTransaction } from './schema.js'
import { draftsIn, receiptsIn, tableIn } from './tables.js'
import { type Alarm, storeTimeAt } from './time.js'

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
  page = newPage(0),
): Promise<Transaction> {
  const [meta, ...lanes] = await Promise.all([
    store.get('meta', 'meta') as Promise<Meta | undefined>,
    ...entityIds.map((entityId) => readLane(store, entityId)),
  ])
  const tx = transactionOn(store, meta ?? emptyMeta(uuid()), clock.now(), page, alarm)
  for (const lane of lanes) tx.lanes.adopt(lane)
  return tx
}

export type Transaction = ReturnType<typeof transactionOn>

/** The tables of one store transaction. */
function transactionOn(store: StoreTransaction, meta: Meta, wallNow: number, page: Page, alarm?: Alarm) {
  const metaBefore = JSON.stringify(meta)
  const time = storeTimeAt(wallNow, meta, alarm)
  page.seenShift = Math.max(page.seenShift, meta.clockShift)
  const news = new News()
  const lanes = new Lanes(store, meta, time, news)
  const operations = operationsIn(store)
  const undoSteps: (() => void)[] = []
  return {
    meta,
    time,
    page,
    news,
    lanes,
    operations,
    receipts: receiptsIn(store),
    drafts: draftsIn(store),
    localIds: tableIn(store, 'localIds'),
    extras: extrasIn(store),
    reads: readsIn(store, meta),

    /** Lets the page's other tasks run. Inside a transaction, only waiting for a read does that. */
    yieldToPage: (): Promise<unknown> => store.get('meta', 'meta'),

    /** `undo` takes back a change to memory if the transaction fails. */
    onRollback(undo: () => void): void {
      undoSteps.push(undo)
    },

    rollBack(): void {
      while (undoSteps.length) undoSteps.pop()?.()
    },

    /** Writes the changed lanes and the totals, and tells whether anything changed. */
    async save(): Promise<boolean> {
      lanes.save()
      const oldestId = meta.oldest?.operationId
      if (oldestId && news.receipts.some(({ operationId }) => operationId === oldestId)) {
        const [next] = meta.counts.queued ? await operations.ofAllLanes(1, orderPrefixOf(oldestId)) : []
        meta.oldest = next && { operationId: next.operationId, createdAt: next.createdAt }
        // Origins, cycles and failures are facts about a queue, and end with it.
        if (!next)
          Object.assign(meta, {
            origins: {},
            waitsAhead: undefined,
            paces: withoutGaps(meta.paces, time.now),
          })
      }
      if (!news.entityIds.size && !news.draftIds.size && JSON.stringify(meta) === metaBefore) return false
      meta.version++
      meta.lastNow = time.now
      store.put('meta', meta)
      return true
    },
  }
}
