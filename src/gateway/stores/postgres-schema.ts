import type { ClientBase } from 'pg'
import { type Migration, pendingMigrations } from '../../server/core/schema.js'

/** A released step never changes. */
const MIGRATIONS: readonly Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE holdpost_gateway_store (id text PRIMARY KEY, version integer NOT NULL);
CREATE TABLE holdpost_gateway_keys (
  host text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  lock_id bigint NOT NULL,
  touched_at bigint NOT NULL,
  record text NOT NULL,
  PRIMARY KEY (host, user_id, key)
);
CREATE INDEX holdpost_gateway_keys_by_age ON holdpost_gateway_keys (touched_at);
CREATE TABLE holdpost_gateway_parts (
  host text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  try integer NOT NULL,
  part integer NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (host, user_id, key, try, part),
  FOREIGN KEY (host, user_id, key) REFERENCES holdpost_gateway_keys ON DELETE CASCADE
);
CREATE TABLE holdpost_gateway_floors (
  host text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  client_id text COLLATE "C" NOT NULL,
  send_number bigint NOT NULL,
  PRIMARY KEY (host, user_id, client_id)
);
CREATE TABLE holdpost_gateway_processes (
  id text PRIMARY KEY,
  seen_at timestamptz NOT NULL,
  steady_since timestamptz NOT NULL
);
INSERT INTO holdpost_gateway_store VALUES (left(md5(random()::text || clock_timestamp()::text), 16), 1);
`,
  },
]

/** Call it inside a transaction. Processes that start together take turns. Gives the store's id. */
export async function prepareSchema(client: ClientBase): Promise<string> {
  await client.query("SELECT pg_advisory_xact_lock(hashtext('holdpost_gateway_store'))")
  const read = async () => (await client.query('SELECT id, version FROM holdpost_gateway_store')).rows[0]
  const table = await client.query(
    "SELECT FROM pg_tables WHERE tablename = 'holdpost_gateway_store' AND schemaname = ANY (current_schemas(false))",
  )
  const version = table.rowCount ? (await read()).version : 0
  for (const { sql } of pendingMigrations(MIGRATIONS, version, true)) await client.query(sql)
  return (await read()).id
}
