/** What a save goes out on when the write beneath it was deleted, corrected, pruned or never stored. */
import { defineMutation, readList } from 'holdpost'
import { expect, test } from 'vitest'
import { DAY, memoryRig } from '../memory-rig.js'
import { diskFull, isRead, json, portsRig, status } from '../ports-rig.js'

const URL = '/notes/1'
const conditionOf = ({ headers }) => headers['if-match'] ?? (headers['if-none-match'] && 'none')

test.each([
  ['waits', 0],
  ['has committed', 1],
  ['has left the ledger', 2],
])('a save of a view whose delete %s may only create', async (_, stage) => {
  const { outbox, seed, send, elapse, writes, stored } = memoryRig({ ledger: { maxAgeMs: DAY } })
  seed(URL, { text: 'old' })
  const read = { revision: '"1"' }
  outbox.pause()
  await outbox.view(URL, { text: 'old' }, read)
  await send('DELETE', URL)
  if (stage) outbox.resume()
  await elapse(0)
  const { value, baseRevision } = await outbox.view(URL, { text: 'old' }, read)
  if (stage === 2) {
    await elapse(2 * DAY)
    await send('PUT', '/other', {})
    await elapse(0)
    expect(await outbox.receipts({ entityId: URL })).toEqual([])
  }
  await send('PUT', URL, { text: 'new' }, { baseRevision })
  outbox.resume()
  await elapse(0)
  expect([value, conditionOf(writes().at(-1)), stored(URL)]).toEqual([undefined, 'none', { text: 'new' }])
})

test('a save that could not be stored is not followed', async () => {
  const rig = portsRig()
  rig.answer = () => status(200, { etag: '"2"' })
  const { send } = rig.open()
  const save = (text) => send('PUT', URL, { text }, { baseRevision: '"1"' })
  await save('one')
  await rig.elapse()
  rig.onPut = (table) => {
    if (table === 'operations') throw diskFull()
  }
  await expect(save('two')).rejects.toMatchObject({ code: 'storage_full' })
  rig.onPut = () => {}
  await save('three')
  await rig.elapse()
  expect(rig.writes().map(conditionOf)).toEqual(['"1"', '"2"'])
})

test('a save of a view of a rejected text does not overwrite the correction', async () => {
  const rig = portsRig()
  rig.answer = ({ body }) => (`${body}`.includes('bad') ? status(422) : status(200, { etag: '"2"' }))
  const { outbox, send } = rig.open()
  const draft = outbox.draft(URL)
  await draft.load({ value: { text: 'zero' }, baseRevision: '"1"' })
  await draft.set({ text: 'bad' })
  await draft.submit({ method: 'PUT', url: URL })
  await rig.elapse()
  const { baseRevision } = await outbox.view(URL, { text: 'zero' }, { revision: '"1"' })
  await draft.set({ text: 'corrected' })
  await draft.submit({ method: 'PUT', url: URL })
  await send('PUT', URL, { text: 'from the view' }, { baseRevision })
  await rig.elapse()
  expect(rig.writes().map(conditionOf)).toEqual(['"1"', '"1"', '"1"'])
})

test.each([
  ['another URL', 'PUT', '/notes/2'],
  ['a patch', 'PATCH', URL],
])('a conflict is not shared with %s that was made on its view', async (_, method, url) => {
  const { outbox, seed, send, elapse } = memoryRig()
  seed(URL, { text: 'theirs' }, 2)
  outbox.pause()
  const first = await send('PUT', URL, { text: 'one' }, { baseRevision: '"1"' })
  const { baseRevision } = await outbox.view(URL, { text: 'zero' }, { revision: '"1"' })
  await send(method, url, { text: 'two' }, { baseRevision, entityId: URL })
  outbox.resume()
  await elapse(0)
  expect(await outbox.list()).toMatchObject([
    { review: { mine: { text: 'one' } } },
    { waitingFor: { cause: 'review', operationId: first } },
  ])
})

test('the view of a new record goes on under the server’s id', async () => {
  const { outbox, send, elapse } = memoryRig()
  const localId = outbox.newId()
  const entityId = `note/${localId}`
  const draft = outbox.draft(entityId)
  await draft.load({ value: { text: 'template' }, baseRevision: null })
  await send('POST', '/notes', { text: 'made' }, { entityId, creates: localId })
  await elapse(0)
  expect(await outbox.draft('note/1').get()).toMatchObject({ value: { text: 'made' }, dirty: false })
})

