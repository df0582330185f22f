import { ignore } from '../core/errors.js'
import {
  type Key,
  type Query,
  SCHEMA,
  type StoreTransaction,
  type TableName,
} from '../outbox/store/schema.js'
import { STAND_INS } from './damage.js'
import { compareKeys, hiddenKey, isIn, keyAt, type Range, revealedReadKey, storedRange } from './keys.js'
import type { Row, Rows } from './rows.js'
import { KEY_RECORD, storedKey } from './secret.js'

/** The database was deleted since this key opened it. */
export class StaleKey extends Error {}

/** A row in this range, of stored keys, was altered, and nothing can stand in for it. */
export class Damage extends Error {
  readonly table: TableName
  readonly range: Range

  constructor(table: TableName, range: Range) {
    super(`A record in ${table} is damaged`)
    this.table = table
    this.range = range
  }
}

/** The store's requests, on rows that are sealed. */
export class SealedTransaction {
  readonly #rows: Rows
  readonly #raw: StoreTransaction
  /** Set while a request takes several tasks. Later ones wait their turn behind it. */
  #line?: Promise<void>
  /** A write or a check has failed, so the transaction must, even if its work goes on. */
  #failure?: unknown
  /** Resolves if the data key is still this database's. */
  #keyCheck?: Promise<void>

  constructor(rows: Rows) {
    this.#rows = rows
    this.#raw = rows.raw
  }

  async run<Result>(work: (transaction: StoreTransaction) => Promise<Result>): Promise<Result> {
    let result!: Result
    try {
      result = await work({
        get: (table, key) => this.#inTurn(() => this.#get(table, key), table === 'payloads') as never,
        range: (table, query) => this.#inTurn(() => this.#range(table, query), table === 'payloads') as never,
        keys: (table, range) => this.#inTurn(() => this.#keys(table, range)),
        put: (table, record) => {
          const { store, isLong } = this.#rows.prepare(table, record)
          this.#write(store, isLong)
        },
        delete: (table, from, to) => this.#delete(table, from, to),
      })
    } catch (error) {
      this.#failure ??= error
    }
    while (this.#line) await this.#line
    if (!this.#failure) await this.#checkKey()
    if (this.#failure) throw this.#failure
    return result
  }

  #inTurn<Result>(request: () => Promise<Result>, isLong = false): Promise<Result> {
    const result = this.#line ? this.#line.then(request) : request()
    // Work that stops at an earlier failure never awaits this one, and Node would end the process for it.
    result.catch(ignore)
    if (!this.#line && !isLong) return result
    const leave = (): void => {
      if (this.#line === line) this.#line = undefined
    }
    const line = result.then(leave, leave)
    this.#line = line
    return result
  }

  #write(request: () => Promise<void> | void, isLong = false): void {
    // Asked before the first write, since a row that this transaction wrote would open under any key.
    if (!this.#keyCheck) this.#checkKey().catch(ignore)
    if (!this.#line && !isLong) return void request()
    const write = async (): Promise<void> => {
      try {
        if (!this.#failure) await request()
      } catch (error) {
        this.#fail(error)
      }
    }
    void this.#inTurn(write, true)
  }

  #fail(error: unknown): never {
    this.#failure ??= error
    throw error
  }

  /** A row that opens shows that the key is current, so a transaction seldom has to look. */
  #checkKey(): Promise<void> {
    this.#keyCheck ??= storedKey(this.#raw).then((stored) => {
      if (stored?.id !== this.#rows.dataKey.id) this.#fail(new StaleKey())
    })
    return this.#keyCheck
  }

  async #open(table: TableName, row: Row, within: Range, key?: Key): Promise<object | undefined> {
    const record = await this.#rows.open(table, row, key)
    if (record) this.#keyCheck ??= Promise.resolve()
    else await this.#checkKey()
    return record ?? (STAND_INS[table] ?? (() => this.#fail(new Damage(table, within))))(row)
  }

  async #get(table: TableName, given: Key): Promise<object | undefined> {
    const key = hiddenKey(this.#rows.dataKey, table, given)
    const row = (await this.#raw.get(table, key)) as Row | undefined
    return row && this.#open(table, row, { from: key, to: key }, key)
  }

  async #range(table: TableName, query: Query): Promise<object[]> {
    const { limit = Infinity, last, byIndex } = query
    const stored = storedRange(this.#rows.dataKey, table, query)
    const { from, to, isUnordered } = stored
    const rows = await this.#raw.range(table, isUnordered ? { from, to, byIndex } : { ...query, from, to })
    const records: object[] = []
    for (const row of rows as object[] as Row[]) {
      const record = isRecord(table, row) && (await this.#open(table, row, { from, to, byIndex }))
      if (record) records.push(record)
    }
    if (!isUnordered) return records
    const { key, index = key } = SCHEMA[table]
    const compareBy = (path: string | string[], a: object, b: object): number =>
      compareKeys(keyAt(a, path), keyAt(b, path))
    const path = byIndex ? index : key
    const sorted = records
      .filter((record) => isIn(query, keyAt(record, path)))
      .sort((a, b) => compareBy(path, a, b) || compareBy(key, a, b))
    return last ? sorted.slice(Math.max(0, sorted.length - limit)) : sorted.slice(0, limit)
  }

  async #keys(table: TableName, range: Range): Promise<Key[]> {
    const { dataKey } = this.#rows
    const { from, to, byIndex, isUnordered } = storedRange(dataKey, table, range)
    if (table === 'extras' || (table === 'lanes' && isUnordered))
      return (await this.#range(table, range)).map((record) => keyAt(record, SCHEMA[table].key))
    const stored = await this.#raw.keys(table, { from, to, byIndex })
    if (table !== 'reads') return stored
    const keys = stored.map((key) => revealedReadKey(dataKey, key))
    if (keys.includes(undefined)) {
      await this.#checkKey()
      this.#fail(new Damage(table, { from, to, byIndex }))
    }
    return byIndex ? (keys as string[]) : (keys as string[]).filter((key) => isIn(range, key)).sort()
  }

  #delete(table: TableName, from: Key, to?: Key): void {
    const { dataKey } = this.#rows
    const stored = to === undefined ? undefined : storedRange(dataKey, table, { from, to })
    if (to !== undefined && stored?.isWider) {
      this.#write(async () => {
        for (const key of await this.#keys(table, { from, to }))
          this.#raw.delete(table, hiddenKey(dataKey, table, key))
      }, true)
      return
    }
    this.#write(() => {
      this.#raw.delete(table, stored?.from ?? hiddenKey(dataKey, table, from), stored?.to)
      if (table === 'payloads') this.#rows.deletePieces(from, to)
    })
  }
}

/** The data key and the pieces of payloads are rows too. */
export function isRecord(table: TableName, row: Row): boolean {
  if (table === 'payloads') return !Array.isArray(row.operationId)
  return table !== 'extras' || compareKeys(row.key as Key, KEY_RECORD) !== 0
}
