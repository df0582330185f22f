// The server under load: one document route, with receipts at /with and without Holdpost at /without.
import { serve } from '@hono/node-server'
import Sqlite from 'better-sqlite3'
import { Hono } from 'hono'
import pg from 'pg'
import { createHoldpostServer } from '../src/server/index.js'
import { createPostgresStore } from '../src/server/postgres/index.js'
import { createSqliteStore } from '../src/server/sqlite/index.js'

const SELECT = 'SELECT revision FROM documents WHERE owner = ? AND id = ?'
const UPSERT = `INSERT INTO documents VALUES (?, ?, ?, ?)
  ON CONFLICT (owner, id) DO UPDATE SET revision = excluded.revision, text = excluded.text`

function onSqlite(path) {
  const own = new Sqlite(path)
  own.pragma('synchronous = FULL')
  const prepared = new Map([SELECT, UPSERT].map((sql) => [sql, own.prepare(sql)]))
  const save = (prepare, { user, id, text }, check) => {
    const current = prepare(SELECT).get(user, id)
    check(current)
    const revision = (current?.revision ?? 0) + 1
    prepare(UPSERT).run(user, id, revision, text)
    return revision
  }
  return {
    store: createSqliteStore({ path }),
    save: (tx, write, check) => save((sql) => tx.prepare(sql), write, check),
    saveAlone: own.transaction((write, check) => save((sql) => prepared.get(sql), write, check)).immediate,
  }
}

function onPostgres(connectionString) {
  const pool = new pg.Pool({ connectionString })
  const [select, upsert] = [`${SELECT} FOR UPDATE`, UPSERT].map((sql) => {
    let count = 0
    return sql.replaceAll('?', () => `$${++count}`)
  })
  async function save(client, { user, id, text }, check) {
    const [current] = (await client.query(select, [user, id])).rows
    check(current)
    const revision = (current?.revision ?? 0) + 1
    await client.query(upsert, [user, id, revision, text])
    return revision
  }
  async function saveAlone(write, check) {
    const client = await pool.connect()
    await client.query('BEGIN')
    const revision = await save(client, write, check)
    await client.query('COMMIT')
    client.release()
    return revision
  }
  return { store: createPostgresStore({ pool }), save, saveAlone }
}

const address = process.env.DATABASE
const { store, save, saveAlone } = address.startsWith('postgres:') ? onPostgres(address) : onSqlite(address)
const userOf = (request) => request.headers.get('authorization').slice('Bearer '.length)
const holdpost = createHoldpostServer({ store, user: userOf })
const app = new Hono()

const put = holdpost.wrap(
  'PUT /with/:id',
  async (request, { tx, user, params, checkRevision }) => {
    const { text } = await request.json()
    const revision = await save(tx, { user, id: params.id, text }, checkRevision)
    return { headers: { etag: `"${revision}"` }, json: { text } }
  },
  { batch: true },
)
const endpoint = holdpost.endpoint((request) => app.fetch(request), { routes: app.routes })
app.put('/with/:id', (c) => put(c.req.raw))
app.post('/holdpost', (c) => endpoint(c.req.raw))
app.put('/without/:id', async (c) => {
  const { text } = await c.req.json()
  const revision = await saveAlone({ user: userOf(c.req.raw), id: c.req.param('id'), text }, () => {})
  return c.json({ text }, 200, { etag: `"${revision}"` })
})

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => process.send(port))
process.on('message', () => process.send(process.cpuUsage()))
process.on('disconnect', () => process.exit())
