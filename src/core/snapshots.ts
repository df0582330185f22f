/** Which edits a read holds: rules 1 to 5 of "Views and bases" in docs/architecture.md. */

import { sameRevision } from '../protocol/headers.js'
import type { Edit } from './edits.js'
import { idEndOf, orderOf } from './ids.js'
import { equal } from './json.js'
import type { Known, Meta, Snapshot } from './records.js'

/** For this long after a receipt, a read that shows the revision that it replaced is taken to be a replica's. */
export const REPLICA_LAG_MS = 5000
/** Data that comes without `fetchedAt` is taken to be at most this old, and a read to take at most this long. */
const LONGEST_READ_MS = 60_000

const endOfRead = (fetchedAt: number, clockShift: number): number => fetchedAt + clockShift + LONGEST_READ_MS

export const NOTHING_KNOWN: Snapshot = { entities: [], settles: 0, sends: 0, readAt: 0 }

/** What one outbox knows of its own life. */
export interface Page {
  /** By the wall clock. */
  openedAt: number
  /** The largest `clockShift` that it has seen, whether or not a write has stored it. */
  seenShift: number
  /** How the ids of the operations that it submits end. */
  idEnd: string
}

export const newPage = (openedAt: number): Page => ({ openedAt, seenShift: 0, idEnd: '' })

interface Moment {
  meta: Pick<Meta, 'settles' | 'sends'>
  time: { wall: number; now: number }
  page: Page
}

/** Dates data that the app read by itself. `earlier` is what it gave for the same view before. */
export function snapshotOfAppData(
  { entities, fetchedAt }: Pick<Snapshot, 'entities' | 'fetchedAt'>,
  earlier: Snapshot[],
  { meta, time, page }: Moment,
  givenAt = time.wall,
): Snapshot {
  const readAt = fetchedAt ?? givenAt - LONGEST_READ_MS
  const date = { readAt, beganBy: time.now - Math.max(0, time.wall - readAt), givenAfter: meta.settles }
  const same = earlier.find((other) => other.fetchedAt === fetchedAt && equal(other.entities, entities))
  const snapshot = { entities, fetchedAt, ...date, sends: meta.sends, settles: 0 }
  if (fetchedAt !== undefined) {
    const readBy = endOfRead(fetchedAt, 0) < page.openedAt ? undefined : page.idEnd
    return same ?? { ...snapshot, endedBy: endOfRead(fetchedAt, page.seenShift), readBy }
  }
  if (same) return { ...same, ...date }
  // Undated data that has changed was read just now. The first may be from a cache.
  return earlier.some(hasData) ? { ...snapshot, settles: meta.settles } : snapshot
}

/** An empty list counts only with a date, since apps also give one while they load. */
export function hasData({ entities, fetchedAt }: Snapshot): boolean {
  return entities.length ? entities[0]?.[1].value !== undefined : !!fetchedAt
}

type Committed = Pick<NonNullable<Edit['committed']>, 'position' | 'endedAt'>

/** Whether the receipt was stored before the read began. */
export function beganAfter(snapshot: Snapshot, { position, endedAt }: Committed): boolean {
  const { settles, givenAfter = 0, beganBy = 0 } = snapshot
  return position <= settles || (position <= givenAfter && endedAt < beganBy)
}

/** The read began before the edit's receipt, or so soon after it that a replica may lack the edit. */
export function mayLag({ readAt, beganBy = readAt }: Snapshot, edit: { committed?: Committed }): boolean {
  return !edit.committed || edit.committed.endedAt + REPLICA_LAG_MS > beganBy
}

/**
 * The edit first left over a minute after the app's dated read began, and the clock has not been set back since.
 * A page's read lasts for as long as the page is frozen, so there only an edit that it made that late counts.
 */
export function leftLongAfter(
  { fetchedAt = 0, endedBy, readBy }: Snapshot,
  { operationId, sent }: Edit,
): boolean {
  if (!sent || endOfRead(fetchedAt, sent.clockShift) !== endedBy) return false
  if (readBy === undefined) return sent.at > endedBy
  return idEndOf(operationId) === readBy && (sent.editedAt ?? 0) > endedBy
}

/** For each of one entity's edits, in order: whether the data holds it, or `undefined` if nothing tells. */
export function heldEdits(
  snapshot: Snapshot,
  known: Known | undefined,
  edits: Edit[],
): (boolean | undefined)[] {
  // Receipts that were folded into a value have left its token and its revision behind.
  const {
    shows,
    submits = shows ? orderOf(shows) : undefined,
    revision,
  }: Partial<Known> = known?.lacks ? {} : { ...known }
  if (submits !== undefined) return edits.map(({ operationId }) => orderOf(operationId) <= submits)
  const leftAs = (edit?: Edit): number => edit?.sent?.sendNumber ?? Infinity
  const byOrder = edits.map((edit) => {
    if (edit.committed && beganAfter(snapshot, edit.committed)) return true
    return leftAs(edit) > snapshot.sends ? false : undefined
  })
  const isAt = (other?: string | null): boolean => !!revision && sameRevision(revision, other ?? '')
  const producer = edits.findLastIndex(
    ({ committed }, at) => isAt(committed?.revision) && byOrder[at] !== false,
  )
  // A write that a person sent again may have landed after those behind it, so the order of leaving counts.
  const replacer = edits.find(
    (edit, at) =>
      at > producer &&
      mayLag(snapshot, edit) &&
      (isAt(edit.base) || (at === producer + 1 && leftAs(edit) > leftAs(edits[producer]))),
  )
  const lackedFrom = replacer ? edits.indexOf(replacer) : Infinity
  return edits.map(
    (edit, at) =>
      at <= producer || (at >= lackedFrom && leftAs(edit) >= leftAs(replacer) ? false : byOrder[at]),
  )
}
