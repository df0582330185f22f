/** What a caller of `outbox.fetch` is told when its write cannot go on, or ends without an answer. */
import { expect, test } from 'vitest'
import { diskFull, isRead, json, later, portsRig, status } from '../ports-rig.js'

const PUT = { method: 'PUT', body: '{}', headers: { 'content-type': 'application/json' } }

/** Gives what the call has come to so far: a status, an error's code, or nothing. */
function call(outbox, url = '/notes/1', init = PUT) {
  let result: unknown
  outbox.fetch(url, init).then(
    (response) => {
      result = response.status
    },
    (error) => {
      result = error.code
    },
  )
  return () => result
}

test('while another user is signed in, it is told at once that its write is queued', async () => {
  const rig = portsRig({ currentUser: () => 'bob' })
  const ann = rig.open({ user: 'ann' }).outbox
  await rig.elapse()
  rig.open({ user: 'bob' })
  await rig.elapse()
  const result = call(ann)
  await rig.elapse()
  expect([result(), rig.writes()]).toEqual([202, []])
})

test.each([
  [undefined, 202],
  ['wait', 'closed'],
])('with whenQueued %s, a close under a request in flight gives %s', async (whenQueued, expected) => {
  const rig = portsRig({ whenQueued })
  rig.answer = () => later().promise
  const { outbox } = rig.open()
  const result = call(outbox)
  await rig.elapse()
  await outbox.close()
  await rig.elapse()
  expect(result()).toBe(expected)
})

test('a caller whose write is cancelled before it left is not failed, unless it waits to the end', async () => {
  const rig = portsRig()
  const token = later<HeadersInit>()
  const { outbox } = rig.open({ headers: () => token.promise })
  const result = call(outbox)
  await rig.elapse()
  await outbox.cancel((await outbox.list())[0].operationId)
  await rig.elapse()
  expect([result(), rig.writes(), await outbox.list()]).toEqual([202, [], []])
})

test('a caller who waits to the end outlasts a disk that is full for a while', async () => {
  const rig = portsRig({ whenQueued: 'wait' })
  const answer = later()
  rig.answer = () => answer.promise
  const result = call(rig.open().outbox)
  await rig.elapse()
  rig.onGet = () => {
    throw diskFull()
  }
  answer.give(json({}, 201))
  await rig.elapse(20_000)
  expect(result()).toBeUndefined()
  rig.onGet = () => {}
  await rig.elapse(20_000)
  expect([result(), rig.writes().length]).toEqual([201, 1])
})

test('a refusal that another tab received goes to the caller, and leaves no review', async () => {
  const rig = portsRig()
  const [slow, refusal] = [later(), later()]
  rig.answer = ({ url }) => (url.endsWith('slow') ? slow.promise : refusal.promise)
  await rig.open().send('PUT', '/slow', {})
  await rig.elapse()
  const { outbox } = rig.open()
  const result = call(outbox)
  await rig.elapse()
  refusal.give(json({ detail: 'No.' }, 422))
  await rig.elapse()
  expect([result(), outbox.status.needsReview]).toEqual([422, 0])
  expect(await outbox.receipts()).toMatchObject([{ outcome: 'rejected', conflictReason: 'No.' }])
})

test('a caller waits through the probe before its POST', async () => {
  const rig = portsRig()
  const probe = later()
  rig.answer = (request) => (isRead(request) ? probe.promise : status(201))
  const result = call(rig.open().outbox, '/orders', { ...PUT, method: 'POST' })
  await rig.elapse(100)
  expect(result()).toBeUndefined()
  probe.give(status(204))
  await rig.elapse()
  expect(result()).toBe(201)
})

test('an answer keeps its byte order mark, and bytes that are no text', async () => {
  const rig = portsRig()
  const { outbox } = rig.open()
  for (const bytes of [
    [0xef, 0xbb, 0xbf, 0x61],
    [0xff, 0xfe],
  ]) {
    rig.answer = () => new Response(new Uint8Array(bytes))
    expect([...new Uint8Array(await (await outbox.fetch('/a', PUT)).arrayBuffer())]).toEqual(bytes)
  }
})
