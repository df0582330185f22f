import { isSameBase } from '../core/bases.js'
import type { View } from '../core/types.js'

const isPlain = (value: unknown): value is Record<string, unknown> =>
  Array.isArray(value) ||
  (typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype)

/** Storage gives fresh copies on every read, so identity cannot tell whether anything changed. */
export function sameData(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true
  if (a instanceof Date && b instanceof Date) return Object.is(a.getTime(), b.getTime())
  if (!isPlain(a) || !isPlain(b) || Array.isArray(a) !== Array.isArray(b)) return false
  const keys = Object.keys(a)
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameData(a[key], b[key]))
  )
}

/** Each read has a token of its own. A live query is one editor, so its token lasts while it shows the same state. */
export function keepToken<Shown>(previous: Shown | undefined, next: Shown): Shown {
  const [before, now] = [previous, next] as [View<unknown> | undefined, View<unknown>]
  const lasts =
    before?.baseRevision !== now.baseRevision &&
    isSameBase(before?.baseRevision, now.baseRevision) &&
    sameData(before?.value, now.value)
  return lasts ? { ...next, baseRevision: before?.baseRevision } : next
}

/** Keeps the rows that did not change, so that memoised row components do not render. */
export function keepRows<Row>(previous: Row[] | undefined, next: Row[], keyOf: (row: Row) => string): Row[] {
  const known = new Map(previous?.map((row) => [keyOf(row), row]))
  const rows = next.map((given) => {
    const old = known.get(keyOf(given))
    const row = keepToken(old, given)
    return old !== undefined && sameData(old, row) ? old : row
  })
  return previous?.length === rows.length && rows.every((row, index) => row === previous[index])
    ? previous
    : rows
}
