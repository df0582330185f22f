import { isWithin } from '../../core/backoff.js'
import type { ReceiptRecord } from '../../core/records.js'
import { REPLICA_LAG_MS } from '../../core/snapshots.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import { foldBeforePruning } from './folding.js'

type Limits = Settings['ledger']

const PAGE = 50
// The ledger is checked for old receipts this many times in `maxAgeMs`.
const AGE_CHECKS = 30
// A longer lane keeps all its receipts, which costs less than finding those that it follows.
const MAX_LANE_SEARCHED = 200

/** Prunes the ledger, a page in each transaction. A failure costs nothing: the next call prunes again. */
export async function pruneLedger(database: Database, limits: Limits): Promise<void> {
  try {
    const isDue = await database.read(({ meta: { ledger }, time }) => {
      const mayHaveAged =
        ledger.receipts > 0 && !isWithin(ledger.prunedAt, limits.maxAgeMs / AGE_CHECKS, time.wall)
      return mayHaveAged || ledger.receipts > limits.maxReceipts || ledger.bytes > limits.maxBytes
    })
    let from = isDue ? '' : undefined
    while (from !== undefined) from = await database.write((tx) => prunePage(tx, limits, from as string))
  } catch {}
}

/** Prunes one page of the ledger, and gives where the next begins if there may be more. */
async function prunePage(tx: Transaction, limits: Limits, from: string): Promise<string | undefined> {
  const { meta } = tx
  const page = await tx.receipts.page(from, PAGE)
  const young = page.filter(({ settledAt }) => tx.time.wall - settledAt <= limits.maxAgeMs)
  // A receipt stays while a replica may lag: only the receipt shows that the revision which it replaced is out of date.
  const needed = page.find(
    ({ sentRevision, effect, endedAt }) =>
      sentRevision && effect && isWithin(endedAt, REPLICA_LAG_MS, tx.time.now),
  )
  // After the clock was set back, an edit could outlive the later ones, and would come back in views.
  const expired = page.filter(
    ({ operationId, position, offset, entityId }) =>
      (meta.settles - position >= limits.maxReceipts && !(needed && operationId >= needed.operationId)) ||
      meta.settledBytes - offset > limits.maxBytes ||
      !young.some((other) => other.entityId === entityId && other.position <= position),
  )
  await foldBeforePruning(tx, expired)
  const entityIds = [...new Set(expired.map(({ entityId }) => entityId))]
  const followed = new Map(
    await Promise.all(entityIds.map(async (id) => [id, await followedIn(tx, id)] as const)),
  )
  for (const receipt of expired) {
    const { operationId, entityId, outcome, bytes } = receipt
    if (followed.get(entityId)?.has(operationId) ?? true) continue
    meta.ledger.bytes -= bytes
    // A dependant takes a parent that is in neither the queue nor the ledger for committed.
    if (!meta.dependants || outcome === 'committed') {
      tx.receipts.delete(operationId)
      meta.ledger.receipts--
    } else if (bytes) tx.receipts.put(withoutContent(receipt))
  }
  meta.ledger.prunedAt = tx.time.wall
  const last = page[PAGE - 1]
  return last && expired.includes(last) ? `${last.operationId} ` : undefined
}

function withoutContent(receipt: ReceiptRecord): ReceiptRecord {
  const { body, input, typedInput, snapshot, response, conflictReason, ...outcome } = receipt
  return { ...outcome, bytes: 0 }
}

/** The receipts from which an entity's queued operations and draft take their base. `undefined` means all of them. */
async function followedIn(tx: Transaction, entityId: string): Promise<Set<unknown> | undefined> {
  const { size } = tx.meta.counts.queued ? await tx.lanes.get(entityId) : { size: 0 }
  if (size > MAX_LANE_SEARCHED) return
  const draft = await tx.drafts.get(entityId)
  const followers = [...(size ? await tx.operations.ofLane(entityId) : []), draft, ...(draft?.clashes ?? [])]
  const followed = new Set(followers.flatMap((follower) => [follower?.follows, ...(follower?.beside ?? [])]))
  for (const operationId of followed) {
    const receipt = operationId && (await tx.receipts.get(operationId))
    if (receipt && receipt.outcome !== 'committed') followed.add(receipt.follows).add(receipt.replacedBy)
  }
  return followed
}
