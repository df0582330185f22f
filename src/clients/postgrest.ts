import { postgrest } from '../core/dialect-rules.js'
import { demand } from '../core/errors.js'
import { isLocalId } from '../core/ids.js'
import { field, isPlainObject, parseJson } from '../core/json.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { isWrite } from '../outbox/queue/freeze.js'
import {
  type CallOptions,
  type Covers,
  checkNames,
  checkOptions,
  type Fetch,
  passThrough,
  storerFor,
} from './storing.js'

export type { CallOptions }

export interface PostgrestWrite {
  /** The action and its target, such as `insert notes`. */
  name: string
  action: 'insert' | 'upsert' | 'update' | 'delete' | 'rpc'
  /** The table, or the function. */
  target: string
  /** The rows, the changes or the arguments. */
  body: unknown
}

export interface PostgrestOptions {
  /** Where PostgREST is. On Supabase that is the project's URL with `/rest/v1`. All other requests pass through. */
  url: string
  /** The database functions that write. Other `rpc` calls count as reads. */
  functions?: string[]
  /** The primary key of each table where that is not `id`. A key of several columns has commas between them. */
  primaryKeys?: Record<string, string>
  /** Asked about each write. Without it, all are stored. */
  covers?: Covers<PostgrestWrite>
}

/**
 * A `fetch` for Supabase's client or postgrest-js. It stores each write and waits for its real result.
 *
 * @example
 * const db = new PostgrestClient(url, { fetch: postgrestFetch(outbox, { url }) })
 * db.from('notes').insert({ id: outbox.newId(), title })
 */
export function postgrestFetch(outbox: Outbox, options: PostgrestOptions): Fetch {
  checkOptions(options, ['url', 'functions', 'primaryKeys', 'covers'], 'postgrestFetch')
  const { functions = [], primaryKeys = {}, covers } = options
  demand(
    typeof options.url === 'string',
    "postgrestFetch needs url, such as 'https://db.example.com/rest/v1'",
  )
  checkNames(functions, 'functions')
  demand(isPlainObject(primaryKeys), 'primaryKeys must be an object, with a column for each table')
  checkNames(Object.values(primaryKeys), 'The values of primaryKeys')
  const { baseUrl } = extensionOf(outbox).settings
  const root = new URL(options.url, baseUrl).href.replace(/\/?$/, '/')
  const store = storerFor(outbox, postgrest, covers)
  const pass = passThrough(outbox)

  return async (input, init = {}) => {
    const url = new URL(input instanceof Request ? input.url : input, baseUrl)
    const path = url.href.startsWith(root) && url.pathname.slice(new URL(root).pathname.length)
    const call = path && writeIn(decodeURIComponent(path), init)
    if (!call || (call.action === 'rpc' && !functions.includes(call.target))) return pass(input, init)
    const headers = new Headers(init.headers)
    const wantsRows = preferenceIn(headers, 'return') === 'representation'
    const key = (field(primaryKeys, call.target) as string | undefined) ?? 'id'

    const response = await store({
      url: url.href,
      init,
      call,
      async prepare(given) {
        const options = { ...given }
        // Without the count, an answer is the same whether or not a row matched.
        if (call.action === 'update' || call.action === 'delete') prefer(headers, 'count', 'exact')
        if (call.action === 'delete' && filtersByKey(url, key)) options.safeToRepeat ??= true
        if (call.action === 'insert' || call.action === 'upsert') {
          const rows = [call.body].flat()
          options.creates ??= await newIdIn(outbox, rows, key)
          if (options.creates) askForId(url, headers, key, field(rows[0], key) === options.creates)
          else if (call.action === 'upsert' && namesItsRows(url, rows, key)) options.safeToRepeat ??= true
        }
        return { url: url.href, init: { ...init, headers }, options }
      },
    })
    return call.action === 'rpc' ? response : asAsked(response, wantsRows, headers)
  }
}

