import { applyPatch, equal, field, isObject, keysOf, objectFrom } from './json.js'

type TextMerger = (base: string, mine: string, theirs: string) => string | undefined

/** Merges three ways, by field. Arrays are single values. Gives `undefined` when the edits overlap. */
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
export function patchStillApplies(base: unknown, patch: unknown, theirs: unknown, isDeep: boolean): boolean {
  if (!isObject(patch)) return false
  if (isDeep)
    return equal(mergeValues(base, applyPatch(base, patch, true), theirs), applyPatch(theirs, patch, true))
  return Object.keys(patch).every((key) =>
    [base, patch].some((side) => equal(field(side, key), field(theirs, key))),
  )
}
