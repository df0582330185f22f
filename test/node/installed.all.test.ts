import { cp, mkdir, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { pack, run } from '../package/pack.js'
import { blocksOf, pageAt } from '../package/samples.js'
import { root } from '../support/aliases.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { checkAgent } from './agent-scenario.js'
import { startServer, watch } from './rig.js'

const { platform, arch } = process
// What npm's `node` package would fetch in its install script.
const NODE = `node-${platform === 'darwin' && arch === 'arm64' ? 'bin-' : ''}${platform}-${arch}`

let folder: string
const at = (...path: string[]) => join(folder, ...path)
const node24 = () => at('newer', 'node_modules', NODE, 'bin/node')

async function install(app: string, ...packages: string[]) {
  await mkdir(at(app))
  await writeFile(at(app, 'package.json'), '{ "private": true, "type": "module" }')
  await run(
    at(app),
    'npm',
    'install',
    '--no-audit',
    '--no-fund',
    '--prefer-offline',
    '--ignore-scripts',
    ...packages,
  )
  await cp(at(app, 'node_modules/holdpost/examples/agent/agent.mjs'), at(app, 'agent.mjs'))
}

beforeAll(async () => {
  folder = await makeScratchFolder('node-package')
  const packed = await pack(folder)
  await install('bare', packed)
  // Version 12 would have to be compiled, and 13 brings its binaries.
  await install('newer', packed, `${NODE}@24`, 'better-sqlite3@13')
  await cp(at('bare'), at('app'), { recursive: true })
  await symlink(join(root, 'node_modules/better-sqlite3'), at('app/node_modules/better-sqlite3'))
}, 600_000)
afterAll(() => removeFolder(folder))

test('without better-sqlite3, the import names it', async () => {
  await expect(run(at('bare'), process.execPath, 'agent.mjs', 'ann')).rejects.toThrow(
    "Cannot find package 'better-sqlite3'",
  )
})

test('the example runs from the packed file', () => checkAgent(at('app/agent.mjs')))

test('Node 24 goes on with what this Node stored, and hands it back', async () => {
  expect(await run(folder, node24(), '--version')).toMatch(/^v24\./)
  await checkAgent(at('app/agent.mjs'), [node24(), at('newer/agent.mjs')])
})

test.each([
  ['this Node', 'app', () => process.execPath],
  ['Node 24', 'newer', node24],
])('the manual’s sample delivers its write and ends, on %s', async (_, app, node) => {
  const server = await startServer()
  const { code } = blocksOf(pageAt('docs/node.md')).find(({ language }) => language === 'ts')
  await writeFile(at(app, 'sample.js'), code.replace('https://api.example.com', server.url))
  const sample = watch(node(), ['sample.js'], { cwd: at(app), env: { ...process.env, API_TOKEN: 'secret' } })
  expect([await sample.ended, sample.stdout, sample.stderr]).toEqual([0, 'committed\n', ''])
  expect(server.effects).toMatchObject([{ headers: { authorization: 'Bearer secret' } }])
})
