import { savedValue } from '../core/edits.js'
import { ignore } from '../core/errors.js'
import { applyPatch, equal, field, isMergePatch, isObject, keysOf, objectFrom } from '../core/json.js'
import type { OutboxOptions } from '../outbox/options.js'
import type { Frozen } from '../outbox/queue/freeze.js'

interface Merged {
  /** The value with the proposal's changes and the person's. Where they overlap, the proposal's stands. */
  value: unknown
  overlaps: boolean
}

/** Three-way, by field, and within a string by the app's `mergeText`. */
export async function mergeProposed(
  sides: [base: unknown, proposed: unknown, yours: unknown],
  mergeText: OutboxOptions['mergeText'],
): Promise<Merged> {
  let overlaps = false
  async function merge(sides: unknown[]): Promise<unknown> {
    const [base, proposed, yours] = sides
    if (equal(base, yours) || equal(proposed, yours)) return proposed
    if (equal(base, proposed)) return yours
    if (isObject(proposed) && isObject(yours)) {
      const fields = new Map<string, unknown>()
      for (const key of keysOf(yours, proposed))
        fields.set(key, await merge(sides.map((side) => field(side, key))))
      return objectFrom([...fields.keys()], (key) => fields.get(key))
    }
    const isText = sides.every((side) => typeof side === 'string')
    const text =
      isText && (await (async () => mergeText?.(...(sides as [string, string, string])))().catch(ignore))
    if (typeof text === 'string') return text
    overlaps = true
    return proposed
  }
  const value = await merge(sides)
  return { value, overlaps }
}

/** What a write makes of a value. `undefined` for a delete, and for a body that cannot be read as a value. */
export function resultOf(write: Frozen, before: unknown): unknown {
  const value =
    write.format === 'form' || write.method === 'DELETE' ? undefined : savedValue(write, write.payload)
  if (write.method !== 'PATCH') return value
  return isObject(value) ? applyPatch(before, value, isMergePatch(write)) : undefined
}

/** The body with which a write gives `result`. A patch names no more fields than it did. */
export function bodyGiving(write: Frozen, result: unknown): unknown {
  const refill = (patch: unknown, value: unknown): unknown =>
    objectFrom(keysOf(patch), (key) => {
      const [inPatch, inValue] = [field(patch, key), field(value, key)]
      const isDeep = isMergePatch(write) && isObject(inPatch) && isObject(inValue)
      return isDeep ? refill(inPatch, inValue) : (inValue ?? null)
    })
  return write.method === 'PATCH' ? refill(savedValue(write, write.payload), result) : result
}
