import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { serve } from '../support/serve.js'
import { until } from '../support/until.js'
import { put, scratch, startRig, startScript } from './rig.js'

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
  ['a review', '', 422, '1 in review'],
  ['a sign-in', '', 401, 'it needs a sign-in'],
  ['a pause', 'outbox.pause()', 422, 'it is paused'],
])('a process whose writes wait for %s ends with one warning', async (_, start, status, reason) => {
  const { server, place, open } = await startRig()
  server.onWrite = () => new Response(null, { status })
  const script = await startScript(
    place,
    `${start}; await outbox.submit(put(1)); await outbox.submit(put(1))`,
  )
  expect(await script.ended).toBe(0)
  expect(script.stderr.match(/HoldpostWarning.*/g)).toEqual([
    `HoldpostWarning: The outbox 'kiosk' holds 2 unsent writes (${reason}). The next run goes on with what is stored`,
  ])
  expect(await open().list()).toHaveLength(2)
})

test('a process that ends with work left in another database says so', async () => {
  const { place, open } = await startRig()
  const earlier = open()
  await earlier.draft('note/1').set('typed')
  await earlier.close()
  const script = await startScript({ ...place, user: 'ann', endpoint: '/holdpost' }, '')
  expect(await script.ended).toBe(0)
  expect(script.stderr).toContain(
    "The outbox 'kiosk' needs attention. Unsent changes (0) and drafts (1) are left",
  )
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
    await until(() => script.stderr.includes('(1 in review). A call waits, so the process stays'))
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

test('a process that keeps trying a server that is set up wrongly says so', async () => {
  const server = await serve(() => new Response(null, { status: 500 }))
  onTestFinished(() => server.close())
  const place = { directory: await scratch(), baseUrl: server.url, endpoint: '/holdpost' }
  const script = await startScript(place, 'await outbox.submit(put(1))')
  await until(() => script.stderr)
  expect(script.stderr).toContain(`(The probe of ${server.url}/holdpost got 500). It keeps trying`)
  expect(await script.kill()).toBe('SIGKILL')
})

test('an offline read leaves no probe behind that would keep the process', async () => {
  const { place } = await startRig()
  const script = await startScript(
    place,
    `await outbox.close()
    globalThis.fetch = () => Promise.reject(new TypeError('fetch failed'))
    const offline = holdpost.createOutbox({ ...options, backoff: { initialMs: 1e9, maxMs: 1e9 } })
    const later = setTimeout
    globalThis.setTimeout = (callback, ms) => later(callback, ms > 5000 ? 1e9 : ms)
    await holdpost.readEntity(offline, { entityId: 'note/1', url: '/notes/1' })
    process.on('exit', () => say(offline.status.link))`,
  )
  expect([await script.ended, script.said, script.stderr]).toEqual([0, ['offline'], ''])
})

test('the next run sends what a killed process had paused', async () => {
  const { server, place } = await startRig()
  const first = await startScript(
    place,
    `outbox.pause(); await outbox.submit(put(1)); await outbox.flush(); process.kill(process.pid, 'SIGKILL')`,
  )
  expect([await first.ended, server.effects.length]).toEqual(['SIGKILL', 0])
  const second = await startScript(place, '')
  expect([await second.ended, second.stderr, server.effects.length]).toEqual([0, '', 1])
})
