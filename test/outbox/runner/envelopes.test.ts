/** How writes are packed for a Holdpost server, and what each of its answers means. */
import { readEntity } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { landedOn, MINUTE } from '../memory-rig.js'
import { json, later, portsRig, status } from '../ports-rig.js'

const STORED = { 'holdpost-receipt': '1234' }
const ok = (more = {}) => ({ status: 200, headers: STORED, ...more })
const problem = (name: string, code: number) =>
  json({ type: `urn:holdpost:problem:${name}`, detail: name }, code)
const route = (method: string) => ({ method, path: '/notes/:id', batch: true, lastWriteWins: true })

/** A scripted endpoint. The outbox is paused until `drain`. */
function endpointRig(manifest = {}, options = {}) {
  const rig = portsRig({ endpoint: '/holdpost', ...options })
  const server = {
    probe: (nonce) =>
      json({
        holdpost: 1,
        probe: nonce,
        routes: ['PUT', 'POST'].map(route),
        limits: { operations: 500, bytes: 2 ** 22 },
        ...manifest,
      }),
    envelope: ({ operations }) => json({ results: operations.map(() => ok()) }),
    single: (_) => status(200, STORED),
  }
  rig.answer = (request) => {
    const { pathname, searchParams } = new URL(request.url)
    if (pathname !== '/holdpost') return server.single(request)
    return request.method === 'GET'
      ? server.probe(searchParams.get('probe'))
      : server.envelope(JSON.parse(request.body))
  }
  const tab = rig.open()
  tab.outbox.pause()
  return {
    rig,
    server,
    ...tab,
    /** Queues `count` PUTs, each in a lane of its own unless `lane` names one. */
    fill: (count: number, body: unknown = {}, lane?: string) =>
      Promise.all(Array.from({ length: count }, (_, at) => tab.send('PUT', `/notes/${lane ?? at}`, body))),
    drain(durationMs = 0) {
      tab.outbox.resume()
      return rig.elapse(durationMs)
    },
    /** How many writes each request carried. */
    sizes: () =>
      rig
        .writes()
        .map(({ url, body }) => (url.includes('/holdpost') ? JSON.parse(body).operations?.length : 1)),
  }
}

test('an envelope numbers its lanes, links its chains and dates its edits', async () => {
  const { rig, send, drain, outbox } = endpointRig()
  await send('PUT', '/notes/a?x=1', 1, { baseRevision: '"1"' })
  await send('PUT', '/notes/a?x=1', 2, { baseRevision: '"1"' })
  await send('PUT', '/notes/b', undefined, { onConflict: 'last-write-wins' })
  await rig.elapse(700)
  await drain()
  const { operations, echo } = JSON.parse(rig.writes()[0].body)
  expect(echo).toBe(true)
  expect(operations.map(({ lane, url, body, follows }) => [lane, url, body, follows])).toEqual([
    [0, '/notes/a?x=1', '1', undefined],
    [0, '/notes/a?x=1', '2', 0],
    [1, '/notes/b', undefined, undefined],
  ])
  expect(operations.map(({ headers }) => headers['holdpost-send'].split('/')[1]).join()).toBe('1,2,3')
  expect(operations.map(({ headers }) => headers['holdpost-age']).join()).toBe(',,700')
  expect((await outbox.receipts())[0].committedAt).toBe(1234)
})

test('a write that goes again after a slow 404 is older by that time', async () => {
  const { rig, server, send, drain } = endpointRig()
  const late = later()
  server.single = () => (rig.writes().length > 1 ? status(200, STORED) : late.promise)
  await send('PUT', '/notes/a', 1, { onConflict: 'last-write-wins' })
  await drain(9000)
  late.give(status(404))
  await rig.elapse(0)
  expect(rig.writes().map(({ headers }) => headers['holdpost-age'])).toEqual(['0', '9000'])
})

test('a result’s body may be text, bytes, an echo or nothing', async () => {
  const { server, fill, drain, outbox } = endpointRig()
  const results = [{ body: 'text' }, { body: '/w==', encoding: 'base64' }, { around: ['{"id":7,', '}'] }, {}]
  server.envelope = () => json({ results: results.map(ok) })
  await fill(4, { a: 1 })
  await drain()
  const bodies = (await outbox.receipts()).map(({ response }) => response.body)
  expect(bodies).toEqual(['text', Uint8Array.of(255).buffer, '{"id":7,"a":1}', ''])
})

