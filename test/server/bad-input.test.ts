import fc from 'fast-check'
import { createHoldpostServer } from 'holdpost/server'
import { createSqliteStore } from 'holdpost/server/sqlite'
import { expect, test } from 'vitest'
import { DepthGuard } from '../../src/server/core/json.js'
import { startApp } from './app.js'
import { entry, key, summary } from './caller.js'
import { openSqlite } from './databases.js'

test.each([
  ['idempotency-key', 'k'.repeat(256)],
  ['idempotency-key', ''],
  ['idempotency-key', '""'],
  ['idempotency-key', '"open'],
  ['idempotency-key', 'one, two'],
  ['idempotency-key', 'clé'],
  ['holdpost-send', 'phone'],
  ['holdpost-send', 'phone/-1'],
  ['holdpost-send', `phone/${'9'.repeat(16)}`],
  ['holdpost-age', '-5'],
  ['holdpost-age', '1e9'],
  ['holdpost-user', '%E0'],
  ['if-match', '"1'],
  ['if-match', ''],
  ['if-none-match', '"1" x'],
])('%s: %j is refused by name', async (name, value) => {
  const app = startApp(await openSqlite())
  const seen = await app.put('1', 'a', { [name]: value })
  expect(summary(seen)).toBe('400 malformed-header')
  expect(JSON.parse(seen.body).detail).toContain(name)
  expect(await app.effects()).toEqual([])
})

test('input at the limits is taken, and just past them refused', async () => {
  const app = startApp(await openSqlite(), { limits: { bodyBytes: 40, jsonDepth: 3, batchOperations: 2 } })
  app.route('any', () => ({}))
  app.route('roomy', () => ({}), { bodyBytes: 41 })
  const post = async (name: string, body: string) => summary(await app.send('POST', `/api/${name}`, body))
  expect(summary(await app.put('1', 'a', key(`"${'k'.repeat(255)}"`)))).toBe('200 stored')
  expect(await post('any', '1'.repeat(40))).toBe('200 stored')
  expect(await post('any', '1'.repeat(41))).toBe('413 too-large')
  expect(await post('roomy', '1'.repeat(41))).toBe('200 stored')
  expect(await post('any', '[[["\\"[[[", "\\\\"]],[[]]]')).toBe('200 stored')
  expect(await post('any', '["\\\\",[[[]]]]')).toBe('400 malformed-body')
  const results = await app.batch([entry(0, '1', 'x'.repeat(40)), entry(1, '2', 'a')])
  expect(results.map(summary)).toEqual(['413 too-large', '200 stored'])
  const three = [0, 1, 2].map((lane) => entry(lane, '1', 'a'))
  expect(summary(await app.envelope({ operations: three }))).toBe('413 too-large')
})

test('a body that does not parse gets 400, not a 500 that would be retried for ever', async () => {
  const app = startApp(await openSqlite())
  app.route('form', async (_, request) => ({ json: [...(await request.formData()).keys()] }))
  const typed = (type: string) => ({ 'content-type': type })
  expect(summary(await app.send('PUT', '/api/notes/1', '{"text":'))).toBe('400 malformed-body')
  expect(
    summary(await app.send('PUT', '/api/notes/1', Uint8Array.of(34, 255, 34), typed('application/json'))),
  ).toBe('400 malformed-body')
  expect(summary(await app.send('PUT', '/api/notes/1', 'a', typed('text/plain')))).toBe(
    '400 malformed-body stored',
  )
  expect(summary(await app.send('POST', '/api/form', 'a', typed('multipart/form-data; boundary=b')))).toBe(
    '400 malformed-body stored',
  )
  expect(summary(await app.put('%E0', 'a'))).toBe('400 malformed-url')
  expect(await app.effects()).toEqual([])
})

test.each([
  ['PUT', '/api/notes/1', ' ', {}, 413, 11],
  ['PUT', '/api/notes/1', ' ', { 'content-length': '10001' }, 413, 0],
  ['PUT', '/api/notes/1', '[', {}, 400, 1],
  ['PUT', '/api/notes/1', ' ', key('k'.repeat(256)), 400, 0],
  ['POST', '/api/holdpost', ' ', {}, 413, 11],
  ['POST', '/api/holdpost', '[', {}, 400, 1],
])('an endless body to %s %s of %j is left unread', async (method, path, filler, more, status, chunks) => {
  const app = startApp(await openSqlite(), { limits: { bodyBytes: 10_000, batchBytes: 10_000 } })
  let pulled = 0
  const pull = (controller: ReadableStreamDefaultController) => {
    pulled++
    controller.enqueue(Buffer.alloc(1000, filler))
  }
  const headers = { authorization: 'Bearer ann', 'content-type': 'application/json', ...more }
  const init = { method, headers, body: new ReadableStream({ pull }, { highWaterMark: 0 }), duplex: 'half' }
  expect((await app.router.request(path, init)).status).toBe(status)
  expect(pulled).toBe(chunks)
})

