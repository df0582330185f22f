import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cp, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import Sqlite from 'better-sqlite3'
import { build } from 'esbuild'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { aliases, root } from '../support/aliases.js'
import { bundle } from '../support/bundle.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { until } from '../support/until.js'
import { callerOf, key, summary } from './caller.js'
import { frameworkContract } from './framework-contract.js'
import { TABLES } from './notes.js'

/** Installed here and not with the project, because it is 350 MB that only this file needs. */
const NEXT = 'next@16.5.3'

let folder: string
let database: Sqlite.Database

async function install(): Promise<void> {
  const manifest = JSON.parse(await readFile(join(root, 'dev/package.json'), 'utf8'))
  const react = ['react', 'react-dom'].map((name) => `${name}@${manifest.devDependencies[name]}`)
  await writeFile(join(folder, 'package.json'), '{ "private": true, "type": "module" }')
  const flags = ['--no-audit', '--no-fund', '--prefer-offline', '--ignore-scripts', '--prefix', folder]
  await promisify(execFile)('npm', ['install', ...flags, NEXT, ...react], { cwd: folder })

  const modules = join(folder, 'node_modules')
  for (const name of ['better-sqlite3', 'bindings', 'file-uri-to-path']) {
    await cp(join(root, 'node_modules', name), join(modules, name), { recursive: true })
  }
  await cp(join(root, 'package.json'), join(modules, 'holdpost/package.json'))
  await build({
    entryPoints: [aliases['holdpost/server'] as string, aliases['holdpost/server/sqlite'] as string],
    outdir: join(modules, 'holdpost/dist/server'),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  })
}

beforeAll(async () => {
  folder = await makeScratchFolder('next')
  await cp(new URL('next-app', import.meta.url), folder, { recursive: true })
  await writeFile(
    join(folder, 'notes.js'),
    await bundle(new URL('notes.ts', import.meta.url), { format: 'esm' }),
  )
  await install()
  database = new Sqlite(join(folder, 'app.db')).exec(TABLES.sqlite)
  database.pragma('journal_mode = WAL')
}, 600_000)

afterAll(async () => {
  database?.close()
  await removeFolder(folder)
})

describe.each(['', '/shop/v2'])('with the basePath %j', (BASE_PATH) => {
  let server: ChildProcess | undefined
  let url: string

  beforeAll(async () => {
    const next = join(folder, 'node_modules/next/dist/bin/next')
    const env = {
      ...process.env,
      NODE_ENV: 'production',
      NEXT_TELEMETRY_DISABLED: '1',
      DATABASE: database.name,
      BASE_PATH,
    }
    await promisify(execFile)(process.execPath, [next, 'build'], { cwd: folder, env })
    const address = ['--hostname', '127.0.0.1', '--port', '0']
    server = spawn(process.execPath, [next, 'start', ...address], {
      cwd: folder,
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    let output = ''
    server.stdout?.on('data', (chunk) => {
      output += chunk
    })
    url =
      (await until(() => output.includes('Ready') && /http:\/\/127\.0\.0\.1:\d+/.exec(output)?.[0])) +
      BASE_PATH
  }, 600_000)

  afterAll(async () => {
    if (server?.kill('SIGKILL')) await once(server, 'exit')
  })

  test('the manifest lists the routes of other files before any of them was called', async () => {
    const { routes } = JSON.parse((await callerOf(url).send('GET', '/api/holdpost')).body)
    expect(routes.map((route: { method: string }) => route.method).sort()).toEqual([
      'DELETE',
      'PATCH',
      'POST',
      'POST',
      'PUT',
    ])
  })

  frameworkContract(async () => {
    database.exec('DELETE FROM effects; DELETE FROM notes; DELETE FROM holdpost_receipts')
    const effects = async () =>
      database.prepare('SELECT text FROM effects ORDER BY position').pluck().all() as string[]
    const caller = callerOf(url)
    const batch = (operations, changes) =>
      caller.batch(
        operations.map((it) => ({ ...it, url: BASE_PATH + it.url })),
        changes,
      )
    const gzipped = (json, bytes) => caller.gzipped(json.replaceAll('"url":"', `"url":"${BASE_PATH}`), bytes)
    return { ...caller, batch, gzipped, effects }
  })

  test('a stream arrives before it ends, and a copy gets the stored reply', async () => {
    const response = await fetch(`${url}/api/chat`, {
      method: 'POST',
      headers: { authorization: 'Bearer ann', ...key('chat') },
    })
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
    expect((await reader.read()).value).toBe('one')
    expect(summary(await callerOf(url).send('POST', '/api/chat', undefined, key('chat')))).toBe(
      '201 replayed',
    )
    await reader.cancel()
  })
})
