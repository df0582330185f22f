import type { ReceiptRecord, Snapshot } from '../core/records.js'
import { beganAfter, mayLag } from '../core/snapshots.js'
import type { Transaction } from '../outbox/store/transaction.js'

// Ids that differ only in the eighth digit were submitted together, and so have mostly settled together.
const PAGE = 16
const PAGE_DIGITS = 7

/** At least those receipts under a prefix that the snapshot may lack. It follows the links back from the last one. */
export async function recentReceipts(
  tx: Transaction,
  prefix: string,
  snapshot: Snapshot,
): Promise<ReceiptRecord[]> {
  // Only a revision can show that the data is a lagging replica's.
  const hasRevisions = snapshot.entities.some(([, { revision }]) => revision)
  const loaded = new Map<string, ReceiptRecord>()
  const found: ReceiptRecord[] = []
  let link = tx.meta.lastReceipt
  let patience = PAGE
  for (let position = tx.meta.settles, steps = 0; position > 0; position--, steps++) {
    const [operationId = '', endedAt = Infinity] = link ?? []
    const committed = { position, endedAt }
    if (beganAfter(snapshot, committed) && !(hasRevisions && mayLag(snapshot, { committed }))) break
    if (operationId && !loaded.has(operationId)) {
      const page = await tx.receipts.withPrefix(
        steps < PAGE ? operationId : operationId.slice(0, PAGE_DIGITS),
      )
      for (const receipt of page) loaded.set(receipt.operationId, receipt)
    }
    const receipt = loaded.get(operationId)
    // It was pruned, or is from format 1.
    if (receipt?.position !== position) return tx.receipts.ofEntities(prefix)
    if (receipt.entityId.startsWith(prefix)) found.push(receipt)
    else if (steps - found.length >= patience) {
      // Among many new receipts of other lists, all of this list's may be the fewer.
      const all = await tx.receipts.ofEntities(prefix, patience)
      if (all.length < patience) return all
      patience *= 4
    }
    link = receipt.previous
  }
  return found
}
