import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { callerOf, gatewayFor, gist, heldAnswer, json, page, redirect, rig } from './rig.js'

test('a try is forwarded once, and a copy gets its result', async () => {
  const { app, gateway } = await rig()
  app.next.push(json(201, { id: 7 }, { etag: '"1"', 'holdpost-receipt': '5', 'holdpost-result': 'first' }))
  const write = { url: '/api/jobs/?a=b%20c', body: '{"text":"é"}', headers: { 'holdpost-user': 'ann' } }
  const [first, copy] = [await gateway.write(write), await gateway.write(write)]
  expect([gist(first), gist(copy)]).toEqual(['201 first', '201 replayed'])
  expect(copy).toMatchObject({
    body: '{"id":7}',
    headers: { etag: '"1"', 'content-type': 'application/json' },
  })
  expect(Object.keys({ ...first.headers, ...copy.headers }).join()).not.toMatch(/receipt|idempotent/)
  expect(app.writes).toMatchObject([
    { url: write.url, body: write.body, headers: { 'idempotency-key': '"k"' } },
  ])
  expect(Object.keys(app.writes[0].headers).join()).not.toContain('holdpost')
})

test('of twenty copies at once, one is forwarded and all get its result', async () => {
  const { app, gateway } = await rig()
  const copies = await Promise.all(Array.from({ length: 20 }, () => gateway.write()))
  expect(copies.map(gist).sort()).toEqual(['201 first', ...Array(19).fill('201 replayed')])
  expect(app.writes).toHaveLength(1)
})

test('a try goes on when its caller leaves', async () => {
  const { app, gateway } = await rig()
  const held = heldAnswer()
  app.next.push(held.script)
  const leaving = gateway
    .begin('POST', '/api/jobs/', gateway.named({}))
    .on('error', () => {})
    .end('{}')
  await until(() => app.writes.length)
  leaving.destroy()
  await gateway.send('GET', '/api/holdpost')
  held.release()
  expect(await gateway.write()).toMatchObject({ status: 201, body: '{"id":"held"}' })
  expect(app.writes).toHaveLength(1)
})

test.each([500, 401, 204])(
  'a %i is a result, and only the next try reaches the app again',
  async (status) => {
    const { app, gateway } = await rig()
    app.next.push(json(status))
    const heard = [
      await gateway.write(),
      await gateway.write(),
      await gateway.write({ try: 3, body: '{"a":1}' }),
    ]
    heard.push(await gateway.write(), await gateway.write({ try: 2 }), await gateway.write({ try: 3 }))
    expect(heard.map(gist)).toEqual([
      ...[`${status} first`, `${status} replayed`, '201 first'],
      ...[`${status} replayed`, '410 outcome-unknown', '422 key-reused'],
    ])
    expect(app.writes).toHaveLength(2)
  },
)

test('a cancel closes the key, and gives the result of every try', async () => {
  const { app, gateway } = await rig()
  app.next.push(json(500), json(429))
  await gateway.write()
  await gateway.write({ try: 2 })
  const { result, tries } = await gateway.cancel({ try: 3 })
  expect([result, tries[1], tries[2]].map(gist)).toEqual([
    '410 replayed cancelled',
    '500 replayed',
    '429 replayed',
  ])
  expect(gist((await gateway.cancel({ try: 2 })).result)).toBe('429 replayed')
  expect(gist(await gateway.write({ try: 3 }))).toBe('410 replayed cancelled')
  expect(app.writes).toHaveLength(2)
})

test('a cancel that names no try is never called cancelled', async () => {
  const { gateway } = await rig()
  const { results } = JSON.parse((await gateway.post({ cancel: { key: '"k"' } })).body)
  expect(results.map(gist)).toEqual(['410 outcome-unknown'])
})

test('trap: a try that was sent to another store is not forwarded', async () => {
  const { app, gateway } = await rig()
  await gateway.write()
  const other = callerOf((await gatewayFor(app.url)).url, gateway.storeId)
  const heard = [await other.write(), ...(await other.batch([{ key: 'k' }])), (await other.cancel()).result]
  expect(heard.map(gist)).toEqual(Array(3).fill('410 outcome-unknown'))
  expect(app.writes).toHaveLength(1)
})

test('trap: a try on a route that is no longer listed is still forwarded only once', async () => {
  const { app, gateway } = await rig()
  await gateway.write()
  await gateway.close()
  const later = await gatewayFor(app.url, {
    database: gateway.database,
    routes: ['--route', 'POST /api/photos/'],
  })
  const heard = [await later.write(), await later.write({ key: 'new' }), await later.write({ key: 'new' })]
  expect(heard.map(gist)).toEqual(['201 replayed', '201 first', '201 replayed'])
  expect(app.writes).toHaveLength(2)
})