test.each([
  ['bytes', Uint8Array.of(255), {}],
  ['a large body', 'x'.repeat(40_000), {}],
  ['a header of its own', {}, { headers: { 'x-own': '1' } }],
  ['a stream', {}, { stream: true }],
  ['a task', {}, { task: true }],
  ['a route that is not wrapped', {}, { method: 'PATCH' }],
  ['another origin', {}, { url: 'http://other.test/notes/odd' }],
])('a write with %s goes alone', async (_, body, more) => {
  const { fill, send, drain, sizes } = endpointRig()
  await fill(2)
  await send('PUT', '/notes/odd', body, more)
  await drain()
  expect(sizes()).toEqual([2, 1])
})

test.each([
  ['the server’s count', { operations: 3, bytes: 1e6 }, [3, 3, 1]],
  ['half the server’s size', { operations: 500, bytes: 2 * 2 * 402 }, [2, 2, 2, 1]],
  ['it, to the byte', { operations: 500, bytes: 2 * 3 * 402 - 2 }, [2, 2, 2, 1]],
])('a batch keeps to %s', async (_, limits, expected) => {
  const { fill, drain, sizes } = endpointRig({ limits })
  await fill(7)
  await drain()
  expect(sizes()).toEqual(expected)
})

test('the first batch takes 50 lanes, and later ones 100', async () => {
  const { fill, drain, sizes } = endpointRig()
  await fill(160)
  await drain()
  expect(sizes()).toEqual([50, 100, 10])
})

test('a short lane is not split between batches', async () => {
  const { fill, drain, sizes } = endpointRig()
  await fill(40, {}, 'first')
  await fill(9, {}, 'second')
  await fill(5, {}, 'third')
  await fill(1, {}, 'fourth')
  await drain()
  expect(sizes()).toEqual([54, 1])
})

describe('gzip', () => {
  const LONG = 'x'.repeat(600)

  test.each([
    [true, LONG, true],
    [true, 'short', false],
    [undefined, LONG, false],
  ])('offered: $0, case %#, is used: $2', async (gzip, body, isUsed) => {
    const { rig, fill, drain } = endpointRig({ gzip })
    await fill(2, body)
    await drain()
    expect(!!rig.writes()[0].gzip).toBe(isUsed)
  })

  test.each([
    [415, false, 4],
    [500, false, 2],
    [413, true, 2],
    [503, true, 2],
  ])('after a %i the next batch is gzipped: %s, and holds %i', async (code, isGzipped, size) => {
    const { rig, server, fill, drain, sizes, outbox } = endpointRig({ gzip: true }, { concurrency: 1 })
    const { envelope } = server
    server.envelope = (body) => (rig.writes().length > 1 ? envelope(body) : status(code))
    await fill(4, LONG, 'one')
    await drain(MINUTE)
    expect([!!rig.writes()[1].gzip, sizes()[1], outbox.status.pending]).toEqual([isGzipped, size, 0])
  })
})

test.each([
  ['too few results', () => json({ results: [ok()] }), 'server_error'],
  ['results under a 202', () => json({ results: [ok(), ok()] }, 202), 'server_error'],
  ['a 500', () => status(500), 'server_error'],
  ['a 408', () => status(408), 'server_error'],
  ['a 429', () => status(429), 'later'],
  ['a 401', () => status(401), 'sign_in'],
  ['no reply', () => Promise.reject(new Error('cut')), 'no_reply'],
  ['nothing run', () => json({ results: [null, null] }), 'unreachable'],
])('an envelope that gets %s is kept', async (_, envelope, cause) => {
  const { server, fill, drain, outbox, sizes } = endpointRig()
  server.envelope = envelope
  await fill(2, {}, 'one')
  await drain()
  expect(await outbox.list()).toMatchObject([
    { status: 'pending', lastFailure: { cause } },
    { status: 'pending' },
  ])
  expect(sizes()).toEqual([2])
})

