import { describe, expect, test } from 'vitest'
import { answer, HOUR, landedOn, MINUTE, memoryRig, webPage } from '../memory-rig.js'
import { holdpostRig } from '../rig.js'

const LAPSES = {
  401: () => answer(401),
  419: () => answer(419),
  403: () => Response.json({ detail: 'Authentication credentials were not provided.' }, { status: 403 }),
  'a challenge page': () => webPage(403),
  'a redirect to a sign-in page': () => landedOn('/accounts/login/?next=/x', webPage()),
  'a redirect to a sign-in site': () => answer(302, { location: 'http://id.test/' }),
}

describe.each([
  ['a probe URL', { probe: '/session' }],
  ['no probe URL', {}],
])('with %s', (_, options) => {
  test.each(Object.keys(LAPSES).flatMap((name) => [[name, 'POST'] as const, [name, 'PUT'] as const]))(
    'when every URL answers %s, each %s is held, and sent once after the sign-in',
    async (name, method) => {
      const { server, outbox, writes, send, elapse } = memoryRig(options)
      server.front = LAPSES[name]
      for (let n = 0; n < 20; n++) await send(method, `/lists/${n}`, {})
      await elapse(HOUR)
      expect(outbox.status).toMatchObject({ needsSignIn: true, pending: 20, needsReview: 0, link: 'online' })
      expect(writes().length).toBeLessThanOrEqual(5)
      server.front = () => undefined
      outbox.resume()
      await elapse(MINUTE)
      expect(outbox.status).toMatchObject({ needsSignIn: false, pending: 0, needsReview: 0 })
      expect(server.effects).toHaveLength(20)
    },
  )
})

test.each(Object.keys(LAPSES))(
  'a Holdpost server behind %s holds a backlog until the sign-in',
  async (name) => {
    const { app, link, device, outbox, texts } = await holdpostRig()
    const count = (text: string) =>
      outbox.submit({ entityId: text, method: 'POST', url: '/api/counters/1', body: { text } })
    await outbox.settled((await count('before')).operationId)
    link.through = LAPSES[name]
    await Promise.all(['a', 'b', 'c'].map(count))
    await device.clock.advance(HOUR)
    expect(outbox.status).toMatchObject({ needsSignIn: true, pending: 3, needsReview: 0 })
    link.through = app.fetch
    outbox.resume()
    await outbox.flush()
    expect((await texts()).sort()).toEqual(['a', 'b', 'before', 'c'])
  },
)

test('a 403 that the probe does not get is a refusal of that write', async () => {
  const { outbox, onWrites, send, elapse, fate } = memoryRig({ probe: '/session' })
  onWrites(() => answer(403))
  const id = await send('PUT', '/admin', {})
  await elapse(MINUTE)
  expect([await fate(id), outbox.status.needsSignIn]).toEqual(['rejected', false])
})

test.each([401, 403])('a URL that alone answers %i goes to review once others succeed', async (status) => {
  const { server, outbox, send, elapse, fate } = memoryRig()
  server.front = ({ url }) => (url === '/admin' ? answer(status) : undefined)
  const refused = await send('PUT', '/admin', {})
  await elapse(MINUTE)
  const other = await send('PUT', '/notes/1', {})
  await elapse(2 * MINUTE)
  expect([await fate(refused), await fate(other)]).toEqual(['rejected', 'committed'])
  expect(outbox.status.needsSignIn).toBe(false)
})

test('a 403 that the probe gets too is a second lapse, though another write succeeded since the first', async () => {
  const { server, outbox, send, elapse, fate } = memoryRig({ probe: '/session' })
  server.front = () => answer(403)
  const held = await send('PUT', '/notes/1', {})
  await elapse(0)
  server.front = ({ url }) => (url === '/notes/2' ? undefined : answer(403))
  const other = await send('PUT', '/notes/2', {})
  await elapse(HOUR)
  expect([await fate(held), await fate(other)]).toEqual(['waiting', 'committed'])
  expect(outbox.status.needsSignIn).toBe(true)
  server.front = () => undefined
  await elapse(HOUR)
  expect(await fate(held)).toBe('committed')
})

test('a probe URL that always answers 403 does not keep a refused write from its review', async () => {
  const { server, send, elapse, fate } = memoryRig({ probe: '/session' })
  server.front = ({ url }) => (url.startsWith('/notes') ? undefined : answer(403))
  const refused = await send('PUT', '/admin', {})
  for (let n = 0; n < 6; n++) {
    await elapse(5 * MINUTE)
    await send('PUT', `/notes/${n}`, {})
  }
  await elapse(5 * MINUTE)
  expect(await fate(refused)).toBe('rejected')
})

