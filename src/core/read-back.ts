import { applyPatch, equal, field, isObject, keysOf } from './json.js'

/** Fields that servers keep for themselves, unless the app names others. */
export const SERVER_FIELDS =
  'id _id etag _etag rev _rev revision version __v createdAt updatedAt modifiedAt lastModified created_at updated_at modified_at last_modified'.split(
    ' ',
  )

/** The server's fields that a write left as they were. Without a base, any field that the write holds may be its edit. */
export function ignoredFields(serverFields: string[], base: unknown, mine: unknown): string[] {
  return serverFields.filter(
    (name) => field(mine, name) === undefined || equal(field(base, name), field(mine, name)),
  )
}

export function equalBut(ignored: string[], a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return a !== undefined && equal(a, b)
  return keysOf(a, b).every((key) => ignored.includes(key) || equal(field(a, key), field(b, key)))
}

export interface Write {
  method: string
  value: unknown
  base: unknown
  isMergePatch: boolean
}

/** Whether the server's value, `null` if it is gone, is exactly what this write leaves. */
export function showsResult(
  { method, value, base, isMergePatch }: Write,
  theirs: unknown,
  serverFields: string[],
): boolean {
  if (method === 'DELETE') return theirs === null
  if (theirs == null) return false
  const ignored = ignoredFields(serverFields, base, value)
  if (method === 'PUT') return equalBut(ignored, value, theirs)
  return (
    method === 'PATCH' &&
    isObject(value) &&
    isObject(theirs) &&
    equalBut(ignored, applyPatch(theirs, value, isMergePatch), theirs)
  )
}
