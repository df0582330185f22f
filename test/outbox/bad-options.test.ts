import { readEntity, readList } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { portsRig, status } from './ports-rig.js'

const invalid = (words: string) => ({ code: 'invalid_input', message: expect.stringContaining(words) })

describe('createOutbox', () => {
  test.each([
    [{ name: '' }, 'name must be'],
    [{ name: 7 }, 'name must be'],
    [{ user: undefined }, 'needs to know whose writes'],
    [{ user: '' }, 'user must be'],
    [{ user: 7 }, 'user must be'],
    [{ user: 'ann' }, 'give headers or currentUser'],
    [{ timeout: 1 }, "no option 'timeout'"],
    [{ timeoutMs: 0 }, 'timeoutMs must be a number above 0'],
    [{ timeoutMs: '5' }, 'timeoutMs must be'],
    [{ fetchWaitMs: -1 }, 'fetchWaitMs must be'],
    [{ concurrency: Number.NaN }, 'concurrency must be'],
    [{ backoff: { maxMs: 0 } }, 'maxMs must be'],
    [{ ledger: { maxReceipts: -1 } }, 'maxReceipts must be'],
    [{ idempotencyWindowMs: 0 }, 'idempotencyWindowMs must be'],
    [{ endpoint: 'ftp://localhost/' }, 'endpoint must be an http'],
    [{ endpoint: 'http://' }, 'endpoint must be a URL'],
    [{ probe: 7 }, 'probe must be a URL'],
    [{ probe: 'http://ann@localhost/' }, 'must not hold credentials'],
    [{ origins: ['http://:secret@localhost/'] }, 'origins must not hold credentials'],
    [{ onConflict: 'mine' }, 'onConflict must be'],
    [{ onConflict: 'last-write-wins' }, 'needs an endpoint'],
    [{ whenQueued: 'later' }, 'whenQueued must be'],
    [{ serverFields: 'id' }, 'serverFields must be a list'],
    [{ storeHeaders: ['a', ''] }, 'storeHeaders must be a list'],
    [{ headers: {} }, 'headers must be a function'],
    [{ onEvent: true }, 'onEvent must be a function'],
    [{ covers: '/api' }, 'covers must be'],
    [{ covers: ['/api', 7] }, 'covers must be'],
    [{ version: {} }, 'version must be'],
    [{ version: Number.NaN }, 'version must be'],
    [{ encryption: 'a passphrase' }, 'encryption must be'],
    [{ encryption: () => 'a passphrase' }, 'encryption must be'],
    [{ encryption: null }, 'encryption must be'],
    [{ capabilities: 'uploads' }, 'capabilities must be'],
    [{ capabilities: [{ name: 'a', attempt() {} }, { name: 'b' }] }, 'capabilities must be'],
  ])('refuses %o', (options, words) => {
    expect(() => portsRig().open(options)).toThrow(expect.objectContaining(invalid(words)))
  })

  test.each([
    { fetchWaitMs: 0 },
    { onConflict: 'review' },
    { onConflict: 'merge' },
    { onConflict: 'last-write-wins', endpoint: '/holdpost' },
    { whenQueued: 'wait' },
    { covers: ['/api', /notes/] },
    { covers: undefined },
    { version: 0 },
    { version: '1.2' },
    { user: 'ann', endpoint: '/holdpost' },
    { user: 'ann', headers: () => ({}) },
    { user: 'ann', currentUser: () => 'ann' },
  ])('takes %o', async (options) => {
    expect(await portsRig().open(options).outbox.list()).toEqual([])
  })
})