test('an envelope that gets a 400 is sent singly, at once', async () => {
  const { server, fill, drain, sizes } = endpointRig()
  server.envelope = () => status(400)
  await fill(2)
  await drain()
  expect(sizes()).toEqual([2, 1, 1])
})

test('an envelope for another user stops the sending, and says why', async () => {
  const { server, fill, drain, outbox, sizes, rig } = endpointRig({}, { user: 'an n' })
  server.envelope = () => problem('wrong-user', 403)
  await fill(2)
  await drain(MINUTE)
  expect(rig.writes()[0].headers['holdpost-user']).toBe('an%20n')
  expect(outbox.status).toMatchObject({ pending: 2, needsSignIn: true, problem: 'wrong-user' })
  expect(sizes()).toEqual([2])
})

test.each([409, 412])(
  'a %i behind a save of the same batch is asked about again, on that save’s revision',
  async (code) => {
    const { rig, server, send, drain } = endpointRig()
    server.envelope = () =>
      json({ results: [ok({ headers: { ...STORED, etag: '"2"' } }), ok({ status: code })] })
    await send('PUT', '/notes/a', 1, { baseRevision: '"1"' })
    await send('PUT', '/notes/a', 2, { baseRevision: '"1"' })
    await drain()
    expect(rig.writes()[1]).toMatchObject({ body: '2', headers: { 'if-match': '"2"' } })
  },
)

test.each([
  [200, []],
  [403, ['rejected', 'rejected']],
])('a 403 in a batch that has no receipt is asked about alone, where it gets %i', async (code, reasons) => {
  const { server, fill, drain, outbox, sizes } = endpointRig()
  server.envelope = ({ operations }) =>
    json({ results: operations.map(() => ({ status: 403, headers: {} })) })
  server.single = () => status(code, code === 200 ? STORED : {})
  await fill(2)
  await drain(MINUTE)
  expect(sizes()).toEqual([2, 1, 1])
  expect((await outbox.list()).map(({ review }) => review?.reason)).toEqual(reasons)
})

test('batches that get 403 slow the pace, as single writes do', async () => {
  const { rig, server, fill, drain, outbox, sizes } = endpointRig({
    limits: { operations: 8, bytes: 2 ** 22 },
  })
  const firewall = later<number>()
  server.envelope = () => firewall.promise.then(status)
  await fill(64)
  await drain()
  firewall.give(403)
  await rig.elapse(0)
  expect(sizes()).toEqual([8, 8, 8, 8])
  await rig.elapse(10 * MINUTE)
  expect(outbox.status.pending).toBe(0)
})

test('a 410 in the server’s own name is believed the first time', async () => {
  const { server, fill, drain, outbox, sizes } = endpointRig()
  server.single = () => problem('outcome-unknown', 410)
  await fill(1)
  await drain(MINUTE)
  expect(sizes()).toEqual([1])
  expect((await outbox.list())[0].review?.reason).toBe('outcome_unknown')
})

test('a cancel that the endpoint refuses goes to review', async () => {
  const { server, send, drain, outbox, listed } = endpointRig()
  server.single = () => status(500)
  server.envelope = () => status(400)
  const id = await send('POST', '/notes/a', 1)
  await drain()
  expect(await outbox.cancel(id)).toBe('unknown')
  expect(await listed(id)).toMatchObject({ cancelling: false, review: { cause: 'cancel_unconfirmed' } })
})

test('a success without a receipt shows that the route is not wrapped', async () => {
  const { rig, server, send, drain } = endpointRig()
  server.single = () => status(200)
  await drain()
  for (const url of ['/notes/a', '/notes/a', '/notes/b']) await send('PUT', url, 1).then(() => rig.elapse())
  expect(rig.writes().map(({ headers }) => 'holdpost-send' in headers)).toEqual([true, false, true])
})

test('the manifest is asked for again after five minutes, beside the endpoint’s own query', async () => {
  const { rig, send, drain } = endpointRig({}, { endpoint: '/holdpost?v=1' })
  const probes = () => rig.requests.filter(({ method }) => method === 'GET').map(({ url }) => url)
  for (const waitMs of [5 * MINUTE - 1, 1, 0]) {
    await send('PUT', '/notes/a', 1)
    await drain(waitMs)
    expect(probes()).toHaveLength(waitMs ? 1 : 2)
  }
  expect(probes()[0]).toContain('/holdpost?v=1&probe=')
})

