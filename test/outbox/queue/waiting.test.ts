import { expect, test } from 'vitest'
import { answer, hang, MINUTE, memoryRig } from '../memory-rig.js'

const created = () => Response.json({ id: 7 }, { status: 201 })

test('a save that uses an id does not coalesce with the save that the id’s creator waits for', async () => {
  const { outbox, server, stored, onWrites, send, elapse } = memoryRig()
  onWrites(({ method }) => (method === 'POST' ? created() : undefined))
  outbox.pause()
  const first = await send('PUT', '/a', { child: null }, { coalesce: true })
  const child = outbox.newId()
  await send('POST', '/b', {}, { entityId: `b/${child}`, creates: child, dependsOn: first })
  await send('PUT', '/a', { child }, { coalesce: true })
  outbox.resume()
  await elapse(MINUTE)
  expect([await outbox.list(), stored('/a'), server.effects.length]).toEqual([[], { child: 7 }, 2])
})

test('another device’s local id is sent as it is', async () => {
  const { outbox, stored, send } = memoryRig()
  const foreign = memoryRig().outbox.newId()
  await outbox.settled(await send('PUT', '/notes/1', { foreign }))
  const { status } = await outbox.fetch(`/notes/${foreign}`, { method: 'PUT', body: '1' })
  expect([stored('/notes/1'), status, stored(`/notes/${foreign}`)]).toEqual([{ foreign }, 201, 1])
})

test('a write that waits for an id which nothing creates is stuck, until something does', async () => {
  const { outbox, onWrites, send, elapse, fate } = memoryRig()
  onWrites(({ method }) => (method === 'POST' ? created() : undefined))
  const parent = outbox.newId()
  const id = await send('PUT', '/children/1', { parent })
  await elapse(0)
  expect(outbox.status.stuck).toBe(1)
  expect(await outbox.list()).toMatchObject([{ stuck: true, waitingFor: { cause: 'no_creator' } }])
  await send('POST', '/parents', {}, { entityId: `parent/${parent}`, creates: parent })
  await elapse(0)
  expect([await fate(id), outbox.status.stuck]).toEqual(['committed', 0])
})

const waitsOf = async (outbox) =>
  (await outbox.list()).map(({ status, waitingFor }) => (status === 'pending' ? waitingFor.cause : status))

test('of five POSTs through fetch the second gets 422, and the rest say that they wait for its review', async () => {
  const { outbox, device, onWrites, elapse } = memoryRig()
  onWrites(({ body }) =>
    body === '2' ? Response.json({ message: 'No such item' }, { status: 422 }) : undefined,
  )
  device.setOnline(false)
  for (const body of '12345') await outbox.fetch('/invoices', { method: 'POST', body })
  device.setOnline(true)
  await elapse(MINUTE)
  const [{ operationId }, ...rest] = await outbox.list()
  const waitingFor = { cause: 'review', operationId, explanation: 'Waits for a review: No such item' }
  expect(rest).toMatchObject([{ waitingFor }, { waitingFor }, { waitingFor }])
  expect(await outbox.list({ operationId: rest[2].operationId })).toMatchObject([{ waitingFor }])
  await outbox.resolve(operationId, 'theirs')
  await elapse(0)
  expect(await outbox.list()).toEqual([])
})

test('saves that share a conflict name the one that shows it', async () => {
  const { outbox, seed, send, elapse } = memoryRig()
  seed('/a', {}, 2)
  await send('PUT', '/a', { n: 1 }, { baseRevision: '"1"' })
  const operationId = await send('PUT', '/a', { n: 2 }, { baseRevision: '"1"' })
  await send('DELETE', '/a')
  await elapse(MINUTE)
  const waitingFor = { cause: 'review', operationId }
  expect(await outbox.list()).toMatchObject([{ waitingFor }, { status: 'needs_review' }, { waitingFor }])
})

test.each([
  ['in flight', ({ onWrites }) => onWrites(hang), ['sending', 'earlier']],
  ['paused', ({ outbox }) => outbox.pause(), ['paused', 'earlier']],
  ['offline', ({ device }) => device.setOnline(false), ['link', 'earlier']],
  ['failing', ({ nextWrites }) => nextWrites(() => answer(500)), ['retry', 'earlier']],
  [
    'told to wait',
    ({ onWrites }) => onWrites(() => answer(429, { 'retry-after': '60' })),
    ['retry', 'earlier'],
  ],
  ['signed out', ({ onWrites }) => onWrites(() => answer(401)), ['sign_in', 'sign_in']],
  ['refused', ({ onWrites }) => onWrites(() => answer(422)), ['needs_review', 'review']],
])('both writes of a lane that is %s say what they wait for', async (_, arrange, causes) => {
  const rig = memoryRig()
  await arrange(rig)
  const first = await rig.send('PUT', '/a', 1)
  await rig.send('PUT', '/a', 2)
  await rig.elapse(0)
  expect(await waitsOf(rig.outbox)).toEqual(causes)
  if (causes[1] === 'earlier') expect((await rig.outbox.list())[1].waitingFor.operationId).toBe(first)
})

test('once the session has lapsed, a lane that was never tried waits for the sign-in too', async () => {
  const { outbox, onWrites, send, elapse } = memoryRig({ concurrency: 1 })
  onWrites(() => answer(401))
  for (const url of ['/a', '/b', '/c', '/d']) await send('PUT', url, 1)
  await elapse(0)
  expect(await waitsOf(outbox)).toEqual(Array(4).fill('sign_in'))
})

test('a write waits its turn while every slot is taken', async () => {
  const { outbox, onWrites, send, elapse } = memoryRig({ concurrency: 1 })
  onWrites(hang)
  await send('PUT', '/a', 1)
  await send('PUT', '/b', 1)
  await elapse(0)
  expect(await waitsOf(outbox)).toEqual(['sending', 'turn'])
})

const create = (send, id: string, body: unknown, more = {}) =>
  send('POST', '/things', body, { entityId: `thing/${id}`, creates: id, ...more })

const CYCLES = {
  async 'two creates that use each other'(send, [a, b], pass) {
    await create(send, a, { b })
    await pass()
    await create(send, b, { a })
  },
  async 'three creates in a ring'(send, [a, b, c], pass) {
    await create(send, a, { b })
    await create(send, b, { c })
    await pass()
    await create(send, c, { a })
  },
  async 'a creator behind its user in one lane'(send, [a], pass) {
    await send('PUT', '/list', { a }, { entityId: 'list' })
    await pass()
    await create(send, a, {}, { entityId: 'list' })
  },
  async 'a creator that depends on its user'(send, [a], pass) {
    const dependsOn = await send('PUT', '/list', { a })
    await pass()
    await create(send, a, {}, { dependsOn })
  },
  async 'a creator behind a write that depends on its user'(send, [a], pass) {
    const dependsOn = await send('PUT', '/list', { a })
    await send('PUT', '/other', {}, { entityId: 'other', dependsOn })
    await pass()
    await create(send, a, {}, { entityId: 'other' })
  },
}

test.each(Object.keys(CYCLES).flatMap((name) => [[name, 'paused'] as const, [name, 'running'] as const]))(
  'no cycle of waiting stays hidden: %s, while %s',
  async (name, state) => {
    const { outbox, send, elapse } = memoryRig()
    if (state === 'paused') outbox.pause()
    await CYCLES[name](send, [outbox.newId(), outbox.newId(), outbox.newId()], () => elapse(0))
    outbox.resume()
    await elapse(MINUTE)
    expect(await outbox.list({ needsReview: true })).toMatchObject([{ review: { cause: 'cycle' } }])
  },
)
