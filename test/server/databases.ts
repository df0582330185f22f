import { join } from 'node:path'
import { createPostgresStore, type PostgresTx } from 'holdpost/server/postgres'
import { createSqliteStore, type SqliteTx } from 'holdpost/server/sqlite'
import pg from 'pg'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { isFullSuite } from '../support/suite.js'
import { type Database, postgresQuery, sqliteQuery, TABLES } from './notes.js'

/** A database with the notes app's tables, closed when the test ends. */
export type TestDatabase<Tx = unknown> = Database<Tx> & { effects(): Promise<string[]> }

export function withEffects<Tx>(database: Database<Tx>): TestDatabase<Tx> {
  const { store, query } = database
  const rows = () => store.transaction((tx) => query(tx, 'SELECT text FROM effects ORDER BY position'))
  return { ...database, effects: async () => (await rows()).map((row) => row.text as string) }
}

export async function scratchFile(): Promise<string> {
  const folder = await makeScratchFolder('server')
  onTestFinished(() => removeFolder(folder))
  return join(folder, 'app.db')
}

export async function openSqlite(
  moreSql = '',
): Promise<TestDatabase<SqliteTx> & { path: string; address: string }> {
  const path = await scratchFile()
  const store = createSqliteStore({ path, setup: (database) => database.exec(TABLES.sqlite).exec(moreSql) })
  onTestFinished(() => store.close())
  return { ...withEffects({ store, query: sqliteQuery }), path, address: path }
}

/** Runs one PostgreSQL for the calling file. */
export function postgresForFile() {
  let server: Postgres
  beforeAll(async () => {
    server = await startPostgres()
  })
  afterAll(() => server?.stop())

  function poolOn(url: string, max = 10): pg.Pool {
    const pool = new pg.Pool({ connectionString: url, max })
    onTestFinished(() => pool.end())
    return pool
  }

  return {
    poolOn,
    restart: () => server.restart(),
    createDatabase: () => server.createDatabase(),
    async open(): Promise<TestDatabase<PostgresTx> & { url: string; pool: pg.Pool }> {
      const url = await server.createDatabase()
      const pool = poolOn(url)
      await pool.query(TABLES.postgres)
      return {
        ...withEffects({ store: createPostgresStore({ pool }), query: postgresQuery }),
        url,
        pool,
        address: url,
      }
    },
  }
}

/** For `describe.each`. Only the full suite starts PostgreSQL. */
export function testedDatabases(): [string, () => Promise<TestDatabase & { address: string }>][] {
  return [['SQLite', openSqlite], ...(isFullSuite ? [['PostgreSQL', postgresForFile().open]] : [])]
}
