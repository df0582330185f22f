import { expect, test } from 'vitest'
import { plainSite, shareChromium, startRecorder } from './rig.js'

const site = await plainSite(
  `import ky from 'ky'; import axios from 'axios'; Object.assign(window, { ky, axios })`,
)
const tabsOn = shareChromium()

async function setUp() {
  const server = await startRecorder(site)
  const tab = await tabsOn(server.url)()
  await tab.evaluate(() => start())
  return { server, tab, bodies: () => server.writes.map(({ bytes }) => `${bytes}`) }
}

test('takes a string, a URL or a Request, and gives the real response', async () => {
  const { server, tab, bodies } = await setUp()
  server.answer = ({ bytes }) => new Response(`got ${bytes}`, { status: 201, headers: { 'x-trace': 't' } })
  const answers = await tab.evaluate(async () => {
    const responses = await Promise.all([
      outbox.fetch('/api/a', { method: 'POST', body: 'one' }),
      outbox.fetch(new URL('/api/b', location.href), { method: 'put', body: new Blob(['two']) }),
      outbox.fetch(new Request('/api/c', { method: 'PATCH', body: 'three' })),
      outbox.fetch('/api/d', { method: 'DELETE' }),
    ])
    return Promise.all(
      responses.map(async (response) => [
        response.status,
        response.headers.get('x-trace'),
        await response.text(),
      ]),
    )
  })
  expect(answers).toEqual(['one', 'two', 'three', ''].map((body) => [201, 't', `got ${body}`]))
  expect(bodies()).toEqual(['one', 'two', 'three', ''])
})

test('offline it answers 202, and the calls arrive in order after a reload', async () => {
  const { server, tab } = await setUp()
  server.down = true
  const answers = await tab.evaluate(async () => {
    const bodies = [new Blob([new Uint8Array(3_000_000)]), 'small', new URLSearchParams({ a: 'é' })]
    const responses = await Promise.all(
      bodies.map((body, n) => outbox.fetch(`/api/${n}`, { method: 'POST', body })),
    )
    const ids = (await outbox.list()).map(({ operationId }) => operationId)
    return responses.map(({ status, headers }, n) => [status, headers.get('holdpost-queued') === ids[n]])
  })
  expect(answers).toEqual(Array(3).fill([202, true]))
  await tab.reload()
  server.down = false
  await tab.evaluate(() => start())
  await expect.poll(() => server.writes.map(({ path }) => path)).toEqual(['/api/0', '/api/1', '/api/2'])
})

test('a refusal goes to the waiting caller and blocks nothing; one that nobody awaits goes to review', async () => {
  const { server, tab } = await setUp()
  server.answer = () => Response.json({ message: 'No' }, { status: 422 })
  expect(
    await tab.evaluate(async () => {
      const response = await outbox.fetch('/api/a', { method: 'POST', body: 'x' })
      return [
        response.status,
        await response.json(),
        (await outbox.receipts())[0].outcome,
        await outbox.list(),
      ]
    }),
  ).toEqual([422, { message: 'No' }, 'rejected', []])
  await tab.evaluate(async () => {
    outbox.pause()
    await outbox.fetch('/api/b', { method: 'POST', body: 'x' })
    outbox.resume()
  })
  await expect.poll(() => tab.evaluate(() => outbox.status.needsReview)).toBe(1)
})

test('reads, and writes that the app does not cover, pass through, even as the global fetch', async () => {
  const { server, tab } = await setUp()
  const stored = await tab.evaluate(async () => {
    start({ covers: ({ url }) => !url.endsWith('/login') && { entityId: 'mine' } })
    window.fetch = outbox.fetch
    await fetch('/api/read')
    await fetch('/login', { method: 'POST', body: 'password' })
    await fetch('/api/a', { method: 'POST', body: 'x' })
    return (await outbox.receipts()).map(({ entityId, value }) => [entityId, value])
  })
  expect(stored).toEqual([['mine', 'x']])
  expect(server.writes.map(({ path }) => path)).toEqual(['/login', '/api/a'])
})

test('an outbox that is made after the global fetch was replaced sends to the network', async () => {
  const { tab, bodies } = await setUp()
  const stored = await tab.evaluate(async () => {
    const first = outbox
    first.pause()
    window.fetch = first.fetch
    start({ name: 'second' })
    await outbox.settled(
      (await outbox.submit({ entityId: 'e', method: 'PUT', url: '/api/a', body: 'x' })).operationId,
    )
    return first.list()
  })
  expect([stored, bodies()]).toEqual([[], ['x']])
})

test('a relative URL resolves against where the page is at the call', async () => {
  const { server, tab } = await setUp()
  await tab.evaluate(async () => {
    history.pushState(null, '', '/notes/2/')
    await outbox.fetch('comments', { method: 'POST' })
  })
  await expect.poll(() => server.writes).toMatchObject([{ path: '/notes/2/comments' }])
})

test('a signal rejects the call, and cancels a write that has not left', async () => {
  const { server, tab, bodies } = await setUp()
  let release: (response: Response) => void
  const held = new Promise<Response>((resolve) => {
    release = resolve
  })
  server.answer = () => held
  const outcome = await tab.evaluate(async () => {
    start({ fetchWaitMs: 60_000 })
    const post = (body, signal) =>
      outbox.fetch('/api/a', { method: 'POST', body, signal }).catch(({ name }) => name)
    const controller = new AbortController()
    window.first = post('first')
    const calls = [post('never', AbortSignal.abort()), post('second', controller.signal)]
    const [, { operationId }] = await outbox.list()
    controller.abort()
    return [...(await Promise.all(calls)), (await outbox.settled(operationId)).outcome]
  })
  expect(outcome).toEqual(['AbortError', 'AbortError', 'cancelled'])
  release(new Response('ok'))
  expect(await tab.evaluate(async () => (await first).status)).toBe(200)
  expect(bodies()).toEqual(['first'])
})

test.each([
  [
    'ky',
    `(json) => ky.post('/api/notes', { json, fetch: outbox.fetch }).then(async (r) => [r.status, await r.json()])`,
  ],
  [
    'axios',
    `(json) => axios.post('/api/notes', json, { adapter: 'fetch', env: { fetch: outbox.fetch } }).then((r) => [r.status, r.data])`,
  ],
])('works as the fetch of %s', async (_, post) => {
  const { server, tab, bodies } = await setUp()
  expect(await tab.evaluate(`(${post})({ n: 1 })`)).toEqual([200, { id: 1 }])
  await tab.setOfflineMode(true)
  expect(await tab.evaluate(`(${post})({ n: 2 })`)).toMatchObject([202, { queued: true }])
  await tab.setOfflineMode(false)
  await expect.poll(bodies).toEqual(['{"n":1}', '{"n":2}'])
  expect(server.writes[1].headers['content-type']).toBe('application/json')
})