test.each([
  ['a cache', () => json({ holdpost: 1, probe: 'old' }), { link: 'offline', pending: 1 }],
  ['a 500', () => status(500), { link: 'offline', problem: expect.stringContaining('got 500') }],
  ['a 408', () => status(408), { link: 'offline', pending: 1 }],
  ['a 429', () => status(429), { link: 'offline', pending: 1 }],
  ['a 502', () => status(502), { link: 'offline', problem: undefined }],
  ['a page', () => new Response('<html>'), { problem: expect.stringContaining('got a web page') }],
  ['a 401', () => status(401), { link: 'online', needsSignIn: true, pending: 1 }],
  ['a 419', () => status(419), { link: 'online', needsSignIn: true, pending: 1 }],
  ['a 400 page', () => new Response('<html>', { status: 400 }), { pending: 0 }],
  ['other JSON', () => json({}), { pending: 0, problem: expect.stringContaining('counts as plain') }],
])('when %s answers for the manifest', async (_, probe, expected) => {
  const { server, fill, drain, outbox } = endpointRig()
  server.probe = probe
  await fill(1)
  await drain()
  expect(outbox.status).toMatchObject(expected)
})

test('uploads leave one slot to other writes, and take turns', async () => {
  const { rig, server, send, drain } = endpointRig({}, { concurrency: 3 })
  const answers = []
  server.single = () => answers[answers.push(later()) - 1].promise
  for (const name of ['a', 'b', 'c']) await send('PUT', `/notes/${name}`, new Uint8Array(2 ** 18))
  const names = () =>
    rig
      .writes()
      .map(({ url }) => url.at(-1))
      .sort()
      .join('')
  await drain()
  await send('PUT', '/notes/d', new Uint8Array(2 ** 14 - 1))
  await rig.elapse()
  expect(names()).toBe('abd')
  const answer = (name) =>
    answers[rig.writes().findIndex(({ url }) => url.endsWith(name))].give(status(200, STORED))
  answer('d')
  await rig.elapse()
  expect(names()).toBe('abd')
  answer('a')
  await rig.elapse()
  expect(names()).toBe('abcd')
})

describe('files and text', () => {
  const photo = new Uint8Array(25_000)

  test('no file starts while a create, or the text that waits for it, is on its way', async () => {
    const { rig, server, send, drain, outbox } = endpointRig()
    const answers = []
    server.single = () => answers[answers.push(later()) - 1].promise
    const job = outbox.newId()
    await send('PUT', '/notes/photo', photo)
    await send('POST', '/notes/jobs', {}, { creates: job })
    await send('PUT', '/notes/line', { job })
    const sent = () => rig.writes().map(({ url }) => url.split('/').at(-1))
    await drain()
    expect(sent()).toEqual(['jobs'])
    answers[0].give(json({ id: 7 }, 201, STORED))
    await rig.elapse()
    expect(sent()).toEqual(['jobs', 'line'])
    answers[1].give(status(200, STORED))
    await rig.elapse()
    expect(sent()).toEqual(['jobs', 'line', 'photo'])
  })

  test('a write that hangs holds files up for seconds, not until it times out', async () => {
    const { rig, server, send, drain, outbox } = endpointRig()
    server.single = ({ url }) => (url.endsWith('text') ? later().promise : status(200, STORED))
    await send('PUT', '/notes/text', 'a')
    const id = await send('PUT', '/notes/photo', photo)
    await drain()
    await rig.elapse(9000)
    expect(await outbox.receipt(id)).toBeUndefined()
    await rig.elapse(4000)
    expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
  })
})

