import { sameRevision } from '../protocol/headers.js'
import type { Attempt } from './records.js'

/** A queued or committed operation, as a view needs it. */
export interface Edit {
  operationId: string
  entityId: string
  apply(value: unknown): unknown
  /** Applying it to data that has it changes nothing. */
  idempotent: boolean
  /** Whether data looks as if it has this edit: the last resort. */
  showsIn(snapshot: Snapshot): boolean
  sent?: Attempt['first']
  /** The precondition that it goes or went out with. */
  base?: string | null
  /** In place of `base`: the queued operation whose result it goes out on. */
  awaits?: string
  /** The base that it was submitted with. */
  baseRevision?: string | null
  /** Its result owes nothing to the value before it. */
  replaces: boolean
  /** As JSON, the snapshot that its view stood on when it was submitted. */
  snapshot?: string
  committed?: { position: number; settledAt: number; revision?: string }
}

/** Server data, and how far the outbox had come when it was first seen. */
export interface Snapshot {
  entities: Map<string, { value: unknown; revision?: string | null }>
  fetchedAt?: number
  sends: number
  settles: number
  /** For the first data that a view gets, which may be from a cache: receipts since then may be newer. */
  staleSince?: number
}

/** Such a read most likely lacks the edit, though a slow one may have been answered after it. */
function beganBefore({ fetchedAt = Infinity }: Snapshot, { sent }: Edit): boolean {
  return !!sent && fetchedAt < sent.at - sent.clockShift
}

/** `undefined` where the snapshot may or may not have the edit. */
function includes(snapshot: Snapshot, edit: Edit, match: RevisionMatch | undefined): boolean | undefined {
  const { sent, committed } = edit
  if (!sent) return false
  if (match)
    return edit.operationId === match.operationId ? match.isResult : edit.operationId < match.operationId
  const { fetchedAt } = snapshot
  if (snapshot.sends < sent.sendNumber) return false
  if (committed && fetchedAt !== undefined && fetchedAt > committed.settledAt) return true
  if (!committed || beganBefore(snapshot, edit)) return undefined
  // Nothing lies between a conditional write's base and its result, so another revision is later.
  if (edit.base && committed.revision && snapshot.entities.get(edit.entityId)?.revision) return true
  const seenAfter = snapshot.settles >= committed.position && fetchedAt === undefined
  return seenAfter && committed.settledAt < (snapshot.staleSince ?? Infinity) ? true : undefined
}

interface RevisionMatch {
  operationId: string
  /** The data is that operation's result; else it is its base. */
  isResult: boolean
}

/** For each entity, the last edit that the snapshot's revision places it beside. */
function matchRevisions(snapshot: Snapshot, edits: Edit[]): Map<string, RevisionMatch> {
  const matches = new Map<string, RevisionMatch>()
  for (const { entityId, operationId, base, committed } of edits) {
    const revision = snapshot.entities.get(entityId)?.revision
    if (!revision) continue
    const isResult = !!committed?.revision && sameRevision(committed.revision, revision)
    // Of several edits with this base, only the first can have been made on it.
    if (isResult || (base && sameRevision(base, revision) && !matches.has(entityId))) {
      matches.set(entityId, { operationId, isResult })
    }
  }
  return matches
}

export function isOnTopOf({ awaits, base }: Edit, other: Edit | undefined): boolean {
  return awaits ? awaits === other?.operationId : !!base && base === other?.committed?.revision
}

/** The last edit whose whole result a view shows, so that a save made on the view may follow it. */
export function lastShown(overlay: Edit[], revision: string | null | undefined): Edit | undefined {
  let last: Edit | undefined
  for (const edit of overlay) {
    if (edit.replaces || (last ? isOnTopOf(edit, last) : revision && edit.base === revision)) last = edit
  }
  return last
}

export interface Projection {
  snapshot: Snapshot
  /** The edits that the snapshot lacks. */
  overlay: Edit[]
  values: Map<string, unknown>
}

/**
 * Applies to the server's data the edits that it lacks. Data that may or may not hold a "+1" cannot
 * be used, so the newest snapshot that leaves no such doubt stands in until a receipt tells.
 */
export function project(newestFirst: Snapshot[], edits: Edit[]): Projection {
  const judged = newestFirst.map((snapshot) => {
    const matches = matchRevisions(snapshot, edits)
    return { snapshot, has: edits.map((edit) => includes(snapshot, edit, matches.get(edit.entityId))) }
  })
  const certain = judged.find(({ has }) =>
    edits.every((edit, at) => edit.idempotent || has[at] !== undefined),
  )
  const { snapshot, has } = certain ?? (judged[0] as (typeof judged)[number])
  const overlay: Edit[] = []
  // A lane lands in order: data that has one edit has all before it.
  const reached = new Set<string>()
  for (let at = edits.length; at--; ) {
    const edit = edits[at] as Edit
    if (has[at] ?? (!beganBefore(snapshot, edit) && edit.showsIn(snapshot))) reached.add(edit.entityId)
    if (!reached.has(edit.entityId)) overlay.push(edit)
  }
  overlay.reverse()
  const values = new Map([...snapshot.entities].map(([entityId, { value }]) => [entityId, value]))
  for (const edit of overlay) values.set(edit.entityId, edit.apply(values.get(edit.entityId)))
  return { snapshot, overlay, values }
}