test('a read that names a try is refused, and its answer is not stored', async () => {
  const { app, gateway } = await rig()
  expect(gist(await gateway.send('GET', '/large.zip', gateway.named({})))).toBe('400 malformed-header')
  expect(app.reads).toEqual([])
})

test.each([
  ['gzip', gzipSync],
  ['br', brotliCompressSync],
  ['deflate', deflateSync],
])('trap: an answer in %s keeps its id, alone, replayed and in a batch', async (encoding, pack) => {
  const { app, gateway } = await rig()
  const headers = { 'content-type': 'application/json', 'content-encoding': encoding }
  app.write = (response) => response.writeHead(201, headers).end(pack('{"id":7}'))
  for (const heard of [await gateway.write(), await gateway.write(), ...(await gateway.batch([{}]))]) {
    expect([heard?.body, heard?.headers['content-encoding']]).toEqual(['{"id":7}', undefined])
  }
  app.write = (response) => response.writeHead(204, headers).end()
  expect(gist(await gateway.write({ key: 'empty' }))).toBe('204 first')
})

test('trap: a 308 to another listed route is followed, and its copy is no reuse of the key', async () => {
  const { app, gateway } = await rig()
  app.next.push(redirect(308, `${gateway.url}/api/jobs/?v=2`))
  const write = { url: '/api/old-jobs/', body: JSON.stringify('x'.repeat(600_000)) }
  expect([await gateway.write(write), await gateway.write(write)].map(gist)).toEqual([
    '201 first',
    '201 replayed',
  ])
  expect(app.writes.map(({ url, body }) => [url, body === write.body])).toEqual([
    ['/api/old-jobs/', true],
    ['/api/jobs/?v=2', true],
  ])
})

test('a try on a route that is off the list follows a 308 that only mends its last slash', async () => {
  const { app, gateway } = await rig()
  const usual = app.write
  app.write = (...heard) => (app.writes.length === 1 ? redirect(308, '/api/dropped/') : usual)(...heard)
  expect(gist(await gateway.send('POST', '/api/dropped', gateway.named({}), '{}'))).toBe('201 first')
  expect(app.writes.map(({ url }) => url)).toEqual(['/api/dropped', '/api/dropped/'])
})

test.each([
  [302, '/api/jobs/?a'],
  [303, '/login'],
  [307, '/api/unlisted/'],
  [307, '/api/jobs/'],
  [308, '//other.test/api/old-jobs/'],
])('a %i to %s is wrapped, and not followed', async (status, location) => {
  const { app, gateway } = await rig()
  app.write = redirect(status, location)
  for (const heard of [await gateway.write(), await gateway.write()]) {
    expect(heard).toMatchObject({ status: 207, headers: { location, 'holdpost-redirect': String(status) } })
  }
  expect(app.writes).toHaveLength(1)
})

test('a chain of 307s without an end is given up', async () => {
  const { app, gateway } = await rig()
  app.write = (response, seen) => redirect(307, `?n=${app.writes.length}`)(response, seen)
  expect((await gateway.write()).headers['holdpost-redirect']).toBe('307')
  expect(app.writes).toHaveLength(6)
})

test.each([
  ['hangs', () => {}],
  ['hangs in its body', (response) => response.writeHead(201, { 'content-length': 9 }).write('{')],
  ['drops the connection', (response) => response.destroy()],
  [
    'cuts its answer',
    (response) => response.writeHead(201, { 'content-length': 9 }).write('{', () => response.destroy()),
  ],
])('trap: an app that %s leaves no-answer, and nothing running', async (_, script) => {
  const { app, gateway } = await rig({ flags: ['--timeout', '2'] })
  app.next.push(script)
  expect([await gateway.write(), await gateway.write()].map(gist)).toEqual([
    '500 first no-answer',
    '500 replayed no-answer',
  ])
  expect(app.writes).toHaveLength(1)
})

test.each(['content-length', 'transfer-encoding'])(
  'trap: an upload with a %s that is cut stores and forwards nothing',
  async (name) => {
    const { app, gateway } = await rig()
    const body = Buffer.alloc(1_000_000, 'a')
    const framing = { [name]: name === 'content-length' ? String(body.length) : 'chunked' }
    const upload = gateway
      .begin('POST', '/api/photos/', { ...gateway.named({}), ...framing })
      .on('error', () => {})
    await new Promise((resolve) => upload.write(body.subarray(0, 600_000), resolve))
    await until(() => app.reads.length)
    upload.destroy()
    await expect.poll(() => gateway.events).toMatchObject([{ problem: 'incomplete-body' }])
    expect(gist(await gateway.write({ url: '/api/photos/', body, headers: framing }))).toBe('201 first')
    expect(app.writes.map((seen) => [seen.body.length, seen.headers['content-length']])).toEqual([
      [1_000_000, '1000000'],
    ])
  },
)

