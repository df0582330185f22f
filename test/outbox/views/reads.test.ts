import { defineMutation, readEntity, readList, viewList } from 'holdpost'
import { describe, expect, test, vi } from 'vitest'
import { memoryRig } from '../memory-rig.js'
import { deviceFor, note, restRig } from '../rig.js'

const one = { entityId: 'note/1', url: '/notes/1' }
const all = { prefix: 'note/', url: '/notes', idOf: ({ id }) => id }
const texts = ({ rows }) => rows.map(({ value }) => value.text)
const readsOf = (server) => server.requests.filter(({ method }) => method === 'GET')

describe('readEntity', () => {
  test('gives the last known state offline, after a reload, with the unsent edits on top', async () => {
    const { outbox, device, seed } = await restRig()
    seed('/notes/1', { text: 'old', tag: 'a' })
    const readAt = device.clock.now()
    expect(await readEntity(outbox, one)).toMatchObject({
      source: 'server',
      baseRevision: expect.stringContaining('"1"'),
      readAt,
      error: undefined,
    })
    device.setOnline(false)
    await outbox.submit(note({ text: 'mine' }, { method: 'PATCH', baseRevision: '"1"' }))
    await outbox.close()
    await device.clock.advance(1000)
    expect(await readEntity(device.open(), one)).toMatchObject({
      value: { text: 'mine', tag: 'a' },
      state: 'waiting',
      source: 'device',
      readAt,
      error: { code: 'read_failed' },
    })
  })

  test.each([
    ['a dead link', () => Promise.reject(new TypeError('down'))],
    ['a 500', () => new Response(null, { status: 500 })],
    ['a sign-in page', () => new Response('<!doctype html>')],
  ])('%s is not shown as nothing', async (_, answer) => {
    const outbox = deviceFor(answer).open()
    const unread = { source: 'none', error: { code: 'read_failed' } }
    expect(await readEntity(outbox, one)).toMatchObject({ ...unread, value: undefined })
    expect(await readList(outbox, all)).toMatchObject({ ...unread, rows: [] })
  })

  test.each([
    ['kept', {}],
    ['pruned', { ledger: { maxReceipts: 1 } }],
  ])('receipts advance it, whether they are %s or not', async (_, options) => {
    const { outbox, device, seed, stored } = await restRig(options)
    seed('/notes/1', { text: 'old' })
    seed('/notes', [{ id: 1, text: 'old' }])
    const { baseRevision } = await readEntity(outbox, one)
    await readList(outbox, all)
    await outbox.settled((await outbox.submit(note({ text: 'saved' }, { baseRevision }))).operationId)
    await device.clock.advance(5000)
    for (const id of [7, 8, 9])
      await outbox
        .flush()
        .then(() => outbox.submit(note({}, { entityId: `other/${id}`, url: `/other/${id}` })))
    await outbox.flush()
    expect((await outbox.receipts({ entityId: 'note/1' })).length).toBe(options.ledger ? 0 : 1)
    device.setOnline(false)
    const read = await readEntity(outbox, one)
    expect([read.value, texts(await readList(outbox, all))]).toEqual([{ text: 'saved' }, ['saved']])
    await outbox.submit(note({ text: 'next' }, { baseRevision: read.baseRevision }))
    device.setOnline(true)
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ text: 'next' })
  })

  test.each(['a delete', 'a 404'])('%s ends it', async (how) => {
    const { outbox, device, server, seed } = await restRig()
    seed('/notes/1', { text: 'old' })
    await readEntity(outbox, one)
    if (how === 'a delete')
      await outbox.settled((await outbox.submit(note(undefined, { method: 'DELETE' }))).operationId)
    else {
      server.records.clear()
      expect(await readEntity(outbox, one)).toMatchObject({
        value: undefined,
        source: 'server',
        error: undefined,
      })
    }
    device.setOnline(false)
    expect(await readEntity(outbox, one)).toMatchObject({ value: undefined, source: 'device' })
  })

  test('a slow read does not undo a later one', async () => {
    const { outbox, device } = await restRig()
    const slow = {}
    const answered = new Promise((resolve) => Object.assign(slow, { resolve }))
    const first = readEntity(outbox, { entityId: 'note/1', load: () => answered })
    await device.clock.advance(10)
    await readEntity(device.open(), { entityId: 'note/1', load: () => ({ value: 'new' }) })
    slow.resolve({ value: 'old' })
    expect((await first).value).toBe('new')
    const kept = await readEntity(outbox, { entityId: 'note/1', load: () => answered, deviceOnly: true })
    expect(kept.value).toBe('new')
  })

  test('a slow read does not undo a later one, though the clock was set back between them', async () => {
    const { outbox, device } = await restRig()
    const slow = {}
    const load = () => new Promise((resolve) => Object.assign(slow, { resolve }))
    await device.clock.advance(10_000)
    const first = readEntity(outbox, { entityId: 'note/1', load })
    await expect.poll(() => slow.resolve).toBeDefined()
    const now = device.clock.now() - 5000
    vi.spyOn(device.clock, 'now').mockReturnValue(now)
    await readEntity(device.open(), { entityId: 'note/1', load: () => ({ value: 'new' }) })
    slow.resolve({ value: 'old' })
    expect((await first).value).toBe('new')
  })

  test('callers share one request', async () => {
    const { outbox, server, seed } = await restRig()
    seed('/notes/1', {})
    await Promise.all([1, 2, 3].map(() => readEntity(outbox, one)))
    expect(readsOf(server)).toHaveLength(1)
  })

  test('a revision that a receipt replaced is a replica’s for five seconds, and then a content hash that came back', async () => {
    const { outbox, device, seed, stored } = await restRig()
    seed('/notes/1', { ticked: false })
    await readEntity(outbox, one)
    await outbox.settled((await outbox.submit(note({ ticked: true }, { baseRevision: '"1"' }))).operationId)
    seed('/notes/1', { ticked: false }, 1)
    await device.clock.advance(4000)
    expect((await readEntity(outbox, one)).value).toEqual({ ticked: true })
    await device.clock.advance(2000)
    const { value, baseRevision } = await readEntity(outbox, one)
    expect(value).toEqual({ ticked: false })
    await outbox.submit(note({ ticked: 'again' }, { baseRevision }))
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ ticked: 'again' })
  })

  test('a "+1" that a read may or may not hold waits for its receipt and a new read', async () => {
    const { outbox, seed, nextWrite } = await restRig({ idempotencyWindowMs: 60_000 })
    const like = defineMutation(outbox, {
      name: 'like',
      entityId: () => 'note/1',
      request: () => ({ method: 'POST', url: '/likes' }),
      optimistic: ({ likes }) => ({ likes: likes + 1 }),
    })
    const likes = async () => (await readEntity(outbox, one)).value.likes
    seed('/notes/1', { likes: 5 })
    await likes()
    nextWrite('lose')
    await like({})
    await outbox.flush()
    seed('/notes/1', { likes: 16 }, 2)
    expect(await likes()).toBe(6)
    await outbox.flush()
    expect(await likes()).toBe(16)
  })

  const defineLike = (outbox) =>
    defineMutation(outbox, {
      name: 'like',
      entityId: () => 'note/1',
      request: () => ({ method: 'POST', url: '/likes' }),
      optimistic: (post) => ({ likes: (post?.likes ?? 0) + 1 }),
    })

  test('a "+1" stays in it once its receipt is pruned', async () => {
    const { outbox, device, seed } = await restRig({ ledger: { maxReceipts: 1 } })
    seed('/notes/1', { likes: 5 })
    await readEntity(outbox, one)
    const like = defineLike(outbox)
    for (const _ of [1, 2, 3, 4]) await like({}).then(outbox.flush)
    await expect.poll(async () => (await outbox.receipts()).length).toBeLessThan(4)
    device.setOnline(false)
    expect(await readEntity(outbox, one)).toMatchObject({ value: { likes: 9 }, source: 'device' })
  })

  test('a "+1" on what was never read is no known state', async () => {
    const { outbox, device } = await restRig()
    device.setOnline(false)
    await defineLike(outbox)({})
    expect((await readEntity(outbox, one)).source).toBe('none')
  })

  test('the revision of another URL in its lane says nothing of it', async () => {
    const { outbox, device, seed } = await restRig()
    seed('/notes/1', { text: 'old' })
    await readEntity(outbox, one)
    await outbox.submit(note({ text: 'saved' }, { baseRevision: '"1"' }))
    await outbox.submit(note(['a'], { url: '/notes/1/labels', optimistic: false }))
    await outbox.flush()
    expect((await outbox.receipts()).at(-1).committedRevision).toBe('"1"')
    device.setOnline(false)
    expect((await readEntity(outbox, one)).value).toEqual({ text: 'saved' })
  })

  test('a record that the server has yet to create is not asked for, and then is by the server’s id', async () => {
    const { outbox, server } = await restRig()
    const id = outbox.newId()
    const read = () => readEntity(outbox, { entityId: `note/${id}`, url: `/notes/${id}` })
    outbox.pause()
    const { operationId } = await outbox.submit({
      entityId: `note/${id}`,
      method: 'POST',
      url: '/notes',
      body: { text: 'new' },
      creates: id,
    })
    expect(await read()).toMatchObject({ value: { text: 'new' }, source: 'device', error: undefined })
    outbox.resume()
    await outbox.settled(operationId)
    expect(await read()).toMatchObject({ entityId: 'note/1', source: 'server' })
    expect(readsOf(server).map(({ url }) => url)).toEqual(['/notes/1'])
  })
})

