import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { put, startRig, startScript } from './rig.js'

const refusal = () => Response.json({ detail: 'No.' }, { status: 422 })

test('an idle outbox lets its process end, though another is open and a live read is subscribed', async () => {
  const { server, place, open, directory } = await startRig()
  await open().list()
  const script = await startScript(
    place,
    `holdpost.liveReadEntity(outbox, { entityId: 'note/1', url: '/notes/1' }).subscribe(() => {})
    await outbox.submit(put(1))
    await Promise.all(Array.from({ length: 30 }, (_, id) => holdpost.readEntity(outbox, { entityId: 'n' + id, url: '/n/' + id })))
    for (let at = 0; at < 12; at++) holdpost.createOutbox({ ...options, name: 'other' + at })`,
  )
  expect([await script.ended, script.stderr]).toEqual([0, ''])
  expect(server.effects).toHaveLength(1)
  expect(await readdir(join(directory, 'open'))).toHaveLength(1)
})

test('a live read that fails for ever does not keep the process', async () => {
  const { place } = await startRig()
  const script = await startScript(
    place,
    `const load = () => { say('load'); throw new Error('Down') }
    holdpost.liveReadEntity(outbox, { entityId: 'note/1', load }).subscribe(() => {})`,
  )
  expect([await script.ended, script.stderr, script.said[0]]).toEqual([0, '', 'load'])
})

test('a write that nobody awaits keeps the process through an outage, until it has arrived', async () => {
  const { server, place } = await startRig()
  let tries = 0
  server.onWrite = () => (++tries < 4 ? new Response(null, { status: 503 }) : undefined)
  const script = await startScript(place, 'outbox.submit(put(1))')
  expect([await script.ended, script.stderr]).toEqual([0, ''])
  expect([tries, server.effects.length]).toEqual([4, 1])
})

test('so does one whose server cannot be reached', async () => {
  const { server, place } = await startRig()
  const script = await startScript(
    place,
    `await outbox.close()
    const send = fetch
    let tries = 0
    globalThis.fetch = (...given) => (++tries < 8 ? Promise.reject(new TypeError('fetch failed')) : send(...given))
    holdpost.createOutbox(options).submit(put(1))`,
  )
  expect([await script.ended, script.stderr, server.effects.length]).toEqual([0, '', 1])
})

test('close lets a process end with a request under way, and the next run sends it', async () => {
  const { server, place } = await startRig()
  server.onWrite = () => 'hang'
  const first = await startScript(
    place,
    `await outbox.submit(put(1)); process.on('SIGTERM', () => outbox.close())`,
  )
  await until(() => server.requests.some(({ method }) => method === 'PUT'))
  first.child.kill('SIGTERM')
  expect([await first.ended, first.stderr]).toEqual([0, ''])
  server.onWrite = () => undefined
  expect(await (await startScript(place, '')).ended).toBe(0)
  expect(server.effects).toHaveLength(1)
})

test.each([
  ['a review', '', '1 in review'],
  ['a pause', 'outbox.pause()', 'it is paused'],
])('a process whose writes wait for %s ends with one warning', async (_, start, reason) => {
  const { server, place, open } = await startRig()
  server.onWrite = refusal
  const script = await startScript(
    place,
    `${start}; await outbox.submit(put(1)); await outbox.submit(put(1))`,
  )
  expect(await script.ended).toBe(0)
  expect(script.stderr.match(/HoldpostWarning.*/g)).toEqual([
    `HoldpostWarning: The outbox 'kiosk' cannot go on with 2 unsent writes (${reason}). Nothing is lost: the next run goes on`,
  ])
  expect(await open().list()).toHaveLength(2)
})

test.each([
  ['settled', 'outbox.settled(operationId).then(({ outcome }) => say(outcome))', 'discarded'],
  [
    'replyOf',
    'holdpost.replyOf(outbox, operationId).then(({ status }) => say(status), ({ code }) => say(code))',
    422,
  ],
])(
  '%s keeps the process through a review, says why, and hears another process end it',
  async (_, call, said) => {
    const { server, place, open } = await startRig()
    server.onWrite = refusal
    const script = await startScript(place, `const { operationId } = await outbox.submit(put(1)); ${call}`)
    await until(() => script.stderr.includes('(1 in review). A call waits for that, so the process stays'))
    const other = open()
    await other.resolve((await other.list())[0].operationId, 'theirs')
    expect([await script.ended, script.said]).toEqual([0, [said]])
  },
)

test('a fetch that waits keeps the process through another’s pause', async () => {
  const { place, open } = await startRig()
  const other = open()
  other.pause()
  await other.submit(put(2))
  const script = await startScript(
    { ...place, covers: ['/notes'], whenQueued: 'wait', fetchWaitMs: 0 },
    `outbox.fetch('/notes/1', { method: 'PUT', body: '{}' }).then(({ status }) => say(status))`,
  )
  await until(() => script.stderr.includes('it is paused'))
  other.resume()
  expect([await script.ended, script.said]).toEqual([0, [201]])
})

test('a loop of awaited submits does not starve the sender', async () => {
  const { place } = await startRig()
  const script = await startScript(
    place,
    `let isAnswered = false
    outbox.subscribe(({ receipts }) => (isAnswered ||= receipts.length > 0))
    while (!isAnswered) await outbox.submit(put(1))
    await outbox.close()`,
  )
  expect(await script.ended).toBe(0)
})
