import Sqlite, { type Database, type RunResult, type Statement } from 'better-sqlite3'
import { transactionEnded } from '../core/faults.js'
import { type Control, NestedTransactions, readControl } from '../core/nested-transactions.js'
import { withoutRollback } from './hazards.js'

const MAX_CACHED_STATEMENTS = 200
/** Methods that change a statement or keep it busy, so that it can no longer be shared. */
const MODE_METHODS = new Set<PropertyKey>(['pluck', 'raw', 'expand', 'bind', 'safeIntegers', 'iterate'])

type Method = (...args: unknown[]) => unknown

/** The connection, lent to one transaction. */
interface Loan {
  tx: Database
  nested: NestedTransactions
  /** The handler has put off its foreign keys until the commit. */
  defersKeys: boolean
  /** A statement with `OR ROLLBACK` has failed, so none of the handler's writes may commit. */
  isRolledBack: boolean
  end(): void
}

/**
 * A handler that timed out goes on running. With the bare connection it would write into whichever
 * transaction came next, so it gets one that stops working, statements included.
 */
export function lender(database: Database): () => Loan {
  const cache = new Map<string, Statement>()

  function cached(sql: string): Statement {
    // SQLite runs a pragma while it prepares it.
    if (/^\s*pragma/i.test(sql)) return database.prepare(sql)
    if (cache.size >= MAX_CACHED_STATEMENTS) cache.clear()
    const statement = cache.get(sql) ?? database.prepare(sql)
    cache.set(sql, statement)
    return statement
  }

  return () => {
    let ended = false
    const nested = new NestedTransactions()
    const iterators: Iterator<unknown>[] = []

    function requireOpen(): void {
      if (ended || loan.isRolledBack || !database.inTransaction) throw transactionEnded()
    }

    function runAsSavepoint(control: Control): RunResult {
      database.exec(nested.translate(control))
      return { changes: 0, lastInsertRowid: 0 }
    }

    function run(asksForRollback: boolean, method: Method, target: unknown, args: unknown[]): unknown {
      try {
        return method.apply(target, args)
      } catch (error) {
        loan.isRolledBack =
          asksForRollback && error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_CONSTRAINT')
        throw error
      }
    }

    function lendStatement(
      shared: Statement,
      control: Control | undefined,
      asksForRollback: boolean,
    ): Statement {
      let statement = shared
      const lent: Statement = new Proxy(shared, {
        get(_, name) {
          const member: unknown = name === 'database' ? tx : Reflect.get(statement, name)
          if (typeof member !== 'function' || name === 'constructor') return member
          return (...args: unknown[]) => {
            requireOpen()
            if (control) return runAsSavepoint(control)
            if (statement === shared && MODE_METHODS.has(name)) statement = database.prepare(shared.source)
            const result = run(asksForRollback, member as Method, statement, args)
            if (name === 'iterate') iterators.push(result as Iterator<unknown>)
            return result === statement ? lent : result
          }
        },
      })
      return lent
    }

    const tx: Database = new Proxy(database, {
      get(_, name) {
        const member: unknown = Reflect.get(database, name)
        if (typeof member !== 'function' || name === 'constructor') return member
        return (...args: unknown[]) => {
          requireOpen()
          // Kysely closes its database in `destroy`.
          if (name === 'close') return tx
          const [given] = args
          const isSql = typeof given === 'string' && (name === 'prepare' || name === 'exec')
          const control = isSql ? readControl(given) : undefined
          if (isSql) args[0] = withoutRollback(given)
          const asksForRollback = isSql && args[0] !== given
          loan.defersKeys ||= typeof given === 'string' && /defer_foreign_keys/i.test(given)
          if (name === 'prepare') return lendStatement(cached(args[0] as string), control, asksForRollback)
          if (control) return runAsSavepoint(control) && tx
          const result = run(asksForRollback, member as Method, database, args)
          return result === database ? tx : result
        }
      },
    })

    const loan: Loan = {
      tx,
      nested,
      defersKeys: false,
      isRolledBack: false,
      end() {
        ended = true
        // An unfinished iterator keeps the connection busy.
        for (const iterator of iterators.splice(0)) iterator.return?.()
      },
    }
    return loan
  }
}