function writeIn(path: string, { method = 'GET', headers, body }: RequestInit): PostgrestWrite | undefined {
  if (!isWrite(method)) return
  const target = path.replace(/^rpc\//, '')
  const isUpsert = preferenceIn(new Headers(headers), 'resolution') || method === 'PUT'
  const actions = { PATCH: 'update', DELETE: 'delete' } as Record<string, PostgrestWrite['action']>
  const action = target !== path ? 'rpc' : (actions[method] ?? (isUpsert ? 'upsert' : 'insert'))
  return {
    name: `${action} ${target}`,
    action,
    target,
    body: typeof body === 'string' ? parseJson(body) : body,
  }
}

function preferencesOf(headers: Headers): string[] {
  return headers.get('prefer')?.split(/\s*,\s*/) ?? []
}

function preferenceIn(headers: Headers, name: string): string | undefined {
  return preferencesOf(headers)
    .find((each) => each.startsWith(`${name}=`))
    ?.slice(name.length + 1)
}

function prefer(headers: Headers, name: string, value: string): void {
  const others = preferencesOf(headers).filter((each) => !each.startsWith(`${name}=`))
  headers.set('prefer', [...others, `${name}=${value}`].join(', '))
}

/** The local id in a row's primary key, unless an earlier write creates it. */
async function newIdIn(outbox: Outbox, rows: unknown[], key: string): Promise<string | undefined> {
  const localIds = rows.map((row) => field(row, key)).filter(isLocalId)
  if (!localIds.length) return
  const records = await extensionOf(outbox).read((tx) =>
    Promise.all(localIds.map((id) => tx.localIds.get(id))),
  )
  const created = records.find(
    (record) => record?.isIssued && (!record.creator || (record.failure && !record.isUnnamed)),
  )
  demand(
    !created || rows.length === 1,
    `A write can create only one local id. Insert rows with a local ${key} one by one`,
  )
  return created?.localId
}

/** Has the answer give the new row's key, under the name `id`. */
function askForId({ searchParams }: URL, headers: Headers, key: string, isLeftOut: boolean): void {
  const selected =
    preferenceIn(headers, 'return') === 'representation' ? (searchParams.get('select') ?? '*') : ''
  const hasId = key === 'id' && /^(\*|id)(,|$)|,(\*|id)$/.test(selected)
  const id = key === 'id' ? key : `id:"${key}"`
  if (!hasId) searchParams.set('select', selected ? `${selected},${id}` : id)
  prefer(headers, 'return', 'representation')
  // A column that is listed and not given would be null, and not its default.
  const columns = searchParams
    .get('columns')
    ?.split(',')
    .filter((column) => column !== `"${key}"`)
  if (isLeftOut && columns?.length) searchParams.set('columns', columns.join(','))
  else if (isLeftOut) searchParams.delete('columns')
}

/** Whether a second copy of an upsert would meet the rows of the first, and not add more. */
function namesItsRows({ searchParams }: URL, rows: unknown[], key: string): boolean {
  const columns = (searchParams.get('on_conflict') ?? key).split(',')
  return rows.every((row) => columns.every((column) => field(row, column.trim()) != null))
}

/** Whether a second copy of a delete could meet no rows but those of the first. */
function filtersByKey({ searchParams }: URL, key: string): boolean {
  const filters = searchParams.has('limit') || searchParams.has('offset') ? /^eq\./ : /^(eq|in)\./
  return key
    .split(',')
    .every((column) => searchParams.getAll(column.trim()).some((each) => filters.test(each)))
}

/** The answer in the shape that the client asked for, which differs where Holdpost asked for more, or read it back. */
async function asAsked(response: Response, wantsRows: boolean, headers: Headers): Promise<Response> {
  if (!response.ok) return response
  if (!wantsRows) return new Response(null, response)
  const rows = /pgrst\.object/.test(headers.get('accept') ?? '') && parseJson(await response.clone().text())
  return Array.isArray(rows) ? new Response(JSON.stringify(rows[0] ?? null), response) : response
}
