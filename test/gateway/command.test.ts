import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { type Flags, readFlags } from '../../src/gateway/command/flags.js'
import { optionsOf } from '../../src/gateway/command/options.js'
import { until } from '../support/until.js'
import { installProgram } from './program.js'
import { gatewayFor, gist, heldAnswer, json, rig, scratchFolder, startApp } from './rig.js'

const parse = (...args: string[]) => optionsOf(readFlags(args) as Flags)
const upstream = ['--upstream', 'http://127.0.0.1:8000']
const valid = [...upstream, '--no-users', '--batch', 'POST /api/jobs/']

test('one command starts it on 127.0.0.1 and a private file, and it logs each write without its secrets', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const gateway = await program.start(app.url)
  const write = {
    url: '/api/jobs/?token=SECRET',
    body: '"SECRET"',
    headers: { authorization: 'Bearer SECRET' },
  }
  app.next.push(json(201, 'SECRET'))
  await gateway.write(write)
  await gateway.batch([{ ...write, key: 'k', headers: {} }])
  await gateway.cancel({ key: 'other' })
  app.me = json(500)
  await gateway.write(write)
  await gateway.write(write)
  expect(await gateway.kill('SIGINT')).toBe(0)
  const line = { type: 'write', method: 'POST', path: '/api/jobs/', key: 'k', try: 1 }
  expect(gateway.lines()).toMatchObject([
    { type: 'listening', url: `http://127.0.0.1:${gateway.lines()[0].port}` },
    { ...line, user: 'ann', status: 201, result: 'first', batched: false, durationMs: expect.any(Number) },
    { ...line, user: 'ann', status: 201, result: 'replayed', batched: true },
    { type: 'cancel', key: 'other', problem: 'cancelled' },
    { type: 'warning', message: expect.stringContaining('--user-url') },
    ...Array(2).fill({ ...line, status: 503, problem: 'busy' }),
    { type: 'stopping' },
    { type: 'stopped' },
  ])
  expect(gateway.output).not.toMatch(/SECRET|session=/)
  expect(statSync(join(program.folder, 'holdpost-gateway.db')).mode & 0o777).toBe(0o600)
})

test('on SIGTERM it finishes its requests, while its successor already serves from the same file', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const old = await program.start(app.url)
  const [held, deserted] = [heldAnswer(), heldAnswer()]
  app.next.push(held.script, deserted.script)
  const first = old.write({ headers: { connection: 'keep-alive' } })
  await until(() => app.writes.length === 1)
  const leaving = old
    .begin('POST', '/api/jobs/', old.named({ key: 'left' }))
    .on('error', () => {})
    .end('{}')
  await until(() => app.writes.length === 2)
  leaving.destroy()
  const exitCode = old.kill('SIGTERM')
  await until(() => old.output.includes('stopping'))
  const successor = await gatewayFor(app.url, {
    database: join(program.folder, 'holdpost-gateway.db'),
    limits: { waitMs: 100 },
  })
  expect(gist(await successor.write())).toBe('409 key-running')
  held.release()
  expect(gist(await first)).toBe('201 first')
  expect(gist(await successor.write({ key: 'left' }))).toBe('409 key-running')
  deserted.release()
  expect(await exitCode).toBe(0)
  expect([await successor.write(), await successor.write({ key: 'left' })].map(gist)).toEqual(
    Array(2).fill('201 replayed'),
  )
})

test('a connection that a browser opened ahead, and never used, does not hold up the end', async () => {
  const limits = { lookUpMs: 3000, batchMs: 3000, answerMs: 3000 }
  const gateway = await gatewayFor((await startApp()).url, { limits })
  const unused = connect(gateway.port, '127.0.0.1').on('error', () => {})
  await once(unused, 'connect')
  await gateway.write()
  await gateway.close()
  expect(gateway.warnings()).toBe('')
})

test('after a kill, a begun try is no-answer, results are kept, and no spooled body is left', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const killed = await program.start(app.url)
  await killed.write({ key: 'done' })
  app.next.push(() => {})
  const upload = { url: '/api/photos/', body: Buffer.alloc(1_000_000) }
  killed.write(upload).catch(() => {})
  await until(() => app.writes.length === 2)
  await killed.kill()
  expect(readdirSync(program.spool)).toEqual([])
  const next = await program.start(app.url)
  expect([await next.write({ key: 'done' }), await next.write(upload)].map(gist)).toEqual([
    '201 replayed',
    '500 replayed no-answer',
  ])
  expect(app.writes).toHaveLength(2)
  expect(readdirSync(join(program.folder, 'holdpost-gateway.db-processes'))).toHaveLength(1)
})

