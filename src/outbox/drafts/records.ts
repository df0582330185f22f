import { sharing } from '../../core/copy.js'
import { draftOnView, emptyDraft, viewOfDraft } from '../../core/drafts.js'
import { localIdsIn } from '../../core/ids.js'
import { equal } from '../../core/json.js'
import type { DraftRecord } from '../../core/records.js'
import { storedName } from '../ledger/local-ids.js'
import { endOf } from '../queue/chains.js'
import type { Transaction } from '../store/transaction.js'
import { shownIn, type Views } from '../views/views.js'

/** A draft that is absent has no value. */
export async function readDraft(tx: Transaction, name: string, toWrite?: boolean): Promise<DraftRecord> {
  const entityId = await storedName(tx, name, toWrite)
  return (await tx.drafts.get(entityId)) ?? emptyDraft(entityId)
}

export function saveDraft(tx: Transaction, before: DraftRecord, draft: DraftRecord): void {
  if (draft === before) return
  // These are mostly one document, which would else be written and read up to four times for each key.
  const baseValue = sharing(draft.baseValue, draft.known?.entities[0]?.[1].value)
  const start = sharing(draft.shown, baseValue)
  tx.drafts.put({ ...draft, baseValue, shown: start, value: sharing(draft.value, start ?? baseValue) })
  const shown = ({ revision, clean, clashes, baseRevision, follows }: DraftRecord): unknown[] => [
    revision,
    clean,
    clashes.length,
    baseRevision,
    follows,
  ]
  if (equal(shown(before), shown(draft))) return
  if (before.clean !== draft.clean) tx.news.entityIds.add(draft.entityId)
  else tx.news.draftIds.set(draft.entityId, Math.max(draft.revision, before.revision + 1))
}

/** Compares the draft with the view of what it last loaded. */
export async function onView(
  tx: Transaction,
  views: Pick<Views, 'projectEntity'>,
  draft: DraftRecord,
): Promise<DraftRecord> {
  if (!draft.revision && !draft.known) return draft
  // A loaded view counts only while the save that it showed stands. Else its text would look saved.
  const shows = draft.known?.entities[0]?.[1].shows
  const outcome = shows && (await endOf(tx, shows))?.outcome
  const isUndone = outcome && outcome !== 'committed'
  if (isUndone && !draft.clean) return draft
  // The server has nothing under a local id, so there the undone view cannot stand in for its data.
  const earlier = draft.knownBefore ?? (localIdsIn(draft.entityId).length ? undefined : draft.known)
  const snapshots = (isUndone ? [earlier] : [draft.known, draft.knownBefore]).filter((snapshot) => !!snapshot)
  const projection = await views.projectEntity(tx, draft.entityId, snapshots)
  return draftOnView(draft, viewOfDraft(draft, shownIn(projection, draft.entityId), projection.snapshot))
}
