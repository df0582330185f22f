import type { Pool, PoolClient } from 'pg'
import { type Claim, inTransaction, type ReceiptStore, type StoreTransaction } from '../core/store.js'
import { Connection, ignoreError } from './connection.js'
import { prepareSchema } from './schema.js'
import { ReceiptTables } from './tables.js'

export { migrations } from './schema.js'

/** A `pg` client inside a transaction. Its `query` stops working when the transaction ends. */
export type PostgresTx = PoolClient

interface PostgresStoreOptions {
  /** The app's own pool, which the app also ends. */
  pool: Pool
  /** Set it to false if your own migrations run the SQL in `migrations`. Default true. */
  migrate?: boolean
  /** Set it to false behind a pooler that cannot keep named prepared statements. Default true. */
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
  prepare = true,
}: PostgresStoreOptions): PostgresStore {
  if (typeof pool?.connect !== 'function' || !('totalCount' in pool)) {
    throw new TypeError('The PostgreSQL store needs a `pool`, made with `new pg.Pool()`.')
  }
  // The pool replaces an idle connection that a restart broke, but only if somebody listens.
  if (pool.listenerCount('error') === 0) pool.on('error', ignoreError)
  const tables = new ReceiptTables(prepare)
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

  async function begin(claim?: Claim, stallMs?: number): Promise<StoreTransaction<PostgresTx>> {
    await ready()
    const connection = await Connection.checkOut(pool)
    try {
      const { receipt, floor, running } = await tables.begin(connection.client, claim, stallMs)
      return {
        receipt,
        floor,
        running,
        tx: connection.tx,
        undo: async () => tables.undo(connection.takeBack()),
        async commit(receipt) {
          if (claim && receipt) await tables.insert(connection.takeBack(), claim, receipt)
          await connection.commit()
        },
        rollback: () => connection.rollback(),
      }
    } catch (error) {
      await connection.rollback()
      throw error
    }
  }

  const store: PostgresStore = {
    ready,
    begin,
    transaction: (work) => inTransaction(store, work),
    prune: (storedBefore, limit) => inTransaction(store, (tx) => tables.prune(tx, storedBefore, limit)),
  }
  return store
}
