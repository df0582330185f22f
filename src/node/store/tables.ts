import { crc32 } from 'node:zlib'
import type { Database, Statement } from 'better-sqlite3'
import { type Key, type Query, SCHEMA, type TableName } from '../../outbox/store/schema.js'
import { decodeValue } from '../values.js'
import { decodeKey, encodeKey, isKey } from './keys.js'

export const CREATE_TABLES = Object.entries(SCHEMA)
  .map(([table, { index }]) => {
    // The value comes last, so that SQLite reaches the other columns without reading a large one.
    const create = `CREATE TABLE ${table} (key TEXT NOT NULL UNIQUE, index_key TEXT, crc INTEGER NOT NULL, value BLOB NOT NULL);`
    const createIndex = `CREATE INDEX ${table}_index ON ${table} (index_key, key) WHERE index_key IS NOT NULL;`
    return index ? create + createIndex : create
  })
  .join('\n')

const COLUMNS = 'crc, value, key, index_key'

type Row = [crc: number, value: Buffer, key: string, indexKey: string | null]

/** Where a record stands in its table and in that table's index. */
export interface Place {
  key: string
  indexKey: string | null
}

export function placeOf(table: TableName, record: object): Place {
  const fields = record as Record<string, unknown>
  const at = (path: string | string[]): unknown => (Array.isArray(path) ? path.map(at) : fields[path])
  const { key, index } = SCHEMA[table]
  const indexKey = index && at(index)
  return { key: encodeKey(at(key) as Key), indexKey: isKey(indexKey) ? encodeKey(indexKey) : null }
}

function recordIn([crc, value]: Row): unknown {
  // SQLite does not notice changed bytes inside a value. The outbox knows such damage by Chromium's name for it.
  if (crc32(value) !== crc) throw new DOMException('a record fails its checksum', 'NotReadableError')
  return decodeValue(value)
}

/** A sealed record shows its own damage. One that is unreadable, or in another's row, is given as its key alone. */
function sealedRecordIn(table: TableName, row: Row): unknown {
  const [, , key, indexKey] = row
  try {
    const record = recordIn(row) as object
    const place = placeOf(table, record)
    if (place.key === key && place.indexKey === indexKey) return record
  } catch {}
  const [path, parts] = [SCHEMA[table].key, decodeKey(key)]
  if (!Array.isArray(path)) return { [path]: parts }
  return Object.fromEntries(path.map((name, at) => [name, (parts as Key[])[at]]))
}

function within(table: TableName, byIndex?: boolean, direction = 'ASC'): string {
  return byIndex
    ? `FROM ${table} WHERE index_key BETWEEN ? AND ? ORDER BY index_key ${direction}, key ${direction}`
    : `FROM ${table} WHERE key BETWEEN ? AND ? ORDER BY key ${direction}`
}

/** The statements of one connection. */
export class Tables {
  readonly #database: Database
  readonly #statements = new Map<string, Statement>()
  readonly #isSealed: boolean

  constructor(database: Database, isSealed = false) {
    this.#database = database
    this.#isSealed = isSealed
  }

  run(sql: string, ...values: unknown[]): void {
    this.#prepared(sql).run(...values)
  }

  get(table: TableName, key: Key): unknown {
    const row = this.#prepared(`SELECT ${COLUMNS} FROM ${table} WHERE key = ?`).get(encodeKey(key))
    return row && this.#recordIn(table, row as Row)
  }

  range(table: TableName, { from, to, byIndex, limit = Infinity, last }: Query): unknown[] {
    // SQLite compiles a statement anew for each value of a bare `LIMIT ?`.
    const sql = `SELECT ${COLUMNS} ${within(table, byIndex, last ? 'DESC' : 'ASC')} LIMIT ? + 0`
    const rows = this.#prepared(sql).all(encodeKey(from), encodeKey(to), limit === Infinity ? -1 : limit)
    return ((last ? rows.reverse() : rows) as Row[]).map((row) => this.#recordIn(table, row))
  }

  keys(table: TableName, { from, to, byIndex }: Query): Key[] {
    const rows = this.#prepared(`SELECT key ${within(table, byIndex)}`).all(encodeKey(from), encodeKey(to))
    return (rows as [string][]).map(([key]) => decodeKey(key))
  }

  put(table: TableName, { key, indexKey }: Place, value: Buffer): void {
    const sql = `INSERT INTO ${table} VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
      SET index_key = excluded.index_key, crc = excluded.crc, value = excluded.value`
    this.run(sql, key, indexKey, crc32(value), value)
  }

  delete(table: TableName, from: Key, to: Key = from): void {
    this.run(`DELETE FROM ${table} WHERE key BETWEEN ? AND ?`, encodeKey(from), encodeKey(to))
  }

  #recordIn(table: TableName, row: Row): unknown {
    return this.#isSealed ? sealedRecordIn(table, row) : recordIn(row)
  }

  #prepared(sql: string): Statement {
    let statement = this.#statements.get(sql)
    if (!statement) {
      statement = this.#database.prepare(sql)
      if (statement.reader) statement.raw()
      this.#statements.set(sql, statement)
    }
    return statement
  }
}
