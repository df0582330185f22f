import { baseFrom } from '../core/bases.js'
import { isRowOf } from '../core/ids.js'
import type { OperationRecord, ReceiptRecord, Snapshot } from '../core/records.js'
import { NOTHING_KNOWN } from '../core/snapshots.js'
import { baseOf, type Projection, type Shown } from '../core/view.js'
import type { Queue } from '../outbox/queue/queue.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { editsOf } from '../outbox/views/edits.js'
import { FIRST_RECEIPTS, type Views } from '../outbox/views/views.js'
import { sameRevision } from '../protocol/headers.js'
import { recentReceipts } from './recent-receipts.js'

interface ListParts {
  views: Pick<Views, 'mutations' | 'project'>
  queue: Pick<Queue, 'lastSaves'>
}

/** The newest snapshot of a list that leaves no doubt, with the edits that it lacks. */
export async function projectList(
  tx: Transaction,
  parts: ListParts,
  prefix: string,
  newestFirst: Snapshot[],
): Promise<Projection> {
  let names: Set<string> | undefined
  const isRow = ({ entityId }: { entityId: string }): boolean => {
    if (isRowOf(prefix, entityId)) return true
    names ??= new Set(newestFirst.flatMap(({ entities }) => entities.map(([name]) => name)))
    return names.has(entityId)
  }
  const [queued] = await Promise.all([tx.operations.withPrefix(prefix), tx.lanes.withPrefix(prefix)])
  const operations = queued.filter(isRow)
  const projectOn = async (snapshot: Snapshot): Promise<Projection> =>
    withEarlierReceipts(
      tx,
      parts,
      snapshot,
      (await recentReceipts(tx, prefix, snapshot)).filter(isRow),
      operations,
    )

  const newest = await projectOn(newestFirst[0] ?? NOTHING_KNOWN)
  for (const snapshot of newest.isCertain ? [] : newestFirst.slice(1)) {
    const projection = await projectOn(snapshot)
    if (projection.isCertain) return projection
  }
  return newest
}

/** Projects, and does so again with the last receipts of each row for which older ones can matter. */
async function withEarlierReceipts(
  tx: Transaction,
  { views, queue }: ListParts,
  snapshot: Snapshot,
  recent: ReceiptRecord[],
  operations: OperationRecord[],
): Promise<Projection> {
  const receipts = new Map(recent.map((receipt) => [receipt.operationId, receipt]))
  const lookedUp = new Set<string>()
  for (;;) {
    const projection = views.project(
      [snapshot],
      await editsOf(tx, [...receipts.values()], operations, views.mutations),
    )
    const rows = [...new Set(rowsWithPast(projection, queue))].filter((entityId) => !lookedUp.has(entityId))
    const count = receipts.size
    for (const entityId of rows) lookedUp.add(entityId)
    for (const earlier of await Promise.all(
      rows.map((entityId) => tx.receipts.latest(entityId, FIRST_RECEIPTS)),
    ))
      for (const receipt of earlier) receipts.set(receipt.operationId, receipt)
    if (receipts.size === count) return projection
  }
}

function* rowsWithPast({ snapshot, entities }: Projection, queue: ListParts['queue']): Iterable<string> {
  for (const [entityId] of snapshot.entities) {
    const shown = entities.get(entityId)
    // One that is missing was taken for the record of a create in doubt, which a row with a receipt is not.
    if (!shown || mayBeReplaced(shown)) yield entityId
  }
  // A row is back at a revision that it was saved on, and its next save must not follow that one.
  for (const { entityId, base } of queue.lastSaves.all()) {
    const shown = entities.get(entityId)
    if (shown && isAt(shown, baseFrom(base).baseRevision) && !baseOf(shown).follows) yield entityId
  }
}

/** An edit without a condition replaces the revision that the one before it gave, which a replica may still show. */
function mayBeReplaced(shown: Shown): boolean {
  const { known, edits, overlay } = shown
  if (!known?.revision || overlay.length === edits.length || edits[0]?.base !== undefined) return false
  return !edits.some(({ committed }) => isAt(shown, committed?.revision))
}

function isAt({ known }: Shown, revision: string | null | undefined): boolean {
  return !!revision && sameRevision(revision, known?.revision ?? '')
}
