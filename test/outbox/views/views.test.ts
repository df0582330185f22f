import { defineMutation, readList, viewList } from 'holdpost'
import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { memoryRig } from '../memory-rig.js'
import { note, restRig, reviewOf } from '../rig.js'

const old = { text: 'old' }
const mine = { text: 'mine' }

test('an edit shows through its states, outlives a stale read, and goes when the data has it', async () => {
  const { outbox, device, seed } = await restRig()
  seed('/notes/1', old)
  const view = (data, revision) => outbox.view('note/1', data, { revision })
  expect(await view(old, '"1"')).toMatchObject({ value: old, state: 'committed' })
  device.setOnline(false)
  const draft = outbox.draft('note/1')
  await draft.load({ value: old, baseRevision: '"1"' })
  await draft.set(mine)
  expect(await view(old, '"1"')).toMatchObject({ value: old, state: 'draft' })
  const { operationId } = await outbox.draft('note/1').submit({ method: 'PUT', url: '/notes/1' })
  expect(await view(old, '"1"')).toMatchObject({ value: mine, state: 'waiting' })
  device.setOnline(true)
  await outbox.settled(operationId)
  expect(await view(old, '"1"')).toMatchObject({ value: mine, state: 'committed' })
  expect((await view({ text: 'mine', by: 'server' }, '"2"')).value).toEqual({ text: 'mine', by: 'server' })
  expect((await view({ text: 'later' }, '"3"')).value).toEqual({ text: 'later' })
})

test('without revisions, the same stale data keeps the overlay and new data ends it', async () => {
  const { outbox } = await restRig()
  await outbox.settled((await outbox.submit(note(mine))).operationId)
  expect((await outbox.view('note/1', old)).value).toEqual(mine)
  expect((await outbox.view('note/1', { ...old })).value).toEqual(mine)
  expect((await outbox.view('note/1', { text: 'later' })).value).toEqual({ text: 'later' })
})

test('a discarded edit rolls back', async () => {
  const { outbox, seed } = await restRig()
  seed('/notes/1', old, 2)
  await outbox.submit(note(mine, { baseRevision: '"1"' }))
  const { operationId } = await reviewOf(outbox)
  expect(await outbox.view('note/1', old)).toMatchObject({ value: mine, state: 'needs_review' })
  await outbox.resolve(operationId, 'theirs')
  expect(await outbox.view('note/1', old)).toMatchObject({ value: old, state: 'committed' })
})

test.each([
  ['that saves on its view follows', true, 'second'],
  ['that only looked at a view conflicts with', false, 'mine'],
])('a save from a tab %s the first tab’s', async (_, views, text) => {
  const { outbox, device, seed, stored } = await restRig()
  seed('/notes/1', old)
  device.setOnline(false)
  await outbox.submit(note(mine, { baseRevision: '"1"' }))
  const other = device.open()
  const view = await other.view('note/1', old, { revision: '"1"' })
  await other.submit(note({ text: 'second' }, { baseRevision: views ? view.baseRevision : '"1"' }))
  device.setOnline(true)
  await other.flush()
  expect(stored('/notes/1')).toEqual({ text })
})

