import type { Pool, PoolClient } from 'pg'
import { refuseTransactionControl, transactionEnded } from '../core/misuse.js'

/** A ROLLBACK waits behind a statement that hangs. After this long the connection is dropped instead. */
const ROLLBACK_GRACE_MS = 250

/** One of the pool's clients, from checkout until its transaction ends. */
export class Connection {
  readonly client: PoolClient
  /** The client as a handler gets it. A handler that timed out must not write into the next transaction. */
  readonly tx: PoolClient
  #lent = true
  #released = false

  static async checkOut(pool: Pool): Promise<Connection> {
    return new Connection(await pool.connect())
  }

  private constructor(client: PoolClient) {
    this.client = client.on('error', ignoreError)
    const query = (statement: string | { text?: string }, ...rest: unknown[]): unknown => {
      if (!this.#lent) throw transactionEnded()
      refuseTransactionControl(typeof statement === 'string' ? statement : statement?.text)
      return Reflect.apply(client.query, client, [statement, ...rest])
    }
    this.tx = new Proxy(client, {
      get: (_, name) =>
        name === 'query' ? query : name === 'release' ? refuseRelease : Reflect.get(client, name),
    })
  }

  /** Ends the handler's use of the client. */
  takeBack(): PoolClient {
    this.#lent = false
    if (this.#released) throw transactionEnded()
    return this.client
  }

  async commit(): Promise<void> {
    const { command } = await this.takeBack().query('COMMIT')
    this.#release(false)
    // PostgreSQL reports no error when it turns the COMMIT of a failed transaction into a ROLLBACK.
    if (command !== 'COMMIT')
      throw new Error('The transaction was rolled back, because a statement in it failed.')
  }

  async rollback(): Promise<void> {
    if (this.#released) return
    const timer = setTimeout(() => this.#release(true), ROLLBACK_GRACE_MS)
    await this.takeBack()
      .query('ROLLBACK')
      .then(
        () => this.#release(false),
        () => this.#release(true),
      )
    clearTimeout(timer)
  }

  #release(destroy: boolean): void {
    if (this.#released) return
    this.#released = true
    this.client.release(destroy)
    if (!destroy) this.client.off('error', ignoreError)
  }
}

/** Without a listener, a lost connection ends the process. The next query reports the loss. */
export function ignoreError(): void {}

function refuseRelease(): never {
  throw new Error('Holdpost releases `tx` when the handler returns.')
}
