import { sameRevision } from '../protocol/headers.js'
import { orderOf } from './ids.js'
import type { Base, Known, ReceiptRecord } from './records.js'

const TOKEN = /^holdpost:([\w-]*)[^+:]*\+?([^:]*):(.*)$/s

/** The base of a value that the server never had. It matches no ETag, so a save on it meets a conflict. */
export const NO_SUCH_REVISION = '"holdpost-unseen"'

export interface ShownBase extends Base {
  /** The last save that was made on this revision, where the data has come back to it since. */
  backAfter?: string
}

/** A base as apps hold it: the ETag, or a token that also names the last operations shown. */
export function tokenOf({ baseRevision, follows, backAfter, beside = [] }: ShownBase): Base['baseRevision'] {
  const names = [follows ?? (backAfter && `~${backAfter}`), ...beside].join('+')
  return names ? `holdpost:${names}:${baseRevision === null ? 'null' : (baseRevision ?? '')}` : baseRevision
}

export function baseFrom(token: Base['baseRevision']): Base {
  const [, follows, beside, revision] = token?.match(TOKEN) ?? []
  if (follows === undefined) return { baseRevision: token }
  return {
    baseRevision: revision === 'null' ? null : revision || undefined,
    follows: follows || undefined,
    beside: beside ? beside.split('+') : undefined,
  }
}

/** Whether two tokens differ at most in the read that they name. */
export function isSameBase(a: Base['baseRevision'], b: Base['baseRevision']): boolean {
  return a?.replace(/@[^:]*/, '') === b?.replace(/@[^:]*/, '') && !!a
}

/** What a save on this base is conditional on. The three belong together, so each is there even if unset. */
export function conditionOf({ baseRevision, follows, beside }: Base): Omit<Base, 'baseValue'> {
  return { baseRevision, follows, beside }
}

/** Data as it is kept, where its revision may be a token. */
export function knownAt(token: Base['baseRevision'], value: unknown): Known {
  const { baseRevision: revision, follows: shows, beside } = baseFrom(token)
  return { value, revision, shows, beside }
}

/** The operation that took this one's place, if that holds nothing which this one's followers have not seen. */
export function unchangedCopyOf({ replacedBy, follows, edited }: ReceiptRecord): string | undefined {
  return follows === replacedBy && !edited ? replacedBy : undefined
}

/** Those of a base's patches that the result of this operation does not account for. */
export function besideAfter({ beside }: Base, operationId: string | undefined): Base['beside'] {
  const later = operationId ? beside?.filter((id) => orderOf(id) > orderOf(operationId)) : beside
  return later?.length ? later : undefined
}

/** The revision for a save that was made on `revision`, with the patches of these receipts shown on top. */
export function revisionWith(
  revision: Base['baseRevision'],
  receipts: (ReceiptRecord | undefined)[],
): Base['baseRevision'] {
  // One that may only create overwrites nothing as it is.
  if (revision === null) return null
  const isAt = (own: Base['baseRevision']): boolean => !!own && !!revision && sameRevision(own, revision)
  const patches = receipts.filter((receipt) => receipt?.outcome === 'committed') as ReceiptRecord[]
  const firstLacking = patches.findLastIndex(({ committedRevision }) => isAt(committedRevision)) + 1
  for (const { sentRevision, committedRevision } of patches.slice(firstLacking))
    revision = (isAt(sentRevision) && committedRevision) || NO_SUCH_REVISION
  return revision
}
