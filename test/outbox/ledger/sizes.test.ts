import { readEntity } from 'holdpost'
import { expect, test } from 'vitest'
import { DAY } from '../memory-rig.js'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const ledgerOf = (rig) => rig.records('meta')[0].ledger

test.each([
  [1199, 2],
  [1200, 3],
])('at maxBytes %i, %i receipts of 600 bytes stay', async (maxBytes, count) => {
  const rig = portsRig({ ledger: { maxBytes } })
  rig.answer = () => new Response('x'.repeat(60))
  const { outbox, send } = rig.open()
  for (const url of ['/a', '/b', '/c', '/d']) await outbox.settled(await send('PUT', url, 'x'.repeat(40)))
  expect(await outbox.receipts()).toHaveLength(count)
  expect(ledgerOf(rig)).toMatchObject({ receipts: count, bytes: count * 600 })
})

test.each([
  [500, 'x'.repeat(500), undefined],
  [501, '', true],
])('an answer of %i bytes, where the ledger has 1000', async (size, body, bodyOmitted) => {
  const rig = portsRig({ ledger: { maxBytes: 1000 } })
  rig.answer = () => new Response('x'.repeat(size))
  const { outbox, send } = rig.open()
  const { response } = await outbox.settled(await send('PUT', '/a'))
  expect([response.body, response.bodyOmitted]).toEqual([body, bodyOmitted])
})

test('a receipt stays for all of its age, which is looked at once a day', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  await outbox.settled(await send('PUT', '/a'))
  const countAfter = (durationMs) => rig.elapse(durationMs).then(async () => (await outbox.receipts()).length)
  expect([await countAfter(30 * DAY), await countAfter(DAY - 1), await countAfter(1)]).toEqual([1, 1, 0])
})

test('more than a page is pruned at once, when the person comes back', async () => {
  const rig = portsRig()
  const { outbox, send, tab } = rig.open()
  outbox.pause()
  const ids = await Promise.all(Array.from({ length: 120 }, (_, at) => send('PUT', `/${at}`)))
  await Promise.all(ids.map((id) => outbox.cancel(id)))
  await rig.elapse(31 * DAY)
  expect(rig.records('receipts')).toHaveLength(120)
  tab.listener.hint('visible')
  await rig.elapse()
  expect([rig.records('receipts'), ledgerOf(rig).bytes]).toEqual([[], 0])
})

test('while a write depends on another, a failure keeps its outcome and loses its content', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  outbox.pause()
  const dependsOn = await send('PUT', '/parent', 'private')
  const child = await send('PUT', '/child', 1, { dependsOn })
  await outbox.cancel(dependsOn)
  await rig.elapse(31 * DAY)
  expect(await outbox.receipts()).toMatchObject([{ outcome: 'cancelled', value: undefined }])
  expect(ledgerOf(rig)).toMatchObject({ receipts: 1, bytes: 0 })
  await outbox.cancel(child)
  await rig.elapse(31 * DAY)
  expect(await outbox.receipts()).toEqual([])
})

test('any number of drafts that are named by a local id move to the server’s, and leave nothing behind', async () => {
  for (const count of [4, 6]) {
    const rig = portsRig()
    rig.answer = (request) => (isRead(request) ? status(200) : json({ id: 7 }))
    const { outbox, send } = rig.open()
    const creates = outbox.newId()
    for (let at = 0; at < 2 * count; at++) await outbox.draft(`note/${creates}/${at % count}`).set(at)
    await outbox.settled(await send('POST', '/notes', 1, { creates }))
    const names = (await outbox.drafts()).map(({ entityId }) => entityId)
    expect(names).toEqual(Array.from({ length: count }, (_, at) => `note/7/${at}`))
    expect(rig.records('drafts')).toHaveLength(count)
    expect([rig.records('extras'), rig.records('localIds')[0].entityIds]).toEqual([[], []])
  }
})

test('the reads that were made longest ago go first, and no more than must', async () => {
  const rig = portsRig({ maxReadBytes: 3500 })
  rig.answer = () => json('x'.repeat(1000))
  const { outbox } = rig.open()
  const read = (name, deviceOnly = false) =>
    readEntity(outbox, { entityId: name, url: `/${name}`, deviceOnly })
  for (const name of 'abcad') await read(name)
  await outbox.close()
  const reloaded = rig.open().outbox
  const kept = (name) => readEntity(reloaded, { entityId: name, url: `/${name}`, deviceOnly: true })
  const sources = await Promise.all([...'abcd'].map(async (name) => (await kept(name)).source))
  expect(sources).toEqual(['device', 'none', 'device', 'device'])
})

test('a total of kept reads that has gone wrong is put right when room is needed', async () => {
  const rig = portsRig()
  rig.answer = () => json(1)
  const { outbox } = rig.open()
  await readEntity(outbox, { entityId: 'a', url: '/a' })
  rig.databaseOf().tables.get('reads').clear()
  const errors = [Object.assign(new Error(), { code: 'storage_full' })]
  rig.onPut = (table) => {
    if (table === 'drafts' && errors.length) throw errors.pop()
  }
  await outbox.draft('b').set(1)
  expect(rig.records('meta')[0].readBytes).toBe(0)
})
