import { readEntity } from 'holdpost'
import { replyOf } from 'holdpost/agent'
import { describe, expect, test } from 'vitest'
import { json, status } from '../outbox/ports-rig.js'
import { encryptedRig, flipBit } from './rig.js'

/** Writes wait in the lanes `/a` and `/b`, and `alter` runs while no tab is open. */
async function afterAltering(
  alter: (rig: ReturnType<typeof encryptedRig>) => unknown,
  body: unknown = 'small',
) {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const first = rig.open()
  const ids = [await first.send('POST', '/a', body), await first.send('POST', '/b', body)]
  await first.send('POST', '/c')
  await first.outbox.close()
  alter(rig)
  rig.tabs.setOnline(true)
  const tab = rig.open()
  await rig.eventually(() => expect(tab.outbox.status).toMatchObject({ ready: true, pending: 0, sending: 0 }))
  const reasons = async () =>
    (await tab.outbox.list({ needsReview: true })).map(({ review }) => review.reason)
  return { rig, ids, reasons, ...tab }
}

describe('an operation is unreadable, and the other lanes go on', () => {
  const large = new Uint8Array(3_000_000)
  const pieces = (rig) => rig.rows('payloads').filter(({ operationId }) => Array.isArray(operationId))
  const inA = (rig, table) => rig.rows(table)[0]

  test.each([
    ['a bit is flipped', (rig) => flipBit(inA(rig, 'operations').sealed)],
    ['its nonce is altered', (rig) => flipBit(inA(rig, 'operations').sealed, 0)],
    ['it is cut short', (rig) => Object.assign(inA(rig, 'operations'), { sealed: new ArrayBuffer(3) })],
    [
      'it holds another operation',
      (rig) => Object.assign(inA(rig, 'operations'), { sealed: rig.rows('operations')[1].sealed }),
    ],
    [
      'a request in the clear takes its place',
      (rig) =>
        Object.assign(inA(rig, 'operations'), {
          sealed: undefined,
          spare: 7,
          method: 'POST',
          url: 'http://localhost/forged',
          headers: {},
          size: 0,
          payload: {},
        }),
    ],
    ['its sizes are made up', (rig) => Object.assign(inA(rig, 'operations'), { sizes: [2 ** 50] })],
    ['its payload is altered', (rig) => flipBit(inA(rig, 'payloads').sealed), 'x'.repeat(40_000)],
    ['a piece of its file is altered', (rig) => flipBit(pieces(rig)[3].sealed), large],
    [
      'a piece of its file is from another file',
      (rig) => Object.assign(pieces(rig)[3], { sealed: pieces(rig)[10].sealed }),
      large,
    ],
    [
      'a piece of its file is there twice',
      (rig) => Object.assign(pieces(rig)[3], { sealed: pieces(rig)[2].sealed }),
      large,
    ],
  ])('when %s', async (_, alter, body = undefined) => {
    const { rig, outbox, ids, reasons } = await afterAltering(alter, body)
    expect(rig.sent().sort()).toEqual(['/b', '/c'])
    expect(await reasons()).toEqual(['unreadable'])
    await outbox.resolve(ids[0], 'theirs')
    expect(await outbox.receipt(ids[0])).toMatchObject({ outcome: 'discarded' })
    expect([...rig.rows('operations'), ...rig.rows('payloads')]).toEqual([])
  })
})

test('a record does not open in another table', async () => {
  const rig = encryptedRig()
  const { outbox } = rig.open()
  const localId = outbox.newId()
  await outbox.draft(localId).set('typed')
  const { record } = [...rig.databaseOf('holdpost-encrypted/test').tables.get('localIds').values()][0]
  Object.assign(rig.rows('drafts')[0], { sealed: record.sealed, dirtyId: undefined })
  expect(await outbox.draft(localId).get()).toBeUndefined()
})

test('what waits for an unreadable create comes to review once that is discarded', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const { outbox, send, listed } = rig.open()
  const creates = outbox.newId()
  const parent = await send('POST', '/notes', {}, { creates })
  const child = await send('PUT', `/notes/${creates}`)
  flipBit(rig.rows('operations')[0].sealed)
  rig.tabs.setOnline(true)
  await rig.eventually(() => expect(outbox.status.needsReview).toBe(1))
  await outbox.resolve(parent, 'theirs')
  await rig.eventually(async () => expect((await listed(child)).review?.cause).toBe('parent_failed'))
})

