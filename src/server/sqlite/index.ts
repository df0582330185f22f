import Sqlite, { type Database } from 'better-sqlite3'
import {
  type Claim,
  type Flush,
  inTransaction,
  NO_FLOOR,
  type ReceiptStore,
  type StoredReceipt,
  type StoreTransaction,
  type Work,
} from '../core/store.js'
import { faultOf } from './faults.js'
import { watchHazards } from './hazards.js'
import { lender } from './loan.js'
import { prepareSchema } from './schema.js'
import { SharedCommit } from './shared-commit.js'
import { receiptTables } from './tables.js'
import { Turns } from './turns.js'

export { migrations } from './schema.js'

/**
 * A better-sqlite3 connection inside a transaction. Call `tx.prepare` in each handler: statements are
 * cached by their text, and stop working when the transaction ends.
 */
export type SqliteTx = Database

interface SqliteStoreOptions {
  /** The database file, which also holds the app's tables. It is made if it is missing. */
  path: string
  /** Runs once on the new connection, before any transaction: the place for the app's tables and pragmas. */
  setup?: (database: Database) => void
  /** Set it to false if your own migrations run the SQL in `migrations`. Default true. */
  migrate?: boolean
}

export interface SqliteStore extends ReceiptStore<SqliteTx> {
  /**
   * Runs the app's other reads and writes, and resolves once they are on disk. Transactions take turns, so
   * inside a wrapped handler use its `tx` instead.
   */
  transaction<Result>(work: (tx: SqliteTx) => Result | Promise<Result>): Promise<Result>
  /** Waits for the transactions already asked for, then closes the file. */
  close(): Promise<void>
}

/** Work that has taken this long commits at once, and does not also wait for the next handler. */
const SLOW_MS = 250
const onDisk: Flush = async () => {}

/** Opens a SQLite database on a connection of its own, in WAL mode with every commit flushed to disk. */
export function createSqliteStore(options: SqliteStoreOptions): SqliteStore {
  const database = open(options)
  const tables = receiptTables(database)
  const lend = lender(database)
  const turns = new Turns()
  const beginImmediate = database.prepare('BEGIN IMMEDIATE')
  const savepoint = database.prepare('SAVEPOINT holdpost')
  const release = database.prepare('RELEASE holdpost')
  const rollBackToSavepoint = database.prepare('ROLLBACK TO holdpost')
  const countChanges = database.prepare('SELECT total_changes()').pluck()
  const hasHazards = watchHazards(database)
  let current: SharedCommit | undefined
  /** A hazard that the schema does not show, as in an attached database, is known only once it strikes. */
  let hasSunk = false
  let isShareable = false

  function start(
    claim: Claim | undefined,
    work: Work | undefined,
    askedAt: number,
    endTurn: () => void,
  ): StoreTransaction<SqliteTx> {
    const mayShare = !!claim?.mayShareCommit
    // All other work starts afresh, so that it cannot fail for what a batch wrote.
    if (!mayShare || current?.isDue) current?.commitForOthers()
    if (!current?.isOpen) {
      hasSunk ||= !!current?.sankOthers
      beginImmediate.run()
      current = new SharedCommit(database, turns)
      isShareable = mayShare && !hasSunk && !hasHazards()
    }
    const shared = current
    const state = claim ? tables.find(claim) : { receipt: undefined, floor: NO_FLOOR, running: false }
    savepoint.run()
    const loan = lend()
    const changesBefore = work?.lockedPath === undefined ? undefined : countChanges.get()
    const isSlow = () => performance.now() - askedAt > SLOW_MS
    let ended = false

    /** Some errors, such as a full disk, make SQLite drop the whole transaction. */
    function takeBack(): void {
      loan.end()
      if (ended || loan.isRolledBack || !database.inTransaction)
        throw new Error('The transaction was ended before its commit.')
    }

    /** Commits at once unless the commit may be shared. Then it gives what `share` does. */
    function finish<Result>(receipt: StoredReceipt | undefined, share: () => Result): Result | undefined {
      takeBack()
      loan.nested.requireSettled()
      if (claim && receipt) tables.insert(claim, receipt)
      const commitsNow = !isShareable || loan.defersKeys || isSlow()
      // The savepoint is still open, so a commit that is refused costs only this handler its writes.
      if (commitsNow) shared.commit()
      else release.run()
      ended = true
      try {
        return commitsNow ? undefined : share()
      } finally {
        endTurn()
      }
    }

    return {
      receipt: state.receipt,
      floor: state.floor,
      running: state.running,
      tx: loan.tx,
      hasWritten: () => countChanges.get() !== changesBefore,
      async undo() {
        takeBack()
        loan.nested.reset()
        rollBackToSavepoint.run()
      },
      commit: async (receipt) => finish(receipt, () => shared.commitWithArrivals()),
      commitLater: (receipt) => finish(receipt, () => shared.commitSoon()) ?? onDisk,
      rollback() {
        if (ended) return
        ended = true
        loan.end()
        try {
          rollBackToSavepoint.run()
          release.run()
          if (!shared.isAwaited) shared.abandon()
          // The pragma lasts until the commit, and must not reach the next handler.
          else if (loan.defersKeys) shared.commitForOthers()
        } catch (error) {
          shared.abandon(error)
        } finally {
          endTurn()
        }
      },
    }
  }

  const store: SqliteStore = {
    async begin(claim, _stallMs, work) {
      const askedAt = performance.now()
      const endTurn = await turns.take(work?.user)
      try {
        return start(claim, work, askedAt, endTurn)
      } catch (error) {
        endTurn()
        current?.abandon(error)
        throw error
      }
    },
    faultOf,
    transaction: (work) => inTransaction(store, work),
    prune: (storedBefore, limit) => inTransaction(store, () => tables.prune(storedBefore, limit)),
    close: () =>
      turns.runLast(() => {
        current?.commitForOthers()
        database.close()
      }),
  }
  return store
}

function open({ path, setup, migrate = true }: SqliteStoreOptions): Database {
  // better-sqlite3 takes a missing path to mean a temporary database, which would lose every write.
  if (typeof path !== 'string' || path.trim() === '') throw new TypeError('The SQLite store needs a `path`.')
  const database = new Sqlite(path)
  try {
    database.pragma('journal_mode = WAL')
    database.pragma('synchronous = FULL')
    // A checkpoint writes each page once. In a large receipt index, only a long log has pages twice.
    database.pragma('wal_autocheckpoint = 16000')
    // Savepoints keep their undo pages in temporary storage.
    database.pragma('temp_store = MEMORY')
    setup?.(database)
    prepareSchema(database, migrate)
    return database
  } catch (error) {
    database.close()
    throw error
  }
}
