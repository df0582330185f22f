import type { Database } from 'better-sqlite3'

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
