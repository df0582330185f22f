import { expect, test } from 'vitest'
import { put, startRig } from './rig.js'

test('a write outlives its outbox, and is sent by the next', async () => {
  const { server, open } = await startRig()
  const first = open()
  first.pause()
  const { operationId } = await first.submit(put(7))
  await first.close()
  expect(server.effects).toEqual([])
  expect(await open().settled(operationId)).toMatchObject({ outcome: 'committed', committedRevision: '"1"' })
  expect(server.effects.map(({ body }) => body)).toEqual(['{"id":7}'])
})

test('two outboxes of one directory share a pause, and hear of each other’s receipts', async () => {
  const { open } = await startRig()
  const [first, second] = [open(), open()]
  first.pause()
  await expect.poll(() => second.status.paused).toBe(true)
  const { operationId } = await second.submit(put(7))
  await expect.poll(() => first.status.pending).toBe(1)
  const receipts = Promise.all([first.settled(operationId), second.settled(operationId)])
  second.resume()
  expect((await receipts).map(({ outcome }) => outcome)).toEqual(['committed', 'committed'])
})
