import type { Tables } from './tables.js'

// A stand-in, after PostgREST's reference pages "Tables and Views", "Prefer Header", "Resource
// Representation", "Schemas" and "Errors". Ids are integers that the database gives.

class Refusal {
  constructor(
    readonly status: number,
    readonly body: { code: string; message: string; details?: string },
  ) {}
}

const KEYS = { notes: 'id', comments: 'id', labels: 'label_id', drafts: 'id' }
const NOT_FILTERS = ['select', 'columns', 'on_conflict', 'limit', 'order']

function checked(column: string, value: unknown) {
  if (!/(^|_)id$/.test(column) || /^\d+$/.test(`${value}`)) return value
  throw value === null
    ? new Refusal(400, { code: '23502', message: `null value in column "${column}"` })
    : new Refusal(400, { code: '22P02', message: `invalid input syntax for type bigint: "${value}"` })
}

function filterOf(column: string, filter: string): (row: object) => boolean {
  if (column === 'or') {
    const parts = filter.slice(1, -1).split(',')
    const filters = parts.map((part) => filterOf(part.split('.')[0], part.slice(part.indexOf('.') + 1)))
    return (row) => filters.some((matches) => matches(row))
  }
  const [, operator, operand] = /^(eq|in)\.(.*)$/.exec(filter)
  const values = (operator === 'in' ? operand.slice(1, -1).split(',') : [operand]).map((value) =>
    checked(column, value),
  )
  return (row) => values.includes(`${row[column]}`)
}

function selected(row: object, select: string) {
  const entries = select.split(',').flatMap((item) => {
    const [name, column = name] = item.replaceAll('"', '').split(':')
    return item === '*' ? Object.entries(row) : [[name, row[column]]]
  })
  return Object.fromEntries(entries)
}

export function postgrestServer(tables: Tables) {
  Object.assign(tables, { labels: [], drafts: [] })

  function insert(table: string, body: object, query: URLSearchParams, merges: boolean) {
    const columns = query.get('columns')?.replaceAll('"', '').split(',')
    return [body].flat().map((given) => {
      const names = columns ?? Object.keys(given)
      const values = Object.fromEntries(names.map((name) => [name, checked(name, given[name] ?? null)]))
      const unique = query.get('on_conflict') ?? KEYS[table]
      const existing = unique in values && tables[table].find((row) => row[unique] === values[unique])
      if (existing && !merges)
        throw new Refusal(409, { code: '23505', message: 'duplicate key value violates unique constraint' })
      return existing ? tables.update(table, existing.id, values) : tables.insert(table, values, KEYS[table])
    })
  }

  async function answer(request: Request): Promise<Response> {
    const { method, headers } = request
    const { pathname, searchParams: query } = new URL(request.url)
    const table = pathname.replace('/rest/v1/', '')
    const prefers = (what: string) => !!headers.get('prefer')?.includes(what)
    const isRead = method === 'GET' || method === 'HEAD'
    if (tables.isSignedOut) throw new Refusal(401, { code: 'PGRST303', message: 'JWT expired' })
    if (tables.failure && !isRead) throw new Refusal(...tables.failure)
    if (table === 'rpc/count_notes') return Response.json(tables.notes.length)
    if (table === 'rpc/add_note') return Response.json(tables.insert('notes', await request.json()))
    const schema = headers.get(isRead ? 'accept-profile' : 'content-profile') ?? 'public'
    if (!KEYS[table] || (schema === 'private') !== (table === 'drafts'))
      throw new Refusal(404, { code: 'PGRST205', message: `Could not find the table '${schema}.${table}'` })

    const filters = [...query]
      .filter(([name]) => !NOT_FILTERS.includes(name))
      .map(([name, filter]) => filterOf(name, filter))
    const body = isRead || method === 'DELETE' ? undefined : await request.json()
    let rows = tables[table].filter((row) => filters.every((matches) => matches(row)))
    if (query.has('limit')) rows = rows.slice(0, Number(query.get('limit')))
    const isSingle = !!headers.get('accept')?.includes('vnd.pgrst.object')
    if (method === 'POST') rows = insert(table, body, query, prefers('resolution=merge-duplicates'))
    else if (isSingle && rows.length !== 1) {
      const details = `The result contains ${rows.length} rows`
      throw new Refusal(406, {
        code: 'PGRST116',
        message: 'Cannot coerce the result to a single JSON object',
        details,
      })
    }
    if (method === 'PATCH') for (const { id } of rows) tables.update(table, id, body)
    if (method === 'DELETE') {
      tables[table] = tables[table].filter((row) => !rows.includes(row))
      tables.effects.push(...rows.map(({ id }) => `delete ${table} ${id}`))
    }

    const range = rows.length && (isRead || method === 'PATCH') ? `0-${rows.length - 1}` : '*'
    const init = { headers: { 'content-range': `${range}/${prefers('count=exact') ? rows.length : '*'}` } }
    if (!isRead && !prefers('return=representation'))
      return new Response(null, { ...init, status: method === 'POST' ? 201 : 204 })
    const shown = rows.map((row) => selected(row, query.get('select') ?? '*'))
    return Response.json(isSingle ? shown[0] : shown, { ...init, status: method === 'POST' ? 201 : 200 })
  }

  return (request: Request) =>
    answer(request).catch((error) => {
      if (error instanceof Refusal) return Response.json(error.body, { status: error.status })
      throw error
    })
}
