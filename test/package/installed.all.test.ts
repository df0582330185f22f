import { execFile } from 'node:child_process'
import { mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { join, relative } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import express from 'express'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { aliases, root } from '../support/aliases.js'
import { launchChromium } from '../support/chromium.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { listen } from '../support/serve.js'
import { brokenLinks } from './links.js'
import { pack, run, tool, userEnv } from './pack.js'
import { samples } from './samples.js'

let folder: string
let packed: string
beforeAll(async () => {
  folder = await makeScratchFolder('package')
  packed = await pack(folder)
})
afterAll(() => removeFolder(folder))

test('publint and arethetypeswrong pass', async () => {
  expect(await run(folder, tool('publint'), packed, '--strict')).toContain('All good')
  expect(await run(folder, tool('attw'), packed, '--profile', 'esm-only', '--format', 'ascii')).toContain(
    'holdpost/server',
  )
})

const PEERS = ['ai', 'better-sqlite3', 'pg', 'react', 'svelte', 'vue']

test.each([
  ['old', ['5.0.0', '7.0.0', '7.0.0', '16.0.0', '3.0.0', '2.6.0']],
  ['earlier', ['6.0.1', '11.0.0', '8.0.0', '17.0.0', '4.0.0', '3.0.0']],
  ['later', ['7.0.0', '99.0.0', '99.0.0', '99.0.0', '99.0.0', '99.0.0']],
])('an app that has %s versions of the optional peers installs it', async (name, versions) => {
  const app = join(folder, `app-with-${name}-peers`)
  for (const [index, peer] of PEERS.entries()) {
    await mkdir(join(app, peer), { recursive: true })
    await writeFile(join(app, peer, 'package.json'), JSON.stringify({ name: peer, version: versions[index] }))
  }
  const dependencies = Object.fromEntries(PEERS.map((peer) => [peer, `file:${peer}`]))
  await writeFile(join(app, 'package.json'), JSON.stringify({ dependencies }))
  await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-legacy-peer-deps', packed)
  const script = `
    import { createOutbox } from 'holdpost'
    import manifest from 'holdpost/package.json' with { type: 'json' }
    console.log(typeof createOutbox, Object.keys(manifest.peerDependencies).join())`
  expect(await run(app, process.execPath, '--input-type=module', '--eval', script)).toBe(
    `function ${PEERS}\n`,
  )
})

test('a plain install in a clone, which a git URL costs, brings the build’s packages alone', async () => {
  await run(folder, 'git', 'clone', 'holdpost', 'clone')
  const plan = await run(join(folder, 'clone'), 'npm', 'install', '--dry-run', '--ignore-scripts')
  const names = plan.match(/(?<=^add )\S+/gm)
  expect(names).toContain('typescript')
  expect(names.filter((name) => ['better-sqlite3', 'puppeteer-core', 'vitest'].includes(name))).toEqual([])
})

test('the lock files name no registry, and hold one copy of each peer', async () => {
  const read = (path: string) => readFile(join(root, path), 'utf8')
  const lock = await read('package-lock.json')
  expect(lock + (await read('bench/package-lock.json'))).not.toMatch(/"resolved": "\w+:/)
  const paths = Object.keys(JSON.parse(lock).packages)
  expect(paths.filter((path) => PEERS.includes(path.split('node_modules/').at(-1)))).toEqual(
    PEERS.map((peer) => `node_modules/${peer}`),
  )
})

/** The text of each file in a folder, by its path. */
async function filesIn(top: string): Promise<Record<string, string>> {
  const entries = await readdir(top, { recursive: true, withFileTypes: true })
  const files = {}
  for (const { parentPath, name } of entries.filter((entry) => entry.isFile()))
    files[relative(top, join(parentPath, name))] = await readFile(join(parentPath, name), 'utf8')
  return files
}

describe.each(['packed file', 'git URL'])('installed from the %s', (source) => {
  let app: string
  let printed: string
  beforeAll(async () => {
    app = join(folder, source.replace(' ', '-'))
    await mkdir(app)
    await writeFile(join(app, 'package.json'), '{ "type": "module" }')
    const from = source === 'git URL' ? `git+${pathToFileURL(join(folder, 'holdpost'))}` : packed
    const args = [
      'install',
      '--prefer-offline',
      '--no-audit',
      '--no-update-notifier',
      '--loglevel=warn',
      from,
    ]
    printed = (await promisify(execFile)('npm', args, { cwd: app, env: userEnv })).stderr
  }, 300_000)

  test('npm prints no warning', () => {
    expect(printed).toBe('')
  })

  // The packed file is built beside every development package. A type that a git install lacks would become any.
  test('it holds the same files as the packed file, declarations included', async () => {
    await run(app, 'tar', '-xf', packed)
    const expected = await filesIn(join(app, 'package'))
    expect(expected['dist/vue/index.d.ts']).toContain('useDraft')
    expect(await filesIn(join(app, 'node_modules', 'holdpost'))).toEqual(expected)
  })

  test('it brings no SQL driver and no React, and its command works', async () => {
    const installed = (await readdir(join(app, 'node_modules'))).filter((name) => !name.startsWith('.'))
    expect(installed).toEqual(['@noble', 'holdpost', 'httpxy', 'node-diff3'])
    expect(await run(app, 'npx', '--no', '--', 'holdpost', '--help')).toMatch(/check[\s\S]*chaos/)
  })

  test('every link in its pages leads to something that it holds', async () => {
    const installed = join(app, 'node_modules', 'holdpost')
    const paths = (await readdir(installed, { recursive: true })).filter((path) => path.endsWith('.md'))
    expect(paths).toEqual(expect.arrayContaining(['README.md', 'CHANGELOG.md', 'docs/tutorial.md']))
    expect(brokenLinks(installed, paths)).toEqual([])
  })

  test('a Vite app with the README’s example delivers a write that was made offline', async () => {
    await writeFile(join(app, 'readme.ts'), samples[0].code)
    await writeFile(
      join(app, 'index.html'),
      '<link rel="icon" href="data:,"><script type="module" src="readme.ts"></script>',
    )
    await run(app, tool('vite'), 'build')
    const notes = []
    let refusals = 0
    let isUp = false
    const api = express().use(express.static(join(app, 'dist')), express.json())
    api.all('/api/notes/7', (request, response) => {
      if (!isUp) return request.socket.destroy(void refusals++)
      if (request.method === 'PUT') notes.push(request.body)
      response.json({})
    })
    const [server, browser] = await Promise.all([listen(createServer(api)), launchChromium()])
    onTestFinished(() => browser.close().then(server.close))
    const tab = await browser.driver.newPage()
    const printed = []
    tab.on('console', (message) => printed.push(message.text()))
    await tab.goto(server.url)
    await expect.poll(() => refusals).toBeGreaterThan(0)
    expect(printed).not.toContain('committed')
    isUp = true
    await expect.poll(() => printed).toContain('committed')
    expect(notes).toEqual([{ text: 'Written in a tunnel' }])
  })

  test('every subpath imports under Node without touching a browser global', async () => {
    for (const peer of ['react', 'vue', 'svelte', 'ai', 'pg', 'better-sqlite3']) {
      await symlink(join(root, 'node_modules', peer), join(app, 'node_modules', peer))
    }
    const subpaths = Object.keys(aliases).filter((name) => !name.endsWith('.json'))
    const script = `
      for (const peer of ['react', 'vue', 'svelte', 'svelte/reactivity', 'ai', 'pg']) await import(peer)
      const touched = []
      for (const name of ['window', 'self', 'document', 'navigator', 'location', 'indexedDB', 'HTMLElement', 'customElements']) {
        Object.defineProperty(globalThis, name, { get: () => void touched.push(name) })
      }
      const counts = []
      for (const name of ${JSON.stringify(subpaths)}) counts.push(Object.keys(await import(name)).length)
      console.log(JSON.stringify({ touched, fewest: Math.min(...counts), subpaths: counts.length }))`
    expect(JSON.parse(await run(app, process.execPath, '--input-type=module', '--eval', script))).toEqual({
      touched: [],
      fewest: 1,
      subpaths: 22,
    })
  })
})