test('a malformed envelope is refused whole', async () => {
  const app = startApp(await openSqlite())
  const good = entry(0, '1', 'a')
  for (const envelope of [
    null,
    [],
    {},
    { operations: {} },
    { operations: [good, null] },
    { operations: [good, { ...good, lane: '0' }] },
    { operations: [good], cancel: { key: 'k' } },
    { cancel: null },
    { cancel: { key: 'k', send: 1 } },
  ]) {
    expect(summary(await app.envelope(envelope))).toBe('400 malformed-body')
  }
  const asForm = { 'content-type': 'text/plain' }
  expect(summary(await app.envelope({ operations: [good] }, asForm))).toBe('415 unsupported-type')
  expect(summary(await app.send('DELETE', '/api/holdpost'))).toBe('405 wrong-method')
  expect(await app.effects()).toEqual([])
})

test('a malformed operation gets a 4xx of its own', async () => {
  const app = startApp(await openSqlite())
  const faults = [
    { headers: {} },
    { headers: key('a\r\nauthorization: Bearer bob') },
    { headers: key('🙂') },
    { body: { text: 'a' } },
    { url: '/api/notes/%E0' },
    { url: `/api/notes/${'a'.repeat(9000)}` },
    { method: 'GET' },
    ...[0, -1, 0.5, 99].map((follows) => ({ follows })),
  ]
  const bad = faults.map((fault, index) => ({ ...entry(index + 1, '1', 'bad'), ...fault }))
  const results = await app.batch([entry(0, '1', 'good'), ...bad])
  expect(results.map((result) => result?.status)).toEqual([200, ...faults.map(() => 400)])
  expect(await app.effects()).toEqual(['good'])
})

test('no value in any field of an operation gives a 5xx or fails its neighbour', async () => {
  const app = startApp(await openSqlite())
  const anything = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string({ unit: 'binary' }))
  const header = fc.constantFrom(
    'if-match',
    'content-type',
    'idempotency-key',
    'holdpost-send',
    'holdpost-age',
  )
  const fault = fc.oneof(
    fc.dictionary(fc.constantFrom('method', 'url', 'headers', 'follows'), anything, { minKeys: 1 }),
    fc.string({ unit: 'grapheme-ascii' }).map((rest) => ({ url: `/api/notes/${rest}` })),
    fc
      .dictionary(header, anything)
      .map((headers) => ({ headers: { ...entry(0, '', '').headers, ...headers } })),
  )
  await fc.assert(
    fc.asyncProperty(fault, async (changes) => {
      const [bad, good] = await app.batch([{ ...entry(0, '1', 'a'), ...changes }, entry(1, '2', 'b')])
      expect(bad?.status).toBeLessThan(500)
      expect(good?.status).toBe(200)
    }),
    { numRuns: 300 },
  )
})

test('mistakes in set-up are named', async () => {
  const { store } = await openSqlite()
  const user = () => 'ann'
  expect(() => createHoldpostServer({ store } as never)).toThrow('`user`')
  expect(() => createHoldpostServer({ user } as never)).toThrow('`store`')
  expect(() => createHoldpostServer({ store, user, retentionMs: 0 })).toThrow('retentionMs')
  expect(() => createHoldpostServer({ store, user, limits: { bodyBytes: Number.NaN } })).toThrow('bodyBytes')
  expect(() => createSqliteStore({} as never)).toThrow('`path`')
  for (const pattern of ['GET /notes', 'PUT notes', 'PUT /notes/*', 'PUT /notes/:id?', 'PUT /a//b']) {
    expect(() => createHoldpostServer({ store, user }).wrap(pattern as never, () => ({}))).toThrow(pattern)
  }
})

test('mistakes in a route are named, and commit nothing', async () => {
  const app = startApp(await openSqlite(), {}, (router) =>
    router.use('/api/notes/*', (c, next) => c.req.json().then(next)),
  )
  app.route('nothing', () => undefined as never)
  app.route('bare', () => ({ id: 1 }) as never)
  const misplaced = app.holdpost.wrap('POST /orders', () => ({}))
  app.router.post('/api/orders', (c) => misplaced(c.req.raw))
  await app.send('POST', '/api/nothing')
  await app.send('POST', '/api/bare')
  await app.put('1', 'a')
  expect(app.events.map((event) => 'error' in event && String(event.error))).toEqual([
    expect.stringContaining('gave undefined'),
    expect.stringContaining('the field "id"'),
    expect.stringContaining('request.clone()'),
  ])
  expect((await app.send('POST', '/api/orders')).body).toContain('wrapped as POST /orders')
  expect(await app.effects()).toEqual([])
})

test('nesting is measured exactly, wherever the chunks are cut', () => {
  const depthOf = (value: unknown): number =>
    typeof value === 'object' && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0
  const stringUnit = fc.constantFrom('"', '\\', '[', ']', '{', '}', 'ü')
  fc.assert(
    fc.property(fc.array(fc.jsonValue({ stringUnit })), fc.integer({ min: 1, max: 9 }), (value, size) => {
      const bytes = Buffer.from(JSON.stringify(value))
      const feed = (limit: number) => () => {
        const guard = new DepthGuard(limit)
        for (let start = 0; start < bytes.length; start += size)
          guard.add(bytes.subarray(start, start + size))
      }
      expect(feed(depthOf(value))).not.toThrow()
      expect(feed(depthOf(value) - 1)).toThrow('nested deeper')
    }),
  )
})
