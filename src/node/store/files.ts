/**
 * Each database has a folder, which comes and goes by one rename. So a folder always holds a whole
 * database, and SQLite's log can never outlive its file and meet another.
 */
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import Sqlite, { type Database } from 'better-sqlite3'
import { HoldpostError } from '../../core/errors.js'
import { codeOf, makeFolder, OWNER_ONLY_FILE, OWNER_ONLY_FOLDER, sha256 } from '../directory.js'
import { damaged, noRoom } from './faults.js'
import { CREATE_TABLES, Tables } from './tables.js'

const FORMAT = 1
const FILE = 'outbox.sqlite'
const DESTROYED = /^destroyed-[\da-f-]{36}$/
// A short log leaves room on a small disk, and is soon reused, which flushes faster than one that grows.
const LOG_PAGES = 256
const LOG_BYTES = LOG_PAGES * 4096
const IS_WINDOWS = process.platform === 'win32'

export interface Connection {
  database: Database
  tables: Tables
  /** False once the file has been deleted or replaced. What is written then would be lost. */
  isInPlace(): boolean
}

/** The hash tells names apart where the file system ignores case, and keeps a user's id out of the path. */
export function folderOf(directory: string, databaseName: string): string {
  const [, name = ''] = databaseName.split('/')
  const label = name.replace(/[^\w-]/g, '').slice(0, 32)
  return join(directory, `${label}-${sha256(databaseName).slice(0, 32)}`)
}

function flushNames(directory: string): void {
  // Windows cannot flush a folder, and journals its names anyway.
  if (IS_WINDOWS) return
  const descriptor = fs.openSync(directory, 'r')
  try {
    fs.fsyncSync(descriptor)
  } finally {
    fs.closeSync(descriptor)
  }
}

function create(folder: string): void {
  makeFolder(dirname(folder))
  const draft = fs.mkdtempSync(join(dirname(folder), 'new-'))
  try {
    // SQLite gives its other files the mode of this one.
    fs.writeFileSync(join(draft, FILE), '', { mode: OWNER_ONLY_FILE })
    const database = new Sqlite(join(draft, FILE))
    try {
      database.exec(`PRAGMA auto_vacuum = FULL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
        BEGIN; ${CREATE_TABLES} PRAGMA user_version = ${FORMAT}; COMMIT; PRAGMA journal_mode = WAL`)
    } finally {
      database.close()
    }
    fs.renameSync(draft, folder)
  } catch (error) {
    fs.rmSync(draft, { recursive: true, force: true })
    // Another process may have been first.
    if (!fs.existsSync(folder)) throw error
  }
  flushNames(dirname(folder))
}

/** Also ends a `destroy` that a crash has cut short. */
function sweep(directory: string): void {
  for (const name of fs.readdirSync(directory))
    if (DESTROYED.test(name)) fs.rmSync(join(directory, name), { recursive: true, force: true })
}

/** For a folder that has come back from a backup with other modes. */
function makePrivate(folder: string): void {
  try {
    fs.chmodSync(folder, OWNER_ONLY_FOLDER)
    for (const name of fs.readdirSync(folder)) fs.chmodSync(join(folder, name), OWNER_ONLY_FILE)
  } catch {
    // Only their owner can, and SQLite says whether this user may use them.
  }
}

export function connect(folder: string, isSealed?: boolean): Connection {
  if (!fs.existsSync(folder)) create(folder)
  sweep(dirname(folder))
  const path = join(folder, FILE)
  const look = (): fs.BigIntStats | undefined => fs.statSync(path, { bigint: true, throwIfNoEntry: false })
  const file = look()
  if (!file && !fs.existsSync(folder)) return connect(folder, isSealed)
  // SQLite would take an empty file for a new database, and delete its log.
  if (!file?.size) throw damaged(folder, `${FILE} is ${file ? 'empty' : 'missing'}`)
  if (file.mode & 0o077n) makePrivate(folder)
  // Waiting for a lock is left to the store, since SQLite would stop the whole process for it.
  const database = new Sqlite(path, { timeout: 0, fileMustExist: true })
  try {
    const format = database.pragma('user_version', { simple: true }) as number
    if (format > FORMAT)
      throw new HoldpostError('outdated', `A newer Holdpost has written ${folder}. Update this program`)
    if (format !== FORMAT) throw damaged(folder, `${FILE} holds no outbox`)
    // On macOS only `fullfsync` reaches the disk itself.
    database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
      PRAGMA wal_autocheckpoint = ${LOG_PAGES}; PRAGMA journal_size_limit = ${2 * LOG_BYTES}; PRAGMA temp_store = MEMORY`)
    return { database, tables: new Tables(database, isSealed), isInPlace: () => look()?.ino === file.ino }
  } catch (error) {
    database.close()
    throw error
  }
}

/**
 * A write needs room twice, in the log and then in the file. A large one that failed for lack of it
 * would leave the disk full of its log, which SQLite cannot empty without room.
 */
export function demandRoom(folder: string, bytes: number): void {
  if (bytes < LOG_BYTES / 4) return
  const { blocks, bavail, bsize } = fs.statfsSync(folder)
  const [needed, free] = [2 * bytes + LOG_BYTES, bavail * bsize]
  // Some file systems report no sizes at all.
  if (blocks && needed > free) throw noRoom(folder, `it needs ${needed} bytes, and ${free} are free`)
}

export async function remove(folder: string): Promise<void> {
  for (let triesLeft = 100; fs.existsSync(folder); triesLeft--) {
    try {
      fs.renameSync(folder, join(dirname(folder), `destroyed-${randomUUID()}`))
      flushNames(dirname(folder))
      return sweep(dirname(folder))
    } catch (error) {
      // Windows moves no folder until the other processes have closed its files.
      if (codeOf(error) !== 'ENOENT' && !(IS_WINDOWS && triesLeft)) throw error
      await pause(100)
    }
  }
}
