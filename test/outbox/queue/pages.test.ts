import { expect, test } from 'vitest'
import { MINUTE } from '../memory-rig.js'
import { isRead, portsRig, status } from '../ports-rig.js'

const idsOf = (list) => list.map(({ operationId }) => operationId)

test('a queue longer than a page is listed whole, or up to a limit', async () => {
  const { outbox, send } = portsRig().open()
  outbox.pause()
  const ids = await Promise.all(Array.from({ length: 503 }, (_, at) => send('PUT', `/${at % 2}`, at)))
  expect(idsOf(await outbox.list())).toEqual(ids)
  expect(idsOf(await outbox.list({ limit: 501 }))).toEqual(ids.slice(0, 501))
  expect(idsOf(await outbox.list({ after: ids[500] }))).toEqual(ids.slice(501))
  expect(idsOf(await outbox.list({ entityId: '/1', after: ids[1], limit: 2 }))).toEqual([ids[3], ids[5]])
  expect(idsOf(await outbox.list({ operationId: ids[7], limit: 1 }))).toEqual([ids[7]])
  expect(await outbox.list({ limit: 0 })).toEqual([])
})

test.each([
  ['needsReview', 422],
  ['stuck', 429],
])('%s pages in order, over all lanes or one', async (kind, code) => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 200 : code)
  const { outbox, send } = rig.open()
  const ids = [await send('PUT', '/c', 1), await send('PUT', '/b', 1), await send('PUT', '/a', 1)]
  await send('PUT', '/a', 2)
  await rig.elapse(10 * MINUTE)
  const page = async (options = {}) => idsOf(await outbox.list({ [kind]: true, ...options }))
  expect(await page()).toEqual(ids)
  expect(await page({ limit: 2 })).toEqual(ids.slice(0, 2))
  expect(await page({ after: ids[0], limit: 1 })).toEqual([ids[1]])
  expect(await page({ entityId: '/b' })).toEqual([ids[1]])
  expect(await page({ entityId: '/b', after: ids[1] })).toEqual([])
  expect(await outbox.list({ [kind === 'stuck' ? 'needsReview' : 'stuck']: true })).toEqual([])
  expect(outbox.status[kind]).toBe(3)
})

test('receipts are the last ones, of all lanes or of one', async () => {
  const { outbox, send } = portsRig().open()
  const ids = [await send('PUT', '/a', 1), await send('PUT', '/b', 1), await send('PUT', '/a', 2)]
  await outbox.flush()
  expect(idsOf(await outbox.receipts({ limit: 2 }))).toEqual(ids.slice(1))
  expect(idsOf(await outbox.receipts({ entityId: '/a' }))).toEqual([ids[0], ids[2]])
  expect(idsOf(await outbox.receipts({ entityId: '/a', limit: 1 }))).toEqual([ids[2]])
  expect(await outbox.receipt(ids[0])).not.toHaveProperty('position')
})

test('oldestAt follows the oldest write that is left', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  outbox.pause()
  const began = rig.clock.now()
  const ids = []
  for (const url of ['/c', '/b', '/a']) {
    ids.push(await send('PUT', url, 1))
    await rig.elapse(10)
  }
  const ages = []
  for (const id of [ids[1], ids[0], ids[2]]) {
    await outbox.cancel(id)
    ages.push(outbox.status.oldestAt && outbox.status.oldestAt - began)
  }
  expect(ages).toEqual([0, 20, undefined])
})

test('nextAttemptAt is by the wall clock, also after that was set back', async () => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 200 : 429, { 'retry-after': '100' })
  const { outbox, send, listed } = rig.open()
  await outbox.cancel(await send('PUT', '/b', 1, { expiresAt: 0 }))
  rig.wallOffsetMs = -10 * MINUTE
  const id = await send('PUT', '/a', 1)
  await rig.elapse()
  expect(await listed(id)).toMatchObject({
    nextAttemptAt: rig.clock.now() + rig.wallOffsetMs + 100_000,
    retryCount: 1,
    lastFailure: { cause: 'later', status: 429 },
    mayHaveBeenSent: true,
  })
  await rig.elapse(99_999)
  expect(rig.writes()).toHaveLength(1)
  await rig.elapse(1)
  expect(rig.writes()).toHaveLength(2)
})

test('a write expires only after its time, and "mine" then sends it', async () => {
  const rig = portsRig()
  const { outbox, send, listed } = rig.open()
  const due = await send('PUT', '/a', 1, { expiresAt: rig.clock.now() })
  const late = await send('PUT', '/b', 1, { expiresAt: rig.clock.now() - 1 })
  await outbox.flush()
  expect(await outbox.receipt(due)).toMatchObject({ outcome: 'committed' })
  expect((await listed(late)).review).toMatchObject({ reason: 'rejected', cause: 'expired', inDoubt: false })
  const { operationId } = await outbox.resolve(late, 'mine')
  expect(await outbox.settled(operationId)).toMatchObject({ outcome: 'committed' })
})
