import { hash } from 'node:crypto'
import type { ClientBase, QueryResult } from 'pg'
import { StoreError } from '../core/faults.js'
import { type Claim, type KeyState, NO_FLOOR, type StoredReceipt, type Work } from '../core/store.js'
import { faultOf } from './faults.js'

/** What a handler may change that would keep the store from its tables. Setting the first resets the second. */
const SETTINGS = ['session_authorization', 'role', 'search_path'] as const
const STALL_LIMITS = ['statement_timeout', 'idle_in_transaction_session_timeout']

/** A transaction as it began. */
interface Opened extends KeyState {
  isolation: string
  settings: Record<(typeof SETTINGS)[number], string>
}

const READ_SETTINGS = [...SETTINGS, 'transaction_isolation']
  .map((name) => `current_setting('${name}') AS ${name}`)
  .join(', ')

/** A row lock gives the transaction an id too, and an UPDATE of no rows takes the table lock too. */
const HAS_WRITTEN = `SELECT txid_current_if_assigned() IS NOT NULL AND EXISTS (
  SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
    AND mode NOT IN ('AccessShareLock', 'RowShareLock')
) AS written`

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

/**
 * The key's lock only spares a copy from running the handler in vain: the primary key is what allows one
 * effect. The opening statements share a round trip, which rules out parameters.
 */
export async function begin(
  client: ClientBase,
  claim?: Claim,
  stallMs?: number,
  work?: Work,
): Promise<Opened> {
  const statements = [work?.isolation ? `BEGIN ISOLATION LEVEL ${work.isolation}` : 'BEGIN']
  if (stallMs !== undefined)
    statements.push(...STALL_LIMITS.map((name) => `SET LOCAL ${name} = ${Math.ceil(stallMs)}`))
  // Two statements, so that the second sees what was committed while the first waited.
  statements.push(lockStatement(claim, work), findStatement(client, claim), 'SAVEPOINT holdpost')
  const results = (await client.query(statements.join(';')).catch((error) => {
    throw storeError('The transaction could not begin.', error)
  })) as unknown as QueryResult[]
  const [locks, row] = results.slice(-3).map(({ rows }) => rows[0])
  const { fingerprint, status, headers, body, stored_at, floor } = row
  return {
    receipt: status
      ? { fingerprint, status, headers: JSON.parse(headers), body, storedAt: Number(stored_at) }
      : undefined,
    floor: Number(floor ?? NO_FLOOR),
    running: locks.held === false,
    isolation: row.transaction_isolation,
    settings: row,
  }
}

export async function hasWritten(client: ClientBase): Promise<boolean> {
  return (await client.query(HAS_WRITTEN)).rows[0].written
}

/**
 * Runs deferred constraints and triggers under the handler's role and search path, and then puts back the
 * store's. That also keeps a SET without LOCAL from reaching the connection's next user.
 */
export async function endHandler(client: ClientBase, { settings }: Opened): Promise<void> {
  const restore = SETTINGS.map((name) => {
    const value = client.escapeLiteral(settings[name])
    return `CASE WHEN current_setting('${name}') <> ${value} THEN set_config('${name}', ${value}, false) END`
  })
  await client.query(`SET CONSTRAINTS ALL IMMEDIATE; RELEASE holdpost; SELECT ${restore.join(', ')}`)
}

export async function insert(
  client: ClientBase,
  { user, key, send }: Claim,
  { fingerprint, status, headers, body, storedAt }: StoredReceipt,
  prepare: boolean,
): Promise<void> {
  const claimed = [user, key, send?.clientId, send?.number]
  const values = [...claimed, fingerprint, status, JSON.stringify(headers), body, storedAt]
  const name = prepare ? 'holdpost_insert' : undefined
  await client.query({ name, text: INSERT, values }).catch((error) => {
    throw storeError('The receipt could not be stored.', error)
  })
}

export async function prune(
  client: Pick<ClientBase, 'query'>,
  storedBefore: number,
  limit: number,
): Promise<number> {
  return Number((await client.query(PRUNE, [storedBefore, limit])).rows[0].count)
}

export async function undo(client: ClientBase): Promise<void> {
  await client.query('ROLLBACK TO SAVEPOINT holdpost')
}

/** A copy of a running operation is told so, and does not wait for the path. */
function lockStatement(claim: Claim | undefined, work: Work | undefined): string {
  const keyLock = claim && lockNumber(`${claim.key}\n${claim.user}`)
  const held = !claim
    ? '(SELECT true) AS key (held)'
    : claim.wait
      ? `(SELECT true FROM pg_advisory_xact_lock(${keyLock})) AS key (held)`
      : `pg_try_advisory_xact_lock(${keyLock}) AS held`
  const path = work?.lockedPath ?? work?.writtenPath
  const lock = work?.lockedPath ? 'pg_advisory_xact_lock' : 'pg_advisory_xact_lock_shared'
  const pathLock = path && `, CASE WHEN held THEN ${lock}(${lockNumber(`\n${path}`)})::text END`
  return `SELECT held${pathLock ?? ''} FROM ${held}`
}

function findStatement(client: ClientBase, claim: Claim | undefined): string {
  if (!claim) return `SELECT ${READ_SETTINGS}`
  const [user, key, clientId] = [claim.user, claim.key, claim.send?.clientId ?? ''].map(client.escapeLiteral)
  return `SELECT r.fingerprint, r.status, r.headers, r.body, r.stored_at, ${READ_SETTINGS},
  (SELECT send_number FROM holdpost_floors WHERE user_id = ${user} AND client_id = ${clientId}) AS floor
FROM (SELECT) AS one LEFT JOIN holdpost_receipts r ON r.user_id = ${user} AND r.key = ${key}`
}

function lockNumber(name: string): bigint {
  return hash('sha256', name, 'buffer').readBigUInt64BE() >> 1n
}

/** A duplicate is a receipt that was committed after this transaction took its snapshot. */
function storeError(message: string, cause: Error): StoreError {
  const fault = faultOf(cause)
  const isContention = fault === 'contention' || fault === 'duplicate'
  return new StoreError(`${message} ${cause.message}`, cause, isContention ? 'contention' : undefined)
}
