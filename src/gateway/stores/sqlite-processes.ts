import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type Sqlite from 'better-sqlite3'

const PROCESS_ID = /^[\da-f-]{36}$/

export function isBusy(error: unknown): boolean {
  return String((error as { code?: string }).code).startsWith('SQLITE_BUSY')
}

/**
 * Tells which gateways on one SQLite file are alive, as when a new one starts while the old one finishes. Each
 * holds a lock on an empty file of its own, which the system releases the moment that the process ends.
 */
export class ProcessLocks {
  readonly process: string
  readonly #Database: typeof Sqlite
  readonly #folder: string
  readonly #lock: Sqlite.Database

  /** Only one process at a time may call it, or one could sweep away a file that another is about to lock. */
  constructor(Database: typeof Sqlite, folder: string, process: string) {
    this.process = process
    this.#Database = Database
    this.#folder = folder
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    for (const other of readdirSync(folder)) {
      if (PROCESS_ID.test(other) && !this.isAlive(other)) rmSync(join(folder, other), { force: true })
    }
    this.#lock = new Database(join(folder, process))
    this.#lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE')
  }

  isAlive(process: string): boolean {
    if (process === this.process) return true
    const file = join(this.#folder, process)
    let probe: Sqlite.Database | undefined
    try {
      probe = new this.#Database(file, { readonly: true, timeout: 0 })
      probe.exec('SELECT 1 FROM sqlite_master')
      return false
    } catch (error) {
      if (isBusy(error)) return true
      if (existsSync(file)) throw error
      return false
    } finally {
      probe?.close()
    }
  }

  release(): void {
    this.#lock.close()
    rmSync(join(this.#folder, this.process), { force: true })
  }
}