describe('a long text', () => {
  const long = { text: 'a'.repeat(200_000) }
  const sent = (rig) => rig.writes().map(({ url, gzip }) => [new URL(url).pathname, !!gzip])

  test('goes gzipped in an envelope of its own, and its echo is put together', async () => {
    const { rig, server, send, drain, outbox } = endpointRig({ gzip: true })
    server.envelope = () => json({ results: [ok({ around: ['{"id":1,', '}'] })] })
    const id = await send('PUT', '/notes/a', long)
    await drain()
    expect(sent(rig)).toEqual([['/holdpost', true]])
    expect(JSON.parse((await outbox.receipt(id)).response.body)).toEqual({ id: 1, ...long })
  })

  test.each([413, 415, 500])('goes to its own URL once the envelope got %i', async (code) => {
    const { rig, server, send, drain, outbox } = endpointRig({ gzip: true })
    server.envelope = () => status(code)
    const id = await send('PUT', '/notes/a', long)
    await drain()
    await rig.elapse(MINUTE)
    expect(sent(rig)).toEqual([
      ['/holdpost', true],
      ['/notes/a', false],
    ])
    expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
  })

  test.each([
    ['the server takes no gzip', {}],
    ['its route takes no batches', { gzip: true, routes: [{ ...route('PUT'), batch: false }] }],
    ['an envelope could not hold it', { gzip: true, limits: { operations: 500, bytes: 300_000 } }],
  ])('goes to its own URL where %s', async (_, manifest) => {
    const { rig, send, drain } = endpointRig(manifest)
    await send('PUT', '/notes/a', long)
    await drain()
    expect(sent(rig)).toEqual([['/notes/a', false]])
  })

  test('goes to its own URL for a caller, whose answer may be a stream', async () => {
    const { rig, drain, outbox } = endpointRig({ gzip: true }, { covers: ['/notes'] })
    await drain()
    const answer = outbox.fetch('/notes/a', { method: 'PUT', body: long.text })
    await rig.elapse()
    await answer
    expect(sent(rig)).toEqual([['/notes/a', false]])
  })
})

test('two batches that are cut leave the next two to go side by side', async () => {
  const { rig, server, fill, drain } = endpointRig({ limits: { operations: 10, bytes: 2 ** 22 } })
  let cuts = 2
  server.envelope = () => (cuts-- > 0 ? Promise.reject(new TypeError('cut')) : later().promise)
  await fill(20)
  await drain()
  await rig.elapse(5000)
  expect(rig.writes().length).toBeGreaterThan(3)
})

test('at another origin a success without a receipt shows nothing, since CORS may hide the header', async () => {
  const { rig, server, send, drain } = endpointRig({}, { endpoint: 'http://api.test/holdpost' })
  server.single = () => status(200)
  await drain()
  for (const body of [1, 2]) await send('PUT', 'http://api.test/notes/a', body).then(() => rig.elapse())
  expect(rig.writes().map(({ headers }) => 'holdpost-send' in headers)).toEqual([true, true])
})

test('a stored answer keeps its revision, though a redirect led to it', async () => {
  const { server, send, drain, outbox } = endpointRig()
  server.single = () => landedOn('/moved/a', status(200, { ...STORED, etag: '"2"' }))
  const [wrapped, plain] = [await send('PUT', '/notes/a', 1), await send('PUT', '/plain/a', 1)]
  await drain()
  expect(await outbox.receipt(wrapped)).toMatchObject({ committedRevision: '"2"' })
  expect(await outbox.receipt(plain)).toMatchObject({ outcome: 'committed', committedRevision: undefined })
})

test.each([
  ['a read', (outbox) => readEntity(outbox, { entityId: 'a', url: '/notes/a' })],
  [
    'a task’s poll',
    (outbox) => outbox.submit({ entityId: 'a', method: 'POST', url: '/notes/a', task: true }),
  ],
])('%s that the server finds to be another user’s stops the sending', async (_, begin) => {
  const { rig, server, drain, outbox } = endpointRig({ checksUser: ['/'] }, { user: 'ann' })
  server.single = ({ method }) =>
    method === 'GET' ? problem('wrong-user', 403) : status(202, { ...STORED, location: '/jobs/1' })
  await drain()
  await begin(outbox)
  await rig.elapse(MINUTE)
  expect(outbox.status.needsSignIn).toBe(true)
  expect(
    rig.requests.find(({ url, method }) => method === 'GET' && !url.includes('probe')).headers,
  ).toMatchObject({
    'holdpost-user': 'ann',
  })
})
