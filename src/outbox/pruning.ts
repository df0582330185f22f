import { LAST_ID } from '../core/ids.js'
import { receiptsIn, toBlocks } from '../core/receipt-blocks.js'
import type { Meta, ReceiptRecord } from '../core/records.js'
import type { Database } from './database.js'
import type { Settings } from './settings.js'
import type { Transaction } from './transaction.js'

type Limits = Settings['ledger']

const PAGE = 50
// Age is looked at this many times in a receipt's life.
const AGE_CHECKS = 30

function isDue({ ledger }: Meta, limits: Limits, wallNow: number): boolean {
  return (
    ledger.receipts > limits.maxReceipts ||
    ledger.bytes > limits.maxBytes ||
    Math.abs(wallNow - ledger.prunedAt) > limits.maxAgeMs / AGE_CHECKS
  )
}

/** A page to a transaction. A failure costs nothing: the next delivery prunes again. */
export async function pruneLedger(database: Database, limits: Limits): Promise<void> {
  try {
    const due = await database.read((tx) => isDue(tx.meta, limits, tx.wallNow))
    for (let from = due ? '' : undefined; from !== undefined; ) {
      const start = from
      from = await database.write((tx) => prunePage(tx, limits, start))
    }
  } catch {}
}

/** Prunes one page of the ledger, and gives where the next begins if there may be more. */
async function prunePage(tx: Transaction, limits: Limits, from: string): Promise<string | undefined> {
  const { meta, store } = tx
  const isExpired = ({ position, offset, settledAt }: ReceiptRecord): boolean =>
    meta.settles - position >= limits.maxReceipts ||
    meta.settledBytes - offset > limits.maxBytes ||
    tx.wallNow - settledAt > limits.maxAgeMs
  const page = await store.range('receipts', { from, to: LAST_ID, limit: PAGE })
  const aged = page.filter((block) => receiptsIn(block).some(isExpired))
  const inUse = await Promise.all(aged.map(({ entityId }) => isInUse(tx, entityId)))
  // A dependant takes a missing receipt for a commit.
  const mayGo = (receipt: ReceiptRecord): boolean =>
    isExpired(receipt) && (!meta.dependants || receipt.outcome === 'committed')
  for (const [index, block] of aged.entries()) {
    if (inUse[index] || !receiptsIn(block).some(mayGo)) continue
    const kept: ReceiptRecord[] = []
    for (const receipt of receiptsIn(block)) {
      if (!mayGo(receipt)) kept.push(receipt)
      else {
        meta.ledger.receipts--
        meta.ledger.bytes -= receipt.bytes
      }
    }
    store.delete('receipts', block.operationId)
    for (const rest of toBlocks(kept)) store.put('receipts', rest)
  }
  meta.ledger.prunedAt = tx.wallNow
  return aged.length && page.length === PAGE ? `${page.at(-1)?.operationId} ` : undefined
}

/** Whether a queued operation or a draft may follow one of this entity's receipts. */
async function isInUse(tx: Transaction, entityId: string): Promise<boolean> {
  if (tx.meta.counts.queued && (await tx.lane(entityId)).size) return true
  return !!(await tx.store.get('drafts', entityId))?.follows
}
