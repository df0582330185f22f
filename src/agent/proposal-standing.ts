/** What the person has done to a proposal's record on this device, since the agent read it. */

import { knownAt, tokenOf } from '../core/bases.js'
import { type Edit, replacesValue } from '../core/edits.js'
import { equal, parseJson } from '../core/json.js'
import { equalBut } from '../core/read-back.js'
import type { DraftRecord, Known } from '../core/records.js'
import { baseOf } from '../core/view.js'
import { readDraft } from '../outbox/drafts/records.js'
import type { OutboxExtension } from '../outbox/extension.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { editsOf } from '../outbox/views/edits.js'
import { sameRevision } from '../protocol/headers.js'
import type { ProposalRecord } from './proposal-records.js'

// A proposal whose base lies further back meets its conflict at the server.
const RECEIPTS_READ = 50

export interface Standing {
  /** The record as the agent read it. */
  base: unknown
  /** The base with the person's later saves, and what a save of that takes as its `baseRevision`. */
  saved: unknown
  savedRevision?: string | null
  /** The operations of the person's later saves. */
  saveIds: string[]
  /** The record's draft, if it has typing that is not saved. */
  draft?: DraftRecord
  isOutdated: boolean
  isDeleted: boolean
}

/**
 * The edits that a base lacks: all behind the last edit that it shows, or else all from the first that must
 * be later than it.
 */
function editsAfter(base: Known, edits: Edit[], proposalId: string, proposedAt: number): Edit[] {
  const isAt = (revision?: string | null): boolean =>
    !!revision && !!base.revision && sameRevision(revision, base.revision)
  const isShown = (edit: Edit): boolean => {
    if (base.shows) return edit.operationId <= base.shows
    if (base.revision) return isAt(edit.committed?.revision)
    return base.value !== undefined && replacesValue(edit) && equal(edit.apply(undefined), base.value)
  }
  const hasBase = base.value !== undefined || base.revision !== undefined
  const isLater = ({ operationId, committed, base: sentOn }: Edit): boolean =>
    operationId > proposalId || (hasBase && (!committed || committed.endedAt > proposedAt || isAt(sentOn)))
  const from = edits.findLastIndex(isShown) + 1 || edits.findIndex(isLater)
  return from < 0 ? [] : edits.slice(from)
}

export async function standingOf(
  tx: Transaction,
  { views, settings }: Pick<OutboxExtension, 'views' | 'settings'>,
  record: ProposalRecord,
): Promise<Standing> {
  const { entityId, effect, baseRevision, payload } = record.frozen
  const base = parseJson(payload.baseValue)
  // A message or an action replaces nothing that the person wrote.
  if (!effect || effect === 'create')
    return { base, saved: base, saveIds: [], isOutdated: false, isDeleted: false }

  const stored = await readDraft(tx, entityId)
  const draft = stored.clean ? undefined : stored
  const [receipts, operations] = await Promise.all([
    tx.receipts.latest(stored.entityId, RECEIPTS_READ),
    tx.operations.ofLane(stored.entityId),
  ])
  const edits = (await editsOf(tx, receipts, operations, views.mutations)).filter((edit) => edit.effect)
  const known = knownAt(baseRevision === '*' ? undefined : baseRevision, base)
  const overlay = editsAfter(known, edits, record.proposalId, record.proposedAt + tx.meta.clockShift)
  const saved = overlay.reduce<unknown>(
    (value, edit) => edit.apply(value),
    base ?? (overlay.length ? {} : undefined),
  )
  const isDeleted = overlay.length > 0 && saved === undefined
  const differs = (value: unknown): boolean => !equalBut(settings.serverFields, value, base)
  return {
    base,
    saved,
    savedRevision: overlay.length ? tokenOf(baseOf({ value: saved, known, overlay, edits })) : baseRevision,
    saveIds: overlay.map(({ operationId }) => operationId),
    draft,
    isOutdated: (overlay.length > 0 && differs(saved)) || (!!draft && differs(draft.value)),
    isDeleted,
  }
}

export function isSameStanding(a: Standing, b: Standing): boolean {
  const marksOf = ({ saveIds, savedRevision, draft }: Standing): unknown => [
    saveIds,
    savedRevision,
    draft?.revision,
  ]
  return equal(marksOf(a), marksOf(b))
}
