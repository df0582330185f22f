import { hash } from 'node:crypto'
import type { ClientBase, QueryResult } from 'pg'
import { type Claim, type KeyState, NO_FLOOR, type StoredReceipt } from '../core/store.js'

const FIND = `SELECT r.fingerprint, r.status, r.headers, r.body, r.stored_at,
  (SELECT send_number FROM holdpost_floors WHERE user_id = $1 AND client_id = $3) AS floor
FROM (SELECT) AS one LEFT JOIN holdpost_receipts r ON r.user_id = $1 AND r.key = $2`

const INSERT = `INSERT INTO holdpost_receipts
  (user_id, key, client_id, send_number, fingerprint, status, headers, body, stored_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`

/** Floors are raised in a fixed order, so that two processes that prune together cannot deadlock. */
const PRUNE = `WITH pruned AS (
  DELETE FROM holdpost_receipts WHERE (user_id, key) IN (
    SELECT user_id, key FROM holdpost_receipts WHERE stored_at < $1
    ORDER BY stored_at LIMIT $2 FOR UPDATE SKIP LOCKED
  ) RETURNING user_id, client_id, send_number
), raised AS (
  INSERT INTO holdpost_floors AS floors (user_id, client_id, send_number)
  SELECT user_id, client_id, max(send_number) FROM pruned WHERE client_id IS NOT NULL
  GROUP BY user_id, client_id ORDER BY user_id, client_id
  ON CONFLICT (user_id, client_id) DO UPDATE SET send_number = greatest(floors.send_number, excluded.send_number)
)
SELECT count(*) AS count FROM pruned`

export class ReceiptTables {
  readonly #prepare: boolean

  constructor(prepare: boolean) {
    this.#prepare = prepare
  }

  /**
   * The lock only spares a copy from running the handler in vain: the primary key is what allows one
   * effect. The opening statements share a round trip, which rules out parameters, so only numbers go in.
   */
  async begin(client: ClientBase, claim: Claim | undefined, stallMs: number | undefined): Promise<KeyState> {
    const statements = ['BEGIN']
    if (stallMs !== undefined) {
      const limit = Math.ceil(stallMs)
      statements.push(
        `SET LOCAL statement_timeout = ${limit}`,
        `SET LOCAL idle_in_transaction_session_timeout = ${limit}`,
      )
    }
    if (claim) {
      statements.push(`SELECT pg_${claim.wait ? '' : 'try_'}advisory_xact_lock(${lockNumber(claim)}) AS held`)
    }
    const results = (await client.query(
      `${statements.join(';')};SAVEPOINT holdpost`,
    )) as unknown as QueryResult[]
    if (!claim) return { receipt: undefined, floor: NO_FLOOR, running: false }

    const values = [claim.user, claim.key, claim.send?.clientId]
    const [row] = (await client.query({ name: this.#name('find'), text: FIND, values })).rows
    const { fingerprint, status, headers, body, stored_at, floor } = row
    return {
      receipt:
        status === null
          ? undefined
          : { fingerprint, status, headers: JSON.parse(headers), body, storedAt: Number(stored_at) },
      floor: Number(floor ?? NO_FLOOR),
      running: results.at(-2)?.rows[0].held === false,
    }
  }

  async undo(client: ClientBase): Promise<void> {
    await client.query('ROLLBACK TO SAVEPOINT holdpost')
  }

  async insert(client: ClientBase, { user, key, send }: Claim, receipt: StoredReceipt): Promise<void> {
    const { fingerprint, status, headers, body, storedAt } = receipt
    const answer = [fingerprint, status, JSON.stringify(headers), body, storedAt]
    const values = [user, key, send?.clientId, send?.number, ...answer]
    await client.query({ name: this.#name('insert'), text: INSERT, values })
  }

  async prune(client: Pick<ClientBase, 'query'>, storedBefore: number, limit: number): Promise<number> {
    return Number((await client.query(PRUNE, [storedBefore, limit])).rows[0].count)
  }

  #name(statement: string): string | undefined {
    return this.#prepare ? `holdpost_${statement}` : undefined
  }
}

function lockNumber({ user, key }: Claim): bigint {
  return hash('sha256', `${key}\n${user}`, 'buffer').readBigUInt64BE() >> 1n
}
