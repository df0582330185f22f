/** The edges of each limit, and what a server says of its app's own mistakes. */
import { createHoldpostServer } from 'holdpost/server'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { MemoryReceiptStore } from '../simulation/servers/memory-store.js'
import { DAY_MS, MINUTE_MS, startApp } from './app.js'
import { entry, gate, key, summary } from './caller.js'

/** `POST /api/do` does as `script` says, on a store in memory. */
function appWith(script = (_context, _request) => ({}), options = {}, routeOptions = {}, before = undefined) {
  const store = new MemoryReceiptStore()
  const app = startApp({ store }, options, before)
  app.wrap('POST /api/do', script, { batch: true, ...routeOptions })
  const call = (headers = {}, body = undefined) => app.send('POST', '/api/do', body, headers)
  const errors = () => app.events.flatMap(({ error }) => error?.message ?? []).join()
  return { ...app, store, call, errors }
}
const operation = (lane = 0, more = {}) => entry(lane, '', '', { method: 'POST', url: '/api/do', ...more })
const turns = () => new Promise((resolve) => setImmediate(resolve))

describe('the options', () => {
  const create = (options) =>
    createHoldpostServer({ store: new MemoryReceiptStore(), user: () => 'ann', ...options })

  test.each([
    [{ store: {} }, 'needs a `store`'],
    [{ user: 'ann' }, 'needs a `user` function'],
    [{ timeoutMs: '5' }, 'timeoutMs must be a positive number'],
    [{ retentionMs: 0 }, 'retentionMs must be a positive number'],
    [{ limits: { jsonDepth: Number.NaN } }, 'jsonDepth must be'],
    [{ limits: { depth: 1 } }, '"depth" is no limit'],
    [{ timeoutMs: DAY_MS + 1 }, 'at most 86400000'],
    [{ limits: { batchMs: DAY_MS + 1 } }, 'at most 86400000'],
  ])('refuse %o', (options, words) => {
    expect(() => create(options)).toThrow(words)
  })

  test.each([
    ['GET /a', {}, 'Cannot wrap'],
    ['POST ', {}, 'Cannot wrap'],
    ['POST /a', { batched: true }, 'no route option'],
    ['POST /a', { isolation: 'strict' }, 'no isolation level'],
    ['POST /a', { bodyBytes: 0 }, 'bodyBytes must be'],
    ['POST /a', { lastWriteWins: true, revisions: false }, 'cannot have lastWriteWins'],
  ])('of %s refuse %j', (pattern, options, words) => {
    expect(() => create({ timeoutMs: DAY_MS }).wrap(pattern, () => ({}), options)).toThrow(words)
  })

  test.each([['/api/*'], [['/api']]])('refuse the prefix %j', (prefix) => {
    expect(() => create({}).withUserCheck(prefix, () => {})).toThrow('without wildcards')
  })

  test('by default print a failure, and nothing else', async () => {
    const print = vi.spyOn(console, 'error').mockImplementation(() => {})
    onTestFinished(() => print.mockRestore())
    const error = new Error('Broken')
    const app = appWith(({ key }) => (key === 'bad' ? Promise.reject(error) : {}), { onEvent: undefined })
    app.store.prune = () => Promise.reject(error)
    await app.call()
    await app.call(key('bad'))
    expect(print.mock.calls.map(([, what, cause]) => [what, cause])).toEqual([
      ['pruning', error],
      ['POST /api/do', error],
    ])
  })

  test('show in the manifest, where a route that is wrapped again replaces the old one', async () => {
    const app = appWith()
    app.wrap('PUT /api/notes/:name', () => ({}))
    app.wrap('PUT /api/notes/all', () => ({}))
    app.wrap('DELETE /api/notes/:id', () => ({}))
    const endpoint = app.holdpost.endpoint(() => {})
    const manifest = await (await endpoint(new Request('http://app.test/?probe=n'))).json()
    expect(manifest).toEqual({
      holdpost: 1,
      probe: 'n',
      gzip: true,
      limits: { operations: 500, bytes: 4 * 2 ** 20 },
      routes: [
        { method: 'POST', path: '/api/do', batch: true, lastWriteWins: false },
        { method: 'PUT', path: '/api/notes/all', batch: false, lastWriteWins: false },
        { method: 'PUT', path: '/api/notes/:name', batch: false, lastWriteWins: false },
        { method: 'DELETE', path: '/api/notes/:id', batch: false, lastWriteWins: false },
      ],
    })
    expect((await endpoint(new Request('http://app.test/', { method: 'HEAD' }))).status).toBe(200)
  })
})