test('two writes that always get 401 do not hold the rest after a sign-in', async () => {
  const { server, outbox, send, elapse, fate } = memoryRig()
  server.front = ({ url }) => (url.startsWith('/admin') ? answer(401) : undefined)
  const refused = [await send('PUT', '/admin/1', {}), await send('PUT', '/admin/2', {})]
  await elapse(MINUTE)
  const other = await send('PUT', '/notes/1', {})
  await elapse(MINUTE)
  expect(await fate(other)).toBe('waiting')
  outbox.resume()
  await elapse(MINUTE)
  expect(await Promise.all([...refused, other].map(fate))).toEqual(['rejected', 'rejected', 'committed'])
})

test('a 401 from an origin that gets no credentials asks for no sign-in', async () => {
  const { outbox, onWrites, send, elapse } = memoryRig()
  onWrites(() => answer(401))
  await send('PUT', 'http://api.test/notes/1', {})
  await elapse(MINUTE)
  expect(await outbox.list()).toMatchObject([{ review: { cause: 'origin_not_listed' } }])
  expect(outbox.status.needsSignIn).toBe(false)
})

test.each([
  ['the read after its conflict', 0],
  ['a write that a slow hook held up', 5000],
])('a success from before the lapse does not count against %s', async (_, hookMs) => {
  let asked = 0
  const rig = memoryRig({
    async headers() {
      if (++asked === 2) await new Promise((resolve) => rig.device.clock.after(hookMs, resolve))
      return {}
    },
  })
  const { server, send, elapse, fate, outbox } = rig
  let isSignedIn = true
  server.front = ({ url, method }) => {
    if (url === '/notes/1' && method === 'PUT' && isSignedIn) {
      isSignedIn = !hookMs
      return answer(204)
    }
    if (!isSignedIn) return answer(401)
    isSignedIn = false
    return answer(412)
  }
  const ids = await Promise.all([1, 2].map((n) => send('PUT', `/notes/${n}`, {}, { baseRevision: '"1"' })))
  await elapse(HOUR)
  expect([...(await Promise.all(ids.map(fate))), outbox.status.needsSignIn]).toEqual([
    'committed',
    'waiting',
    true,
  ])
})

describe('a session that lapses in the middle of a batch', () => {
  // A released server goes on after the first refusal, and so refuses each of the rest.
  test.each([401, 419, 403, 302])('holds the writes that got %i, each time', async (status) => {
    const { app, link, device, outbox, texts } = await holdpostRig()
    let writesLeft = 8
    const refusal = { status, headers: status === 302 ? { location: '/login' } : {}, body: '' }
    link.through = async (request) => {
      if (!writesLeft) return answer(status, refusal.headers)
      if (request.method === 'GET') return app.fetch(request)
      if (!request.url.endsWith('/api/holdpost')) return writesLeft-- ? app.fetch(request) : answer(500)
      const { operations } = await request.json()
      const taken = operations.slice(0, writesLeft)
      writesLeft -= taken.length
      const body = JSON.stringify({ operations: taken })
      const { results } = await (await app.fetch(new Request(request, { body }))).json()
      return Response.json({ results: operations.map((_, at) => results[at] ?? refusal) })
    }
    const fetchManifest = link.through
    link.through = async (request) => {
      const response = await fetchManifest(request)
      return request.method === 'GET' && response.ok
        ? Response.json({ ...(await response.json()), gzip: false })
        : response
    }
    outbox.pause()
    for (let n = 0; n < 40; n++)
      await outbox.submit({
        entityId: `${n}`,
        method: 'POST',
        url: '/api/counters/1',
        body: { text: `${n}` },
      })
    for (const pending of [32, 24, 16, 8]) {
      writesLeft = 8
      outbox.resume()
      await device.clock.advance(HOUR)
      await outbox.flush()
      expect(outbox.status).toMatchObject({ needsSignIn: true, pending, needsReview: 0 })
    }
    writesLeft = Infinity
    outbox.resume()
    await device.clock.advance(HOUR)
    await outbox.flush()
    expect((await texts()).map(Number).sort((a, b) => a - b)).toEqual([...Array(40).keys()])
  })
})

