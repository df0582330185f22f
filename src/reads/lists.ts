import { isRowOf } from '../core/ids.js'
import type { Snapshot } from '../core/records.js'
import { NOTHING_KNOWN } from '../core/snapshots.js'
import type { Projection } from '../core/view.js'
import type { OutboxExtension } from '../outbox/extension.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { editsOf } from '../outbox/views/edits.js'
import { recentReceipts } from './recent-receipts.js'

/** The newest snapshot of a list that leaves no doubt, or else the newest, with the edits that it lacks. */
export async function projectList(
  tx: Transaction,
  { views }: Pick<OutboxExtension, 'views'>,
  prefix: string,
  newestFirst: Snapshot[],
): Promise<Projection> {
  const [queued] = await Promise.all([tx.operations.withPrefix(prefix), tx.lanes.withPrefix(prefix)])
  let newest: Projection | undefined
  for (const snapshot of newestFirst.length ? newestFirst : [NOTHING_KNOWN]) {
    let names: Set<string> | undefined
    const isRow = ({ entityId }: { entityId: string }): boolean => {
      if (isRowOf(prefix, entityId)) return true
      names ??= new Set(snapshot.entities.map(([name]) => name))
      return names.has(entityId)
    }
    const receipts = (await recentReceipts(tx, prefix, snapshot)).filter(isRow)
    const edits = await editsOf(tx, receipts, queued.filter(isRow), views.mutations)
    const projection = views.project(tx, snapshot, edits)
    if (projection.isCertain) return projection
    newest ??= projection
  }
  return newest as Projection
}