test('a loaded draft keeps its data under the server’s id, and applies a later patch to it', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? status(204) : json({ id: 7 }))
  const { outbox, send } = rig.open()
  const localId = outbox.newId()
  const entityId = `note/${localId}`
  await outbox.draft(entityId).load({ value: { text: 'template', done: false } })
  await send('POST', '/notes', {}, { entityId: 'maker', creates: localId })
  await rig.elapse()
  await send('PATCH', '/notes/7', { done: true }, { entityId: 'note/7' })
  await rig.elapse()
  expect((await outbox.draft('note/7').get()).value).toEqual({ text: 'template', done: true })
})

test('a clean draft under the server’s id is no clash for the one that moves there', async () => {
  const { outbox, send, elapse } = memoryRig()
  const localId = outbox.newId()
  await outbox.draft(`note/${localId}`).set({ text: 'typed' })
  await outbox.draft('note/1').load({ value: { text: 'shown' } })
  await send('POST', '/notes', {}, { entityId: 'maker', creates: localId })
  await elapse(0)
  expect(await outbox.drafts()).toMatchObject([{ entityId: 'note/1', value: { text: 'typed' }, clashes: [] }])
})

test('an id that is used in the call that made it is the device’s own, though the disk was full', async () => {
  const rig = portsRig()
  const { outbox, send, listed } = rig.open()
  await rig.elapse()
  rig.onPut = (table) => {
    if (table === 'localIds') throw diskFull()
  }
  const localId = outbox.newId()
  await rig.elapse()
  rig.onPut = () => {}
  const id = await send('PUT', '/links/1', { to: localId })
  await rig.elapse()
  expect([rig.writes(), (await listed(id)).waitingFor.cause]).toEqual([[], 'no_creator'])
})

test('"mine" on a write that waits for itself sends it without the wait', async () => {
  const { outbox, send, elapse, writes } = memoryRig()
  const localId = outbox.newId()
  outbox.pause()
  const user = await send('PUT', '/links/1', { to: localId })
  await send('POST', '/notes', {}, { creates: localId, dependsOn: user })
  outbox.resume()
  await elapse(0)
  const [{ operationId, review }] = await outbox.list({ needsReview: true })
  expect(review.cause).toBe('cycle')
  await outbox.resolve(operationId, 'mine')
  await elapse(0)
  expect(writes().map(({ url, body }) => url + body)).toEqual(['/notes{}', '/links/1{"to":"1"}'])
})

test('a write that a later version stored shows in no view', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  outbox.pause()
  await send('PUT', URL, { text: 'new' })
  rig.records('operations')[0].capabilities = ['teleport']
  expect((await outbox.view(URL, { text: 'old' })).value).toEqual({ text: 'old' })
})

test('a create that is refused is kept, though it was deleted, while a later write may have left', async () => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 204 : 422)
  const { outbox, send } = rig.open()
  const localId = outbox.newId()
  const entityId = `note/${localId}`
  await send('POST', '/notes', {}, { entityId, creates: localId })
  await rig.elapse()
  const later = await send('PUT', '/pins/1', {}, { entityId })
  await rig.elapse()
  rig.records('lanes')[0].attempts[later] = { retryCount: 0, inDoubt: true }
  await send('DELETE', `/notes/${localId}`, undefined, { entityId })
  expect(await outbox.list()).toHaveLength(3)
})

test('"mine" after the only parent has failed leaves no dependency, and goes', async () => {
  const rig = portsRig()
  const { outbox, send, listed } = rig.open()
  outbox.pause()
  const parent = await send('PUT', '/a', {})
  const child = await send('PUT', '/b', {}, { dependsOn: parent })
  await outbox.cancel(parent)
  outbox.resume()
  await rig.elapse()
  outbox.pause()
  const { operationId } = await outbox.resolve(child, 'mine')
  expect((await listed(operationId)).dependsOn).toBeUndefined()
})

test('a parent that has committed and left the ledger holds nobody up', async () => {
  const rig = portsRig({ ledger: { maxReceipts: 1 } })
  rig.answer = ({ url }) => status(url.endsWith('/first') ? 422 : 204)
  const { outbox, send } = rig.open()
  const parent = await send('PUT', '/a', {})
  const first = await send('PUT', '/first', {}, { entityId: 'child' })
  await send('PUT', '/child', {}, { entityId: 'child', dependsOn: parent })
  for (const url of ['/b', '/c']) await outbox.settled(await send('PUT', url, {}))
  expect(await outbox.receipt(parent)).toBeUndefined()
  await outbox.resolve(first, 'theirs')
  await rig.elapse()
  expect(rig.writes().at(-1).url).toBe('http://localhost/child')
})

