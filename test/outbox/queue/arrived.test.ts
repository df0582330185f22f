import { viewList } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { answer, cut, failAfter, hang, loseReply, MINUTE, memoryRig } from '../memory-rig.js'

const ARRIVED = { arrived: true } as const

/** A server at which a POST to /jobs makes /jobs/7, then /jobs/8, and its reply is lost. */
function losingCreates() {
  const rig = memoryRig()
  let next = 7
  rig.onWrites(({ url, body }) => {
    if (url !== '/jobs') return
    rig.seed(`/jobs/${next++}`, JSON.parse(body))
    cut()
  })
  async function create(more = {}) {
    const id = rig.outbox.newId()
    const entityId = `job/${id}`
    const operationId = await rig.send('POST', '/jobs', { title: 'Pump' }, { entityId, creates: id, ...more })
    await rig.elapse(MINUTE)
    return { id, entityId, operationId }
  }
  return { ...rig, create }
}

async function lostPost(front = loseReply, more = {}) {
  const rig = memoryRig()
  rig.nextWrites(front)
  const operationId = await rig.send('POST', '/orders', { item: 1 }, more)
  await rig.elapse(MINUTE)
  expect(await rig.fate(operationId)).toBe('outcome_unknown')
  return { ...rig, operationId }
}

describe('a create’s reply is lost, and nine writes wait for it', () => {
  async function nineWaiting() {
    const rig = losingCreates()
    const { id, entityId, operationId } = await rig.create()
    const nine = []
    for (let step = 0; step < 9; step++) {
      const lane = step < 3 ? { entityId } : {}
      nine.push(await rig.send('PUT', `/jobs/${id}/steps/${step}`, { job: id }, lane))
    }
    await rig.elapse(MINUTE)
    const [, ...waiting] = await rig.outbox.list()
    expect(waiting.map(({ waitingFor }) => waitingFor.operationId)).toEqual(Array(9).fill(operationId))
    return { ...rig, id, operationId, nine }
  }

  test('with its id, the nine go on and nothing is doubled', async () => {
    const { outbox, id, operationId, nine, elapse, fate, stored, writes } = await nineWaiting()
    expect(await outbox.resolve(operationId, { arrived: true, id: 7 })).toEqual({})
    await elapse(MINUTE)
    expect(await Promise.all(nine.map(fate))).toEqual(Array(9).fill('committed'))
    expect([await outbox.serverId(id), stored('/jobs/7/steps/8')]).toEqual([7, { job: 7 }])
    expect(writes().filter(({ method }) => method === 'POST')).toHaveLength(1)
    const receipt = await outbox.receipt(operationId)
    expect(receipt).toMatchObject({ outcome: 'committed', byPerson: true, createdId: 7, entityId: 'job/7' })
    expect([receipt.committedAt, receipt.committedRevision]).toEqual([receipt.settledAt, undefined])
    expect((await outbox.receipt(nine[0])).byPerson).toBeUndefined()
  })

  test('without it, the nine go to review, and one that only depends on it goes on', async () => {
    const { outbox, operationId, nine, send, elapse, fate, writes } = await nineWaiting()
    const after = await send('PUT', '/log', {}, { dependsOn: operationId })
    await outbox.resolve(operationId, ARRIVED)
    await elapse(MINUTE)
    expect([await fate(after), writes().length]).toEqual(['committed', 2])
    const waiting = await outbox.list()
    expect(waiting.map((operation) => operation.operationId)).toEqual(nine)
    expect(waiting.map(({ review, waitingFor }) => (review ?? waitingFor).cause)).toEqual([
      'no_created_id',
      'review',
      'review',
      ...Array(6).fill('no_created_id'),
    ])
  })
})

describe('nothing that nobody has seen is overwritten', () => {
  test.each(['before', 'after'])('by a new record’s draft, saved %s the answer', async (when) => {
    const { outbox, elapse, seed, stored } = losingCreates()
    const id = outbox.newId()
    const draft = outbox.draft(`job/${id}`)
    await draft.set({ title: 'Pump' })
    const { operationId } = await draft.submit({ method: 'POST', url: '/jobs', creates: id })
    await elapse(MINUTE)
    seed('/jobs/7', { title: 'Theirs' }, 2)
    await draft.set({ title: 'Mine' })
    if (when === 'after') await outbox.resolve(operationId, { arrived: true, id: 7 })
    await draft.submit({ method: 'PUT', url: `/jobs/${id}` })
    if (when === 'before') await outbox.resolve(operationId, { arrived: true, id: 7 })
    await elapse(MINUTE)
    expect(stored('/jobs/7')).toEqual({ title: 'Theirs' })
    expect(await outbox.list()).toMatchObject([
      { entityId: 'job/7', review: { reason: 'conflict', mine: { title: 'Mine' } } },
    ])
  })

  test('by a save of a view that lays the write over newer data', async () => {
    const { outbox, device, seed, stored, send, nextWrites, elapse, fate } = memoryRig()
    seed('/notes/1', { text: 'base' })
    nextWrites((_, pass) => pass() && hang())
    const first = await send('PUT', '/notes/1', { text: 'one' }, { baseRevision: '"1"' })
    await elapse(0)
    await outbox.cancel(first)
    await elapse(MINUTE)
    seed('/notes/1', { text: 'theirs' }, 3)
    const read = { revision: '"3"', fetchedAt: device.clock.now() }
    await elapse(1000)
    await outbox.resolve(first, ARRIVED)
    const { value, baseRevision } = await outbox.view('/notes/1', { text: 'theirs' }, read)
    expect(value).toEqual({ text: 'one' })
    const second = await send('PUT', '/notes/1', { text: 'two' }, { baseRevision })
    await elapse(MINUTE)
    expect([await fate(second), stored('/notes/1')]).toEqual(['conflict', { text: 'theirs' }])
  })
})