test.each([
  [null, 'but gave null'],
  ['text', 'but gave text'],
  [{ body: 'a' }, 'the field "body"'],
  [{ status: 199 }, 'the status 199'],
  [{ status: 600 }, 'the status 600'],
  [{ status: 200.5 }, 'the status 200.5'],
  [{ status: 204, json: {} }, 'cannot have a body'],
  [{ stream: new Response() }, '`stream` must be a function'],
])('a handler that returns %o fails', async (reply, words) => {
  const app = appWith(() => reply)
  expect(summary(await app.call())).toBe('500 failed')
  expect(app.errors()).toContain(words)
})

test.each([
  [299, 'ran', true, true],
  [207, 'ran', true, false],
  [300, 'ran', true, false],
  [400, 'refused', true, false],
  [409, 'conflicted', true, false],
  [412, 'conflicted', true, false],
  [429, 'refused', false, false],
  [500, 'failed', false, false],
  [599, 'failed', false, false],
])('a %i is told as %s, stored: %s, and its lane goes on: %s', async (status, type, isStored, goesOn) => {
  const app = appWith(() => ({ status }))
  const [first, second] = await app.batch([operation(), operation()])
  expect([summary(first), !!second]).toEqual([isStored ? `${status} stored` : `${status}`, goesOn])
  expect(app.events[0]).toMatchObject({ type, status, batched: true, user: 'ann', error: undefined })
})

test.each([
  ['{"errors":[]}', true],
  ['{"errors":[1]}', false],
  ['no JSON, but "errors"', true],
])('after a success of %s the lane goes on: %s', async (body, goesOn) => {
  const app = appWith(() => new Response(body))
  expect(!!(await app.batch([operation(), operation()]))[1]).toBe(goesOn)
})

test.each([
  [null, '401 signed-out', ''],
  ['', '401 signed-out', ''],
  [7, '500 failed', 'a value of type number'],
  ['a\0', '500 failed', 'a NUL or a lone surrogate'],
  ['\uD800', '500 failed', 'a NUL or a lone surrogate'],
])('the user %j gets %s', async (id, expected, words) => {
  const app = appWith(undefined, { user: () => id })
  expect(summary(await app.call())).toBe(expected)
  expect(app.errors()).toContain(words)
})

test.each([
  [399, '500 failed'],
  [400, '400 stored'],
])('answerError that gives %i ends in %s', async (status, expected) => {
  const app = appWith(() => Promise.reject(new Error('No')), { answerError: () => ({ status }) })
  expect(summary(await app.call())).toBe(expected)
})

describe('checkRevision', () => {
  const NOW = Date.UTC(2030, 0, 1)
  const check = (current, headers) => {
    const app = appWith(({ checkRevision }) => checkRevision(current) ?? {}, {}, { lastWriteWins: true })
    return app.call(headers).then((seen) => ({ seen, errors: app.errors() }))
  }

  test.each([
    [{ revision: 7 }, { 'if-match': '"6", W/"7"' }, 200, ''],
    [{ revision: '"7"' }, { 'if-match': '7' }, 200, ''],
    [{ revision: 7 }, { 'if-match': '*' }, 200, ''],
    [{ revision: 7 }, { 'if-match': '"6"' }, 412, 'changed elsewhere'],
    [{ revision: 7 }, { 'if-none-match': '"7"' }, 412, 'already exists'],
    [{ revision: 7 }, { 'if-none-match': '"6"' }, 200, ''],
    [null, { 'if-match': '*' }, 412, 'no longer exists'],
    [{ revision: 7 }, { 'if-match': '"6" x' }, 400, 'entity tags'],
    [{ revision: 7 }, { 'if-match': ',' }, 400, 'entity tags'],
    [{ revision: 7, editedAt: NOW - 5 }, { 'holdpost-age': '5' }, 200, ''],
    [{ revision: 7, editedAt: NOW - 5 }, { 'holdpost-age': '6', 'if-match': '*' }, 409, 'edited elsewhere'],
    [{ revision: 7, editedAt: NOW - 5 }, { 'holdpost-age': '6', 'if-match': '"7"' }, 200, ''],
    [{ revision: 7, editedAt: 0 }, { 'holdpost-age': '9'.repeat(15) }, 200, ''],
  ])('of %j under %j gives %i', async (current, headers, status, words) => {
    expect((await check(current, headers)).seen).toMatchObject({
      status,
      body: expect.stringContaining(words),
    })
  })

  test.each([
    [7, 'takes { revision, value }'],
    [{}, 'but got undefined'],
    [{ revision: null }, 'but got null'],
    [{ revision: 'a b' }, 'but got a b'],
    [{ revision: 7, editedAt: Number.NaN }, 'needs `editedAt`'],
  ])('names what is wrong with %o', async (current, words) => {
    expect((await check(current, { 'holdpost-age': '0' })).errors).toContain(words)
  })

  test.each([
    [200, { 'if-match': '"1"' }, {}, '500 unchecked-revision'],
    [200, { 'holdpost-age': '1' }, { lastWriteWins: true }, '500 unchecked-revision'],
    [200, { 'if-none-match': '*' }, {}, '200 stored'],
    [200, { 'if-match': '"1"' }, { revisions: false }, '200 stored'],
    [400, { 'if-match': '"1"' }, {}, '400 stored'],
  ])('left out by a POST that gives %i under %j and %j is %s', async (status, headers, options, expected) => {
    const app = appWith(({ tx }) => void tx.set('a', 1) ?? { status }, {}, options)
    expect(summary(await app.call(headers))).toBe(expected)
  })
})