describe('reading as the user', () => {
  test('takes their credentials, and keeps nothing for the next user or after destroy', async () => {
    const options = { headers: ({ user }) => ({ authorization: `Bearer ${user}` }) }
    const { outbox, device, server, seed } = await restRig({ ...options, user: 'ann' })
    seed('/notes/1', { text: 'secret' })
    await readEntity(outbox, one)
    expect(readsOf(server)[0].headers.authorization).toBe('Bearer ann')
    const kept = async (user) =>
      (await readEntity(device.open({ user }), { ...one, deviceOnly: true })).source
    expect([await kept('bob'), await kept('ann')]).toEqual(['none', 'device'])
    await outbox.destroy()
    expect(await kept('ann')).toBe('none')
  })

  test.each([
    ['another user is signed in', { currentUser: () => 'bob' }],
    ['nothing shows who is', { headers: () => ({ 'x-csrf-token': 'any' }) }],
  ])('makes no request when %s', async (_, options) => {
    const { outbox, server } = await restRig({ user: 'ann', ...options })
    const load = () => expect.unreachable()
    for (const how of [one, { entityId: 'note/1', load }])
      expect(await readEntity(outbox, how)).toMatchObject({
        source: 'none',
        error: { message: expect.stringContaining('user') },
      })
    expect(server.requests).toEqual([])
  })
})

