import { createHash } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { root, run } from './run.mjs'

const stampFile = join(root, 'node_modules', '.holdpost-install')

/** Installs the dependencies, unless they are there for this lock file and this Node's native modules. */
export function ensureDependencies() {
  const lockHash = createHash('sha256')
    .update(readFileSync(join(root, 'package-lock.json')))
    .digest('hex')
  const stamp = `${lockHash} ${process.platform} ${process.arch} ${process.versions.modules}`
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return
  console.log('Installing dependencies. This takes a few minutes if SQLite has to be compiled.')
  run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'])
  writeFileSync(stampFile, stamp)
}
