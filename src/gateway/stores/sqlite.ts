import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import type Sqlite from 'better-sqlite3'
import { type Migration, pendingMigrations } from '../../server/core/schema.js'
import { NO_FLOOR } from '../../server/core/store.js'
import type { OpenStore, Step } from '../core/store.js'
import { isBusy, ProcessLocks } from './sqlite-processes.js'

/** A released step never changes. */
const MIGRATIONS: readonly Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE holdpost_gateway_store (id TEXT NOT NULL, version INTEGER NOT NULL) STRICT;
CREATE TABLE holdpost_gateway_keys (
  host TEXT NOT NULL,
  user_id TEXT NOT NULL,
  key TEXT NOT NULL,
  touched_at INTEGER NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (host, user_id, key)
) STRICT;
CREATE INDEX holdpost_gateway_keys_by_age ON holdpost_gateway_keys (touched_at);
CREATE TABLE holdpost_gateway_parts (
  host TEXT NOT NULL,
  user_id TEXT NOT NULL,
  key TEXT NOT NULL,
  try INTEGER NOT NULL,
  part INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  PRIMARY KEY (host, user_id, key, try, part),
  FOREIGN KEY (host, user_id, key) REFERENCES holdpost_gateway_keys ON DELETE CASCADE
) STRICT;
CREATE TABLE holdpost_gateway_floors (
  host TEXT NOT NULL,
  user_id TEXT NOT NULL,
  client_id TEXT NOT NULL,
  send_number INTEGER NOT NULL,
  PRIMARY KEY (host, user_id, client_id)
) STRICT, WITHOUT ROWID;
INSERT INTO holdpost_gateway_store VALUES (lower(hex(randomblob(8))), 1);
`,
  },
]

const OF_KEY = 'host = :host AND user_id = :user AND key = :key'
const WAL_ATTEMPTS = 50

export async function openSqlite(Database: typeof Sqlite, file: string): Promise<OpenStore> {
  mkdirSync(dirname(file), { recursive: true })
  // The file will hold the app's answers, so only its owner may read it.
  if (!existsSync(file)) writeFileSync(file, '', { flag: 'a', mode: 0o600 })
  const database = new Database(file)
  try {
    await switchToWal(database)
    database.pragma('synchronous = FULL')
    database.pragma('foreign_keys = ON')
    const join = database.transaction(() => {
      migrate(database)
      return new ProcessLocks(Database, `${realpathSync(file)}-processes`, randomUUID())
    })
    return storeOn(database, join.immediate())
  } catch (error) {
    database.close()
    throw error
  }
}

/** SQLite does not wait by itself when two processes make this change at once. */
async function switchToWal(database: Sqlite.Database): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return void database.pragma('journal_mode = WAL')
    } catch (error) {
      if (!isBusy(error) || attempt === WAL_ATTEMPTS) throw error
      await pause(20)
    }
  }
}

function migrate(database: Sqlite.Database): void {
  const exists = database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'holdpost_gateway_store'").get()
  const version = exists ? database.prepare('SELECT version FROM holdpost_gateway_store').pluck().get() : 0
  for (const { sql } of pendingMigrations(MIGRATIONS, Number(version), true)) database.exec(sql)
}

function storeOn(database: Sqlite.Database, locks: ProcessLocks): OpenStore {
  const selectState = database.prepare<object, { record: string | null; floor: number | null }>(
    `SELECT (SELECT record FROM holdpost_gateway_keys WHERE ${OF_KEY}) AS record,
       (SELECT send_number FROM holdpost_gateway_floors
        WHERE host = :host AND user_id = :user AND client_id = :clientId) AS floor`,
  )
  const putRecord = database.prepare(
    `INSERT INTO holdpost_gateway_keys VALUES (:host, :user, :key, :touchedAt, :record)
     ON CONFLICT DO UPDATE SET touched_at = excluded.touched_at, record = excluded.record`,
  )
  const insertPart = database.prepare(
    'INSERT INTO holdpost_gateway_parts VALUES (:host, :user, :key, :try, :index, :bytes)',
  )
  const selectParts = database
    .prepare<object, Uint8Array>(
      `SELECT bytes FROM holdpost_gateway_parts WHERE ${OF_KEY} AND try = :tryNumber AND part >= :fromIndex ORDER BY part`,
    )
    .pluck()
  const deleteOldest = database.prepare<[number, number], { client: string | null }>(
    `DELETE FROM holdpost_gateway_keys
     WHERE rowid IN (SELECT rowid FROM holdpost_gateway_keys WHERE touched_at < ? ORDER BY touched_at LIMIT ?)
     RETURNING host, user_id, record ->> '$.send.clientId' AS client, record ->> '$.send.number' AS number`,
  )
  const raiseFloor = database.prepare(
    `INSERT INTO holdpost_gateway_floors VALUES (:host, :user_id, :client, :number)
     ON CONFLICT DO UPDATE SET send_number = max(send_number, excluded.send_number)`,
  )

  const update = database.transaction((steps: Step[]) => {
    for (const { id, clientId = null, decide } of steps) {
      const { record, floor } = selectState.get({ ...id, clientId }) ?? {}
      const change = decide({ record: record ? JSON.parse(record) : undefined, floor: floor ?? NO_FLOOR })
      if (!change) continue
      putRecord.run({ ...id, touchedAt: change.record.touchedAt, record: JSON.stringify(change.record) })
      for (const part of change.parts ?? []) insertPart.run({ ...id, ...part })
    }
  })
  const prune = database.transaction((touchedBefore: number, limit: number) => {
    const rows = deleteOldest.all(touchedBefore, limit)
    for (const row of rows) if (row.client !== null) raiseFloor.run(row)
    return rows.length
  })

  return {
    id: database.prepare('SELECT id FROM holdpost_gateway_store').pluck().get() as string,
    process: locks.process,
    async update(steps, options) {
      if (!options?.isLazy) return update.immediate(steps)
      database.pragma('synchronous = NORMAL')
      try {
        update.immediate(steps)
      } finally {
        database.pragma('synchronous = FULL')
      }
    },
    readParts: async (id, tryNumber, fromIndex) => selectParts.all({ ...id, tryNumber, fromIndex }),
    isAlive: async (process) => locks.isAlive(process),
    prune: async (touchedBefore, limit) => prune.immediate(touchedBefore, limit),
    async close() {
      database.close()
      locks.release()
    },
  }
}