test('kept reads stay within their size, the oldest going first', async () => {
  const { outbox, device } = await restRig({ maxReadBytes: 1000 })
  const read = (id, size, deviceOnly, from = outbox) =>
    readEntity(from, { entityId: `note/${id}`, load: () => ({ value: 'x'.repeat(size) }), deviceOnly })
  for (const id of [3, 2, 1, 0]) await read(id, 250).then(() => device.clock.advance(1))
  expect((await read(9, 600)).value).toHaveLength(600)
  const reloaded = device.open()
  const sources = await Promise.all(
    [3, 2, 1, 0, 9].map(async (id) => (await read(id, 0, true, reloaded)).source),
  )
  expect(sources).toEqual(['none', 'device', 'device', 'device', 'none'])
})

describe('a list', () => {
  test('shows offline its last rows with creates, edits and deletes', async () => {
    const { outbox, device, seed } = await restRig()
    seed('/notes', {
      items: [
        { id: 1, text: 'old' },
        { id: 2, text: 'doomed' },
      ],
    })
    const wrapped = { ...all, itemsOf: ({ items }) => items }
    expect((await readList(outbox, all)).error.message).toContain('itemsOf')
    await readList(outbox, wrapped)
    device.setOnline(false)
    const id = outbox.newId()
    await outbox.submit(note({ text: 'mine' }))
    await outbox.submit({ entityId: 'note/2', method: 'DELETE', url: '/notes/2' })
    await outbox.submit({
      entityId: `note/${id}`,
      method: 'POST',
      url: '/notes',
      body: { text: 'new' },
      creates: id,
    })
    const read = await readList(device.open(), wrapped)
    expect([read.source, texts(read)]).toEqual(['device', ['mine', 'new']])
  })

  test('loses a row that was deleted elsewhere, also when the app gives no fetchedAt', async () => {
    const { outbox, device, seed } = await restRig()
    const own = async () =>
      texts({ rows: await viewList(outbox, { prefix: 'note/', items: [], idOf: all.idOf }) })
    seed('/notes', [])
    await Promise.all([own(), readList(outbox, all)])
    await outbox.settled((await outbox.submit(note({ text: 'new' }))).operationId)
    expect([await own(), texts(await readList(outbox, all))]).toEqual([['new'], []])
    await device.clock.advance(61_000)
    expect([await own(), texts(await readList(outbox, all))]).toEqual([[], []])
  })
})

