import { Emitter } from '../../core/emitter.js'
import { closedError, type HoldpostError } from '../../core/errors.js'
import type { Meta } from '../../core/records.js'
import { newPage, type Page } from '../../core/snapshots.js'
import type { News } from './news.js'
import type { Store, StoreTransaction } from './schema.js'
import type { Alarm } from './time.js'
import { beginTransaction, type Transaction } from './transaction.js'

/** Awaits nothing but the transaction, and may be run more than once. */
export type Work<Result> = (tx: Transaction) => Promise<Result> | Result

export interface Committed {
  meta: Meta
  news: News
  changed: boolean
}

type Sources = Parameters<typeof beginTransaction>[2]

interface Job {
  work: Work<unknown>
  writes: boolean
  /** A lane that it will need, which is read along with the others'. */
  entityId?: string
  /** Nothing is given up to make room for it. */
  isOptional?: boolean
  resolve(result: unknown): void
  reject(error: unknown): void
}

// Bounds how long one transaction keeps other tabs and the main thread waiting.
const MAX_GROUP = 1000

/** Group commit: runs work in the order of the calls, and what arrives together in one transaction. */
export class Database {
  readonly commits = new Emitter<Committed>()
  /** The last timer that has run out: that time has come, whatever the wall clock says. */
  alarm?: Alarm
  readonly #store: Store
  readonly #sources: Sources
  readonly #page: Page
  readonly #waiting: Job[] = []
  #running?: Promise<void>
  #closed = false

  constructor(store: Store, sources: Sources) {
    this.#store = store
    this.#sources = sources
    this.#page = newPage(sources.clock.now())
  }

  read<Result>(work: Work<Result>): Promise<Result> {
    return this.#add(work, false)
  }

  write<Result>(work: Work<Result>, entityId?: string): Promise<Result> {
    return this.#add(work, true, entityId)
  }

  /** For what can be had again. */
  writeIfRoom<Result>(work: Work<Result>): Promise<Result> {
    return this.#add(work, true, undefined, true)
  }

  /** Finishes what was asked for, and refuses the rest. */
  async close(): Promise<void> {
    this.#closed = true
    await this.#running
    this.#store.close()
  }

  /** Stores nothing more, not even what was asked for: the database is being deleted. */
  abandon(): void {
    this.#closed = true
    for (const job of this.#waiting.splice(0)) job.reject(closedError())
  }

  #add<Result>(
    work: Work<Result>,
    writes: boolean,
    entityId?: string,
    isOptional = !writes,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw closedError()
      this.#waiting.push({ work, writes, entityId, isOptional, resolve, reject })
      this.#running ??= this.#drain()
    })
  }

  async #drain(): Promise<void> {
    await undefined
    while (this.#waiting.length) await this.#commit(this.#waiting.splice(0, MAX_GROUP), true)
    this.#running = undefined
  }

  async #commit(group: Job[], admitsMore: boolean): Promise<void> {
    const writes = group.some((job) => job.writes)
    let tx: Transaction | undefined
    let isInWork = false
    try {
      const results: unknown[] = []
      const changed = await this.#store.transact(writes ? 'readwrite' : 'readonly', async (store) => {
        tx?.rollBack()
        results.length = 0
        tx = await beginTransaction(store, lanesOf(group), this.#sources, this.alarm, this.#page)
        // Whatever arrived while the transaction was opening shares its flush.
        if (admitsMore && writes) await this.#admit(tx, group)
        const open = tx
        const run = async (job: Job): Promise<unknown> => job.work(open)
        isInWork = true
        if (writes) for (const job of group) results.push(await run(job))
        else results.push(...(await Promise.all(group.map(run))))
        isInWork = false
        return writes && tx.save()
      })
      for (const [index, job] of group.entries()) job.resolve(results[index])
      const { meta, news } = tx as Transaction
      this.commits.emit({ meta, news, changed })
    } catch (error) {
      tx?.rollBack()
      // One caller's mistake or one large body must not fail the others. After any other failure
      // the transaction may have committed, so nothing is run again.
      const isFull = (error as HoldpostError).code === 'storage_full'
      if (isFull && (await this.#dropKeptReads(group))) await this.#commit(group, false)
      else if (group.length > 1 && (isInWork || isFull)) {
        const half = group.length >> 1
        await this.#commit(group.slice(0, half), false)
        await this.#commit(group.slice(half), false)
      } else {
        // Reads only shared the writers' transaction, and need not share its fate.
        const reads = group.filter((job) => writes && !job.writes)
        for (const job of group) if (job.writes === writes) job.reject(error)
        if (reads.length) await this.#commit(reads, false)
      }
    }
  }

  /** What can be read again must not crowd out a write. Tells whether that has made room. */
  async #dropKeptReads(group: Job[]): Promise<boolean> {
    if (group.every((job) => job.isOptional)) return false
    const drop = async (store: StoreTransaction): Promise<boolean> => {
      const tx = await beginTransaction(store, [], this.#sources)
      if (!tx.meta.readBytes) return false
      tx.reads.clear()
      return tx.save()
    }
    return this.#store.transact('readwrite', drop).catch(() => false)
  }

  async #admit(tx: Transaction, group: Job[]): Promise<void> {
    const late = this.#waiting.splice(0, MAX_GROUP - group.length)
    group.push(...late)
    await Promise.all(lanesOf(late).map((entityId) => tx.lanes.get(entityId)))
  }
}

function lanesOf(jobs: Job[]): string[] {
  return [...new Set(jobs.flatMap((job) => job.entityId ?? []))]
}
