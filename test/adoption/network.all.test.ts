import { expect, test } from 'vitest'
import { plainSite, shareChromium, startRecorder } from './rig.js'

const site = await plainSite(`
  import { readEntity } from 'holdpost'
  window.readEntity = readEntity
  window.send = async (method, url, more) =>
    (await outbox.submit({ entityId: url, method, url, body: { text: 'new' }, ...more })).operationId
  window.deliver = async (...request) => (await outbox.settled(await send(...request))).outcome`)
const tabsOn = shareChromium()
const redirect = (location: string, status: number) => new Response(null, { status, headers: { location } })

async function setUp() {
  const server = await startRecorder(site)
  const tab = await tabsOn(server.url)()
  await tab.evaluate(() => start())
  return { server, tab, status: () => tab.evaluate(() => outbox.status) }
}

test('a write ends the browser’s cached copy of its URL', async () => {
  const { server, tab } = await setUp()
  server.read = () => new Response(`${server.writes.length}`, { headers: { 'cache-control': 'max-age=600' } })
  const reads = await tab.evaluate(async () => {
    const read = async () => (await fetch('/api/note')).text()
    return [await read(), await read(), await deliver('PUT', '/api/note'), await read()]
  })
  expect(reads).toEqual(['0', '0', 'committed', '1'])
  expect(server.requests.filter(({ method }) => method === 'GET')).toHaveLength(2)
})

test('the outbox’s own reads pass by the browser’s cache', async () => {
  const { server, tab } = await setUp()
  let reads = 0
  server.read = () => Response.json(++reads, { headers: { 'cache-control': 'max-age=600' } })
  const values = await tab.evaluate(async () => {
    const cached = async () => (await fetch('/api/note')).json()
    const own = async () => (await readEntity(outbox, { entityId: 'note', url: '/api/note' })).value
    return [await cached(), await cached(), await own()]
  })
  expect(values).toEqual([1, 1, 2])
})

test.each([
  ['POST', 201],
  ['PUT', 200],
])('a %s that gets 308 and then %i takes effect once', async (method, status) => {
  const { server, tab } = await setUp()
  const effects = () => server.writes.filter(({ path }) => path === '/api/notes/')
  server.read = ({ url }) => {
    if (!url.endsWith('/')) return redirect('/api/notes/', 308)
    return method === 'POST' ? new Response(null, { status: 405 }) : new Response(effects()[0]?.bytes ?? '{}')
  }
  server.answer = ({ path, bytes }) =>
    path.endsWith('/') ? new Response(bytes, { status }) : redirect('/api/notes/', 308)
  expect(await tab.evaluate((method) => deliver(method, '/api/notes'), method)).toBe('committed')
  expect(effects()).toHaveLength(1)
})

test.each([
  ['POST', 'cookies'],
  ['PUT', 'cookies'],
  ['POST', 'a header'],
  ['PUT', 'a header'],
])('a %s with %s waits while the server redirects to a sign-in site', async (method, credential) => {
  const { server, tab, status } = await setUp()
  const signInSite = await startRecorder()
  server.read = server.answer = () => redirect(`${signInSite.url}/authorize`, 302)
  const id = await tab.evaluate(
    async (method, hasHeader) => {
      await outbox.close()
      start(hasHeader ? { headers: () => ({ 'x-api-key': 'secret' }) } : {})
      return send(method, '/api/notes')
    },
    method,
    credential === 'a header',
  )
  await expect.poll(status).toMatchObject({ needsSignIn: true, link: 'online', pending: 1 })
  const before = server.writes.length
  server.read = server.answer = () => Response.json({})
  const receipt = await tab.evaluate((id) => outbox.resume() ?? outbox.settled(id), id)
  expect([receipt.outcome, server.writes.length - before]).toEqual(['committed', 1])
  expect(JSON.stringify(signInSite.requests.map(({ headers }) => [...headers]))).not.toContain('secret')
})

test.each(['PUT', 'POST'])(
  'a %s reaches a bucket whose CORS allows no HEAD, also after an outage',
  async (method) => {
    const { server, tab } = await setUp()
    const bucket = await startRecorder()
    const headers = {
      'access-control-allow-origin': server.url,
      'access-control-allow-methods': method,
      'access-control-allow-headers': 'content-type',
    }
    bucket.read = (request) =>
      new Response(null, request.method === 'OPTIONS' ? { headers } : { status: 403 })
    bucket.answer = () => new Response(null, { headers })
    await tab.setOfflineMode(true)
    const id = await tab.evaluate((...request) => send(...request), method, `${bucket.url}/photo?signature=s`)
    await tab.evaluate(() => outbox.flush())
    await tab.setOfflineMode(false)
    expect(await tab.evaluate((id) => outbox.settled(id), id)).toMatchObject({ outcome: 'committed' })
    expect(bucket.writes).toHaveLength(1)
  },
)

test('a URL that the browser blocks holds no other lane', async () => {
  const { server, tab, status } = await setUp()
  const devtools = await tab.createCDPSession()
  await devtools.send('Network.enable')
  await devtools.send('Network.setBlockedURLs', { urls: ['*/api/track*'] })
  await tab.evaluate(async () => {
    await send('PUT', '/api/track')
    await outbox.flush()
    await Promise.all(Array.from({ length: 20 }, (_, n) => deliver('POST', `/api/lists/${n}`)))
  })
  expect(server.writes).toHaveLength(20)
  await expect.poll(status).toMatchObject({ link: 'online', pending: 1, needsReview: 0 })
})

test('it works without what Safari gained in version 17', async () => {
  const { tab } = await setUp()
  const result = await tab.evaluate(async () => {
    URL.canParse = URL.parse = Response.json = AbortSignal.any = Promise.withResolvers = undefined
    await outbox.close()
    start({ probe: '/api/health' })
    const delivered = await deliver('POST', '/api/notes')
    outbox.pause()
    return [delivered, (await outbox.fetch('/api/notes', { method: 'POST' })).status]
  })
  expect(result).toEqual(['committed', 202])
})
