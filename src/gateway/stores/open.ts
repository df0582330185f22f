import type { OpenStore } from '../core/store.js'
import { describe } from '../node/log.js'
import { openPostgres } from './postgres.js'
import { openSqlite } from './sqlite.js'

export function isPostgresUrl(database: string): boolean {
  return /^postgres(ql)?:\/\//.test(database)
}

/** Loads only the driver that this database needs. */
export async function openStore(database: string): Promise<OpenStore> {
  if (isPostgresUrl(database)) {
    const { default: pg } = await import('pg').catch(missingDriver('pg'))
    // The URL may hold a password.
    return openPostgres(pg.Pool, database).catch(unusable('the PostgreSQL database'))
  }
  const { default: Database } = await import('better-sqlite3').catch(missingDriver('better-sqlite3'))
  return openSqlite(Database, database).catch(unusable(database))
}

function missingDriver(name: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error
    throw new Error(
      `The database needs the package ${name}. Install it beside Holdpost: npm install holdpost ${name}`,
    )
  }
}

function unusable(what: string): (error: Error) => never {
  return (error) => {
    throw new Error(`Cannot use ${what}. Check --database. ${describe(error)}`)
  }
}