test.each([
  [[...valid, '--prot', '1'], '--prot is no flag'],
  [[...valid, '--port'], '--port'],
  [[...valid, '--port', '80a'], '--port must be a number'],
  [[...valid, '--host', ''], '--host is empty'],
  [[...valid, '--batch', 'POST', '/api/x/'], 'in quotes'],
  [[...valid, '--batch', 'PATCH /api/jobs/<int:pk>/'], 'with :name for a segment'],
  [[...valid, '--route', '/api/jobs/'], 'is no pattern'],
  [[...valid, '--route', 'POST /api/*'], 'is no pattern'],
  [[...valid, '--route', 'POST /api/jobs/'], 'both a --route and a --batch'],
  [[...valid, '--route', 'POST /api/:kind'], 'another --endpoint'],
  [[...valid, '--user-url', '/me'], 'either --user-url'],
  [[...valid, '--upstream', 'localhost:8000'], "your app's origin"],
  [[...valid, '--upstream', 'http://127.0.0.1:8000/api'], 'with no path'],
  [[...valid, '--origin', '*'], 'no path or wildcard'],
  [[...valid, '--origin', 'https://a.test/app'], 'no path or wildcard'],
  [[...valid, '--endpoint', 'holdpost'], '--endpoint must be a path'],
  [[...valid, '--database', 'mysql://a:b@c/d'], 'postgres://'],
  [[...valid, '--database', ':memory:'], 'SQLite file'],
  [[...valid, '--max-body', '10MB'], 'a number of MiB'],
  [[...valid, '--config', 'missing.json'], 'Cannot read --config'],
  [[...upstream, '--batch', 'POST /a'], 'either --user-url'],
  [[...upstream, '--batch', 'POST /a', '--user-url', '//other.test/me'], 'a path on --upstream'],
  [[...upstream, '--no-users'], "List your app's writes"],
  [[], '--upstream'],
])('%j is refused with the fix', (args, words) => {
  expect(() => parse(...args)).toThrow(words)
})

test.each(['utf8', 'utf16le'] as const)(
  'a config file in %s with a BOM and CRLF is read, and flags win over it',
  async (encoding) => {
    const folder = await scratchFolder()
    const config = {
      upstream: upstream[1],
      'user-url': '/me',
      maxBody: 2,
      port: 1,
      batch: ['POST /a'],
      database: 'data/gateway.db',
    }
    writeFileSync(
      join(folder, 'gateway.json'),
      `\uFEFF${JSON.stringify(config, null, 2).replaceAll('\n', '\r\n')}`,
      encoding,
    )
    const flags = [
      '--user-url',
      '/me',
      '--max-body',
      '2',
      '--batch',
      'POST /a',
      '--database',
      join(folder, 'data/gateway.db'),
    ]
    expect(parse('--port', '2', '--config', join(folder, 'gateway.json'))).toEqual(
      parse(...upstream, ...flags, '--port', '2'),
    )
  },
)

test.each([
  ['{"routes":[]}', /"routes" in .* is no setting. Use upstream, user-url/],
  ['{"batch":[1]}', /must be a list of strings/],
  ['{"no-users":"false"}', /must be true or false/],
  ['{"port":null}', /must be a string or a number/],
  ['{"port":1,}', /is not JSON at position 10/],
  ['{"database":SECRET}', /is not JSON\. It may hold no comment/],
  ['[]', /one JSON object/],
])('the config %s is refused', async (text, words) => {
  const file = join(await scratchFolder(), 'gateway.json')
  writeFileSync(file, text)
  expect(() => parse(...valid, '--config', file)).toThrow(words)
})

test('a port in use, and a database that is none, stop it with the fix', async () => {
  const { app, gateway } = await rig()
  await expect(gatewayFor(app.url, { flags: ['--port', String(gateway.port)] })).rejects.toThrow(
    'give another --port',
  )
  const folder = await scratchFolder()
  writeFileSync(join(folder, 'notes.txt'), 'Not a database. '.repeat(20))
  mkdirSync(join(folder, 'folder'))
  for (const name of ['notes.txt', 'folder']) {
    await expect(gatewayFor(app.url, { database: join(folder, name) })).rejects.toThrow(
      /Cannot use .* Check --database/,
    )
  }
})

test('without a driver it says what to install, and the other commands still run', async () => {
  const [app, program] = [await startApp(), await installProgram({ hasDrivers: false })]
  const start = ['gateway', ...valid, '--upstream', app.url, '--port', '0']
  for (const [args, code, words] of [
    [start, 2, 'npm install holdpost better-sqlite3'],
    [[...start, '--database', app.url.replace('http', 'postgres')], 2, 'npm install holdpost pg'],
    [['gateway', '--help'], 0, '--user-url'],
    [['check', '--help'], 0, '--endpoint'],
    [['chaos', '--help'], 0, '--only'],
  ] as const) {
    const running = program.run([...args])
    expect([await running.exitCode, running.output]).toEqual([code, expect.stringContaining(words)])
  }
  expect(existsSync(join(program.folder, 'holdpost-gateway.db'))).toBe(false)
})