test('saves in a chain share one conflict, though a write to another URL stands between them', async () => {
  const { outbox, seed, send, elapse } = memoryRig()
  seed(URL, { text: 'theirs' }, 2)
  outbox.pause()
  await send('PUT', URL, { text: 'one' }, { baseRevision: '"1"' })
  await send('POST', '/notes/1/comments', {}, { entityId: URL })
  await send('PUT', URL, { text: 'two' }, { baseRevision: '"1"' })
  outbox.resume()
  await elapse(0)
  expect(await outbox.list({ needsReview: true })).toMatchObject([{ review: { mine: { text: 'two' } } }])
})

test('pruning folds a POST’s new record into a kept list, and nothing that lies beneath a row', async () => {
  const rig = portsRig({ ledger: { maxReceipts: 1 } })
  rig.answer = (request) => json(isRead(request) ? [{ id: 1 }] : { id: 7 })
  const { outbox, send } = rig.open()
  await readList(outbox, { prefix: 'note/', url: '/notes', idOf: ({ id }) => id })
  for (const prefix of ['note/', 'note/1/comment/']) {
    const creates = outbox.newId()
    await send('POST', '/things', {}, { entityId: prefix + creates, creates })
  }
  await rig.elapse(10_000)
  await outbox.settled(await send('PUT', '/other', {}))
  expect(await outbox.receipts()).toHaveLength(1)
  expect(rig.records('reads')[0].entities.map(([name]) => name)).toEqual(['note/1', 'note/7'])
})

test('a draft keeps a pruned patch, though it was loaded after an earlier write that is pruned with it', async () => {
  const { outbox, seed, send, elapse, device } = memoryRig({ ledger: { maxAgeMs: DAY } })
  seed(URL, {})
  const draft = outbox.draft(URL)
  await draft.load({ value: {} })
  await outbox.settled(await send('PUT', URL, { a: 1 }))
  await draft.load({ value: { a: 1 } })
  await outbox.settled(await send('PATCH', URL, { b: 2 }))
  await elapse(2 * DAY)
  expect(await outbox.receipts()).toEqual([])
  expect((await device.open().draft(URL).get()).value).toEqual({ a: 1, b: 2 })
})

test('a view has every patch since its data, however many', async () => {
  const { outbox, seed, send, elapse, device } = memoryRig()
  seed(URL, {})
  const read = { fetchedAt: device.clock.now() }
  await outbox.view(URL, {}, read)
  const fields = [...'abcdefghij']
  for (const name of fields) await send('PATCH', URL, { [name]: 1 })
  await elapse(0)
  expect(Object.keys((await outbox.view(URL, {}, read)).value)).toEqual(fields)
})

test('a server that keeps the local id as its own leaves the lane and the draft where they are', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  const id = outbox.newId()
  rig.answer = () => json({ id })
  const entityId = `note/${id}`
  outbox.pause()
  await send('POST', '/notes', { id }, { entityId, creates: id })
  await send('PUT', `/notes/${id}`, {}, { entityId })
  await outbox.draft(entityId).set('typed')
  outbox.resume()
  await rig.elapse()
  expect([rig.writes().length, await outbox.list(), outbox.status.pending]).toEqual([2, [], 0])
  expect(await outbox.drafts()).toMatchObject([{ entityId, value: 'typed', clashes: [] }])
})

test('a discard does not bring back a message, which no view shows', async () => {
  const { outbox } = memoryRig()
  const draft = outbox.draft(URL)
  await draft.load({ value: { text: 'zero' } })
  outbox.pause()
  await draft.set({ text: 'a message' })
  await draft.submit({ method: 'POST', url: '/messages' })
  await draft.discard()
  expect((await draft.get()).value).toEqual({ text: 'zero' })
})

test.each([
  ['its URL', { url: '/notes/2' }, 6],
  ['its body', { body: { add: 2 } }, 5],
])('after an edit of %s to %j, a typed "+1" on 5 shows %i', async (_, edit, shown) => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 204 : 422)
  const { outbox } = rig.open()
  const like = defineMutation(outbox, {
    name: 'like',
    entityId: () => 'note',
    request: () => ({ method: 'POST', url: URL, body: { add: 1 } }),
    optimistic: (likes) => likes + 1,
  })
  const { operationId } = await like({})
  await rig.elapse()
  outbox.pause()
  await outbox.resolve(operationId, edit)
  expect((await outbox.view('note', 5)).value).toBe(shown)
})

test('the write that takes the place of the oldest is still the oldest', async () => {
  const rig = portsRig()
  rig.answer = () => status(422)
  const { outbox, send } = rig.open()
  const began = rig.clock.now()
  let id = await send('PUT', '/a', {})
  await rig.elapse(1000)
  await send('PUT', '/b', {})
  // A replacement's id may sort before the one that it replaces, or after it.
  for (let round = 0; round < 8; round++) {
    id = (await outbox.resolve(id, 'mine')).operationId
    await rig.elapse()
    expect(outbox.status.oldestAt).toBe(began)
  }
})

