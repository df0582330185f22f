import { describe, expect, test } from 'vitest'
import { answer, HOUR, MINUTE, memoryRig } from '../memory-rig.js'

/** A task that the server has accepted, and whose URL shows `status`. */
async function rigWithTask(status: string, options = {}) {
  const rig = memoryRig(options)
  rig.seed('/session', {})
  rig.seed('/jobs/9', { status })
  rig.nextWrites(() => answer(202, { location: '/jobs/9' }))
  const id = await rig.send('POST', '/recounts', {}, { task: true })
  await rig.elapse(MINUTE)
  return { ...rig, id }
}

describe.each([
  ['a probe URL', { probe: '/session' }],
  ['no probe URL', {}],
])('with %s', (_, options) => {
  test.each([401, 403])('a session that lapses with %i under a task asks for a sign-in', async (status) => {
    const { server, outbox, id, seed, writes, elapse, fate } = await rigWithTask('running', options)
    server.front = () => answer(status)
    await elapse(HOUR)
    expect(outbox.status.needsSignIn).toBe(true)
    expect(await outbox.list()).toMatchObject([{ stuck: false, waitingFor: { cause: 'sign_in' } }])
    server.front = () => undefined
    seed('/jobs/9', { status: 'done' })
    outbox.resume()
    await elapse(1000)
    expect([await fate(id), outbox.status.needsSignIn, writes().length]).toEqual(['committed', false, 1])
  })
})

test("a task's 403 that the probe does not get asks for no sign-in", async () => {
  const { server, outbox, elapse } = await rigWithTask('running', { probe: '/session' })
  server.front = ({ url }) => (url === '/session' ? undefined : answer(403))
  await elapse(HOUR)
  expect(outbox.status).toMatchObject({ needsSignIn: false, stuck: 1 })
})

test("READY, which Django's tasks say until a worker takes them, is not done", async () => {
  const { id, seed, elapse, fate } = await rigWithTask('READY')
  expect(await fate(id)).toBe('waiting')
  seed('/jobs/9', { status: 'FAILED' })
  await elapse(HOUR)
  expect(await fate(id)).toBe('rejected')
})
