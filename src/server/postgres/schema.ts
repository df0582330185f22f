import type { ClientBase } from 'pg'
import { type Migration, pendingMigrations } from '../core/schema.js'

/** The schema, step by step, for apps that run their own migrations. A released step never changes. */
export const migrations: readonly Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE holdpost_schema (version integer PRIMARY KEY);
CREATE TABLE holdpost_receipts (
  stored_at bigint NOT NULL,
  send_number bigint,
  status smallint NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  client_id text COLLATE "C",
  fingerprint bytea NOT NULL,
  headers text NOT NULL,
  body bytea NOT NULL,
  PRIMARY KEY (user_id, key)
);
CREATE INDEX holdpost_receipts_by_age ON holdpost_receipts (stored_at);
CREATE TABLE holdpost_floors (
  user_id text COLLATE "C" NOT NULL,
  client_id text COLLATE "C" NOT NULL,
  send_number bigint NOT NULL,
  PRIMARY KEY (user_id, client_id)
);
INSERT INTO holdpost_schema VALUES (1);
`,
  },
]

/** Call it inside a transaction. Processes that start together take turns. */
export async function prepareSchema(client: ClientBase, mayMigrate: boolean): Promise<void> {
  await client.query("SELECT pg_advisory_xact_lock(hashtext('holdpost_schema'))")
  // A plain query, because `to_regclass` can answer from a cache that predates the lock.
  const table = await client.query(
    "SELECT FROM pg_tables WHERE tablename = 'holdpost_schema' AND schemaname = ANY (current_schemas(false))",
  )
  const found = table.rowCount
    ? await client.query('SELECT max(version) AS version FROM holdpost_schema')
    : undefined
  for (const { sql } of pendingMigrations(migrations, Number(found?.rows[0].version ?? 0), mayMigrate)) {
    await client.query(sql)
  }
}