test('a view’s token has the revision of the save that it showed, also once that receipt is pruned', async () => {
  const { outbox, seed, send, elapse, writes } = memoryRig({ ledger: { maxAgeMs: DAY } })
  seed(URL, { text: 'old' })
  await outbox.settled(await send('PUT', URL, { text: 'one' }, { baseRevision: '"1"' }))
  const { baseRevision } = await outbox.view(URL, { text: 'old' }, { revision: '"1"' })
  await elapse(2 * DAY)
  expect(await outbox.receipts()).toEqual([])
  await outbox.settled(await send('PUT', URL, { text: 'two' }, { baseRevision }))
  expect(writes().map(conditionOf)).toEqual(['"1"', '"2"'])
})

test('a large save still shows over stale data once it has committed', async () => {
  const { outbox, seed, send } = memoryRig()
  seed(URL, { text: 'old' })
  const text = 'x'.repeat(40_000)
  await outbox.settled(await send('PUT', URL, { text }, { baseRevision: '"1"' }))
  expect((await outbox.view(URL, { text: 'old' }, { revision: '"1"' })).value.text).toHaveLength(text.length)
})

test('a review’s base has every patch of the chain beneath it', async () => {
  const { outbox, seed, send, elapse, server } = memoryRig()
  server.mergesPatches = true
  seed(URL, { a: 0, b: 0, c: 0 })
  const patch = (body) => send('PATCH', URL, body, { baseRevision: '"1"', baseValue: { a: 0, b: 0, c: 0 } })
  for (const body of [{ a: 1 }, { b: 1 }]) await outbox.settled(await patch(body))
  seed(URL, { a: 1, b: 1, c: 9 }, 9)
  await patch({ c: 1 })
  await elapse(0)
  expect((await outbox.list())[0].review).toMatchObject({
    base: { a: 1, b: 1, c: 0 },
    mine: { a: 1, b: 1, c: 1 },
  })
})

test('a refused patch shows on newer data, and one in doubt does not', async () => {
  for (const [code, expected] of [
    [422, { a: 1, b: 2 }],
    [500, { b: 2 }],
  ]) {
    const rig = portsRig()
    rig.answer = (request) => (isRead(request) ? json({}) : status(code))
    const { outbox, send } = rig.open()
    await send('PATCH', URL, { a: 1 })
    await rig.elapse(60_000)
    expect(outbox.status.needsReview).toBe(1)
    expect((await outbox.view(URL, { b: 2 }, { fetchedAt: rig.clock.now() })).value).toEqual(expected)
  }
})

test('a view of a waiting write shows the server’s id for the local one that it holds', async () => {
  const { outbox, send } = memoryRig()
  const creates = outbox.newId()
  await outbox.settled(await send('POST', '/tags', {}, { creates }))
  outbox.pause()
  await send('PUT', URL, { tag: creates })
  expect((await outbox.view(URL, {})).value).toEqual({ tag: '1' })
})

test('a view with no data does not stand in for one that has some', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? status(204) : new Promise(() => {}))
  const { outbox, send } = rig.open()
  await outbox.view(URL, undefined)
  await send('PATCH', URL, { a: 1 })
  await rig.elapse()
  expect((await outbox.view(URL, { b: 2 })).value).toEqual({ b: 2 })
})

test('a receipt is dated by this device where the server gives no time', async () => {
  const { outbox, send, device } = memoryRig()
  const { committedAt, settledAt } = await outbox.settled(await send('PUT', URL, {}))
  expect([committedAt, settledAt]).toEqual([device.clock.now(), device.clock.now()])
})

test('an opening prunes the ledger, though nobody reads it', async () => {
  const rig = portsRig({ ledger: { maxAgeMs: DAY } })
  const { outbox, send } = rig.open()
  await outbox.settled(await send('PUT', URL, {}))
  await outbox.close()
  await rig.elapse(2 * DAY)
  expect(rig.records('receipts')).toHaveLength(1)
  rig.open()
  await rig.elapse()
  expect(rig.records('receipts')).toEqual([])
})

test('a save of the view of a create that is cancelled may only create', async () => {
  const { outbox, send, elapse, writes } = memoryRig()
  const creates = outbox.newId()
  const entityId = `note/${creates}`
  outbox.pause()
  const create = await send('POST', '/notes', { text: 'made' }, { entityId, creates })
  const { baseRevision } = await outbox.view(entityId, undefined)
  await outbox.cancel(create)
  await send('PUT', '/notes/by-name', {}, { entityId: 'named', baseRevision })
  outbox.resume()
  await elapse(0)
  expect(writes().map(conditionOf)).toEqual(['none'])
})