test('a record that arrived without an id is not created again by its form', async () => {
  const { outbox, create } = losingCreates()
  const { id, entityId, operationId } = await create()
  await outbox.resolve(operationId, ARRIVED)
  await expect(create({ entityId, creates: id })).rejects.toThrow(`already creates ${id}`)
})

test('a list shows the new record once, under its id', async () => {
  const { outbox, create } = losingCreates()
  await outbox.resolve((await create()).operationId, { arrived: true, id: 7 })
  const rows = await viewList(outbox, {
    items: [{ id: 7, title: 'Pump' }],
    prefix: 'job/',
    idOf: ({ id }) => id,
  })
  expect(rows).toMatchObject([{ entityId: 'job/7', state: 'committed' }])
})

test('the error that raised the doubt is not the receipt’s response', async () => {
  const { outbox, operationId } = await lostPost(failAfter(500))
  await outbox.resolve(operationId, ARRIVED)
  expect(await outbox.receipt(operationId)).toMatchObject({ outcome: 'committed', response: undefined })
})

test('a task that cannot be followed ends, and is not begun again', async () => {
  const { outbox, operationId, elapse, fate, writes } = await lostPost(() => answer(202), { task: true })
  await outbox.resolve(operationId, ARRIVED)
  await elapse(MINUTE)
  expect([await fate(operationId), writes().length]).toEqual(['committed', 1])
})

test('a stored cancel came too late', async () => {
  const { outbox, operationId } = await lostPost()
  expect(await outbox.cancel(operationId)).toBe('unknown')
  await outbox.resolve(operationId, ARRIVED)
  expect(await outbox.cancel(operationId)).toBe('too_late')
})

test('a fetch that still waits gets a 204', async () => {
  const { outbox, nextWrites, elapse } = memoryRig({ whenQueued: 'wait' })
  nextWrites(loseReply)
  const response = outbox.fetch('/orders', { method: 'POST', body: '{}' })
  await elapse(MINUTE)
  await outbox.resolve((await outbox.list())[0].operationId, ARRIVED)
  expect((await response).status).toBe(204)
})

test('of two tabs that answer at once, the first counts', async () => {
  const { outbox, device, operationId, elapse, writes } = await lostPost()
  const answers = [outbox.resolve(operationId, ARRIVED), device.open().resolve(operationId, 'mine')]
  expect(await Promise.allSettled(answers)).toMatchObject([
    { value: {} },
    { reason: { code: 'not_in_review' } },
  ])
  await elapse(MINUTE)
  expect(writes()).toHaveLength(1)
})

describe('is refused by name, and nothing changes', () => {
  async function expectRefusal(outbox, operationId, resolution, words) {
    const state = async () => [await outbox.list(), await outbox.receipts(), outbox.status]
    const before = await state()
    await expect(outbox.resolve(operationId, resolution)).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining(words),
    })
    expect(await state()).toEqual(before)
  }

  test.each([
    [{ arrived: true, id: 7 }, 'creates a record'],
    [{ arrived: false }, '{ arrived: true, id }'],
    [{ arrived: true, body: {} }, "no option 'body'"],
    ...['', null, 1.5, {}].map((id) => [{ arrived: true, id }, 'a string or a whole number']),
  ])('%j', async (resolution, words) => {
    const { outbox, operationId } = await lostPost()
    await expectRefusal(outbox, operationId, resolution, words)
  })

  test('a rejection, and a conflict that several saves share', async () => {
    const { outbox, seed, send, nextWrites, elapse } = memoryRig()
    nextWrites(() => answer(422))
    const rejected = await send('POST', '/orders', {})
    await elapse(MINUTE)
    await expectRefusal(outbox, rejected, ARRIVED, 'not rejected')
    seed('/notes/1', {}, 2)
    const save = (text) => send('PUT', '/notes/1', { text }, { baseRevision: '"1"' })
    const saves = [await save('a'), await save('b')]
    await elapse(MINUTE)
    for (const operationId of saves) await expectRefusal(outbox, operationId, ARRIVED, 'not conflict')
  })

  test.each([{}, { entityId: 'jobs' }, 'a lane each'])('an id that another create has: %j', async (lane) => {
    const { outbox, create } = losingCreates()
    const more = (entityId) => (typeof lane === 'string' ? { entityId } : lane)
    await outbox.resolve((await create(more('a'))).operationId, { arrived: true, id: 7 })
    const { id, operationId } = await create(more('b'))
    await expectRefusal(outbox, operationId, { arrived: true, id: '7' }, 'created the id 7')
    expect(await outbox.serverId(id)).toBeUndefined()
    await outbox.resolve(operationId, { arrived: true, id: 8 })
    expect(await outbox.serverId(id)).toBe(8)
  })
})

test('records of two kinds may have one id, though one URL makes both', async () => {
  const { outbox, create } = losingCreates()
  await outbox.resolve((await create()).operationId, { arrived: true, id: 7 })
  const id = outbox.newId()
  const { operationId } = await create({ entityId: `part/${id}`, creates: id })
  await outbox.resolve(operationId, { arrived: true, id: 7 })
  expect(await outbox.serverId(id)).toBe(7)
})
