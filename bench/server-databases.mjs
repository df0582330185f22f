// Databases that already hold receipts, spread over the users who then send the load.
import { statSync } from 'node:fs'
import Sqlite from 'better-sqlite3'
import pg from 'pg'
import { migrations as postgresMigrations } from '../src/server/postgres/index.js'
import { migrations as sqliteMigrations } from '../src/server/sqlite/index.js'

export const USERS = 1000

const DOCUMENTS =
  'CREATE TABLE documents (owner text, id text, revision integer, text text, PRIMARY KEY (owner, id))'
const COLUMNS = 'user_id, key, client_id, send_number, fingerprint, status, headers, body, stored_at'
const HEADERS = `'{"content-type":"application/json","etag":"\\"12\\""}'`
const WRITES = 'SELECT coalesce(sum(revision), 0) AS writes FROM documents'

export function fillSqlite(path, receipts, bodyBytes) {
  const database = new Sqlite(path)
  database.pragma('cache_size = -500000')
  for (const { sql } of sqliteMigrations) database.exec(sql)
  database.exec(`INSERT INTO holdpost_receipts (${COLUMNS})
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ${receipts})
    SELECT 'user-' || (i % ${USERS}), printf('%08x', i / ${USERS}) || hex(randomblob(14)), hex(randomblob(18)),
      i / ${USERS}, randomblob(32), 200, ${HEADERS}, randomblob(${bodyBytes}), ${Date.now() - receipts} + i FROM n`)
  const bytes = statSync(path).size
  database.exec(DOCUMENTS).pragma('journal_mode = WAL')
  return {
    address: path,
    bytes,
    writes: () => database.prepare(WRITES).get().writes,
    close: () => database.close(),
  }
}

export async function fillPostgres(url, receipts, bodyBytes) {
  const client = new pg.Client(url)
  await client.connect()
  for (const { sql } of postgresMigrations) await client.query(sql)
  await client.query(`INSERT INTO holdpost_receipts (${COLUMNS})
    SELECT 'user-' || i % ${USERS}, lpad(to_hex(i / ${USERS}), 8, '0') || left(md5(i::text), 28),
      gen_random_uuid(), i / ${USERS}, sha256(int4send(i)), 200, ${HEADERS},
      left(repeat(md5(i::text), 40), ${bodyBytes})::bytea, ${Date.now() - receipts} + i
    FROM generate_series(0, ${receipts - 1}) AS i`)
  // An empty table is left as it would be after a migration.
  if (receipts > 0) await client.query('VACUUM ANALYZE holdpost_receipts')
  for (const sql of [DOCUMENTS, 'CHECKPOINT']) await client.query(sql)
  const first = async (sql) => Number(Object.values((await client.query(sql)).rows[0])[0])
  const bytes = await first("SELECT pg_total_relation_size('holdpost_receipts')")
  return { address: url, bytes, writes: () => first(WRITES), close: () => client.end() }
}
