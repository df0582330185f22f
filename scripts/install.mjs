import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { root, run } from './run.mjs'

const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'))

/** True if each package has the lock file's version, and SQLite is compiled for this Node. */
function hasDependencies() {
  const locked = Object.entries(readJson('package-lock.json').packages).filter(
    ([path, { version, optional }]) => path && version && !optional,
  )
  try {
    const isStale = ([path, { version }]) => readJson(path, 'package.json').version !== version
    if (locked.some(isStale)) return false
    const Sqlite = createRequire(import.meta.url)('better-sqlite3')
    new Sqlite(':memory:').close()
    return true
  } catch {
    return false
  }
}

/** Installs the packages of package.json and dev/package.json, unless they are there. */
export function ensureDependencies() {
  if (hasDependencies()) return
  console.log('Installing dependencies. This takes a few minutes if SQLite has to be compiled.')
  run('npm', ['ci', '--workspaces', '--include-workspace-root', '--include=dev', '--no-audit', '--no-fund'])
}
