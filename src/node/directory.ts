import { createHash } from 'node:crypto'
import { mkdirSync } from 'node:fs'

export const OWNER_ONLY_FILE = 0o600
export const OWNER_ONLY_FOLDER = 0o700

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex')
}

export function makeFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: OWNER_ONLY_FOLDER })
}

/** The `code` that Node's and SQLite's errors have, such as `ENOSPC`. */
export function codeOf(error: unknown): string {
  return `${(error as NodeJS.ErrnoException | undefined)?.code}`
}
