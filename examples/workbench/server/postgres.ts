import { createPostgresStore, type PostgresTx } from 'holdpost/server/postgres'
import pg from 'pg'
import { type Database, type Sql, tables } from './database.js'

function sqlOf(client: PostgresTx | pg.Pool): Sql {
  async function query<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    let count = 0
    const numbered = text.replaceAll('?', () => `$${++count}`)
    return (await client.query(numbered, values)).rows
  }
  return {
    query,
    async lock(...entity) {
      await query('SELECT pg_advisory_xact_lock(hashtextextended(?, 0))', JSON.stringify(entity))
    },
  }
}

export async function openPostgres(connectionString: string): Promise<Database<PostgresTx>> {
  const pool = new pg.Pool({ connectionString })
  const store = createPostgresStore({ pool })
  await store.transaction(async (tx) => {
    // Several processes may start at once.
    await sqlOf(tx).lock('tables')
    await tx.query(tables('BIGSERIAL'))
  })
  return { store, sqlOf, read: sqlOf(pool).query, close: () => pool.end() }
}
