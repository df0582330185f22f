import type { PoolClient } from 'pg'
import { transactionEnded } from '../core/faults.js'
import { type Control, NestedTransactions, readControl } from '../core/nested-transactions.js'
import { ISOLATION_LEVELS } from '../core/store.js'

/**
 * A `pg` client inside a transaction. Its `query` stops working when the transaction ends. It also passes
 * for a pool that holds only itself, which is what Kysely asks for.
 */
export type PostgresTx = { connect(): Promise<PostgresTx>; end(): Promise<void> } & PoolClient

/** A client, lent to one handler. One that timed out must not write into the next transaction. */
export class Loan {
  readonly tx: PostgresTx
  readonly nested = new NestedTransactions()
  readonly #isolation: string
  #hasEnded = false

  constructor(client: PoolClient, isolation: string) {
    this.#isolation = isolation
    const replaced: Record<PropertyKey, unknown> = {
      query: (statement: string | { text?: string }, ...rest: unknown[]): unknown => {
        if (this.#hasEnded) throw transactionEnded()
        const text = typeof statement === 'string' ? statement : statement?.text
        const control = readControl(text)
        const savepoint = control && this.#asSavepoint(control)
        return Reflect.apply(client.query, client, [savepoint ?? statement, ...rest])
      },
      connect: async () => this.tx,
      release: () => {},
      end: async () => {},
    }
    this.tx = new Proxy(client, {
      get: (_, name) => (Object.hasOwn(replaced, name) ? replaced[name] : Reflect.get(client, name)),
    }) as PostgresTx
  }

  end(): void {
    this.#hasEnded = true
  }

  #asSavepoint(control: Control): string {
    const rank = (text: string) => ISOLATION_LEVELS.findIndex((level) => text.includes(level))
    const asked = rank(control.modes)
    if (asked > rank(this.#isolation)) {
      const level = ISOLATION_LEVELS[asked]
      throw new Error(
        `A savepoint cannot raise the isolation level. Wrap the route with \`isolation: '${level}'\`.`,
      )
    }
    const sql = this.nested.translate(control)
    return control.modes.includes('read only') ? `${sql}; SET TRANSACTION READ ONLY` : sql
  }
}
