import { sameRevision } from '../../protocol/headers.js'
import { Refusal } from './problems.js'
import type { Conditions, Precondition } from './request-headers.js'
import type { Route } from './routes.js'

/** The entity as the transaction finds it. */
export interface Current {
  /** The record's ETag, as in `"7"`. A number or a bare word is put in quotes. */
  revision: string | number
  /** Sent to the client with a conflict, for its review or merge. */
  value?: unknown
  /** The `editedAt` of the write that made it. Routes with `lastWriteWins` must give it. */
  editedAt?: number
}

export function isConditional({ ifMatch, ifNoneMatch, ageMs }: Conditions): boolean {
  return ifMatch !== undefined || ifNoneMatch !== undefined || ageMs !== undefined
}

/** A POST that may only create makes a new entity, so it has nothing to overwrite. */
export function needsRevisionCheck({ method, revisions }: Route, conditions: Conditions): boolean {
  return (
    revisions && isConditional(method === 'POST' ? { ...conditions, ifNoneMatch: undefined } : conditions)
  )
}

/** Gives the reason why the write may not go on, if there is one. */
export function judgeRevision(
  { ifMatch, ifNoneMatch, ageMs }: Conditions,
  editedAt: number,
  current: Current | null | undefined,
): Refusal | undefined {
  if (!current) return ifMatch ? new Refusal('conflict', 'It no longer exists on the server.') : undefined
  if (typeof current !== 'object') {
    throw new TypeError(`checkRevision takes { revision, value }, but got ${String(current)}.`)
  }
  const etag = toEtag(current.revision)
  const theirs = { headers: { etag }, current: current.value }
  const stale = (ifMatch !== undefined && !matches(ifMatch, etag)) || matches(ifNoneMatch, etag)
  if (ageMs === undefined) {
    const detail = ifMatch
      ? 'It was changed elsewhere after this edit began.'
      : 'It already exists on the server.'
    return stale ? new Refusal('conflict', detail, theirs) : undefined
  }
  // An editor who saw this very revision edited after it, whatever the clocks say.
  if (Array.isArray(ifMatch) && !stale) return undefined
  if (typeof current.editedAt !== 'number' || !Number.isFinite(current.editedAt)) {
    throw new TypeError(
      'On a lastWriteWins route, checkRevision needs `editedAt` as a number of milliseconds.',
    )
  }
  if (editedAt >= current.editedAt) return undefined
  return new Refusal('superseded', 'It was edited elsewhere after this edit.', theirs)
}

function matches(precondition: Precondition, etag: string): boolean {
  return precondition === '*' || (precondition?.some((tag) => sameRevision(tag, etag)) ?? false)
}

function toEtag(revision: string | number): string {
  const text = String(revision)
  const etag = text.endsWith('"') ? text : `"${text}"`
  if (revision === undefined || revision === null || !/^(?:W\/)?"[!#-~]*"$/.test(etag)) {
    throw new TypeError(`checkRevision needs a revision that can be an ETag, but got ${text}.`)
  }
  return etag
}
