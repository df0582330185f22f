import { copyOfValue } from '../core/copy.js'
import { demand, demandKnown, describeValue, HoldpostError } from '../core/errors.js'
import { localIdsIn, mapUrl } from '../core/ids.js'
import { isPlainObject, parseJson } from '../core/json.js'
import type { Known } from '../core/records.js'
import { explain, isGone, isSuccess } from '../core/replies.js'
import type { Reply, View } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { LoadContext } from '../outbox/guard/reading.js'
import { ownLocalIds, storedName } from '../outbox/ledger/local-ids.js'
import type { Awaitable } from '../outbox/options.js'
import { checkEntityId } from '../outbox/queue/freeze.js'
import { httpUrl } from '../outbox/settings.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { viewOf } from '../outbox/views/views.js'
import { Reader, type ReadOutcome, type Subject } from './kept-reads.js'
import { projectList } from './lists.js'
import { checkListShape, entitiesOf, type ListShape, type Row, rowsOf } from './rows.js'

interface ReadOptions {
  /** Answers a GET with JSON. It may hold local ids. */
  url?: string | URL
  /** Makes no request, and gives what the device knows at once. */
  deviceOnly?: boolean
}

export interface ReadEntityOptions<Value> extends ReadOptions {
  entityId: string
  /** In place of `url`. It must bypass caches, and give no `value` for a record that is gone. */
  load?(context: LoadContext): Awaitable<{ value: Value | undefined; revision?: string | null }>
}

export interface ReadListOptions<Item> extends ReadOptions, ListShape<Item> {
  /** In place of `url`. It must bypass caches. */
  load?(context: LoadContext): Awaitable<readonly Item[]>
  /** Tells apart lists with one prefix that come from `load`. */
  key?: string
  /** Finds the items in an answer that wraps them. */
  // biome-ignore lint/suspicious/noExplicitAny: apps read their own API's shape, as from Response.json()
  itemsOf?(json: any): readonly Item[]
}

export type EntityRead<Value> = View<Value> & ReadOutcome
export type ListRead<Item> = { rows: Row<Item>[] } & ReadOutcome

const readers = new WeakMap<Outbox, Reader>()

function readerOf(outbox: Outbox): Reader {
  const reader = readers.get(outbox) ?? new Reader(extensionOf(outbox))
  readers.set(outbox, reader)
  return reader
}

function urlIn(
  outbox: Outbox,
  { url, load }: ReadOptions & { load?: unknown },
  owner: string,
): string | undefined {
  demand(url ? !load : typeof load === 'function', `${owner} needs either url or load`)
  return url && httpUrl(url, extensionOf(outbox).settings.baseUrl, 'url').href
}

/** The URL with the server's ids; and whether any id in it or in `name` is one that the server has yet to give. */
async function withServerIds(
  tx: Transaction,
  name: string,
  url = '',
): Promise<{ url: string; isLocal: boolean }> {
  const own = (await ownLocalIds(tx, localIdsIn(name + url))) ?? []
  const ids = new Map(
    await Promise.all(own.map(async (id) => [id, (await tx.localIds.get(id))?.serverId] as const)),
  )
  return { url: mapUrl(url, (id) => ids.get(id)), isLocal: [...ids.values()].includes(undefined) }
}

function jsonIn(reply: Reply, url: string): unknown {
  const json = isSuccess(reply) ? parseJson(reply.body) : undefined
  if (json !== undefined) return json
  const why = isSuccess(reply) ? 'its answer is not JSON' : `${reply.status}, ${explain(reply)}`
  throw new HoldpostError('read_failed', `${url} could not be read: ${why}`, reply)
}

/** Reads one entity, or offline gives its last known state, with the unsent edits on top. */
export async function readEntity<Value>(
  outbox: Outbox,
  options: ReadEntityOptions<Value>,
): Promise<EntityRead<Value>> {
  checkEntityId(options?.entityId)
  demandKnown(options, ['entityId', 'url', 'load', 'deviceOnly'], 'readEntity')
  const given = urlIn(outbox, options, 'readEntity')
  const { views, get, load } = extensionOf(outbox)
  const fetchKnown = async (url: string): Promise<Known> => {
    if (options.load) {
      const loaded = await load(options.load)
      demand(
        isPlainObject(loaded) && 'value' in loaded,
        `load gave ${describeValue(loaded)}, not { value, revision }`,
      )
      return {
        value: loaded.value == null ? undefined : copyOfValue(loaded.value),
        revision: loaded.revision,
      }
    }
    const reply = await get(url)
    if (isGone(reply) && !reply.redirected) return { value: undefined, revision: null }
    return { value: jsonIn(reply, url), revision: reply.headers.etag }
  }
  return readerOf(outbox).read({
    deviceOnly: options.deviceOnly,
    async subjectOf(tx) {
      const entityId = await storedName(tx, options.entityId)
      const { url, isLocal } = await withServerIds(tx, entityId, given)
      const fetch: Subject['fetch'] = async () => [[entityId, await fetchKnown(url)]]
      return { key: `entity ${entityId}`, entityId, fetch: isLocal ? undefined : fetch }
    },
    project: (tx, { entityId = '' }, snapshots) => views.projectEntity(tx, entityId, snapshots),
    show: (tx, { entityId = '' }, projection) => viewOf<Value>(tx, entityId, projection),
  })
}

/** Reads a list, or offline gives its last known rows, with the unsent edits, deletes and creates. */
export async function readList<Item>(
  outbox: Outbox,
  options: ReadListOptions<Item>,
): Promise<ListRead<Item>> {
  demandKnown(
    options,
    ['prefix', 'url', 'load', 'key', 'idOf', 'revisionOf', 'itemsOf', 'deviceOnly'],
    'readList',
  )
  checkListShape(options)
  const given = urlIn(outbox, options, 'readList')
  const { get, load } = extensionOf(outbox)
  const fetchItems = async (url: string): Promise<readonly Item[]> => {
    const found = options.load ? copyOfValue((await load(options.load)) ?? null) : jsonIn(await get(url), url)
    const items = options.itemsOf ? options.itemsOf(found) : found
    if (Array.isArray(items)) return items
    throw new HoldpostError(
      'read_failed',
      `The list is ${describeValue(items)}, not an array. See the itemsOf option`,
    )
  }
  return readerOf(outbox).read({
    deviceOnly: options.deviceOnly,
    async subjectOf(tx) {
      const prefix = await storedName(tx, options.prefix)
      const { url, isLocal } = await withServerIds(tx, prefix, given)
      const fetch: Subject['fetch'] = async () => entitiesOf(prefix, await fetchItems(url), options)
      return {
        key: `list ${JSON.stringify([prefix, options.key ?? url])}`,
        prefix,
        fetch: isLocal ? undefined : fetch,
      }
    },
    project: (tx, { prefix = '' }, snapshots) => projectList(tx, extensionOf(outbox), prefix, snapshots),
    show: async (tx, { prefix = '' }, projection) => ({ rows: await rowsOf<Item>(tx, prefix, projection) }),
  })
}
