import { equal, field, isObject, keysOf, mergePatch, objectFrom } from './json.js'

export type TextMerger = (base: string, mine: string, theirs: string) => string | undefined

/** Three-way, by field. Arrays are single values. Gives `undefined` when the edits overlap. */
export function mergeValues(base: unknown, mine: unknown, theirs: unknown, mergeText?: TextMerger): unknown {
  let overlaps = false
  function merge(...sides: unknown[]): unknown {
    const [base, mine, theirs] = sides
    if (equal(base, mine) || equal(mine, theirs)) return theirs
    if (equal(base, theirs)) return mine
    if (isObject(mine) && isObject(theirs)) {
      return objectFrom(keysOf(theirs, mine), (key) => merge(...sides.map((side) => field(side, key))))
    }
    const text = sides.every((side) => typeof side === 'string')
      ? mergeText?.(...(sides as [string, string, string]))
      : undefined
    overlaps ||= text === undefined
    return text
  }
  const merged = merge(base, mine, theirs)
  return overlaps ? undefined : merged
}

/** A patch can go again as it is only when it touches nothing that the other side changed. */
export function patchStillApplies(base: unknown, patch: unknown, theirs: unknown): boolean {
  return (
    isObject(patch) && equal(mergeValues(base, mergePatch(base, patch), theirs), mergePatch(theirs, patch))
  )
}

// Fields that servers add to what they were sent. Any other extra field may be somebody's edit.
const BOOKKEEPING = /^(_.*|id|etag|rev|revision|version|.+(At|_at))$/

/** Whether the server's value is what a PUT of `mine` leaves. */
export function isTraceOf(mine: unknown, theirs: unknown): boolean {
  if (!isObject(mine) || !isObject(theirs)) return mine !== undefined && equal(mine, theirs)
  return keysOf(mine, theirs).every((key) =>
    field(mine, key) === undefined ? BOOKKEEPING.test(key) : equal(field(mine, key), field(theirs, key)),
  )
}
