import { ignore } from '../../core/errors.js'
import type { Key, Query, StoreTransaction, TableName } from '../../outbox/store/schema.js'
import { encodeValue } from '../values.js'
import { placeOf, type Tables } from './tables.js'

const ENDED = new Error('The transaction has ended')

/**
 * The requests of one transaction. None runs after one has failed: SQLite may have rolled back by
 * itself, as on a full disk, and would then commit each later statement alone.
 */
export class Requests implements StoreTransaction {
  /** Why the first request failed. */
  failure?: unknown
  readonly #tables: Tables
  readonly #isWritable: boolean
  readonly #demandRoom: (bytes: number) => void
  #bytes = 0
  /** Set once a put has had to read a Blob, so that later requests keep their order. */
  #line?: Promise<unknown>
  #hasEnded = false

  /** `demandRoom` throws if the disk cannot take that many bytes. */
  constructor(tables: Tables, isWritable: boolean, demandRoom: (bytes: number) => void) {
    this.#demandRoom = demandRoom
    this.#tables = tables
    this.#isWritable = isWritable
  }

  get = (table: TableName, key: Key): Promise<never> => this.#read(() => this.#tables.get(table, key))

  range = (table: TableName, query: Query): Promise<never> =>
    this.#read(() => this.#tables.range(table, query))

  keys = (table: TableName, query: Query): Promise<never> => this.#read(() => this.#tables.keys(table, query))

  put = (table: TableName, record: object): void => {
    const [place, value] = this.#attempt(() => [placeOf(table, record), encodeValue(record)] as const)
    let bytes = value as Buffer
    if (value instanceof Promise) {
      const reading = value.then(
        (read) => {
          bytes = read
        },
        (error) => {
          this.failure ??= error
        },
      )
      this.#line = Promise.all([this.#line, reading])
    }
    this.#write(() => {
      // SQLite may spill a large value to its log at once.
      this.#demandRoom(bytes.length)
      this.#bytes += bytes.length
      this.#tables.put(table, place, bytes)
    })
  }

  delete = (table: TableName, from: Key, to?: Key): void =>
    this.#write(() => this.#tables.delete(table, from, to))

  /** Resolves once every request so far has taken effect. */
  async finish(): Promise<void> {
    await this.#line
    this.#attempt(() => this.#demandRoom(this.#bytes))
  }

  end(): void {
    this.#hasEnded = true
  }

  #attempt<Result>(request: () => Result): Result {
    if (this.#hasEnded || this.failure) throw this.failure ?? ENDED
    try {
      return request()
    } catch (error) {
      this.failure = error
      throw error
    }
  }

  #inLine(request: () => unknown): Promise<unknown> {
    const result = (this.#line as Promise<unknown>).then(() => this.#attempt(request))
    this.#line = result.catch(ignore)
    return result
  }

  #read(request: () => unknown): Promise<never> {
    if (this.#line) return this.#inLine(request) as Promise<never>
    try {
      return Promise.resolve(this.#attempt(request) as never)
    } catch (error) {
      const failed = Promise.reject(error)
      // Work that stops at an earlier failure never awaits this one, and Node would end the process for it.
      failed.catch(ignore)
      return failed
    }
  }

  #write(request: () => void): void {
    if (!this.#isWritable) throw new Error('The transaction is read-only')
    if (this.#line) void this.#inLine(request)
    else this.#attempt(request)
  }
}
