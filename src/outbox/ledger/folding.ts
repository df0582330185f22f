import { committedEdits } from '../../core/edits.js'
import { isRowOf } from '../../core/ids.js'
import type { Known, ReceiptRecord, Snapshot } from '../../core/records.js'
import { NOTHING_KNOWN } from '../../core/snapshots.js'
import { baseOf, type Projection, project, type Shown } from '../../core/view.js'
import type { Transaction } from '../store/transaction.js'

/** What the device knows of the server must not step back when the receipts that advanced it are pruned. */
export async function foldBeforePruning(tx: Transaction, doomed: ReceiptRecord[]): Promise<void> {
  const committed = doomed.filter(({ outcome, effect }) => outcome === 'committed' && effect)
  const { settles } = tx.meta
  for (const entityId of new Set(committed.map((receipt) => receipt.entityId))) {
    const draft = await tx.drafts.get(entityId)
    const before = draft?.known ?? NOTHING_KNOWN
    if (!draft || committed.every(({ position }) => position <= before.settles)) continue
    const snapshots = [before, draft.knownBefore ?? before].map((snapshot) => ({
      ...snapshot,
      entities: snapshot.entities.map(([, known]): [string, Known] => [entityId, known]),
    }))
    tx.drafts.put({ ...draft, known: folded(snapshots, await tx.receipts.latest(entityId), settles) })
  }
  if (!committed.length) return
  const position = Math.max(...committed.map((receipt) => receipt.position))
  tx.meta.foldedUpTo = Math.max(position, tx.meta.foldedUpTo ?? 0)
  if (!tx.meta.readBytes) return
  for (let page = await tx.reads.before(position); page.length; page = await tx.reads.before(position)) {
    for (const record of page) {
      const { entityId, prefix = '', entities } = record
      const names = new Set(entities.map(([name]) => name))
      const receipts = entityId
        ? await tx.receipts.latest(entityId)
        : (await tx.receipts.ofEntities(prefix)).filter(
            ({ entityId }) => names.has(entityId) || isRowOf(prefix, entityId),
          )
      const next = folded([record], receipts, settles, !entityId)
      const bytes = record.bytes + JSON.stringify(next.entities).length - JSON.stringify(entities).length
      tx.reads.replace(record, { ...record, ...next, bytes })
    }
  }
}

/** The first snapshot that leaves no doubt, with all these receipts in it. `settles` counts them and all earlier ones. */
function folded(
  snapshots: Snapshot[],
  receipts: ReceiptRecord[],
  settles: number,
  isList?: boolean,
): Snapshot {
  const byId = new Map(receipts.map(({ response, snapshot, ...receipt }) => [receipt.operationId, receipt]))
  const projections = snapshots.map((snapshot) => project(snapshot, committedEdits(receipts, new Map())))
  const { snapshot, entities } =
    projections.find(({ isCertain }) => isCertain) ?? (projections[0] as Projection)
  const fold = (shown: Shown): Known => {
    const { value, known = { value: undefined }, overlay } = shown
    if (known.lacks || overlay.some(({ effect }) => typeof effect === 'object')) {
      const added = overlay.map(({ operationId }) => byId.get(operationId) as ReceiptRecord)
      return { ...known, lacks: [...(known.lacks ?? []), ...added] }
    }
    const { follows, baseRevision } = baseOf(shown)
    const last = overlay.find(({ operationId }) => operationId === follows)
    return last ? { value, revision: last.committed?.revision ?? baseRevision } : { ...known, value }
  }
  // Only a new record adds a row to a list.
  const belongs = ({ known, overlay: [first] }: Shown): boolean =>
    !isList ||
    !!known ||
    (first?.effect === 'replace' ? !first.base : byId.get(first?.operationId ?? '')?.createdId !== undefined)
  const kept = [...entities].filter(([, shown]) => belongs(shown))
  return { ...snapshot, entities: kept.map(([entityId, shown]) => [entityId, fold(shown)]), settles }
}
