import { expect, test } from 'vitest'
import { MINUTE } from '../memory-rig.js'
import { isRead, json, portsRig, status } from '../ports-rig.js'

function monitored(answer, options = {}) {
  const events = []
  const rig = portsRig({ onEvent: (event) => events.push(event), ...options })
  rig.answer = (request) => (isRead(request) ? status(200) : answer(request))
  return { rig, ...rig.open(), of: (type) => events.filter((event) => event.type === type) }
}

test('a write is told from its attempts to its receipt, with their times and without its query', async () => {
  const codes = [429, 201]
  const { rig, send, of } = monitored(
    () => new Promise((resolve) => rig.clock.after(70, () => resolve(status(codes.shift())))),
  )
  const began = rig.clock.now()
  const operationId = await send('PUT', '/a?secret=1', 1)
  await rig.elapse(MINUTE)
  expect(of('attempt')).toMatchObject([
    { operationId, url: 'http://localhost/a', retryCount: 0, at: began, deviceId: expect.any(String) },
    { retryCount: 1, at: began + 1070 },
  ])
  expect(of('verdict')).toMatchObject([
    { verdict: 'retry', cause: 'later', status: 429, durationMs: 70 },
    { verdict: 'committed', status: 201, durationMs: 70 },
  ])
  expect(of('receipt')).toMatchObject([{ outcome: 'committed', status: 201, inDoubt: false }])
  expect(of('link')).toMatchObject([{ link: 'online' }])
  expect([...of('sign_in'), ...of('problem'), ...of('stuck'), ...of('review')]).toEqual([])
})

test('a review is told once in each page', async () => {
  const { rig, outbox, send, of } = monitored(() => status(422))
  await send('PUT', '/a', 1)
  await rig.elapse()
  await Promise.all([send('PUT', '/a', 2), send('PUT', '/a', 3)])
  await rig.elapse(MINUTE)
  expect(of('verdict')).toMatchObject([{ verdict: 'review', cause: 'refused', status: 422 }])
  expect(of('review')).toMatchObject([{ reason: 'rejected', cause: 'refused' }])
  await outbox.close()
  rig.open()
  await rig.elapse()
  expect(of('review')).toHaveLength(2)
})

test('a stuck write is told once, with why, and a write that merely retries is not', async () => {
  const { rig, outbox, send, of } = monitored(() => status(429))
  const createdAt = rig.clock.now()
  await send('PUT', `/b/${outbox.newId()}`, 1)
  await send('PUT', '/a', 1)
  await rig.elapse(4 * MINUTE)
  expect(of('stuck')).toMatchObject([{ cause: 'no_creator', retryCount: 0 }])
  await rig.elapse(10 * MINUTE)
  expect(of('stuck').slice(1)).toMatchObject([{ entityId: '/a', cause: 'later', status: 429, createdAt }])
})

test('a sign-in is told as it is needed, and as it is done', async () => {
  let code = 401
  const { rig, outbox, send, of } = monitored(() => status(code))
  await send('PUT', '/a', 1)
  await rig.elapse()
  code = 200
  outbox.resume()
  await rig.elapse()
  expect(of('sign_in').map(({ needsSignIn }) => needsSignIn)).toEqual([true, false])
})

test('a merge is told as such', async () => {
  const answers = [json({ current: { a: 0, b: 1 } }, 412, { etag: '"2"' }), status(200)]
  const { rig, send, of } = monitored(() => answers.shift(), { onConflict: 'merge' })
  await send('PUT', '/a', { a: 1, b: 0 }, { baseRevision: '"1"', baseValue: { a: 0, b: 0 } })
  await rig.elapse()
  expect(of('verdict').map(({ verdict }) => verdict)).toEqual(['merged', 'committed'])
})

test('a hook that fails is a problem until it works again, and is told of it once', async () => {
  const problems = []
  let isBroken = true
  const onEvent = ({ type, problem }) => {
    if (type === 'problem') problems.push(problem)
    else if (isBroken) throw new Error('No network')
  }
  const { rig, outbox, send } = monitored(() => status(200), { onEvent })
  await send('PUT', '/a', 1)
  await rig.elapse()
  expect(outbox.status).toMatchObject({ pending: 0, problem: 'The onEvent option failed: No network' })
  isBroken = false
  await send('PUT', '/a', 1)
  await rig.elapse()
  expect(outbox.status.problem).toBeUndefined()
  expect(problems).toEqual(['The onEvent option failed: No network'])
})
