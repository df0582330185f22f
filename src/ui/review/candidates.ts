import { field, isObject, type JsonObject, parseJson } from '../../core/json.js'
import { isServerId, isSuccess } from '../../core/replies.js'
import type { Operation, Outbox, Reply } from '../../index.js'
import { extensionOf } from '../../outbox/extension.js'
import { holdersOf, sentBy } from './matching.js'

/** A record of the server's that a create may have made. */
export interface Candidate {
  id: string | number
  record: JsonObject
}

const MAX_PAGES = 20
const WRAPPERS = ['results', 'data', 'items', 'records', 'rows', 'value', 'content', '_embedded']

/** The records in a bare array, in one of the usual wrappers, or in an object's only array. */
function recordsIn(json: unknown): JsonObject[] | undefined {
  if (Array.isArray(json)) return json.filter(isObject)
  if (!isObject(json)) return undefined
  const wrapped = WRAPPERS.map((name) => recordsIn(json[name])).find(Boolean)
  const arrays = Object.values(json).filter(Array.isArray)
  return wrapped ?? (arrays.length === 1 ? recordsIn(arrays[0]) : undefined)
}

/** The link to another page, from `Link` or from where the common frameworks put it in the body. */
function linkIn({ headers }: Reply, json: unknown, name: 'next' | 'last'): string | undefined {
  const linked = field(field(json, 'links') ?? field(json, '_links'), name)
  return [
    headers.link?.match(new RegExp(`<([^>]*)>[^<]*\\brel="?${name}\\b`))?.[1],
    linked,
    field(linked, 'href'),
    ...[name, `${name}_page_url`, `@odata.${name}Link`].map((key) => field(json, key)),
  ].find((link): link is string => typeof link === 'string' && /[/?]/.test(link))
}

async function readRecords(outbox: Outbox, listUrl: string): Promise<JsonObject[]> {
  const pages: JsonObject[][] = []
  const read = new Set<string>()
  for (let url = listUrl; !read.has(url); ) {
    read.add(url)
    const reply = await extensionOf(outbox).get(url)
    const json = parseJson(reply.body)
    const records = isSuccess(reply) && recordsIn(json)
    if (!records) throw new Error(`${url} gave no list`)
    pages.push(records)
    // A new record is at one end of a long list or at the other.
    const link = read.size <= MAX_PAGES && linkIn(reply, json, read.size < MAX_PAGES ? 'next' : 'last')
    if (!link) break
    // The user's credentials stay on this origin. A server behind a proxy often names its inner one.
    const { pathname, search } = new URL(link, url)
    url = new URL(listUrl).origin + pathname + search
  }
  return pages.flat()
}

/** The app's `idOf` reads a create's reply, so it gets the record as such a reply, bare and then wrapped. */
async function idIn(outbox: Outbox, create: Operation, record: JsonObject): Promise<unknown> {
  const { idOf } = extensionOf(outbox).settings
  const wrappers = [
    'data',
    'result',
    ...(isObject(create.value) ? Object.keys(create.value).slice(0, 1) : []),
  ]
  let hasFailed = false
  for (const json of idOf ? [record, ...wrappers.map((name) => ({ [name]: record }))] : []) {
    try {
      const id = await idOf?.({ status: 201, headers: {}, body: JSON.stringify(json), json }, create)
      if (isServerId(id)) return id
    } catch {
      hasFailed = true
    }
  }
  return hasFailed ? undefined : (record.id ?? record._id)
}

/**
 * The records at a create's URL that hold what it sent, and that no other create has made. It fails if the
 * server gives no list.
 */
export async function findCandidates(outbox: Outbox, operationId: string): Promise<Candidate[]> {
  const [create] = await outbox.list({ operationId, withBodies: true })
  if (!create?.creates) return []
  const { entityId, creates, url } = create
  const { read, settings } = extensionOf(outbox)
  const stored = await read((tx) => tx.operations.get(operationId))
  // The query of a PostgREST insert picks the columns of its reply.
  const records = await readRecords(outbox, stored?.dialect === 'postgrest' ? url.replace(/\?.*/, '') : url)
  const holders = holdersOf(await sentBy(outbox, create), records, settings.serverFields)
  const made = (await outbox.receipts()).filter(({ createdId }) => createdId !== undefined)
  const isTaken = (id: string): boolean =>
    made.some(
      (other) =>
        String(other.createdId) === id &&
        (entityId.includes(creates)
          ? other.entityId === entityId.replace(creates, () => id)
          : other.url === url),
    )
  // A record that moves between two pages comes twice.
  const candidates = new Map<string, Candidate>()
  for (const record of holders) {
    const id = await idIn(outbox, create, record)
    if (isServerId(id) && !isTaken(String(id))) candidates.set(String(id), { id, record })
  }
  return [...candidates.values()]
}