describe('a limit', () => {
  const FORM = { 'content-type': 'application/x-www-form-urlencoded' }

  test.each([
    ['bodyBytes', { bodyBytes: 3 }, '"a"', '"ab"', 413],
    ['jsonDepth', { jsonDepth: 2 }, '[[],[],"[[\\"["]', '[[[]]]', 400],
    ['jsonValues', { jsonValues: 3 }, '[1,2,"3,4"]', '[1,2,3,4]', 413],
  ])('on %s takes a body at its edge, and none past it', async (_, limits, fits, over, status) => {
    const app = appWith(undefined, { limits })
    expect([(await app.call({}, fits)).status, (await app.call({}, over)).status]).toEqual([200, status])
  })

  test('on values counts a form’s fields as it is read', async () => {
    const app = appWith((_, request) => request.formData().then(() => ({})), { limits: { jsonValues: 2 } })
    expect([(await app.call(FORM, 'a&b&c')).status, (await app.call(FORM, 'a&b&c&d')).status]).toEqual([
      200, 413,
    ])
  })

  test('on keys and URLs holds to the character', async () => {
    const app = appWith()
    const withKey = async (length) => (await app.call(key('k'.repeat(length)))).status
    const withUrl = async (length) =>
      (await app.batch([operation(0, { url: '/api/do?'.padEnd(length, 'x') })]))[0].status
    expect([await withKey(255), await withKey(256), await withUrl(8192), await withUrl(8193)]).toEqual([
      200, 400, 200, 400,
    ])
  })

  test('on operations leaves room for their own fields, however low the others are', async () => {
    const app = appWith(undefined, { limits: { batchOperations: 2, jsonDepth: 1, jsonValues: 1 } })
    expect((await app.batch([operation(), operation()])).map(summary)).toEqual(['200 stored', '200 stored'])
    expect((await app.envelope({ operations: [{ lane: 0 }, { lane: 0 }, { lane: 0 }] })).status).toBe(413)
  })

  test.each([
    ['time', 4999, 0, 2],
    ['time', 5000, 0, 1],
    ['answers', 0, 2000, 2],
    ['answers', 0, 2001, 1],
  ])('on a batch’s %s, after %i ms and %i bytes, lets %i run', async (_, tookMs, bytes, count) => {
    const script = () => app.clock.advance(tookMs) ?? new Response('x'.repeat(bytes))
    const app = appWith(script, { limits: { batchBytes: 2000 } })
    expect((await app.batch([operation(), operation()])).filter(Boolean)).toHaveLength(count)
  })
})

test.each([
  [{ method: 7 }, 'malformed-body'],
  [{ url: 7 }, 'malformed-body'],
  [{ headers: [] }, 'malformed-body'],
  [{ headers: null }, 'malformed-body'],
  [{ body: 7 }, 'malformed-body'],
  [{ follows: '0' }, 'malformed-body'],
  [{ follows: 1 }, 'malformed-body'],
  [{ follows: 0, lane: 1 }, 'malformed-body'],
  [{ headers: {} }, 'malformed-header'],
  [{ headers: { 'idempotency-key': 7 } }, 'malformed-header'],
  [{ url: 'api/do' }, 'not-batchable'],
  [{ url: '/api/do?a#b' }, 'not-batchable'],
  [{ url: '/api/x/../do' }, 'not-batchable'],
  [{ url: '/api/%' }, 'malformed-url'],
])('an operation with %j is %s, and is told of', async (change, problem) => {
  const app = appWith()
  const results = await app.batch([operation(), { ...operation(), ...change }])
  expect(results.map(summary)).toEqual(['200 stored', `400 ${problem}`])
  expect(app.events).toContainEqual(
    expect.objectContaining({ route: 'endpoint', batched: true, durationMs: 0 }),
  )
})

