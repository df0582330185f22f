import type { Database } from 'better-sqlite3'
import type { Flush } from '../core/store.js'
import type { Turns } from './turns.js'

/** A batch that stalls between two operations must not keep other processes from writing. */
const MAX_OPEN_MS = 100

/** One SQLite transaction, in which the store's transactions are savepoints that follow each other. */
export class SharedCommit {
  readonly #database: Database
  readonly #turns: Turns
  #ended = false
  #failure: Error | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(database: Database, turns: Turns) {
    this.#database = database
    this.#turns = turns
  }

  get isOpen(): boolean {
    return !this.#ended
  }

  /** Whether an earlier savepoint waits for this commit. */
  get isAwaited(): boolean {
    return this.#timer !== undefined
  }

  /** Call it while holding the turn. */
  commit(): void {
    this.commitForOthers()
    if (this.#failure) throw this.#failure
  }

  /** A failure goes only to those who await the flush. */
  commitForOthers(): void {
    if (this.#ended) return
    try {
      this.#database.exec('COMMIT')
      this.#end()
    } catch (error) {
      this.abandon(error)
    }
  }

  commitSoon(): Flush {
    this.#timer ??= setTimeout(() => this.#turns.run(() => this.commitForOthers()), MAX_OPEN_MS)
    return this.#flush
  }

  abandon(cause?: unknown): void {
    if (this.#ended) return
    this.#end()
    this.#failure = cause instanceof Error ? cause : new Error('SQLite rolled the transaction back.')
    if (this.#database.inTransaction) this.#database.exec('ROLLBACK')
  }

  readonly #flush: Flush = async () => (this.#ended ? this.commit() : this.#turns.run(() => this.commit()))

  #end(): void {
    this.#ended = true
    clearTimeout(this.#timer)
  }
}