describe('a typed mutation', () => {
  const defineLike = (outbox) =>
    defineMutation(outbox, {
      name: 'like',
      schema: z.object({ by: z.number().default(1) }),
      entityId: () => 'post',
      request: (input) => ({ method: 'POST', url: '/likes', body: input }),
      optimistic: (post, { by }) => ({ likes: post.likes + by }),
    })
  const likes = async (outbox, count) => (await outbox.view('post', { likes: count })).value.likes

  test('checks its input, and stores nothing that fails', async () => {
    const { outbox } = await restRig()
    await expect(defineLike(outbox)({ by: 'x' })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/^like: by: /),
    })
    expect(await outbox.list()).toEqual([])
  })

  test('applies once when the receipt comes first', async () => {
    const { outbox } = await restRig()
    expect(await likes(outbox, 5)).toBe(5)
    await outbox.settled((await defineLike(outbox)({})).operationId)
    expect([await likes(outbox, 5), await likes(outbox, 6), await likes(outbox, 9)]).toEqual([6, 6, 9])
  })

  test('applies once to data that was read after the clock was set back', async () => {
    const { outbox, device } = await restRig()
    await outbox.settled((await defineLike(outbox)({})).operationId)
    const fetchedAt = device.clock.now() - 3_600_000
    vi.spyOn(device.clock, 'now').mockReturnValue(fetchedAt)
    expect((await outbox.view('post', { likes: 6 }, { fetchedAt })).value).toEqual({ likes: 6 })
  })

  test('applies to data that the app read long before it left', async () => {
    const { outbox, device } = await restRig()
    const fetchedAt = device.clock.now() - 3_600_000
    await outbox.settled((await defineLike(outbox)({})).operationId)
    expect((await outbox.view('post', { likes: 5 }, { fetchedAt })).value).toEqual({ likes: 6 })
  })

  test('applies once when the refetch comes first, also after a reload', async () => {
    const { outbox, device, nextWrite } = await restRig({ idempotencyWindowMs: 60_000 })
    expect(await likes(outbox, 5)).toBe(5)
    nextWrite('lose')
    const { operationId } = await defineLike(outbox)({})
    await outbox.flush()
    expect([await likes(outbox, 5), await likes(outbox, 6)]).toEqual([6, 6])
    await outbox.close()
    const reopened = device.open()
    defineLike(reopened)
    expect(await likes(reopened, 6)).toBe(6)
    await reopened.flush()
    await reopened.settled(operationId)
    expect(await likes(reopened, 6)).toBe(6)
  })
})

test('a list shows creates, edits and deletes, and never a new row twice', async () => {
  const { outbox, device, server } = await restRig({ idempotencyWindowMs: 60_000 })
  const rows = async (items) =>
    (await viewList(outbox, { prefix: 'note/', items, idOf: ({ id }) => id })).map(({ value }) => value.text)
  const before = [
    { id: 1, text: 'old' },
    { id: 2, text: 'doomed' },
  ]
  const after = [
    { id: 1, text: 'mine' },
    { id: 3, text: 'new' },
  ]
  expect(await rows(before)).toEqual(['old', 'doomed'])
  device.setOnline(false)
  const id = outbox.newId()
  await outbox.submit(note(mine, { method: 'PATCH' }))
  await outbox.submit({ entityId: 'note/2', method: 'DELETE', url: '/notes/2' })
  await outbox.submit({
    entityId: `note/${id}`,
    method: 'POST',
    url: '/notes',
    body: { text: 'new' },
    creates: id,
  })
  expect(await rows(before)).toEqual(['mine', 'new'])
  expect(await viewList(outbox, { prefix: 'note/', items: before, idOf: ({ id }) => id })).toMatchObject([
    { id: '1', item: before[0], state: 'waiting' },
    { id, item: undefined },
  ])
  server.onWrite = () => 'lose'
  device.setOnline(true)
  await outbox.flush()
  expect(await rows(after)).toEqual(['mine', 'new'])
  server.onWrite = () => Response.json({ id: 3 })
  await outbox.flush()
  expect(outbox.status.pending).toBe(0)
  expect([await rows(before), await rows(after)]).toEqual([
    ['mine', 'new'],
    ['mine', 'new'],
  ])
})