test.each([
  [{ operations: [], cancel: {} }],
  [{ operations: {} }],
  [{ operations: [{ lane: 0 }, { lane: 0.5 }] }],
  [{ operations: [null] }],
  [{ cancel: null }],
  [{ cancel: { key: 'a', send: 7 } }],
  [[]],
])('the envelope %j is malformed', async (envelope) => {
  const app = appWith()
  expect(summary(await app.envelope(envelope))).toBe('400 malformed-body')
  expect(app.events).toMatchObject([
    { type: 'refused', route: 'endpoint', user: 'ann', batched: false, durationMs: 0 },
  ])
})

test.each([
  [32, '<', '>', true, { around: ['<', '>'] }],
  [32, '', '', true, { around: ['', ''] }],
  [31, '<', '>', true, { body: `<${'x'.repeat(31)}>` }],
  [32, '<', '>', 1, { body: `<${'x'.repeat(32)}>` }],
])(
  'a body of %i that comes back in %j and %j, with echo: %j',
  async (length, before, after, echo, expected) => {
    const app = appWith(async (_, request) => new Response(before + (await request.text()) + after))
    const operations = [operation(0, { body: 'x'.repeat(length), headers: { 'content-type': 'text/plain' } })]
    expect(JSON.parse((await app.envelope({ operations, echo })).body).results).toMatchObject([expected])
  },
)

describe('time', () => {
  test('is told in each event, and a late handler is cut off', async () => {
    const app = appWith(({ key }) => (key === 'hangs' ? gate().opened : (app.clock.advance(7) ?? {})))
    await app.call(key('quick'))
    await app.cancel('other')
    const call = app.call(key('hangs'))
    await turns()
    app.clock.advance(10_000)
    expect(summary(await call)).toBe('503 timeout')
    expect(app.events).toMatchObject([
      { type: 'ran', durationMs: 7, key: 'quick', batched: false },
      { type: 'cancelled', durationMs: 0, key: 'other', batched: false },
      { type: 'failed', durationMs: 10_000 },
    ])
  })

  test.each([
    ['alone', 20_000, (app) => app.call()],
    ['in a batch', 15_000, async (app) => (await app.batch([operation()]))[0]],
  ])(
    'to wait for the database %s is %i ms, and a late transaction is given back',
    async (_, waitMs, call) => {
      const app = appWith()
      const [database, rollback, ended] = [gate(), vi.fn(), vi.fn()]
      app.store.begin = vi.fn(() => database.opened.then(() => ({ rollback })))
      call(app).then(ended)
      await turns()
      app.clock.advance(waitMs - 1)
      await turns()
      expect(ended).not.toHaveBeenCalled()
      app.clock.advance(1)
      await expect.poll(() => summary(ended.mock.calls[0]?.[0])).toBe('503 timeout')
      database.open()
      await turns()
      expect([rollback.mock.calls.length, app.store.begin.mock.calls[0][1]]).toEqual([1, 20_000])
    },
  )

  test('for middleware in a batch outlasts a handler’s own limits', async () => {
    const app = appWith(undefined, {}, {}, (router) => router.use('/api/do', () => gate().opened))
    const batch = app.batch([operation()])
    await turns()
    app.clock.advance(26_000)
    expect((await batch)[0].body).toContain('The route took over 26000 ms')
  })
})

