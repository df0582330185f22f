import type { Database } from 'better-sqlite3'
import { QUOTED } from '../core/nested-transactions.js'

const OR_ROLLBACK = new RegExp(`${QUOTED.source}|\\b(insert|update)\\s+or\\s+rollback\\b`, 'gi')

/** `OR ROLLBACK` would take the neighbours' writes with it. `OR ABORT` fails in the same cases, and does not. */
export function withoutRollback(sql: string): string {
  if (!/rollback/i.test(sql)) return sql
  return sql.replace(OR_ROLLBACK, (found, _dollarQuote, verb) => (verb ? `${verb} OR ABORT` : found))
}

/**
 * Gives a test for a schema in which one request's mistake can end the whole SQLite transaction: by a
 * constraint that is checked only at the commit, or by one that rolls back.
 */
export function watchHazards(database: Database): () => boolean {
  const readVersion = database.prepare('PRAGMA schema_version').pluck()
  const findHazard = database.prepare(
    "SELECT 1 FROM sqlite_master WHERE sql LIKE '%deferred%' OR sql LIKE '%rollback%'",
  )
  let checkedVersion: unknown
  let isHazardous = false
  return () => {
    const version = readVersion.get()
    if (version !== checkedVersion) isHazardous = findHazard.get() !== undefined
    checkedVersion = version
    return isHazardous
  }
}
