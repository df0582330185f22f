import { expect, test, vi } from 'vitest'
import {
  answer,
  cut,
  HOUR,
  hang,
  landedOn,
  loseReply,
  MINUTE,
  memoryRig,
  SECOND,
  webPage,
} from '../memory-rig.js'
import { deviceFor, note } from '../rig.js'

const other = (id) => note({}, { entityId: `note/${id}`, url: `/notes/${id}` })

test('writes that always get 401 do not take every turn of a slow pace after each sign-in', async () => {
  let status = 500
  const device = deviceFor(
    ({ method }) => new Response(null, { status: { POST: 401, PUT: status }[method] ?? 204 }),
  )
  const outbox = device.open()
  await Promise.all([1, 2].map((id) => outbox.submit(other(id))))
  await device.clock.advance(100)
  for (const entityId of 'abc') await outbox.submit({ entityId, method: 'POST', url: '/orders' })
  await device.clock.advance(60_000)
  status = 204
  for (let signIns = 0; signIns < 5; signIns++) {
    outbox.resume()
    await device.clock.advance(60_000)
  }
  expect([(await outbox.receipts()).length, outbox.status.needsReview]).toEqual([2, 3])
})

test('a write that was turned away still goes, though a stuck one is due at every turn of a slow pace', async () => {
  const statuses = [500, 401]
  const device = deviceFor(
    ({ method, url }) => {
      const status = url.endsWith('/broken') ? 500 : method === 'POST' && statuses.shift()
      return new Response(null, { status: (method === 'POST' && status) || 204 })
    },
    { concurrency: 1, confirm: () => false },
  )
  const outbox = device.open()
  for (const url of ['/broken', '/orders']) await outbox.submit({ entityId: url, method: 'POST', url })
  while (statuses.length) await device.clock.advance(MINUTE)
  outbox.resume()
  await device.clock.advance(2 * HOUR)
  expect(await outbox.receipts()).toMatchObject([{ entityId: '/orders', outcome: 'committed' }])
})

test('a success that left before the failures began does not end their slow pace', async () => {
  let puts = 0
  const device = deviceFor(({ method, url }) => {
    if (url.endsWith('/slow'))
      return new Promise((resolve) => device.clock.after(200, () => resolve(new Response())))
    return new Response(null, { status: method === 'PUT' && ++puts ? 500 : 204 })
  })
  const outbox = device.open()
  await outbox.submit(other('slow'))
  await device.clock.advance(100)
  await Promise.all(Array.from({ length: 20 }, (_, id) => outbox.submit(other(id))))
  await device.clock.advance(50)
  const before = puts
  await device.clock.advance(100)
  expect([(await outbox.receipts()).length, puts]).toEqual([1, before])
})

test('failures that callers took count towards one request at a time', async () => {
  const { outbox, onWrites, writes, send, elapse } = memoryRig()
  onWrites(({ url }) => answer(url === '/refused' ? 422 : 500))
  // While it waits for a person, the queue is never empty and keeps its paces.
  await send('PUT', '/refused', {})
  for (const url of ['/orders', '/likes']) await outbox.fetch(url, { method: 'POST', body: '{}' })
  onWrites(hang)
  await Promise.all([send('POST', '/a', {}), send('POST', '/b', {})])
  await elapse(SECOND)
  expect(writes().map(({ url }) => url)).toEqual(['/refused', '/orders', '/likes', '/a'])
})

test('a Retry-After holds its URL, though a caller took the answer', async () => {
  const { outbox, nextWrites, send, fate, elapse } = memoryRig()
  nextWrites(() => answer(503, { 'retry-after': '30' }))
  expect((await outbox.fetch('/orders', { method: 'POST', body: '{}' })).status).toBe(503)
  const id = await send('POST', '/orders', {})
  await elapse(29 * SECOND)
  expect(await fate(id)).toBe('waiting')
  await elapse(2 * SECOND)
  expect(await fate(id)).toBe('committed')
})

test('a Retry-After that came after the clock was set back is not cut short by an older timer', async () => {
  const { device, outbox, onWrites, writes, send, elapse } = memoryRig()
  const { clock } = device
  // News of the link would wake the second tab.
  await outbox.settled(await send('PUT', '/first', {}))
  onWrites(({ url }) =>
    url === '/slow'
      ? hang()
      : new Promise((end) => clock.after(2500, () => end(answer(429, { 'retry-after': '20' })))),
  )
  await Promise.all([send('PUT', '/slow', {}), send('PUT', '/limited', {})])
  await elapse(0)
  // This tab's timer for the end of the other's lease is set before the jump.
  device.open()
  await elapse(2000)
  const now = clock.now.bind(clock)
  vi.spyOn(clock, 'now').mockImplementation(() => now() - HOUR)
  const tries = () => writes().filter(({ url }) => url === '/limited').length
  await elapse(20 * SECOND)
  expect(tries()).toBe(1)
  await elapse(5 * SECOND)
  expect(tries()).toBe(2)
})

test('a probe that hangs does not let writes past a lapsed session', async () => {
  const { server, outbox, writes, send, elapse } = memoryRig()
  const toSignIn = () => landedOn('/sign-in', webPage())
  server.front = toSignIn
  await Promise.all([send('POST', '/a', {}), send('POST', '/b', {})])
  await elapse(0)
  expect(outbox.status.needsSignIn).toBe(true)
  await send('PUT', '/c', {})
  server.front = ({ url }) => (url === '/a' || url === '/b' ? hang() : toSignIn())
  await elapse(5 * SECOND)
  expect([outbox.status.needsSignIn, writes()]).toEqual([true, []])
})