test('a mutation’s optimistic change gets a Date as a Date, also after a reload', async () => {
  const { outbox, device } = await restRig()
  const define = (outbox) =>
    defineMutation(outbox, {
      name: 'due',
      entityId: () => 'note/1',
      request: (body) => ({ method: 'POST', url: '/due', body }),
      optimistic: (_, { at }) => ({ year: at.getUTCFullYear() }),
    })
  device.setOnline(false)
  await define(outbox)({ at: new Date('2031-05-05') })
  const reloaded = device.open()
  define(reloaded)
  expect((await reloaded.view('note/1', {})).value).toEqual({ year: 2031 })
})

test('a read that is only in memory does not step back when a later edit is pruned', async () => {
  const { outbox, seed, send, elapse } = memoryRig({ maxReadBytes: 10, ledger: { maxReceipts: 1 } })
  const read = (deviceOnly = false) =>
    readEntity(outbox, { entityId: '/notes/1', url: '/notes/1', deviceOnly })
  seed('/notes/1', { text: 'old' })
  await read()
  await outbox.settled(await send('PUT', '/notes/1', { text: 'new' }))
  expect((await read(true)).value).toEqual({ text: 'new' })
  await outbox.settled(await send('PUT', '/notes/2', { text: 'other' }))
  await elapse(10_000)
  expect(await outbox.receipts({ entityId: '/notes/1' })).toEqual([])
  expect(await read(true)).toMatchObject({ source: 'none', value: undefined })
})

test('a replica that shows an earlier save of this device lacks the later one, whoever saved between', async () => {
  const { outbox, seed, send } = memoryRig()
  const entityId = '/notes/1'
  seed(entityId, { text: 'old' })
  await outbox.settled(await send('PUT', entityId, { text: 'first' }, { baseRevision: '"1"' }))
  seed(entityId, { text: 'theirs' }, 3)
  await outbox.settled(await send('PUT', entityId, { text: 'second' }, { baseRevision: '"3"' }))
  seed(entityId, { text: 'first' }, 2)
  expect((await readEntity(outbox, { entityId, url: entityId })).value).toEqual({ text: 'second' })
})
