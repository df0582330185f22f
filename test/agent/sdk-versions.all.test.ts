import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { run, userEnv } from '../package/pack.js'
import { aliases, root } from '../support/aliases.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'

const { platform, arch } = process
// What npm's `node` package would fetch in its install script.
const NODE = `node-${platform === 'darwin' && arch === 'arm64' ? 'bin-' : ''}${platform}-${arch}`

/** Installed here and not with the project, where this Node would replace the one that runs every script. */
const PACKAGES = [`${NODE}@24`, 'ai@7.1.5', 'ai-too-old@npm:ai@6.0.303']

let folder: string
const installed = (path: string) => join(folder, 'node_modules', path)

beforeAll(async () => {
  folder = await makeScratchFolder('sdk-versions')
  await writeFile(join(folder, 'package.json'), '{ "private": true, "type": "module" }')
  const flags = ['--no-audit', '--no-fund', '--prefer-offline', '--ignore-scripts', '--prefix', folder]
  await run(folder, 'npm', 'install', ...flags, ...PACKAGES)
}, 600_000)
afterAll(() => removeFolder(folder))

test('the transport’s tests pass on version 7 of the SDK, under Node 24', { timeout: 600_000 }, async () => {
  const vitest = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--maxWorkers=1', '--reporter=verbose']
  const env = { ...userEnv, HOLDPOST_SUITE: 'quick', HOLDPOST_AI_SDK: installed('ai') }
  const { stdout } = await promisify(execFile)(
    installed(`${NODE}/bin/node`),
    [...vitest, 'test/agent/ai-sdk'],
    {
      cwd: root,
      env,
    },
  )
  expect(stdout).toContain('runs on ai/7.1.5 under Node 24')
})

test('a version that is too old is told so', async () => {
  const source = `
    import { createChatTransport } from 'holdpost/ai-sdk'
    createChatTransport({})`
  await build({
    stdin: { contents: source },
    alias: { 'holdpost/ai-sdk': aliases['holdpost/ai-sdk'], ai: 'ai-too-old' },
    absWorkingDir: folder,
    bundle: true,
    platform: 'node',
    outfile: join(folder, 'old.cjs'),
  })
  await expect(run(folder, process.execPath, 'old.cjs')).rejects.toThrow('The ai package is too old')
})
