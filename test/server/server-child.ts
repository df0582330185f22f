import { serve } from '@hono/node-server'
import { createHoldpostServer } from 'holdpost/server'
import { createPostgresStore } from 'holdpost/server/postgres'
import { createSqliteStore } from 'holdpost/server/sqlite'
import pg from 'pg'
import { addEffect, bearer, type Database, postgresQuery, sqliteQuery } from './notes.js'

const { DATABASE = '', DIE_IN_HANDLER } = process.env

const database = (
  DATABASE.startsWith('postgres:')
    ? {
        store: createPostgresStore({ pool: new pg.Pool({ connectionString: DATABASE }) }),
        query: postgresQuery,
      }
    : { store: createSqliteStore({ path: DATABASE }), query: sqliteQuery }
) as Database<unknown>

const holdpost = createHoldpostServer({
  store: database.store,
  user: (request) => bearer(request.headers.get('authorization')),
  // Failures are expected here, and the tests judge by the tables.
  onEvent: () => undefined,
})

const put = holdpost.wrap(
  'PUT /api/notes/:id',
  async (request, { tx, params }) => {
    const position = await addEffect(database, tx, (await request.json()).text)
    if (DIE_IN_HANDLER) process.kill(process.pid, 'SIGKILL')
    // The position differs on every run, so a second run cannot pass for a replay.
    return { status: params.id === 'rejected' ? 422 : 200, json: { position, pid: process.pid } }
  },
  { batch: true },
)
const endpoint = holdpost.endpoint(put)

serve(
  {
    hostname: '127.0.0.1',
    port: 0,
    fetch: (request) => (request.method === 'PUT' ? put : endpoint)(request),
  },
  ({ port }) => process.send?.(port),
)
process.on('disconnect', () => process.exit())
