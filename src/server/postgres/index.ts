import type { Pool } from 'pg'
import { inTransaction, type ReceiptStore } from '../core/store.js'
import { Connection, ignoreError } from './connection.js'
import { faultOf } from './faults.js'
import { Loan, type PostgresTx } from './loan.js'
import { prepareSchema } from './schema.js'
import { Slots } from './slots.js'
import * as tables from './tables.js'

export type { PostgresTx } from './loan.js'
export { migrations } from './schema.js'

interface PostgresStoreOptions {
  /** The app's own pool, which the app also ends. */
  pool: Pool
  /** Set it to false if your own migrations run the SQL in `migrations`. Default true. */
  migrate?: boolean
  /** Uses a named prepared statement, which a pooler such as PgBouncer may not keep. Default false. */
  prepare?: boolean
}

export interface PostgresStore extends ReceiptStore<PostgresTx> {
  /** Makes or checks the tables. The first request does it too; await it to fail at start-up instead. */
  ready(): Promise<void>
  /** Runs the app's other work in a transaction. */
  transaction<Result>(work: (tx: PostgresTx) => Result | Promise<Result>): Promise<Result>
}

/** Keeps receipts in PostgreSQL, where any number of server processes can share them. */
export function createPostgresStore({
  pool,
  migrate = true,
  prepare = false,
}: PostgresStoreOptions): PostgresStore {
  if (typeof pool?.connect !== 'function' || !('totalCount' in pool)) {
    throw new TypeError('The PostgreSQL store needs a `pool`, made with `new pg.Pool()`.')
  }
  // The pool replaces an idle connection that a restart broke, but only if somebody listens.
  if (pool.listenerCount('error') === 0) pool.on('error', ignoreError)
  const slots = Slots.of(pool)
  let preparing: Promise<void> | undefined

  async function prepareTables(): Promise<void> {
    const connection = await Connection.checkOut(pool)
    try {
      await connection.client.query('BEGIN ISOLATION LEVEL READ COMMITTED')
      await prepareSchema(connection.client, migrate)
      await connection.commit()
    } finally {
      await connection.rollback()
    }
  }

  function ready(): Promise<void> {
    preparing ??= prepareTables().catch((error) => {
      preparing = undefined
      throw error
    })
    return preparing
  }

  const begin: PostgresStore['begin'] = async (claim, stallMs, work) => {
    await ready()
    const connection = await Connection.checkOut(
      pool,
      work && (await slots.take(work, claim?.send?.clientId)),
    )
    try {
      const opened = await tables.begin(connection.client, claim, stallMs, work)
      const loan = new Loan(connection.client, opened.isolation)
      const takeBack = () => {
        loan.end()
        return connection.client
      }
      return {
        receipt: opened.receipt,
        floor: opened.floor,
        running: opened.running,
        tx: loan.tx,
        hasWritten: () => tables.hasWritten(takeBack()),
        async undo() {
          loan.nested.reset()
          await tables.undo(takeBack())
        },
        async commit(receipt) {
          loan.end()
          loan.nested.requireSettled()
          const isReplay = claim && !receipt
          if (!isReplay) await tables.endHandler(connection.client, opened)
          if (claim && receipt) await tables.insert(connection.client, claim, receipt, prepare)
          await connection.commit()
        },
        rollback() {
          loan.end()
          return connection.rollback()
        },
      }
    } catch (error) {
      await connection.rollback()
      throw error
    }
  }

  const store: PostgresStore = {
    ready,
    begin,
    faultOf,
    transaction: (work) => inTransaction(store, work),
    prune: (storedBefore, limit) => inTransaction(store, (tx) => tables.prune(tx, storedBefore, limit)),
  }
  return store
}
