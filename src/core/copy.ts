import { demand, demandNoRef, HoldpostError, messageOf } from './errors.js'
import { isPlainObject, type JsonObject } from './json.js'

const MAX_DEPTH = 200
const TOO_DEEP = `it is circular or over ${MAX_DEPTH} levels deep`

/** A copy that can be stored. Vue's and Svelte's proxies refuse `structuredClone`, so containers are walked. */
export function copyOfValue<Value>(value: Value): Value {
  demand(value !== undefined, 'A draft needs a value')
  try {
    return copy(value, 0) as Value
  } catch (error) {
    throw new HoldpostError('invalid_input', `The value cannot be stored: ${messageOf(error)}`, error)
  }
}

// `copy` runs for every keystroke, and a spread is several times as quick as building an object from entries.
function copy(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || !value)
    return typeof value === 'function' || typeof value === 'symbol' ? structuredClone(value) : value
  demand(depth < MAX_DEPTH, TOO_DEEP)
  if (Array.isArray(value)) return [...value].map((item) => copy(item, depth + 1))
  if (isPlainObject(value)) {
    demandNoRef(value, 'it')
    const result = { ...value }
    for (const key of Object.keys(result)) result[key] = copy(result[key], depth + 1)
    return result
  }
  if (value instanceof Map) return new Map(copy([...value], depth + 1) as [unknown, unknown][])
  if (value instanceof Set) return new Set(copy([...value], depth + 1) as unknown[])
  // A Blob cannot change, and Node 20's clone of a File loses its name.
  return value instanceof Blob ? value : structuredClone(value)
}

/** `value`, rebuilt from the parts of `other` wherever they are identical, so that the store holds those parts once. */
export function sharing(value: unknown, other: unknown): unknown {
  if (value === other || typeof value !== 'object') return value
  if (Array.isArray(value) ? !Array.isArray(other) : !isPlainObject(value) || !isPlainObject(other))
    return value
  const [mine, theirs] = [value, other] as [JsonObject, JsonObject]
  const theirKeys = Object.keys(theirs)
  const keys = Object.keys(mine)
  let result = mine
  let isSame = keys.length === theirKeys.length
  for (let at = 0; at < keys.length; at++) {
    const key = keys[at] as string
    const isInPlace = key === theirKeys[at]
    const item = mine[key]
    const shared = isInPlace ? sharing(item, theirs[key]) : item
    isSame &&= isInPlace && Object.is(shared, theirs[key])
    if (shared === item) continue
    if (result === mine) result = (Array.isArray(value) ? [...value] : { ...mine }) as JsonObject
    result[key] = shared
  }
  return isSame ? other : result
}
