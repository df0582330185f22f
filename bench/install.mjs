import { createHash } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { root, run } from '../scripts/run.mjs'

export function installPeers() {
  const stampFile = join(root, 'bench', 'node_modules', '.holdpost-install')
  const stamp = createHash('sha256')
    .update(readFileSync(join(root, 'bench', 'package-lock.json')))
    .digest('hex')
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return
  console.log('Installing the peers.')
  // They are only bundled for the browser, so their install scripts and Node versions do not matter.
  const flags = ['--ignore-scripts', '--no-legacy-peer-deps', '--no-audit', '--no-fund', '--loglevel=error']
  run('npm', ['ci', '--prefix', 'bench', ...flags])
  writeFileSync(stampFile, stamp)
}
