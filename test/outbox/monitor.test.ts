import { expect, test } from 'vitest'
import { MINUTE, memoryRig } from './memory-rig.js'

test('a submit is an event, and events give the depth and the age of the queue', async () => {
  const events = []
  const { outbox, device, send, elapse } = memoryRig({ onEvent: (event) => events.push(event) })
  device.setOnline(false)
  const first = await send('PUT', '/notes/1?private', { text: 'private' }, { entityId: 'note/1' })
  await elapse(MINUTE)
  await outbox.fetch('/notes', { method: 'POST', body: 'private' })
  await elapse(0)
  expect(events.filter(({ type }) => type === 'submit')).toMatchObject([
    {
      operationId: first,
      url: 'http://localhost/notes/1',
      deviceId: expect.any(String),
      queueDepth: 1,
      queueAgeMs: 0,
    },
    { method: 'POST', queueDepth: 2, queueAgeMs: MINUTE },
  ])
  device.setOnline(true)
  await outbox.flush()
  await elapse(0)
  expect(events.find(({ type }) => type === 'attempt')).toMatchObject({ queueDepth: 2, queueAgeMs: MINUTE })
  expect(events.findLast(({ type }) => type === 'receipt')).toMatchObject({ queueDepth: 0, queueAgeMs: 0 })
  expect(JSON.stringify(events)).not.toContain('private')
})
