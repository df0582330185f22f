import type { Database } from 'better-sqlite3'
import { type Migration, pendingMigrations } from '../core/schema.js'

/** The schema, step by step, for apps that run their own migrations. A released step never changes. */
export const migrations: readonly Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE holdpost_schema (version INTEGER PRIMARY KEY) STRICT;
CREATE TABLE holdpost_receipts (
  user_id TEXT NOT NULL,
  key TEXT NOT NULL,
  client_id TEXT,
  send_number INTEGER,
  fingerprint BLOB NOT NULL,
  status INTEGER NOT NULL,
  headers TEXT NOT NULL,
  body BLOB NOT NULL,
  stored_at INTEGER NOT NULL,
  PRIMARY KEY (user_id, key)
) STRICT;
CREATE INDEX holdpost_receipts_by_age ON holdpost_receipts (stored_at);
CREATE TABLE holdpost_floors (
  user_id TEXT NOT NULL,
  client_id TEXT NOT NULL,
  send_number INTEGER NOT NULL,
  PRIMARY KEY (user_id, client_id)
) STRICT, WITHOUT ROWID;
INSERT INTO holdpost_schema VALUES (1);
`,
  },
]

export function prepareSchema(database: Database, mayMigrate: boolean): void {
  const upgrade = database.transaction(() => {
    const exists = database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'holdpost_schema'").get()
    const version = exists ? database.prepare('SELECT max(version) FROM holdpost_schema').pluck().get() : 0
    for (const { sql } of pendingMigrations(migrations, Number(version), mayMigrate)) database.exec(sql)
  })
  upgrade.immediate()
}
