import { setImmediate } from 'node:timers/promises'
import type { Database } from 'better-sqlite3'
import { StoreError } from '../core/faults.js'
import type { Flush } from '../core/store.js'
import type { Turns } from './turns.js'

/** A batch that stalls between two operations must not keep other processes from writing. */
const MAX_OPEN_MS = 100

/** One SQLite transaction, in which the store's transactions are savepoints that follow each other. */
export class SharedCommit {
  /** Somebody waits for the commit, so whoever has the next turn makes it first. */
  isDue = false
  isOpen = true
  /** Set when it was lost while a finished savepoint waited for it. */
  sankOthers = false
  readonly #database: Database
  readonly #turns: Turns
  readonly #ended: Promise<void>
  #onEnd?: () => void
  #failure: Error | undefined
  #timer: NodeJS.Timeout | undefined
  #gathering: Promise<void> | undefined

  constructor(database: Database, turns: Turns) {
    this.#database = database
    this.#turns = turns
    this.#ended = new Promise((resolve) => {
      this.#onEnd = resolve
    })
  }

  /** Whether an earlier savepoint waits for this commit. */
  get isAwaited(): boolean {
    return this.#timer !== undefined || this.#gathering !== undefined
  }

  /** Call it while holding the turn. If a deferred constraint refuses, the transaction and its savepoints stay open. */
  commit(): void {
    this.#database.exec('COMMIT')
    this.#end()
  }

  /** A failure goes only to those who await the flush. */
  commitForOthers(): void {
    try {
      if (this.isOpen) this.commit()
    } catch (error) {
      this.abandon(error)
    }
  }

  /** Commits once the requests that have reached the process by now have had their turn. */
  commitWithArrivals(): Promise<void> {
    this.#gathering ??= setImmediate().then(this.#flush)
    return this.#gathering
  }

  commitSoon(): Flush {
    this.#timer ??= setTimeout(() => this.#askForCommit(), MAX_OPEN_MS)
    return this.#flush
  }

  abandon(cause?: unknown): void {
    if (!this.isOpen) return
    this.#end()
    this.sankOthers = this.isAwaited
    this.#failure = new StoreError('SQLite rolled the transaction back.', cause)
    if (this.#database.inTransaction) this.#database.exec('ROLLBACK')
  }

  readonly #flush: Flush = Object.assign(
    async () => {
      if (this.isOpen) this.#askForCommit()
      await this.#ended
      if (this.#failure) throw this.#failure
    },
    { isLost: () => this.#failure !== undefined },
  )

  #askForCommit(): void {
    this.isDue = true
    void this.#turns.run(() => this.commitForOthers())
  }

  #end(): void {
    this.isOpen = false
    clearTimeout(this.#timer)
    this.#onEnd?.()
  }
}
