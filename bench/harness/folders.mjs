import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { root } from '../../scripts/run.mjs'

/** Ignored by git. It is in the project because the system's temporary folder may be in memory. */
export const outputFolder = join(root, '.cache', 'bench')

export const removeFolder = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 })

/** A folder for this run's bundles, profiles and databases, which goes when the process ends. */
export function makeScratchFolder() {
  mkdirSync(outputFolder, { recursive: true })
  const folder = mkdtempSync(join(outputFolder, 'scratch-'))
  process.on('exit', () => removeFolder(folder))
  return folder
}