test('an answer that is too large to store is no-answer, and names the flag', async () => {
  const { app, gateway } = await rig({ flags: ['--max-answer', '1'] })
  app.next.push((response) =>
    response
      .writeHead(201, { 'content-type': 'application/json', 'content-encoding': 'gzip' })
      .end(gzipSync(Buffer.alloc(2_000_000))),
  )
  const heard = await gateway.write()
  expect([gist(heard), gist(await gateway.write())]).toEqual([
    '500 first no-answer',
    '500 replayed no-answer',
  ])
  for (const words of [heard.body, gateway.warnings()]) expect(words).toContain('--max-answer')
})

test('a body past the limit is refused, at once if it says so', async () => {
  const { app, gateway } = await rig({ flags: ['--max-body', '1'] })
  const declared = gateway.begin('POST', '/api/photos/', {
    ...gateway.named({}),
    'content-length': '2000000',
  })
  declared.on('error', () => {}).flushHeaders()
  expect((await once(declared, 'response'))[0].statusCode).toBe(413)
  declared.destroy()
  const headers = { 'transfer-encoding': 'chunked', connection: 'keep-alive' }
  expect(gist(await gateway.write({ body: Buffer.alloc(5_000_000), headers }))).toBe('413 too-large')
  expect(app.writes).toEqual([])
})

test.each([
  { 'holdpost-try': 'store' },
  { 'holdpost-try': 'store/0' },
  { 'holdpost-try': '' },
  { 'idempotency-key': '' },
  { 'holdpost-send': 'phone' },
])('%j is malformed, and is not passed through', async (headers) => {
  const { app, gateway } = await rig()
  expect(gist(await gateway.write({ headers }))).toBe('400 malformed-header')
  expect(app.writes).toEqual([])
})

test.each([[[]], [['--no-users']]])(
  'with %j, an app that is down leaves no result, and shows in the manifest',
  async (flags) => {
    const { app, gateway } = await rig({ flags })
    await app.stop()
    const refused = await gateway.write()
    expect([gist(refused), refused.headers['retry-after']]).toEqual(['503 busy', '1'])
    expect((await gateway.send('GET', '/api/holdpost?probe=1')).status).toBe(503)
    expect(gateway.warnings()).toContain('--upstream')
    await app.restart()
    expect(gist(await gateway.write())).toBe('201 first')
  },
)

test('the manifest needs no sign-in, and shows released clients a plain server', async () => {
  const { gateway } = await rig({
    routes: ['--batch', 'PUT /a/:id', '--route', 'PUT /a/all'],
    flags: ['--endpoint', '/sync'],
  })
  const { status, headers, body } = await gateway.send('GET', '/sync?probe=n', { cookie: '' })
  expect([status, headers['cache-control']]).toEqual([200, 'no-store'])
  const routes = [
    { method: 'PUT', path: '/a/all', batch: false, lastWriteWins: false },
    { method: 'PUT', path: '/a/:id', batch: true, lastWriteWins: false },
  ]
  const limits = { operations: 500, bytes: 4 * 1024 * 1024 }
  expect(JSON.parse(body)).toEqual({
    holdpost: 1,
    probe: 'n',
    routes: [],
    limits,
    gzip: true,
    gateway: { store: gateway.storeId, routes },
  })
})

test('a credential reaches the first caller, and is never stored', async () => {
  const { app, gateway } = await rig()
  app.next.push(json(201, {}, { 'set-cookie': 'session=SECRET; Path=/', 'access-token': 'SECRET' }))
  const write = {
    url: '/api/jobs/?token=SECRET',
    body: '"SECRET"',
    headers: { authorization: 'Bearer SECRET' },
  }
  expect((await gateway.write(write)).headers).toMatchObject({
    'set-cookie': ['session=SECRET; Path=/'],
    'access-token': 'SECRET',
  })
  expect(JSON.stringify(await gateway.write(write))).not.toContain('SECRET')
  await gateway.close()
  expect(readFileSync(gateway.database, 'latin1')).toContain('application/json')
  expect(readFileSync(gateway.database, 'latin1')).not.toContain('SECRET')
})

test("a web page is a result like any other, which is the client's to judge", async () => {
  const { app, gateway } = await rig()
  app.next.push(page())
  const heard = await gateway.write()
  expect([gist(heard), heard.headers.location, heard.body]).toEqual([
    '200 first',
    undefined,
    '<!doctype html><title>A page</title>',
  ])
})
