import { liveDraft, liveOperations, liveReadEntity, liveReadList, liveStatus } from 'holdpost/live'
import { expect, onTestFinished, test, vi } from 'vitest'
import { extensionOf } from '../../src/outbox/extension.js'
import { answer, cut, HOUR, MINUTE, memoryRig, SECOND } from '../outbox/memory-rig.js'
import { note } from '../outbox/rig.js'

const one = { entityId: 'note/1', url: '/notes/1' }
const all = { prefix: 'note/', url: '/list', idOf: ({ id }) => id }

/** Listens, and keeps each snapshot. */
function watch(live) {
  const seen = []
  const stop = live.subscribe(() => seen.push(live.get()))
  onTestFinished(stop)
  return { ...live, seen, stop }
}

function rig() {
  const made = memoryRig()
  made.seed('/notes/1', { text: 'first' })
  made.seed(
    '/list',
    [1, 2].map((id) => ({ id, text: 'listed' })),
  )
  const reads = (path: string) =>
    made.server.requests.filter(({ method, url }) => method === 'GET' && url === path).length
  return { ...made, reads }
}

test('shows what the device knows first, and then the server’s data', async () => {
  const { outbox, device, seed, server, elapse } = rig()
  watch(liveReadEntity(outbox, one))
  await elapse(0)
  await outbox.close()
  seed('/notes/1', { text: 'second' }, 2)
  server.front = () => new Promise((resolve) => device.clock.after(SECOND, () => resolve(undefined)))
  const live = watch(liveReadEntity(device.open(), one))
  expect(live.get()).toMatchObject({ value: undefined, source: 'none', loading: true })
  await elapse(0)
  expect(live.get()).toMatchObject({ value: { text: 'first' }, source: 'device', loading: true })
  await elapse(SECOND)
  expect(live.get()).toMatchObject({ value: { text: 'second' }, source: 'server', loading: false })
})

test('shows a queued edit with no request, and reads after its receipt and once more after a replica’s lag', async () => {
  const { outbox, reads, send, elapse } = rig()
  const live = watch(liveReadEntity(outbox, one))
  await send('PUT', '/notes/9', {})
  await elapse(SECOND)
  outbox.pause()
  await outbox.submit(note({ text: 'mine' }))
  await elapse(SECOND)
  expect(live.get()).toMatchObject({ value: { text: 'mine' }, state: 'waiting', source: 'server' })
  expect(reads('/notes/1')).toBe(1)
  outbox.resume()
  await elapse(HOUR)
  expect(live.get()).toMatchObject({ value: { text: 'mine' }, state: 'committed' })
  expect(reads('/notes/1')).toBe(3)
})

test('the receipts of a drain share a read', async () => {
  const { outbox, reads, elapse } = rig()
  watch(liveReadList(outbox, all))
  await elapse(0)
  for (let count = 0; count < 20; count++) await outbox.submit(note({ count }))
  await outbox.flush()
  await elapse(SECOND)
  expect(reads('/list')).toBe(2)
})

test.each([
  ['a dead link', cut, 'offline'],
  ['a 500', () => answer(500), 'online'],
])('after %s it says so, backs off, and recovers by itself', async (_, front, link) => {
  const { outbox, server, elapse } = rig()
  server.front = front
  const live = watch(liveReadList(outbox, all))
  await elapse(2 * MINUTE)
  expect(live.seen).toMatchObject([
    { rows: [], source: 'none', loading: false, error: { code: 'read_failed' } },
  ])
  expect(outbox.status.link).toBe(link)
  expect(server.requests.length).toBeGreaterThan(5)
  expect(server.requests.length).toBeLessThan(50)
  server.front = () => undefined
  await elapse(20 * SECOND)
  expect(live.get()).toMatchObject({ rows: [{ id: '1' }, { id: '2' }], source: 'server', error: undefined })
  expect(outbox.status.link).toBe('online')
})

test('reads once after a reconnection, and on refresh()', async () => {
  const { outbox, device, seed, reads, elapse } = rig()
  const live = watch(liveReadEntity(outbox, one))
  await elapse(0)
  device.setOnline(false)
  await elapse(MINUTE)
  seed('/notes/1', { text: 'second' }, 2)
  device.setOnline(true)
  await elapse(SECOND)
  expect([live.get().value, reads('/notes/1'), outbox.status.link]).toEqual([{ text: 'second' }, 2, 'online'])
  seed('/notes/1', { text: 'third' }, 3)
  await live.get().refresh()
  expect(live.get().value).toEqual({ text: 'third' })
})

test('takes what another tab has read, with no request of its own', async () => {
  const { outbox, device, server, reads, elapse } = rig()
  const [here, there] = [outbox, device.open()].map((tab) => watch(liveReadEntity(tab, one)))
  await elapse(SECOND)
  const before = reads('/notes/1')
  server.records.delete('/notes/1')
  await there.get().refresh()
  await elapse(SECOND)
  expect(here.get()).toMatchObject({ value: undefined, source: 'server' })
  expect(reads('/notes/1')).toBe(before + 1)
})

