import { HoldpostError, messageOf } from '../../core/errors.js'
import { codeOf } from '../directory.js'

// SQLite reports a quota, a limit on a file's size, and no room for its shared index as failed writes.
const NO_ROOM = /^(ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE))$/
const NO_ACCESS = /^(EACCES|EPERM|EROFS|ENOTDIR|EEXIST|SQLITE_(READONLY|CANTOPEN|PERM).*)$/
const DAMAGED = /^SQLITE_(CORRUPT|NOTADB)/

/** Another connection holds the lock, so the transaction has changed nothing and can run again. */
export function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(error))
}

export function damaged(folder: string, how: string, cause?: unknown): HoldpostError {
  const advice = 'Restore that folder from a backup, or move it away to begin with an empty outbox'
  return new HoldpostError('storage_failed', `The database in ${folder} is damaged: ${how}. ${advice}`, cause)
}

export function noRoom(folder: string, how: string, cause?: unknown): HoldpostError {
  return new HoldpostError('storage_full', `The disk has no room for ${folder}: ${how}`, cause)
}

export function storageError(error: unknown, folder: string): HoldpostError {
  if (error instanceof HoldpostError) return error
  const [code, words] = [codeOf(error), messageOf(error)]
  if (DAMAGED.test(code) || (error as Error).name === 'NotReadableError') return damaged(folder, words, error)
  if (NO_ROOM.test(code)) return noRoom(folder, words, error)
  const what = NO_ACCESS.test(code) ? 'cannot be written' : 'failed'
  return new HoldpostError('storage_failed', `The database in ${folder} ${what}: ${words}`, error)
}
