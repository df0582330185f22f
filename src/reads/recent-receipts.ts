import type { ReceiptRecord, Snapshot } from '../core/records.js'
import { REPLICA_LAG_MS } from '../core/snapshots.js'
import type { Transaction } from '../outbox/store/transaction.js'

// Ids that differ only in the eighth digit were submitted together, and so have mostly settled together.
const PAGE = 16
const PAGE_DIGITS = 7

/** Tells whether the snapshot surely has the receipt at a position, and all that settled before it. */
function holdsUpTo(snapshot: Snapshot): (position: number, endedAt: number) => boolean {
  const { entities, settles, isCounted, readAt, beganBy = 0, fetchedAt, givenAfter = 0 } = snapshot
  // Only a revision can show that the data is a lagging replica's.
  const lagMs = entities.some(([, { revision }]) => revision) ? REPLICA_LAG_MS : 0
  return (position, endedAt) => {
    // Store time is never behind the wall clock, so a clock that was set back only makes this stricter.
    const isEarlier = endedAt + lagMs < (isCounted ? beganBy : readAt)
    if (position <= settles) return isEarlier || !lagMs
    return isEarlier && !isCounted && (fetchedAt === undefined || position <= givenAfter)
  }
}

/** At least those receipts under a prefix that the snapshot may lack. It follows the links back from the last one. */
export async function recentReceipts(
  tx: Transaction,
  prefix: string,
  snapshot: Snapshot,
): Promise<ReceiptRecord[]> {
  const isHeld = holdsUpTo(snapshot)
  const loaded = new Map<string, ReceiptRecord>()
  const found: ReceiptRecord[] = []
  let link = tx.meta.lastReceipt
  let patience = PAGE
  for (let position = tx.meta.settles, steps = 0; position > 0; position--, steps++) {
    const [operationId = '', endedAt = Infinity] = link ?? []
    if (isHeld(position, endedAt)) break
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