describe('a list that is first read while a create is in doubt', () => {
  async function inDoubt(before?) {
    const { outbox, nextWrite } = await restRig({ idempotencyWindowMs: 60_000 })
    const rows = async (items) =>
      (await viewList(outbox, { prefix: 'note/', items, idOf: ({ id }) => id })).map(
        ({ value }) => value.text,
      )
    const id = outbox.newId()
    const entityId = `note/${id}`
    await rows(before)
    nextWrite('lose')
    await outbox.submit({ entityId, method: 'POST', url: '/notes', body: { text: 'new' }, creates: id })
    await outbox.flush()
    return { rows, edit: () => outbox.submit(note({ text: 'edited' }, { entityId, url: `/notes/${id}` })) }
  }

  test('shows its rows, though the view had none while it loaded', async () => {
    const { rows } = await inDoubt()
    expect(await rows([{ id: 1, text: 'old' }])).toEqual(['old', 'new'])
  })

  test('does not show the rows of another filter', async () => {
    const { rows } = await inDoubt([{ id: 1, text: 'open' }])
    expect(await rows([{ id: 2, text: 'closed' }])).toEqual(['closed', 'new'])
  })

  test('hides no row for looking like the new one', async () => {
    const { rows, edit } = await inDoubt()
    await edit()
    expect(await rows([{ id: 2, text: 'new' }])).toEqual(['new', 'edited'])
  })
})

test('a replica’s data is known for stale behind any number of saves', async () => {
  const { outbox, device, seed } = await restRig()
  seed('/notes/1', old)
  for (let count = 1; count <= 12; count++) await outbox.submit(note({ count }, { baseRevision: '"1"' }))
  await outbox.flush()
  await device.clock.advance(1000)
  const read = { revision: '"1"', fetchedAt: device.clock.now() }
  expect((await outbox.view('note/1', old, read)).value).toEqual({ count: 12 })
})

test('a write adds a row only for a new record, and `where` decides for the rows that have writes', async () => {
  const { outbox } = await restRig()
  const list = { prefix: 'note/', items: [1, 2].map((id) => ({ id, by: 'me' })), idOf: ({ id }) => id }
  const ids = async (more = {}) => (await viewList(outbox, { ...list, ...more })).map(({ id }) => id)
  const put = (id, by, baseRevision) =>
    outbox.submit({ entityId: `note/${id}`, method: 'PUT', url: `/notes/${id}`, body: { by }, baseRevision })
  outbox.pause()
  await Promise.all([put(1, 'you', '"1"'), put(3, 'me', '"1"'), put(4, 'me', null), put(5, 'you', null)])
  expect(await ids()).toEqual(['1', '2', '4', '5'])
  expect(await ids({ where: ({ by }) => by === 'me' })).toEqual(['2', '3', '4'])
})

test('a create that arrived with no id is not shown beside its own row', async () => {
  const { outbox, nextWrite } = await restRig()
  const rows = (items) => viewList(outbox, { prefix: 'note/', items, idOf: ({ id }) => id, fetchedAt: 0 })
  const creates = outbox.newId()
  await rows([{ id: 1 }])
  nextWrite('lose')
  await outbox.submit({ entityId: `note/${creates}`, method: 'POST', url: '/notes', body: {}, creates })
  const { operationId } = await reviewOf(outbox)
  const fetchedAt = Date.now() - 1000
  await outbox.resolve(operationId, { arrived: true })
  const items = [{ id: 1 }, { id: 2 }]
  expect(await viewList(outbox, { prefix: 'note/', items, idOf: ({ id }) => id, fetchedAt })).toHaveLength(2)
})

test('pruning folds a new record into a kept list, and no record of another page', async () => {
  const { outbox, seed, send, elapse } = memoryRig({ ledger: { maxReceipts: 1 } })
  const list = { prefix: '/notes/', url: '/notes', idOf: ({ id }) => id }
  seed('/notes', [{ id: 1 }])
  seed('/notes/2', {})
  await readList(outbox, list)
  await send('PUT', '/notes/2', {}, { baseRevision: '"1"' })
  await send('PUT', '/notes/3', {}, { baseRevision: null })
  await elapse(10_000)
  await outbox.settled(await send('PUT', '/other', {}))
  expect(await outbox.receipts()).toHaveLength(1)
  expect((await readList(outbox, { ...list, deviceOnly: true })).rows.map(({ id }) => id)).toEqual(['1', '3'])
})
