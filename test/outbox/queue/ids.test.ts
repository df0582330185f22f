import { expect, test } from 'vitest'
import { memoryRig } from '../memory-rig.js'

test('one outbox’s ids differ only in their place, and no other outbox’s are the same', async () => {
  const { send, device } = memoryRig()
  const [first, second] = [await send('PUT', '/a', 1), await send('PUT', '/b', 1)]
  const other = await device.open({ name: 'other' }).submit({ entityId: 'a', method: 'PUT', url: '/a' })
  expect([first.slice(0, 8), second.slice(0, 8), second.slice(8)]).toEqual([
    '00000001',
    '00000002',
    first.slice(8),
  ])
  expect(other.operationId).not.toBe(first)
})

test('a write after the database was cleared gets no key that an earlier write had', async () => {
  const { send, device, outbox, elapse, server } = memoryRig({ idempotencyWindowMs: 60_000 })
  await send('POST', '/likes', 1)
  await outbox.flush()
  device.clearStorage()
  await elapse(0)
  await send('POST', '/likes', 1)
  await outbox.flush()
  expect(server.effects.map(({ key }) => key.slice(0, 8))).toEqual(['00000001', '00000001'])
})