test('a write that is confirmed during a lapse is no success beside which the others go to review', async () => {
  const { outbox, nextWrites, send, fate, elapse } = memoryRig({ confirm: () => true })
  nextWrites(loseReply, ...Array(5).fill(() => answer(419)))
  const ids = [await send('POST', '/orders', {})]
  await elapse(0)
  ids.push(await send('PUT', '/notes/1', {}))
  await elapse(MINUTE)
  expect([await Promise.all(ids.map(fate)), outbox.status.needsSignIn]).toEqual([
    ['committed', 'waiting'],
    true,
  ])
})

test('tabs that take turns to send find out that a sign-in site is why no reply comes', async () => {
  const { server, device, outbox, send, elapse } = memoryRig({ probe: '/session' })
  const other = device.open()
  await outbox.settled(await send('PUT', '/first', {}))
  const toSignIn = () => landedOn('/sign-in', webPage())
  server.front = ({ isWrite }) =>
    isWrite ? cut() : new Promise((end) => device.clock.after(50, () => end(toSignIn())))
  await send('PUT', '/notes/1', {})
  await elapse(200)
  // The tab that last got no reply probes first, and meanwhile the other takes the turn.
  for (const tab of [outbox, other]) {
    void tab.flush()
    await elapse(200)
  }
  expect(outbox.status.needsSignIn).toBe(true)
})

test.each([
  ['are safe to repeat', { safeToRepeat: true }],
  ['are not', {}],
])('a URL that keeps failing leaves the next turn to another, for writes that %s', async (_, how) => {
  const { outbox, onWrites, writes, send, elapse } = memoryRig({ concurrency: 1 })
  onWrites(({ url }) => (url === '/healthy' ? undefined : answer(500)))
  outbox.pause()
  await send('POST', '/other', {}, how)
  for (let lane = 0; lane < 10; lane++) await send('POST', '/broken', {}, { entityId: `${lane}`, ...how })
  await send('POST', '/healthy', {}, how)
  outbox.resume()
  await elapse(5 * MINUTE)
  expect(
    writes()
      .slice(0, 4)
      .map(({ url }) => url),
  ).toEqual(['/other', '/broken', '/broken', '/healthy'])
})

/** Two POSTs have met a 403 that their probes get too, and three more wait behind them. */
async function signedOutRig() {
  const rig = memoryRig()
  rig.server.front = () => answer(403)
  for (const url of ['/a', '/b', '/c', '/d', '/e']) {
    await rig.send('POST', url, {})
    await rig.elapse(0)
  }
  expect([rig.outbox.status.needsSignIn, rig.writes().length]).toEqual([true, 2])
  return rig
}

test('a probe that meets a rate limit does not end the wait for a sign-in', async () => {
  const { server, outbox, writes, elapse } = await signedOutRig()
  server.front = () => answer(429)
  await elapse(MINUTE)
  expect([outbox.status.needsSignIn, writes().length]).toEqual([true, 2])
})

test('after 403s that looked like a lapsed session, one write goes at a time', async () => {
  const { onWrites, writes, elapse } = await signedOutRig()
  onWrites(hang)
  await elapse(5 * SECOND)
  expect(writes()).toHaveLength(3)
})

test('one tab asks for all whether the session is back', async () => {
  const { server, device, elapse } = await signedOutRig()
  for (let tab = 0; tab < 5; tab++) device.open()
  await elapse(MINUTE)
  server.front = () => new Promise((end) => device.clock.after(50, () => end(answer(403))))
  server.requests.length = 0
  await elapse(2 * MINUTE)
  const asked = server.requests.map(({ at, url }) => `${at} ${url}`)
  expect(asked.length).toBeGreaterThan(1)
  expect(asked).toEqual([...new Set(asked)])
})

test('of the writes that were turned away, the one that has waited longest goes first', async () => {
  const { outbox, onWrites, send, fate, elapse } = memoryRig()
  onWrites(() => answer(429))
  const id = await send('PUT', '/notes/1', {})
  for (const entityId of 'abc') await send('POST', '/orders', {}, { entityId })
  await elapse(20 * SECOND)
  const signInThrice = async () => {
    for (let signIns = 0; signIns < 3; signIns++) {
      outbox.resume()
      await elapse(2 * MINUTE)
    }
  }
  onWrites(() => answer(401))
  await signInThrice()
  onWrites(({ url }) => (url === '/orders' ? answer(401) : undefined))
  await signInThrice()
  expect(await fate(id)).toBe('committed')
})

test('one tab probes for a write whose slow turn has come', async () => {
  const { server, device, onWrites, send, elapse } = memoryRig()
  onWrites(() => answer(500))
  for (const url of ['/a', '/b', '/c']) {
    await send('POST', url, {})
    await elapse(0)
  }
  for (let tab = 0; tab < 5; tab++) device.open()
  await elapse(0)
  server.front = () => new Promise((end) => device.clock.after(50, () => end(undefined)))
  server.requests.length = 0
  await elapse(MINUTE)
  expect(server.requests.map(({ method }) => method)).toEqual(['HEAD', 'POST'])
})
