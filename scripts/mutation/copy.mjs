/** Makes a copy of the project whose source has a switch for every change. */
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { addSwitches } from './changes.mjs'

const TARGETS = /^src\/(core|outbox|server\/core)\/.*\.ts$/
const OTHER_PROCESSES = /from '(esbuild|puppeteer-core|node:child_process)'/g
export const NEEDS_A_PROCESS = 'This test needs a browser or a child process'
export const SEEDS_FILE = 'test/simulation/seeds.test.ts'

export const hash = (text) => createHash('sha256').update(text).digest('hex')

/** Makes the tests that start another process fail at once, so that they are left out. */
const REFUSAL = `function refuse() { throw new Error('${NEEDS_A_PROCESS}') }
export { refuse as build, refuse as spawn, refuse as spawnSync, refuse as execFile, refuse as execFileSync }
export { refuse as transformSync, refuse as fork }
export default { launch: refuse }`

/** The seeds that `npm test` plays in a child process, as one test each. */
function seedsAsTests(root) {
  const lastSeedIn = (file) => {
    const [, last] =
      readFileSync(join(root, 'test/simulation', file), 'utf8').match(/first: 1, last: (\d+)/) ?? []
    if (!last) throw new Error(`Cannot find "first: 1, last: …" in test/simulation/${file}.`)
    return last
  }
  return `import { expect, test } from 'vitest'
import { runSeed } from './run.js'
const play = (seed, scenario) => async () => expect(await runSeed(seed, { scenario })).toBeUndefined()
for (let seed = 1; seed <= ${lastSeedIn('simulation.test.ts')}; seed++) test('seed ' + seed, play(seed))
for (let seed = 1; seed <= ${lastSeedIn('agents.test.ts')}; seed++) test('agent ' + seed, play(seed, { agents: true }))`
}

/** Gives the changes, and a `version` of all that a test file can load. */
export function makeCopy(root, folder) {
  const listed = execFileSync('git', ['ls-files', '-coz', '--exclude-standard'], {
    cwd: root,
    encoding: 'utf8',
  })
  const files = listed
    .split('\0')
    .filter((file) => file && file !== 'node_modules' && existsSync(join(root, file)))
  const changes = []
  const version = createHash('sha256')
  const write = (file, content) => {
    mkdirSync(dirname(join(folder, file)), { recursive: true })
    writeFileSync(join(folder, file), content)
    if (/^(src|test|examples|scripts\/mutation\/(switches|worker))/.test(file) && !/\.test\.tsx?$/.test(file))
      version.update(content)
  }
  for (const file of files.sort()) {
    const content = readFileSync(join(root, file))
    if (TARGETS.test(file)) {
      const switched = addSwitches(file, String(content), changes.length)
      const neighbours = switched.changes.map(({ id }) => id)
      changes.push(...switched.changes.map((change) => ({ ...change, neighbours })))
      write(file, `const { __switches } = globalThis;${switched.text}`)
    } else if (/^test\/.*\.(ts|mjs)$/.test(file)) {
      write(file, String(content).replace(OTHER_PROCESSES, "from '/test/refusal.mjs'"))
    } else write(file, content)
  }
  write('test/refusal.mjs', REFUSAL)
  write(SEEDS_FILE, seedsAsTests(root))
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'), 'junction')
  return { changes, version: version.digest('hex') }
}
