import { join } from 'node:path'
import { createHoldpostServer } from 'holdpost/server'
import { createSqliteStore, type SqliteTx } from 'holdpost/server/sqlite'
import { Hono } from 'hono'
import { makeScratchFolder, removeFolder } from './scratch.js'

/** A write that took effect. `entityId` is `document/<id>` or `counter/<id>`. */
export interface Effect {
  user: string
  entityId: string
  text: string
}

export interface TestApp {
  fetch(request: Request): Promise<Response>
  effects(): Promise<Effect[]>
  close(): Promise<void>
}

const TABLES = `
  CREATE TABLE IF NOT EXISTS documents (user, id, title, text, revision, editedAt, PRIMARY KEY (user, id));
  CREATE TABLE IF NOT EXISTS counters (user, id, count, PRIMARY KEY (user, id));
  CREATE TABLE IF NOT EXISTS effects (user, entityId, text)`

const userOf = (request: Request) => request.headers.get('authorization')?.replace('Bearer ', '') ?? 'anyone'

function readDocument(tx: SqliteTx, user: string, id: string) {
  const row = tx.prepare('SELECT * FROM documents WHERE user = ? AND id = ?').get(user, id)
  return (
    row && { revision: row.revision, editedAt: row.editedAt, value: { title: row.title, text: row.text } }
  )
}

/**
 * Hono and Holdpost on a SQLite file, with the endpoint at `/api/holdpost`:
 * - `GET` and `PUT /api/documents/:id` carry `{ title, text }` with ETags;
 * - `POST /api/counters/:id` with `{ text }` adds one and answers `{ count }`;
 * - `GET /api/effects` lists every committed write in order.
 *
 * `onEffect` is called inside the handler, before the commit.
 */
export function createTestApp(path: string, onEffect: (effect: Effect) => void = () => {}) {
  const store = createSqliteStore({ path, setup: (database) => database.exec(TABLES) })
  const holdpost = createHoldpostServer({ store, user: userOf })

  function record(tx: SqliteTx, effect: Effect) {
    tx.prepare('INSERT INTO effects VALUES (:user, :entityId, :text)').run(effect)
    onEffect(effect)
  }

  const putDocument = holdpost.wrap(
    'PUT /api/documents/:id',
    async (request, { tx, user, params: { id }, editedAt, checkRevision }) => {
      const { title, text } = await request.json()
      if (typeof title !== 'string' || typeof text !== 'string') {
        return { status: 422, json: { detail: 'A document needs a title and a text.' } }
      }
      const current = readDocument(tx, user, id)
      checkRevision(current)
      const revision = (current?.revision ?? 0) + 1
      tx.prepare('REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?)').run(
        user,
        id,
        title,
        text,
        revision,
        editedAt,
      )
      record(tx, { user, entityId: `document/${id}`, text })
      return { status: current ? 200 : 201, headers: { etag: `"${revision}"` }, json: { title, text } }
    },
    { batch: true, lastWriteWins: true },
  )

  const increment = holdpost.wrap(
    'POST /api/counters/:id',
    async (request, { tx, user, params: { id } }) => {
      record(tx, { user, entityId: `counter/${id}`, text: (await request.json()).text })
      const add =
        'INSERT INTO counters VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count'
      return { status: 200, json: tx.prepare(add).get(user, id) }
    },
    { batch: true },
  )

  const effects = () =>
    store.transaction((tx) => tx.prepare<[], Effect>('SELECT * FROM effects ORDER BY rowid').all())

  const app = new Hono()
  const endpoint = holdpost.endpoint((request) => app.fetch(request), { routes: app.routes })
  app.on(['GET', 'POST'], '/api/holdpost', (c) => endpoint(c.req.raw))
  app.put('/api/documents/:id', (c) => putDocument(c.req.raw))
  app.post('/api/counters/:id', (c) => increment(c.req.raw))
  app.get('/api/effects', async (c) => c.json(await effects()))
  app.get('/api/documents/:id', async (c) => {
    const found = await store.transaction((tx) => readDocument(tx, userOf(c.req.raw), c.req.param('id')))
    return found ? c.json(found.value, 200, { etag: `"${found.revision}"` }) : c.notFound()
  })
  return {
    fetch: async (request: Request) => app.fetch(request),
    effects,
    prune: holdpost.prune,
    close: store.close,
  }
}

/** The test app in this process, on a new file that `close` deletes. */
export async function openTestApp() {
  const folder = await makeScratchFolder('app')
  const app = createTestApp(join(folder, 'app.db'))
  return { ...app, close: () => app.close().then(() => removeFolder(folder)) }
}
