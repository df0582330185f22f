import { demand, demandNoRef, HoldpostError, messageOf } from './errors.js'
import type { BodyFormat, OperationRecord } from './records.js'

export type JsonObject = Record<string, unknown>

const MAX_DEPTH = 200

function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1)
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function isPlainObject(value: unknown): value is JsonObject {
  return Object.prototype.toString.call(value) === '[object Object]'
}

/** A key such as `constructor` is the user's data, not what objects inherit. */
export function field(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined
}

export function keysOf(...objects: unknown[]): string[] {
  return [...new Set(objects.flatMap((object) => (isObject(object) ? Object.keys(object) : [])))]
}

export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => equal(item, b[index]))
  }
  if (!isObject(a) || !isObject(b)) return false
  if (a instanceof Date) return +a === +b
  // Files and the like keep their content out of reach, so two of them count as different.
  if (!isPlainObject(a) || !isPlainObject(b)) return false
  for (const key in a) if (a[key] !== b[key] && !equal(field(a, key), field(b, key))) return false
  for (const key in b) if (!Object.hasOwn(a, key) && field(b, key) !== undefined) return false
  return true
}

/** Builds an object by key, leaving out what is `undefined`. */
export function objectFrom(keys: string[], valueAt: (key: string) => unknown): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, valueAt(key)]).filter(([, value]) => value !== undefined))
}

/** RFC 7396. */
function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch
  return objectFrom(keysOf(target, patch), (key) => {
    const change = field(patch, key)
    if (change === undefined) return field(target, key)
    return change === null ? undefined : mergePatch(field(target, key), change)
  })
}

export function isMergePatch({ headers }: Pick<OperationRecord, 'headers'>): boolean {
  return /merge-patch\+json/i.test(headers?.['content-type'] ?? '')
}

/** Only a merge patch is known to reach into objects. In any other, each top-level value is a whole. */
export function applyPatch(target: unknown, patch: unknown, isDeep: boolean | undefined): unknown {
  if (isDeep) return mergePatch(target, patch)
  return isObject(patch) ? { ...(isObject(target) && target), ...patch } : patch
}

export function parseJson(text: unknown): unknown {
  try {
    return text && typeof text === 'string' ? JSON.parse(text.replace(/^\uFEFF/, '')) : undefined
  } catch {
    return undefined
  }
}

export function bodyValue(format: BodyFormat | undefined, body: unknown): unknown {
  if (typeof body === 'string') return format === 'json' ? parseJson(body) : body
}

/** `JSON.stringify`, but it refuses what that would silently drop or change. */
export function toJson(value: unknown, path: string): string | undefined {
  if (value === undefined) return
  try {
    checkJson(value, path, 0)
    return JSON.stringify(value)
  } catch (error) {
    if (error instanceof HoldpostError) throw error
    throw new HoldpostError('invalid_input', `${path}: ${messageOf(error)}`, error)
  }
}

function checkJson(value: unknown, path: string, depth: number): void {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return
  if (Number.isFinite(value)) return
  if (depth > MAX_DEPTH) demand(false, `${path.slice(0, 60)}… is circular or over ${MAX_DEPTH} levels deep`)
  if (kindOf(value) === 'Object') demandNoRef(value, path)
  const object = value as JsonObject | undefined
  if (typeof object?.toJSON === 'function' && !(value instanceof Date && Number.isNaN(+value))) return
  const kind = kindOf(value)
  if (kind !== 'Object' && !Array.isArray(value)) {
    demand(
      false,
      `${path} is ${typeof value === 'number' ? value : kind}, which JSON cannot hold${value instanceof Blob ? '. Send it in a FormData, or as a body of its own' : ''}`,
    )
  }
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value as JsonObject)) {
    if (item !== undefined || kind !== 'Object') checkJson(item, `${path}.${key}`, depth + 1)
  }
}

/** Text where the bytes are UTF-8, else the bytes themselves. */
export function textOrBytes(bytes: ArrayBuffer): string | ArrayBuffer {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes)
  } catch {
    return bytes
  }
}