test.each([
  ['its content', (lane) => flipBit(lane.sealed)],
  ['its index', (lane) => lane.dueAt++],
])('a lane with %s altered asks whether its write arrived, and the write can still go', async (_, alter) => {
  const { rig, outbox, ids, reasons } = await afterAltering((rig) => alter(rig.rows('lanes')[0]))
  expect(rig.sent().sort()).toEqual(['/b', '/c'])
  expect(await reasons()).toEqual(['outcome_unknown'])
  expect(outbox.status.problem).toContain('damaged or altered')
  await outbox.resolve(ids[0], 'mine')
  await rig.eventually(() => expect(outbox.status).toMatchObject({ pending: 0, sending: 0, needsReview: 0 }))
  expect(rig.writes().at(-1)).toMatchObject({ url: 'http://localhost/a', body: 'small' })
})

test.each([
  ['the totals are', (meta) => flipBit(meta.sealed)],
  [
    'the totals and their spare copy are',
    (meta) => Object.assign(meta, { sealed: undefined, spare: '[1,"x"]' }),
  ],
])('when %s altered, all is sent once, and new writes go behind', async (_, alter) => {
  const { rig, send } = await afterAltering((rig) => alter(rig.rows('meta')[0]))
  expect((await send('POST', '/d')).slice(0, 8)).toBe('00000004')
  await rig.eventually(() => expect(rig.sent().sort()).toEqual(['/a', '/b', '/c', '/d']))
})

test('a lane that is altered under an open tab is not taken for the one that it stored', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const { outbox, send } = rig.open()
  await send('POST', '/a')
  await rig.elapse(100)
  flipBit(rig.rows('lanes')[0].sealed)
  expect(await outbox.list()).toMatchObject([{ review: { reason: 'outcome_unknown' } }])
})

test('an altered receipt lets no dependant go', async () => {
  const rig = encryptedRig()
  const { outbox, send, listed } = rig.open()
  outbox.pause()
  const parent = await send('POST', '/a')
  const child = await send('POST', '/b', {}, { dependsOn: parent })
  await outbox.cancel(parent)
  flipBit(rig.rows('receipts')[0].sealed)
  outbox.resume()
  await rig.eventually(async () => expect((await listed(child)).review?.cause).toBe('parent_failed'))
  expect(await outbox.receipt(parent)).toMatchObject({
    inDoubt: true,
    conflictReason: expect.stringContaining('damaged'),
  })
  expect(rig.sent()).toEqual([])
})

test('an altered local id is never sent in the place of the server’s', async () => {
  const rig = encryptedRig()
  rig.answer = () => json({ id: 7 }, 201)
  const { outbox, send, listed } = rig.open()
  const creates = outbox.newId()
  await outbox.settled(await send('POST', '/notes', {}, { creates }))
  flipBit(rig.rows('localIds')[0].sealed)
  const child = await send('PUT', `/notes/${creates}`)
  await rig.eventually(async () => expect((await listed(child)).review?.explanation).toContain('damaged'))
  expect(rig.sent()).toEqual(['/notes'])
})

test('an altered draft is named, and the others stay', async () => {
  const rig = encryptedRig()
  const { outbox } = rig.open()
  for (const name of ['a', 'b']) await outbox.draft(name).set(name)
  flipBit(rig.rows('drafts')[0].sealed)
  expect((await outbox.drafts()).map(({ value }) => value)).toEqual(['b'])
  expect(outbox.status.problem).toBe(
    'An encrypted record was damaged or altered, and has been dropped from drafts',
  )
})

test('an altered read is not shown, and is kept again by the next', async () => {
  const rig = encryptedRig()
  rig.answer = () => json({ text: 'read' })
  const read = (deviceOnly) =>
    readEntity(rig.open().outbox, { entityId: 'note/1', url: '/notes/1', deviceOnly })
  await read(false)
  flipBit(rig.rows('reads')[0].sealed)
  expect(await read(true)).toMatchObject({ source: 'none' })
  await read(false)
  expect(await read(true)).toMatchObject({ value: { text: 'read' } })
})

test('a stream with an altered piece is cut, and never shows with a hole', async () => {
  const rig = encryptedRig()
  let stream: ReadableStreamDefaultController
  const body = new ReadableStream({ start: (controller) => (stream = controller) })
  rig.answer = ({ method }) => (method === 'POST' ? new Response(body) : status(204))
  const { outbox, send } = rig.open()
  const operationId = await send('POST', '/chat', {}, { stream: true })
  const pieces = () => rig.rows('extras').filter(({ key }) => key[0] === 'stream')
  for (const count of [1, 2, 3]) {
    stream.enqueue(new TextEncoder().encode(`part ${count} `))
    await rig.eventually(() => expect(pieces()).toHaveLength(count))
  }
  flipBit(pieces()[1].sealed)
  stream.close()
  await rig.eventually(async () => expect((await outbox.receipt(operationId)).response.stream).toBe('cut'))
  await expect((await replyOf(outbox, operationId)).text()).rejects.toMatchObject({ code: 'stream_cut' })
})
