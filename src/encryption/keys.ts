/**
 * Keys and index values stay outside the sealed record, so that the store can find it. Ids and numbers rest as they are.
 * Three places can hold more: a lane's state names a URL, a kept read's key has one, and a key in `extras` may be the app's.
 */
import { LAST_ID } from '../core/ids.js'
import { type Key, type Query, SCHEMA, type TableName } from '../outbox/store/schema.js'
import type { DataKey } from './cipher.js'

export type Range = Pick<Query, 'from' | 'to' | 'byIndex'>
export type Fields = Record<string, unknown>

/** The kinds in `extras` whose keys hold only ids that Holdpost made, and `entityId`s. Any other's are hidden. */
const KINDS_OF_IDS: Key[] = 'review stuck named stream file unowned proposal keyed-proposal'.split(' ')
/** How a kept read's key begins: its kind and its `entityId` or prefix, as in `record ["note/7",`. */
const READ_HEAD = /^\w+ \["(?:[^"\\]|\\.)*",/

export const EVERY_KEY: Range = { from: -Infinity, to: [[[]]] }

export function keyAt(record: object, path: string | string[]): Key {
  const fields = record as Record<string, Key>
  return typeof path === 'string' ? (fields[path] as Key) : path.map((name) => fields[name] as Key)
}

export function compareKeys(a: Key, b: Key): number {
  const rank = (key: Key): number => (Array.isArray(key) ? 2 : +(typeof key === 'string'))
  if (!Array.isArray(a) || !Array.isArray(b)) return rank(a) - rank(b) || (a < b ? -1 : +(a > b))
  for (let at = 0; at < a.length && at < b.length; at++) {
    const order = compareKeys(a[at] as Key, b[at] as Key)
    if (order) return order
  }
  return a.length - b.length
}

export function isIn({ from, to }: Range, key: Key): boolean {
  return compareKeys(from, key) <= 0 && compareKeys(key, to) <= 0
}

function headOf(key: Key): string {
  return READ_HEAD.exec(`${key}`)?.[0] ?? ''
}

function hiddenState(dataKey: DataKey, state: Key): Key {
  return typeof state === 'string' && state.includes(' ') ? dataKey.digest(state) : state
}

export function hiddenKey(dataKey: DataKey, table: TableName, key: Key): Key {
  if (table === 'reads' && typeof key === 'string') {
    const head = headOf(key)
    return head + dataKey.hide(key.slice(head.length), head)
  }
  if (table !== 'extras' || !Array.isArray(key) || KINDS_OF_IDS.includes(key[0] as Key)) return key
  return key.map((part, at) => (at && typeof part === 'string' ? dataKey.digest(part) : part))
}

/** Gives nothing for a key that was altered. */
export function revealedReadKey(dataKey: DataKey, hidden: Key): string | undefined {
  const head = headOf(hidden)
  const rest = dataKey.reveal(`${hidden}`.slice(head.length), head)
  return rest === undefined ? rest : head + rest
}

const FIELDS = Object.fromEntries(
  Object.entries(SCHEMA).map(([table, { key, index = [] }]) => [table, [...new Set([key, index].flat())]]),
) as Record<TableName, string[]>

/** The fields by which the store files a record. */
export function filedAs(dataKey: DataKey, table: TableName, record: object): Fields {
  const fields: Fields = {}
  for (const name of FIELDS[table]) {
    const value = keyAt(record, name)
    if (value === undefined) continue
    if (name === 'state') fields[name] = hiddenState(dataKey, value)
    else fields[name] = name === 'key' || name === 'order' ? hiddenKey(dataKey, table, value) : value
  }
  return fields
}

export interface StoredRange extends Range {
  /** Hidden keys have no order. The range then holds at least what was asked for, to be sorted once it is open. */
  isUnordered?: boolean
  /** It may hold more than was asked for. */
  isWider?: boolean
}

export function storedRange(dataKey: DataKey, table: TableName, { from, to, byIndex }: Range): StoredRange {
  const unordered = (lowest: Key, highest: Key, hide = (key: Key) => key): StoredRange => ({
    from: hide(lowest),
    to: hide(highest),
    byIndex,
    isUnordered: true,
    isWider: !!(compareKeys(lowest, from) || compareKeys(highest, to)),
  })
  if (table === 'reads' && !byIndex)
    return unordered(headOf(from) || from, headOf(to) ? headOf(to) + LAST_ID : to)
  if (table !== 'extras' && !(table === 'lanes' && byIndex)) return { from, to, byIndex }

  const shared = sharedStart(from, to)
  const [first] = shared
  if (first === undefined) return { ...unordered(EVERY_KEY.from, EVERY_KEY.to), isWider: true }
  if (table === 'lanes') {
    const hide = (key: Key): Key => [hiddenState(dataKey, first), ...(key as Key[]).slice(1)]
    return { from: hide(from), to: hide(to), byIndex }
  }
  if (KINDS_OF_IDS.includes(first)) return { from, to, byIndex }
  return unordered(shared, [...shared, []], (key) => hiddenKey(dataKey, table, key))
}

function sharedStart(from: Key, to: Key): Key[] {
  if (!Array.isArray(from) || !Array.isArray(to)) return []
  const end = from.findIndex((part, at) => part !== to[at])
  return end < 0 ? from : from.slice(0, end)
}