describe.each([
  ['a probe URL', { probe: '/session' }],
  ['no probe URL', {}],
])('with %s, a POST that is redirected to the sign-in', (_, options) => {
  test.each(['before', 'beside', 'after'])('is held though a public write succeeds %s it', async (when) => {
    const { server, outbox, send, elapse, fate } = memoryRig(options)
    server.front = ({ url }) => (url === '/public' ? undefined : LAPSES['a redirect to a sign-in page']())
    if (when !== 'after') await send('PUT', '/public', {})
    if (when === 'before') await elapse(0)
    const id = await send('POST', '/orders', {})
    await elapse(MINUTE)
    if (when === 'after') await send('PUT', '/public', {})
    await elapse(HOUR)
    expect([await fate(id), outbox.status.needsSignIn]).toEqual(['waiting', true])
    server.front = () => undefined
    await elapse(HOUR)
    expect([await fate(id), server.effects.length]).toEqual(['committed', 2])
  })
})

test.each([401, 403])(
  '%i for a probe URL that has worked outweighs any number of public writes',
  async (status) => {
    const { server, outbox, send, elapse, fate } = memoryRig({ probe: '/session' })
    server.front = ({ url }) => (url === '/session' ? answer(204) : undefined)
    await send('PUT', '/notes/0', {})
    await elapse(MINUTE)
    server.front = ({ url }) => (url === '/public' ? undefined : answer(status))
    const held = await send('PUT', '/notes/1', {})
    for (let n = 0; n < 8; n++) {
      await elapse(MINUTE)
      await send('PUT', '/public', { n })
    }
    await elapse(HOUR)
    expect([await fate(held), outbox.status.needsSignIn]).toEqual(['waiting', true])
  },
)

test('a success that left before a refusal came back does not show that the session lives', async () => {
  const { server, device, outbox, send, elapse, fate } = memoryRig()
  server.front = async ({ url }) => {
    if (url === '/notes/1') return answer(401)
    await new Promise((resolve) => device.clock.after(5000, resolve))
  }
  const ids = await Promise.all([1, 2].map((n) => send('PUT', `/notes/${n}`, {})))
  await elapse(HOUR)
  expect([...(await Promise.all(ids.map(fate))), outbox.status.needsSignIn]).toEqual([
    'waiting',
    'committed',
    true,
  ])
})

test('a 401 for a request that left before the sign-in asks for no second one', async () => {
  const { device, outbox, nextWrites, send, elapse, fate } = memoryRig()
  nextWrites(async () => {
    await new Promise((resolve) => device.clock.after(5000, resolve))
    return answer(401)
  })
  const id = await send('PUT', '/notes/1', {})
  await elapse(1000)
  outbox.resume()
  await elapse(MINUTE)
  expect([await fate(id), outbox.status.needsSignIn]).toEqual(['committed', false])
})

test('a success at one origin says nothing of the session at another', async () => {
  const { server, send, elapse, fate } = memoryRig({ origins: ['http://api.test'] })
  server.front = ({ origin }) => (origin === 'http://api.test' ? answer(401) : undefined)
  const held = await send('PUT', 'http://api.test/notes/1', {})
  for (let n = 0; n < 3; n++) {
    await elapse(MINUTE)
    await send('PUT', '/notes/2', { n })
  }
  await elapse(HOUR)
  expect(await fate(held)).toBe('waiting')
})

test.each([401, 403])("a probe's %i that left before the sign-in asks for no second one", async (status) => {
  const { app, link, device, outbox, texts } = await holdpostRig()
  let arrive = (_: Response) => {}
  link.through = () => new Promise((resolve) => (arrive = resolve))
  await outbox.submit({ entityId: 'a', method: 'POST', url: '/api/counters/1', body: { text: 'a' } })
  await device.clock.advance(100)
  link.through = app.fetch
  await outbox.resume()
  const asked: boolean[] = []
  outbox.subscribe(({ status }) => asked.push(status.needsSignIn))
  arrive(answer(status))
  await device.clock.advance(MINUTE)
  expect(asked).not.toContain(true)
  await outbox.flush()
  expect(await texts()).toEqual(['a'])
})

test('a write that was turned away goes last, so that a second lapse meets the others first', async () => {
  const { outbox, onWrites, send, elapse } = memoryRig({ concurrency: 1 })
  let writesLeft = 0
  onWrites(() => (writesLeft-- > 0 ? undefined : answer(401)))
  for (let n = 0; n < 2; n++) await send('PUT', `/notes/${n}`, {})
  await elapse(MINUTE)
  writesLeft = 1
  outbox.pause()
  for (let n = 2; n < 6; n++) await send('PUT', `/notes/${n}`, {})
  outbox.resume()
  await elapse(MINUTE)
  expect(outbox.status).toMatchObject({ needsSignIn: true, pending: 5, needsReview: 0 })
})
