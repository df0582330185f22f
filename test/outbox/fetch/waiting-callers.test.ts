import { expect, test } from 'vitest'
import { cut, MINUTE } from '../memory-rig.js'
import { isRead, json, later, portsRig, status } from '../ports-rig.js'

const POST = { method: 'POST', body: 'text' }

/** Each write takes the next answer. `undefined` cuts the reply. */
function callerRig(answers, options = {}) {
  const rig = portsRig(options)
  rig.answer = (request) => (isRead(request) ? status(200) : (answers.shift() ?? cut()))
  return { rig, ...rig.open() }
}

test('a caller takes the refusal of the write that has taken its own write’s place', async () => {
  const { rig, outbox } = callerRig([undefined, json({}, 422, { 'x-auth-token': 'new' })], {
    whenQueued: 'wait',
  })
  const call = outbox.fetch('/a', POST)
  await rig.elapse()
  await outbox.resolve((await outbox.list())[0].operationId, 'mine').then(() => outbox.pause())
  await rig.elapse()
  outbox.resume()
  const { status, headers } = await call
  expect([status, headers.get('x-auth-token')]).toEqual([422, 'new'])
  expect(await outbox.list()).toEqual([])
})

test('a caller who has left with a 202 takes no later refusal', async () => {
  const answer = later()
  const { rig, outbox } = callerRig([answer.promise], { fetchWaitMs: 0 })
  const call = outbox.fetch('/a', POST)
  await rig.elapse()
  await call
  answer.give(status(422))
  await rig.elapse()
  expect(outbox.status.needsReview).toBe(1)
})

test('a caller whose write is confirmed without an answer gets a 204', async () => {
  const { rig, outbox } = callerRig([], { whenQueued: 'wait', confirm: () => true })
  const call = outbox.fetch('/a', POST)
  await rig.elapse(MINUTE)
  expect((await call).status).toBe(204)
})

test('a call is queued at once while everything waits for a sign-in', async () => {
  const { rig, outbox, send } = callerRig([status(401), status(401)])
  await Promise.all([send('PUT', '/a'), send('PUT', '/b')])
  await rig.elapse()
  expect((await outbox.fetch('/c', POST)).status).toBe(202)
})

test('an abort after the answer cancels nothing', async () => {
  const { rig, outbox } = callerRig([json(1)])
  const controller = new AbortController()
  const response = await outbox.fetch('/a', { ...POST, signal: controller.signal })
  controller.abort()
  await rig.elapse()
  expect([await response.json(), (await outbox.receipts())[0].outcome]).toEqual([1, 'committed'])
})