test.each([
  ['its last listener has left', (live) => live.stop()],
  ['the outbox has closed', (_, outbox) => outbox.close()],
])('stops trying once %s', async (_, end) => {
  const { outbox, server, reads, elapse } = rig()
  server.front = () => answer(500)
  const live = watch(liveReadEntity(outbox, one))
  await elapse(0)
  await end(live, outbox)
  await elapse(HOUR)
  expect(reads('/notes/1')).toBe(1)
  expect(live.get().error.code).toBe('read_failed')
})

test('a list under a local id is read once the server has given the id, and follows that id', async () => {
  const { outbox, server, seed, elapse } = rig()
  const id = outbox.newId()
  seed('/notes/77/tags', [{ id: 1 }])
  server.front = ({ method }) => (method === 'POST' ? Response.json({ id: 77 }, { status: 201 }) : undefined)
  const live = watch(liveReadList(outbox, { ...all, prefix: `tag/${id}/`, url: `/notes/${id}/tags` }))
  await elapse(SECOND)
  expect(live.get()).toMatchObject({ rows: [], loading: false, error: undefined })
  await outbox.submit({ entityId: `note/${id}`, method: 'POST', url: '/notes', body: {}, creates: id })
  await elapse(SECOND)
  outbox.pause()
  await outbox.submit({ entityId: 'tag/77/2', method: 'PUT', url: '/tags/2', body: {} })
  await elapse(0)
  expect(live.get().rows.map((row) => row.entityId)).toEqual(['tag/77/1', 'tag/77/2'])
})

test('only the keystroke that makes a draft dirty reads the store for a list, in any tab', async () => {
  const { outbox, device, elapse } = rig()
  const tabs = [outbox, device.open()]
  const lists = tabs.map((tab) => watch(liveReadList(tab, all)))
  const status = watch(liveStatus(outbox))
  watch(liveOperations(outbox))
  const draft = watch(liveDraft(outbox, { entityId: 'note/1', server: { value: { text: '' } } }))
  await elapse(SECOND)
  const [, untouched] = lists[0].get().rows
  draft.get().set({ text: 'a' })
  await elapse(SECOND)
  expect(lists.map((list) => list.get().rows[0].state)).toEqual(['draft', 'draft'])
  expect(lists[0].get().rows[1]).toBe(untouched)

  const reads = [vi.spyOn(outbox, 'list'), ...tabs.map((tab) => vi.spyOn(extensionOf(tab), 'read'))]
  status.seen.length = 0
  for (const text of ['ab', 'abc']) {
    draft.get().set({ text })
    await elapse(SECOND)
  }
  expect([...reads.map((read) => read.mock.calls.length), status.seen.length]).toEqual([0, 0, 0, 0])
  draft.get().set({ text: '' })
  await elapse(SECOND)
  expect(lists.map((list) => list.get().rows[0].state)).toEqual(['committed', 'committed'])
})

test('a draft takes a live read whole, and a discard shows the waiting save', async () => {
  const { outbox, elapse } = rig()
  outbox.pause()
  const read = watch(liveReadEntity(outbox, one))
  const draft = watch(liveDraft(outbox, { entityId: 'note/1' }))
  read.subscribe(() => draft.update({ entityId: 'note/1', server: read.get() }))
  await elapse(0)
  expect(draft.get()).toMatchObject({ value: { text: 'first' }, baseRevision: '"1"', error: undefined })
  draft.get().set({ text: 'saved' })
  await draft.get().submit({ method: 'PUT', url: '/notes/1' })
  draft.get().set({ text: 'unwanted' })
  await draft.get().discard()
  expect(draft.get()).toMatchObject({ value: { text: 'saved' }, dirty: false })
})

test('names a mistake in its options', async () => {
  const { outbox, elapse } = rig()
  const live = liveReadEntity(outbox, { ...one, uri: '/notes/1' })
  onTestFinished(live.subscribe(() => {}))
  await elapse(0)
  expect(live.get).toThrow("no option 'uri'")
  expect(() => live.update({ ...one, entityId: 'note/2' })).toThrow('Make another')
})

test('the text of a cancelled save stays in a draft that follows a live read', async () => {
  const { outbox, elapse } = rig()
  outbox.pause()
  const read = watch(liveReadEntity(outbox, one))
  const draft = watch(liveDraft(outbox, { entityId: 'note/1' }))
  read.subscribe(() => draft.update({ entityId: 'note/1', server: read.get() }))
  await elapse(0)
  draft.get().set({ text: 'saved' })
  const { operationId } = await draft.get().submit({ method: 'PUT', url: '/notes/1' })
  await elapse(SECOND)
  await outbox.cancel(operationId)
  await elapse(SECOND)
  expect(read.get()).toMatchObject({ value: { text: 'first' }, state: 'draft' })
  expect(draft.get()).toMatchObject({ value: { text: 'saved' }, dirty: true })
})
