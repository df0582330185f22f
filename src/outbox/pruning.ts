import { LAST_ID } from '../core/ids.js'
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
  const { meta } = tx
  const page = await tx.store.range('receipts', { from, to: LAST_ID, limit: PAGE })
  let expired = false
  for (const receipt of page) {
    expired =
      meta.settles - receipt.position >= limits.maxReceipts ||
      meta.settledBytes - receipt.offset > limits.maxBytes ||
      tx.wallNow - receipt.settledAt > limits.maxAgeMs
    if (!expired || (await isNeeded(tx, receipt))) continue
    tx.store.delete('receipts', receipt.operationId)
    meta.ledger.receipts--
    meta.ledger.bytes -= receipt.bytes
  }
  meta.ledger.prunedAt = tx.wallNow
  return expired && page.length === PAGE ? `${page.at(-1)?.operationId} ` : undefined
}

/** Whether a queued operation or a draft may follow it or depend on it. */
async function isNeeded(tx: Transaction, { entityId, outcome }: ReceiptRecord): Promise<boolean> {
  if (tx.meta.dependants && outcome !== 'committed') return true
  if (tx.meta.counts.queued && (await tx.lane(entityId)).size) return true
  return !!(await tx.store.get('drafts', entityId))?.follows
}
