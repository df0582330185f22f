import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export function makeScratchFolder(purpose: string): Promise<string> {
  return mkdtemp(join(tmpdir(), `holdpost-${purpose}-`))
}

/** Retries, because a browser's child processes may still be writing as they end. */
export function removeFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 10 })
}
