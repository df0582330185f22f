import { field, parseJson } from './json.js'
import { multipartFields } from './multipart.js'
import type { BodyFormat } from './records.js'

/** Sorts after every id. */
export const LAST_ID = '\uffff'

/**
 * A UUID whose first eight digits are the operation's place in the queue. Ids then sort in order,
 * and one index serves both look-up and listing. 90 random bits remain.
 */
export function operationIdAt(order: number, uuid: string): string {
  return order.toString(16).padStart(8, '0') + idEndOf(uuid)
}

/** The random part, which the operations that one tab submits share. */
export const idEndOf = (operationId: string): string => operationId.slice(8)

/** A replacement has the same order as the operation that it replaced. */
export function orderOf(operationId: string): number {
  return Number.parseInt(operationId, 16)
}

/** Sorts just before the operation and all its replacements. */
export function orderPrefixOf(operationId: string): string {
  return operationId.slice(0, 8)
}

export const LOCAL_PREFIX = 'local-'
const LOCAL_ID = `${LOCAL_PREFIX}[0-9a-f-]{36}`

const WHOLE = new RegExp(`^${LOCAL_ID}$`)
const ANYWHERE = new RegExp(LOCAL_ID, 'g')
const PATH_SEGMENT = new RegExp(`(?<=/)${LOCAL_ID}(?=/|$)`, 'g')
const FIELD_VALUE = new RegExp(`(?<=(?:^|&)[^=&]*=)${LOCAL_ID}(?=&|$)`, 'g')
const JSON_STRING = new RegExp(`(?<!\\\\)"(${LOCAL_ID})"(\\s*:)?`, 'g')

const QUERY_VALUE = /=([^&]+)/g
// PostgREST's filters: `eq.<id>`, and lists such as `in.(<id>,<id>)` or `(a.eq.<id>,b.eq.<id>)`.
const ONE_FILTER = new RegExp(`(?<=^(?:not\\.)?(?:n?eq|[gl]te?|isdistinct)\\.)${LOCAL_ID}$`)
const LIST_FILTER = /^(?:(?:not\.)?(?:in|cs|cd|ov)\.[({]|\([\w.]+[.(])/
const IN_LIST = new RegExp(`(?<=[.,({])("?)(${LOCAL_ID})\\1(?=[,)}])`, 'g')

export type ServerId = string | number
/** Gives `undefined` for an id that stays as it is. */
export type IdLookup = (localId: string) => ServerId | undefined

export function isLocalId(text: unknown): text is string {
  return typeof text === 'string' && WHOLE.test(text)
}

export function localIdsIn(entityId: string): string[] {
  return entityId.match(ANYWHERE) ?? []
}

function replaceEncoded(text: string, pattern: RegExp, lookup: IdLookup): string {
  return text.replace(pattern, (id) => encodeURIComponent(lookup(id) ?? id))
}

export function mapUrl(url: string, lookup: IdLookup): string {
  if (!url.includes(LOCAL_PREFIX)) return url
  const mapped = new URL(url)
  mapped.pathname = replaceEncoded(mapped.pathname, PATH_SEGMENT, lookup)
  mapped.search = mapped.search.slice(1).replace(QUERY_VALUE, (found, encoded: string) => {
    const value = new URLSearchParams(`v=${encoded}`).get('v') as string
    const result = mapQueryValue(value, lookup)
    return result === value ? found : `=${encodeURIComponent(result)}`
  })
  return mapped.href
}

function mapQueryValue(value: string, lookup: IdLookup): string {
  if (!LIST_FILTER.test(value))
    return value.replace(isLocalId(value) ? WHOLE : ONE_FILTER, (id) => String(lookup(id) ?? id))
  return value.replace(IN_LIST, (found, _, localId: string) => {
    const id = String(lookup(localId) ?? '')
    // An id with a comma or a bracket in it must not become more of the filter.
    return /^[\w-]*$/.test(id) ? id || found : `"${id.replace(/["\\]/g, '\\$&')}"`
  })
}

/**
 * Replaces the local ids in a body. It works on the text, since parsing JSON and writing it again would round
 * large numbers.
 */
export function mapText(format: BodyFormat | undefined, text: string, lookup: IdLookup): string {
  if (!text.includes(LOCAL_PREFIX)) return text
  if (format === 'form') return replaceEncoded(text, FIELD_VALUE, lookup)
  if (format !== 'json') return text
  const paths = superjsonPathsIn(text)
  const values = text
    .slice(0, text.length - paths.length)
    .replace(JSON_STRING, (_, localId: string, colon = '') => {
      const id = lookup(localId) ?? localId
      return JSON.stringify(colon ? String(id) : id) + colon
    })
  const inPath = (id: string): string => JSON.stringify(`${lookup(id) ?? id}`.replace(/[.\\]/g, '\\$&'))
  return values + paths.replace(ANYWHERE, (id) => inPath(id).slice(1, -1))
}

/** The end of a superjson text, whose `meta` names values by their keys, as in `"due.<id>.at": ["Date"]`. */
function superjsonPathsIn(text: string): string {
  const end = text.startsWith('{"json":') && `${JSON.stringify(field(parseJson(text), 'meta'))}}`
  return end && /^{"(values|referentialEqualities)"/.test(end) && text.endsWith(end) ? end : ''
}

/** Cuts a multipart body around the fields whose whole value is a local id, or a GraphQL request. Files are left alone. */
export function mapMultipart(body: ArrayBuffer, lookup: IdLookup): (string | Uint8Array<ArrayBuffer>)[] {
  const bytes = new Uint8Array(body)
  const parts: ReturnType<typeof mapMultipart> = []
  let taken = 0
  for (const { name, value, start, end, isWhole } of multipartFields(body)) {
    const isGraphQl = name === 'operations'
    if (!isWhole || !(isGraphQl || isLocalId(value))) continue
    parts.push(
      bytes.subarray(taken, start),
      isGraphQl ? mapText('json', value, lookup) : `${lookup(value) ?? value}`,
    )
    taken = end
  }
  return [...parts, bytes.subarray(taken)]
}

/** `note/7/comment/1` is no row of the list `note/`. */
export function isRowOf(prefix: string, entityId: string): boolean {
  return !entityId.includes('/', prefix.length)
}