describe('submit', () => {
  const circular = { self: undefined }
  circular.self = circular
  const nested = (depth: number) => (depth ? [nested(depth - 1)] : 1)
  const unreadable = Object.assign(new Blob(['x']), { arrayBuffer: () => Promise.reject(new Error('moved')) })
  const note = { entityId: 'note', method: 'PUT', url: '/notes/1', body: {} }

  test.each([
    ['no entityId', { entityId: undefined }, 'entityId must be'],
    ['an empty entityId', { entityId: '' }, 'entityId must be'],
    ['a long entityId', { entityId: 'x'.repeat(1025) }, 'entityId must be'],
    ['a GET', { method: 'GET' }, 'method must be'],
    ['no URL', { url: undefined }, 'url must be a URL'],
    ['a long URL', { url: 'http://localhost/'.padEnd(16_385, 'x') }, 'url is over'],
    ['a misspelt option', { bdy: 1 }, "no option 'bdy'"],
    ['its own id to create', { creates: '7' }, 'creates must be'],
    ['a POST that coalesces', { method: 'POST', coalesce: true }, 'Only a PUT'],
    ['a parent that is no id', { dependsOn: ['a', 7] }, 'dependsOn must hold'],
    ['an unknown policy', { onConflict: 'mine' }, 'onConflict must be'],
    ['an unknown dialect', { dialect: 'soap' }, 'dialect must be'],
    ['a date as text', { expiresAt: '2030' }, 'expiresAt must be'],
    ['an invalid date', { expiresAt: new Date(Number.NaN) }, 'expiresAt must be'],
    ['a large meta', { meta: 'x'.repeat(16_383) }, 'meta is over'],
    ['a number as revision', { baseRevision: 7 }, 'baseRevision must be'],
    ['a line break in a revision', { baseRevision: '"1"\n' }, 'baseRevision must be'],
    ['a hidden ETag', { baseRevision: null, url: 'http://other.test/1' }, 'expose ETag by CORS'],
    ['a header with a space', { headers: { 'a b': 'c' } }, 'headers: '],
    ['a credential that nothing gives', { headers: { authorization: 'Bearer a' } }, 'may be a credential'],
    ['a credential for elsewhere', { url: 'http://other.test/', headers: { authorization: 'a' } }, 'origins'],
    ['a file that is gone', { body: unreadable }, 'body cannot be read: moved'],
    ['NaN', { body: { a: [Number.NaN] } }, 'body.a.0 is NaN, which JSON cannot hold'],
    ['a hole in an array', { body: [undefined] }, 'body.0 is Undefined'],
    ['a Map', { body: { a: new Map() } }, 'body.a is Map'],
    ['an invalid Date', { body: { a: new Date(Number.NaN) } }, 'body.a is Date'],
    ['a file in JSON', { body: { a: new Blob([]) } }, 'Send it in a FormData'],
    ['a Vue ref', { body: { a: { __v_isRef: true } } }, 'body.a is a Vue ref'],
    ['a circle', { body: circular }, `body${'.self'.repeat(11)}.… is circular`],
    ['202 levels', { body: nested(202) }, 'over 200 levels'],
    ['a toJSON that throws', { body: { toJSON: () => JSON.parse('') } }, 'body: Unexpected end'],
    ['a base that is no JSON', { baseValue: { a: 1n } }, 'baseValue.a is BigInt'],
  ])('refuses %s, and stores nothing', async (_, change, words) => {
    const { outbox } = portsRig().open()
    await expect(outbox.submit({ ...note, ...change })).rejects.toMatchObject(invalid(words))
    expect(await outbox.list()).toEqual([])
  })

  test.each([
    ['the longest entityId', { entityId: 'x'.repeat(1024) }],
    ['the longest URL', { url: 'http://localhost/'.padEnd(16_384, 'x') }],
    ['a URL object', { url: new URL('http://localhost/a') }],
    ['the largest meta', { meta: 'x'.repeat(16_382) }],
    ['201 levels', { body: nested(201) }],
    [
      'fields that are undefined, null or dates',
      { body: { a: undefined, b: null, c: new Date(0), d: true } },
    ],
    ['a method in lower case', { method: 'put' }],
    ['a create elsewhere', { url: 'http://other.test/1', headers: { 'if-none-match': '*' } }],
  ])('takes %s', async (_, change) => {
    const { outbox } = portsRig().open()
    const { operationId } = await outbox.submit({ ...note, ...change })
    expect(await outbox.settled(operationId)).toMatchObject({ outcome: 'committed', method: 'PUT' })
  })

  test.each([
    ['text', (size) => 'x'.repeat(size)],
    ['text of wide letters', (size) => `${'é'.repeat(4)}${'x'.repeat(size - 8)}`],
    ['a Blob', (size) => new Blob([new Uint8Array(size)])],
    ['a buffer', (size) => new ArrayBuffer(size)],
    ['a typed array', (size) => new Uint8Array(size)],
  ])('holds %s to maxBodyBytes', async (_, make) => {
    const { outbox, send } = portsRig().open({ maxBodyBytes: 10 })
    outbox.pause()
    await expect(send('PUT', '/a', make(11))).rejects.toMatchObject({ code: 'too_large' })
    await send('PUT', '/a', make(10))
    expect(await outbox.list()).toMatchObject([{ size: 10 }])
  })

  test('does not read a file that is too large', async () => {
    const { send } = portsRig().open({ maxBodyBytes: 0.5 })
    await expect(send('PUT', '/a', unreadable)).rejects.toMatchObject({ code: 'too_large' })
  })
})