describe('pruning', () => {
  function pruning(counts: number[], options = {}) {
    const app = appWith(undefined, options)
    app.store.prune = vi.fn(async () => app.clock.advance(3) ?? counts.shift() ?? 0)
    const stepsAfter = async (durationMs: number, call = () => app.call()) => {
      app.clock.advance(durationMs)
      await call()
      return app.store.prune.mock.calls.length
    }
    return { ...app, stepsAfter }
  }

  test('rests for a minute, unless there is more or the clock was set back', async () => {
    const { stepsAfter, events, store } = pruning([1000, 999])
    const steps = []
    for (const durationMs of [0, 0, MINUTE_MS - 4, 1, -3, -1]) steps.push(await stepsAfter(durationMs))
    expect(steps).toEqual([1, 2, 2, 3, 3, 4])
    expect(store.prune.mock.calls[0]).toEqual([Date.UTC(2030, 0, 1) - 30 * DAY_MS, 1000])
    expect(events.filter(({ type }) => type === 'pruned')).toEqual([
      { type: 'pruned', receipts: 1000, durationMs: 3 },
      { type: 'pruned', receipts: 999, durationMs: 3 },
    ])
  })

  test('follows only traffic that may store a receipt', async () => {
    const { stepsAfter, call, envelope } = pruning([])
    expect(await stepsAfter(0, () => call(key(undefined)))).toBe(0)
    expect(await stepsAfter(0, () => envelope({ operations: [] }, { authorization: undefined }))).toBe(0)
    expect(await stepsAfter(0, () => envelope({ operations: [] }))).toBe(1)
  })

  test('on demand takes all, and nothing where receipts are kept for ever', async () => {
    expect(await pruning([1000, 1000, 5, 9]).holdpost.prune()).toBe(2005)
    expect(await pruning([5], { retentionMs: Infinity }).holdpost.prune()).toBe(0)
  })

  test('that fails is told of, and fails no request', async () => {
    const app = appWith()
    const error = new Error('Locked')
    app.store.prune = async () => app.clock.advance(3) ?? Promise.reject(error)
    expect((await app.call()).status).toBe(200)
    expect(app.events.at(-1)).toEqual({ type: 'prune-failed', error, durationMs: 3 })
  })
})

test('contention asks for a short wait, and stores nothing', async () => {
  const app = appWith(() => Promise.reject(new Error('Deadlock')))
  app.store.faultOf = () => 'contention'
  expect(summary(await app.call())).toBe('503 busy')
})

test.each([
  [
    'a fetched one',
    Object.defineProperty(new Response('a', { headers: { 'content-encoding': 'br' } }), 'url', {
      value: 'x',
    }),
    'a',
    undefined,
  ],
  ['its own', new Response('a', { headers: { 'content-encoding': 'br', etag: '"s"' } }), 'a', 'br'],
  ['one with no body', new Response(null), '', undefined],
  ['no Response', { status: 200 }, '"stored"', undefined],
])('a stream that is %s', async (_, response, body, encoding) => {
  const app = appWith(() => ({ json: 'stored', stream: () => response }))
  const seen = await app.call()
  expect([seen.body, seen.headers['content-encoding'], seen.headers.etag]).toEqual([
    body,
    encoding,
    undefined,
  ])
  expect(app.events.slice(1)).toMatchObject(
    response.body === undefined ? [{ type: 'stream-failed', durationMs: 0 }] : [],
  )
})

test('a key is for one query, in whatever order or spelling, and for no other', async () => {
  const app = appWith()
  const call = async (query) => summary(await app.send('POST', `/api/do${query}`, undefined, key('one')))
  const results = [
    await call('?b=x%20y&a=1'),
    await call('?a=1&b=x+y'),
    await call('?a=2&b=x+y'),
    await call(''),
  ]
  expect(results).toEqual(['200 stored', '200 replayed', '422 key-reused', '422 key-reused'])
})

test('a refusal by the user check is told with its duration', async () => {
  const app = appWith(undefined, { user: () => app.clock.advance(4) ?? 'ann' })
  const handler = app.holdpost.withUserCheck('/', () => new Response())
  await handler(new Request('http://app.test/a', { headers: { 'holdpost-user': 'bob' } }))
  expect(app.events).toMatchObject([{ route: 'checkUser', status: 403, durationMs: 4, batched: false }])
})

test('no timer outlives its request, whether the handler returns or throws', async () => {
  const timers = new Set()
  const setTimer = (callback) => {
    timers.add(callback)
    return () => timers.delete(callback)
  }
  const app = appWith(({ key }) => (key === 'bad' ? Promise.reject(new Error('No')) : {}), { setTimer })
  expect([(await app.call()).status, (await app.call(key('bad'))).status, timers.size]).toEqual([200, 500, 0])
})

test('a cancel that comes after its operation is told as a replay', async () => {
  const app = appWith()
  await app.call(key('one'))
  await app.cancel('one')
  expect(app.events.map(({ type }) => type)).toEqual(['ran', 'replayed'])
})

test('the store is told to lock a path for a condition, and else that it is written', async () => {
  const app = appWith()
  app.wrap('PUT /api/things/:id', ({ checkRevision }) => checkRevision({ revision: 1 }) ?? {})
  const begin = vi.spyOn(app.store, 'begin')
  await app.send('PUT', '/api/things/A', undefined, { 'if-match': '"1"' })
  await app.send('PUT', '/api/things/%41')
  await app.call()
  expect(begin.mock.calls.map(([, , work]) => [work.lockedPath, work.writtenPath])).toEqual([
    ['/api/things/a', undefined],
    [undefined, '/api/things/a'],
    [undefined, undefined],
  ])
})
