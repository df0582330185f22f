import { createHash, randomUUID } from 'node:crypto'
import type { ClientBase, Pool } from 'pg'
import { asBuffer } from '../../server/core/answer.js'
import { NO_FLOOR } from '../../server/core/store.js'
import type { OpenStore } from '../core/store.js'
import { type KeyId, nameOf, type Step } from '../core/store.js'
import { startHeartbeat } from './postgres-processes.js'
import { prepareSchema } from './postgres-schema.js'

const CONNECTIONS = 10
const CONNECT_MS = 5000
/** Ends the transaction of a process that hangs, and so frees its keys. */
const STALL_MS = 10_000
const OF_KEY = 'host = $1 AND user_id = $2 AND key = $3'

export async function openPostgres(PoolClass: typeof Pool, connectionString: string): Promise<OpenStore> {
  const poolOf = (max: number, timeoutMs: number): Pool =>
    new PoolClass({
      connectionString,
      max,
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: timeoutMs,
      keepAlive: true,
    })
      // A connection that breaks also fails its query, and the pool then opens another.
      .on('error', () => {})
      .on('connect', (client) => client.on('error', () => {}))
  const pool = poolOf(CONNECTIONS, 2 * STALL_MS)
  const beats = poolOf(1, CONNECT_MS)
  const endPools = () => Promise.all([pool.end(), beats.end()])
  try {
    const storeId = await inTransaction(pool, [], prepareSchema)
    const process = randomUUID()
    const heartbeat = await startHeartbeat(pool, beats, process)
    let closing: Promise<unknown> | undefined
    return {
      id: storeId,
      process,
      isAlive: heartbeat.isAlive,
      update(steps, options) {
        // One order for all processes, so that none deadlocks.
        const locks = steps.map(({ id }) => `SELECT pg_advisory_xact_lock(${lockOf(id)})`).sort()
        const lazily = options?.isLazy ? ['SET LOCAL synchronous_commit = off'] : []
        return inTransaction(pool, [...lazily, ...locks], async (client) => {
          for (const step of steps) await take(client, storeId, step)
        })
      },
      async readParts({ host, user, key }, tryNumber, fromIndex) {
        const { rows } = await pool.query(
          `SELECT bytes FROM holdpost_gateway_parts WHERE ${OF_KEY} AND try = $4 AND part >= $5::bigint ORDER BY part`,
          [host, user, key, tryNumber, fromIndex],
        )
        return rows.map(({ bytes }) => bytes)
      },
      prune: (touchedBefore, limit) =>
        inTransaction(pool, [], (client) => prune(client, touchedBefore, limit)),
      async close() {
        closing ??= heartbeat.stop().then(endPools)
        await closing
      },
    }
  } catch (error) {
    await endPools()
    throw error
  }
}

async function inTransaction<Result>(
  pool: Pool,
  opening: string[],
  work: (client: ClientBase) => Promise<Result>,
): Promise<Result> {
  const client = await pool.connect()
  try {
    await client.query(
      [
        // At a higher level, a statement would not see what the lock before it waited for.
        'BEGIN ISOLATION LEVEL READ COMMITTED',
        `SET LOCAL idle_in_transaction_session_timeout = ${STALL_MS}`,
        'SET LOCAL synchronous_commit = on',
        ...opening,
      ].join('; '),
    )
    const result = await work(client)
    await client.query('COMMIT')
    client.release()
    return result
  } catch (error) {
    // Closing the connection rolls back, also where it no longer answers.
    client.release(true)
    throw error
  }
}

function lockOf(id: KeyId): number {
  return createHash('sha256').update(nameOf(id)).digest().readUIntBE(0, 6)
}

async function take(client: ClientBase, storeId: string, { id, clientId, decide }: Step): Promise<void> {
  const key = [id.host, id.user, id.key]
  const { rows } = await client.query(
    `SELECT (SELECT record FROM holdpost_gateway_keys WHERE ${OF_KEY}) AS record,
       (SELECT send_number FROM holdpost_gateway_floors WHERE host = $1 AND user_id = $2 AND client_id = $4) AS floor
     FROM holdpost_gateway_store WHERE id = $5`,
    [...key, clientId, storeId],
  )
  // New tables know nothing of the tries that clients sent under the old id.
  if (!rows[0]) throw new Error("The gateway's tables were replaced while it ran. Restart it.")
  const { record, floor } = rows[0]
  const change = decide({ record: record ? JSON.parse(record) : undefined, floor: Number(floor ?? NO_FLOOR) })
  if (!change) return
  const parts = change.parts ?? []
  const partRows = parts.map((_, n) => `($1, $2, $3, $${7 + 3 * n}, $${8 + 3 * n}, $${9 + 3 * n})`)
  await client.query(
    `${parts.length > 0 ? `WITH parts AS (INSERT INTO holdpost_gateway_parts VALUES ${partRows.join(', ')})` : ''}
     INSERT INTO holdpost_gateway_keys VALUES ($1, $2, $3, $4, $5, $6)
     ON CONFLICT (host, user_id, key) DO UPDATE SET touched_at = excluded.touched_at, record = excluded.record`,
    [
      ...key,
      lockOf(id),
      change.record.touchedAt,
      JSON.stringify(change.record),
      ...parts.flatMap((part) => [part.try, part.index, asBuffer(part.bytes)]),
    ],
  )
}

async function prune(client: ClientBase, touchedBefore: number, limit: number): Promise<number> {
  const locked = await client.query(
    `WITH oldest AS MATERIALIZED (SELECT lock_id FROM holdpost_gateway_keys WHERE touched_at < $1 ORDER BY touched_at LIMIT $2)
     SELECT lock_id FROM oldest WHERE pg_try_advisory_xact_lock(lock_id)`,
    [touchedBefore, limit],
  )
  if (locked.rows.length === 0) return 0
  const { rows } = await client.query(
    `WITH deleted AS (
       DELETE FROM holdpost_gateway_keys WHERE touched_at < $1 AND lock_id = ANY ($2)
       RETURNING host, user_id, record::json -> 'send' AS send
     ), raised AS (
       INSERT INTO holdpost_gateway_floors AS known
       SELECT host, user_id, send ->> 'clientId', max((send ->> 'number')::bigint) FROM deleted
       WHERE send IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
       ON CONFLICT (host, user_id, client_id) DO UPDATE SET send_number = greatest(known.send_number, excluded.send_number)
     ) SELECT count(*)::integer AS count FROM deleted`,
    [touchedBefore, locked.rows.map((row) => row.lock_id)],
  )
  return rows[0].count
}
