/** What a view shows, and what a save of it stands on: rules 6 to 11 of "Views and bases" in docs/architecture.md. */

import { sameRevision } from '../protocol/headers.js'
import { type Edit, replacesValue } from './edits.js'
import { localIdsIn } from './ids.js'
import type { Base, Known, Lane, Snapshot } from './records.js'
import { heldEdits, leftLongAfter } from './snapshots.js'
import type { SyncState } from './types.js'

export interface Shown {
  value: unknown
  /** The server's own data. */
  known?: Known
  /** The edits that were applied to it, of all that were looked at. */
  overlay: Edit[]
  edits: Edit[]
  /** The data may or may not hold an edit that must not be applied twice, so earlier data should stand in. */
  isInDoubt?: boolean
  /** Names the read, for a token. */
  read?: string
}

export interface Projection {
  snapshot: Snapshot
  entities: Map<string, Shown>
  /** No entity is in doubt. */
  isCertain: boolean
}

/** Applies to the server's data the edits that it lacks. */
export function project(snapshot: Snapshot, edits: Edit[], read?: string): Projection {
  const entities = new Map<string, Shown>()
  for (const [entityId, known] of snapshot.entities)
    entities.set(entityId, { value: known.value, known, overlay: [], edits: [], read })
  const byEntity = new Map<string, Edit[]>()
  for (const edit of edits) if (!byEntity.get(edit.entityId)?.push(edit)) byEntity.set(edit.entityId, [edit])
  let isCertain = true
  for (const [entityId, own] of byEntity) {
    const shown = withEdits(snapshot, entityId, entities.get(entityId)?.known, own)
    entities.set(entityId, { ...shown, read })
    isCertain &&= !shown.isInDoubt
  }
  return { snapshot, entities, isCertain }
}

function withEdits(snapshot: Snapshot, entityId: string, known: Known | undefined, all: Edit[]): Shown {
  // An operation with no effect on the view may be for another URL, whose revisions look alike.
  const edits = all.filter(({ effect }) => effect)
  const held = heldEdits(snapshot, known, edits)
  const from = held.lastIndexOf(true) + 1
  const unheld = edits.slice(from)
  const unknown = new Set(unheld.filter((_, at) => held[from + at] === undefined))
  const usesData = known?.value !== undefined && !unheld.some(replacesValue)
  const overlay = unheld.filter((edit) => !usesData || !unknown.has(edit) || leftLongAfter(snapshot, edit))
  // A list may have its row already, under an id that the device has not heard.
  const mayBeListed = !known && localIdsIn(entityId).length > 0
  return {
    value: overlay.reduce((value, edit) => edit.apply(value), known?.value),
    known,
    overlay,
    edits: all,
    isInDoubt: (usesData || mayBeListed) && [...unknown].some(({ isHeldUp }) => !isHeldUp),
  }
}

/** What a save of the shown value is made on: the last edit whose result is the state shown, else the data. */
export function baseOf({ known, overlay, edits, read }: Shown): Base & { read?: string } {
  let base: Base = { baseRevision: known?.revision, follows: known?.shows, beside: known?.beside }
  /** The revision of the state so far, once the server has given it one. */
  let revision = known?.shows
    ? edits.find(({ operationId }) => operationId === known.shows)?.committed?.revision
    : known?.revision
  for (const edit of overlay) {
    const { effect, madeOn, committed } = edit
    const isOnTop = madeOn ? madeOn === base.follows : !!revision && sameRevision(revision, edit.base ?? '')
    if (!isOnTop && !replacesValue(edit)) continue
    // A revision stands by in case the edit has no effect after all, or its receipt is pruned.
    const { base: before = effect === 'create' ? null : base.baseRevision } = edit
    revision = committed?.revision
    // What a POST gives may be the revision of something else that it made.
    const after = committed && effect === 'delete' ? null : (edit.method !== 'POST' && revision) || before
    base = { follows: edit.operationId, baseRevision: after }
  }
  // A record with a revision of `null` has an ETag that CORS hides. `submit` says so if it gets the bare `null`.
  return known?.revision === null && known.value !== undefined ? base : { ...base, read }
}

export function syncState(lane: Lane | undefined, dirty: boolean): SyncState {
  const attempts = Object.values(lane?.attempts ?? {})
  if (attempts.some(({ review }) => review)) return 'needs_review'
  if (attempts.some(({ inFlight }) => inFlight)) return 'sending'
  return lane?.size ? 'waiting' : dirty ? 'draft' : 'committed'
}
