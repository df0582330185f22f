/** How kept reads are named. A key says enough to choose among them without loading any. */

import type { Known, ReadRecord } from '../core/records.js'

export interface ReadName {
  kind: 'record' | 'rows'
  /** The `entityId`, or a list's prefix. */
  name: string
  /** The URL, and the app's `key` after a `#`. Empty for a `load` without a key. */
  source: string
}

export interface ReadKey extends ReadName {
  key: string
  /** The read's number. A new read has a new key, so a copy in memory is current while its key is stored. */
  at: number
  /** For a list, how many pages it has. For a record that `urlOf` kept, the `markOf` its row. */
  mark?: number
}

export interface Page {
  url: string
  /** The number of the read that brought it. */
  at: number
  headers: Record<string, string>
  /** The answer's text, or else what `load` gave. */
  body?: string
  loaded?: unknown
}

export interface KeptRead extends ReadRecord {
  /** `settles` as it was when the read began. Pruning raises `settles` when it applies receipts to `entities`. */
  firstSettles?: number
  /** The database that counted the read, and the outbox that made it. */
  clientId?: string
  readerId?: string
  /** The server refused it or has no such list. This record takes the place of the data. */
  isEnded?: boolean
  /** `urlOf` read it, and the app did not ask. */
  isAhead?: boolean
  /** A list's answers. Two lists may take different rows from them. */
  pages?: Page[]
  /** No page follows. */
  isComplete?: boolean
  /** How many of `entities` the answers had. Pruning adds the others. */
  listed?: number
}

export function sourceOf(url: string, key: string | undefined): string {
  return key === undefined ? url : `${url}#${key}`
}

export function keyOf({ kind, name, source }: ReadName, at: number, mark?: number): string {
  return `${kind} ${JSON.stringify([name, source, at, mark])}`
}

export function parseKey(key: string): ReadKey {
  const space = key.indexOf(' ')
  const [name, source, at, mark] = JSON.parse(key.slice(space))
  return { key, kind: key.slice(0, space) as ReadName['kind'], name, source, at, mark: mark ?? undefined }
}

/** How the keys begin of all reads whose first parts are these. Format 2 named its lists with `list`. */
export function keysOf(kind: ReadName['kind'] | 'list', ...parts: string[]): string {
  return `${kind} ${JSON.stringify(parts).slice(0, -1)},`
}

/** How the keys begin of all records whose `entityId` has this prefix. */
export function keysUnder(prefix: string): string {
  return keysOf('record', prefix).slice(0, -2)
}

const marks = new WeakMap<Known, number>()

/** Names the state of a row, by its revision if it has one, which all lists share. FNV-1a, and never zero. */
export function markOf(row: Known): number {
  const known = marks.get(row)
  if (known) return known
  const text = row.revision || JSON.stringify(row)
  let hash = 0x811c9dc5
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  marks.set(row, hash || 1)
  return hash || 1
}

export function newerFirst(a: ReadRecord, b: ReadRecord): number {
  return b.settles - a.settles || b.at - a.at
}