test.each(['settled', 'receipt', 'cancel', 'resolve'])('%s needs an id', async (call) => {
  await expect(portsRig().open().outbox[call](undefined)).rejects.toMatchObject(
    invalid('operationId must be'),
  )
})

test.each(['settled', 'cancel'])('%s names an id that it does not know', async (call) => {
  await expect(portsRig().open().outbox[call]('7')).rejects.toMatchObject({ code: 'unknown_operation' })
})

describe('resolve', () => {
  async function refused() {
    const rig = portsRig()
    rig.answer = () => status(422)
    const { outbox, send } = rig.open()
    const ids = [await send('PUT', '/a', { n: 1 }), await send('PUT', '/a', { n: 2 })]
    await outbox.flush()
    return { outbox, ids }
  }

  test.each([
    ['yours', 'A resolution is'],
    [{}, 'A resolution is'],
    [{ bdy: 1 }, "no option 'bdy'"],
    [{ body: null }, 'is null'],
    [new Map(), 'not { url, body }'],
    [{ url: 'ftp://localhost/' }, 'url must be an http'],
  ])('refuses %o', async (resolution, words) => {
    const { outbox, ids } = await refused()
    await expect(outbox.resolve(ids[0], resolution)).rejects.toMatchObject(invalid(words))
    expect(await outbox.list({ needsReview: true })).toMatchObject([{ operationId: ids[0] }])
  })

  test.each(['mine', 'theirs', { body: 1 }])(
    'with %j tells an unknown id from one not in review',
    async (choice) => {
      const { outbox, ids } = await refused()
      await expect(outbox.resolve('7', choice)).rejects.toMatchObject({ code: 'unknown_operation' })
      await expect(outbox.resolve(ids[1], choice)).rejects.toMatchObject({ code: 'not_in_review' })
      await outbox.cancel(ids[0])
      await expect(outbox.resolve(ids[0], choice)).rejects.toMatchObject({ code: 'not_in_review' })
    },
  )
})

test('list, a draft and the reads name what is wrong', async () => {
  const { outbox } = portsRig().open()
  await expect(outbox.list({ entity: 'a' })).rejects.toMatchObject(invalid("no option 'entity'"))
  await expect(async () => outbox.draft('a').set(undefined)).rejects.toMatchObject(invalid('needs a value'))
  await expect(readEntity({}, { entityId: 'a', url: '/a' })).rejects.toMatchObject(invalid('not an outbox'))
  await expect(readList(outbox, { prefix: 'a/', idOf: String })).rejects.toMatchObject(invalid('url or load'))
})

describe('a local id', () => {
  test('has one creator, until that fails', async () => {
    const { outbox, send } = portsRig().open()
    outbox.pause()
    const creates = outbox.newId()
    const first = await send('POST', '/a', {}, { creates })
    await expect(send('POST', '/b', {}, { creates })).rejects.toMatchObject(invalid('already creates'))
    await outbox.cancel(first)
    await send('POST', '/b', {}, { creates })
    await send('PUT', `/b/${creates}`, {})
    expect((await outbox.list())[1].lacksId).toBeFalsy()
  })

  test('is created ahead of its own lane, and anywhere in another', async () => {
    const { outbox, send } = portsRig().open()
    outbox.pause()
    const creates = outbox.newId()
    const entityId = `note/${creates}`
    await send('PUT', `/notes/${creates}`, {}, { entityId })
    await expect(send('POST', '/notes', {}, { entityId, creates })).rejects.toMatchObject(
      invalid('the first'),
    )
    await send('POST', '/notes', {})
    await send('POST', '/notes', {}, { creates })
  })

  test('in the entityId of a POST needs a creator, or a use', async () => {
    const { outbox, send } = portsRig().open()
    outbox.pause()
    const id = outbox.newId()
    const entityId = `note/${id}`
    await expect(send('POST', '/notes', {}, { entityId })).rejects.toMatchObject(invalid('lack creates'))
    await send('POST', `/notes/${id}/tags`, {}, { entityId })
    await send('POST', '/tags', { note: id }, { entityId })
    await send('PUT', '/notes', {}, { entityId })
    await send('POST', '/tags', { note: id }, { entityId: `note/local-${crypto.randomUUID()}` })
    await send('POST', '/notes', {}, { creates: id })
    await send('POST', '/tags', {}, { entityId })
    expect(await outbox.list()).toHaveLength(6)
  })
})
