import type { Pool } from 'pg'

const BEAT_MS = 1000
/** A process that has missed this many seconds of beats is dead. */
const DEAD_SECONDS = 8
/** After an outage of the database all beats are old, so a process judges only once its own are this steady. */
const STEADY_SECONDS = 4

export interface Heartbeat {
  isAlive(process: string): Promise<boolean>
  stop(): Promise<void>
}

/**
 * Tells which gateways on one PostgreSQL are alive. Only the database's clock counts. A lock on a session would
 * end with a broken connection, and does not work through PgBouncer. Beats have a pool of their own, so that
 * no load holds them up.
 */
export async function startHeartbeat(pool: Pool, beats: Pool, own: string): Promise<Heartbeat> {
  const beat = () =>
    beats.query(
      `INSERT INTO holdpost_gateway_processes AS known VALUES ($1, now(), now())
       ON CONFLICT (id) DO UPDATE SET seen_at = now(),
         steady_since = CASE WHEN known.seen_at > now() - interval '${STEADY_SECONDS} s' THEN known.steady_since ELSE now() END`,
      [own],
    )
  await pool.query("DELETE FROM holdpost_gateway_processes WHERE seen_at < now() - interval '1 day'")
  await beat()
  let beating: Promise<unknown> | undefined
  const timer = setInterval(() => {
    // The writes that fail meanwhile log the cause.
    beating ??= beat()
      .catch(() => {})
      .finally(() => {
        beating = undefined
      })
  }, BEAT_MS)

  return {
    async isAlive(process) {
      if (process === own) return true
      const { rowCount } = await pool.query(
        `SELECT FROM holdpost_gateway_processes WHERE id = $1 AND (
           seen_at > now() - interval '${DEAD_SECONDS} s' OR NOT EXISTS (
             SELECT FROM holdpost_gateway_processes WHERE id = $2
               AND seen_at > now() - interval '${STEADY_SECONDS} s'
               AND steady_since < seen_at - interval '${STEADY_SECONDS} s'))`,
        [process, own],
      )
      return rowCount === 1
    },
    async stop() {
      clearInterval(timer)
      await beating
      // If this fails, the missed beats say the same.
      await pool.query('DELETE FROM holdpost_gateway_processes WHERE id = $1', [own]).catch(() => {})
    },
  }
}
