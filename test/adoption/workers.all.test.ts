import { describe, expect, test } from 'vitest'
import { bundle } from '../support/bundle.js'
import { plainSite, shareChromium, startRecorder } from './rig.js'
import { INSTALL, TAKE_OVER, workerWith } from './worker-scripts.js'

const HOLDPOST = workerWith('user: null')
const WITH_ACCOUNTS = workerWith(`headers: ({ user }) => ({ authorization: 'worker for ' + user })`)
const WORKBOX = `
  import { BackgroundSyncPlugin } from 'workbox-background-sync'
  import { registerRoute } from 'workbox-routing'
  import { CacheFirst, NetworkOnly } from 'workbox-strategies'
  registerRoute(({ url }) => url.pathname.startsWith('/api/'), new CacheFirst())
  const plugins = [new BackgroundSyncPlugin('old')]
  registerRoute(({ url }) => url.pathname.startsWith('/api/'), new NetworkOnly({ plugins }), 'POST')`
const SHELL = `
  addEventListener('install', (event) => event.waitUntil(caches.open('shell').then((cache) => cache.add('/blank'))))
  addEventListener('fetch', (event) => event.respondWith(fetch(event.request).catch(() => caches.match('/blank'))))`

const site = await plainSite(
  `${INSTALL}
  window.post = (text) => outbox.submit({ entityId: 'e', method: 'POST', url: '/api/notes', body: text })`,
  {
    '/holdpost.js': { source: HOLDPOST + TAKE_OVER },
    '/accounts.js': { source: WITH_ACCOUNTS + TAKE_OVER },
    '/no-user.js': { source: workerWith('') },
    '/empty.js': { source: TAKE_OVER },
    '/shell.js': { source: SHELL + TAKE_OVER },
    '/web-worker.js': {
      source: `import { createOutbox } from 'holdpost'
        const outbox = createOutbox({ name: 'test', user: null })
        outbox.submit({ entityId: 'e', method: 'POST', url: '/api/notes', body: 'from a worker' })
          .then(({ operationId }) => postMessage(operationId))`,
    },
  },
)
const define = { 'process.env.NODE_ENV': '"production"' }
site['/workbox.js'] = await bundle({ source: WORKBOX + TAKE_OVER }, { define })
site['/both.js'] = await bundle({ source: HOLDPOST + WORKBOX + TAKE_OVER }, { define })

const tabsOn = shareChromium()

async function setUp(script?: string) {
  const server = await startRecorder(site)
  const open = tabsOn(server.url, 'test')
  const tab = await open()
  if (script) await tab.evaluate((script) => install(script), script)
  return { server, tab, open, bodies: () => server.writes.map(({ bytes }) => `${bytes}`) }
}

/** Takes the service worker off the network. Chromium holds its sync events until it is back. */
async function workerLink(origin: string) {
  const target = await tabsOn
    .browser()
    .driver.waitForTarget((each) => each.type() === 'service_worker' && each.url().startsWith(origin))
  const session = await target.createCDPSession()
  await session.send('Network.enable')
  return (offline: boolean) =>
    session.send('Network.emulateNetworkConditions', {
      offline,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput: -1,
    })
}

test('the worker stores the listed routes’ writes, shares the queue, and never stores a replay', async () => {
  const { server, tab, open, bodies } = await setUp('/holdpost.js')
  const send = (url, body) =>
    tab.evaluate(async (url, body) => (await fetch(url, { method: 'POST', body })).status, url, body)
  expect([await send('/api/notes', 'online'), await send('/apiary', 'unlisted')]).toEqual([200, 200])
  await tab.evaluate(() => start() ?? outbox.pause())
  // The pause holds the worker once it is stored, which is when another tab shows it.
  const other = await open()
  await other.evaluate(() => start())
  await expect.poll(() => other.evaluate(() => outbox.status.paused)).toBe(true)
  await other.close()
  server.down = true
  await expect.poll(() => send('/apiary', 'lost').catch(() => 'failed')).toBe('failed')
  expect(await send('/api/notes', 'offline')).toBe(202)
  await tab.evaluate(() => post('from the page'))
  expect(await tab.evaluate(async () => (await outbox.list()).length)).toBe(2)
  server.down = false
  await tab.evaluate(() => outbox.resume())
  await expect
    .poll(() => tab.evaluate(async () => (await outbox.receipts()).map(({ value }) => value).sort()))
    .toEqual(['from the page', 'offline', 'online'])
  expect(bodies().sort()).toEqual(['from the page', 'offline', 'online', 'unlisted'])
})

test('a real Background Sync event drains the queue with no page open, as the last user', async () => {
  const { server, tab, bodies } = await setUp('/accounts.js')
  const setOffline = await workerLink(server.url)
  await Promise.all([setOffline(true), tab.setOfflineMode(true)])
  await tab.evaluate(async () => {
    const headers = () => ({ authorization: 'page' })
    start({ user: 'ann', headers })
    await post('ann’s')
    start({ user: 'bob', headers })
    await Promise.all([post('one'), post('two')])
  })
  await expect
    .poll(() => tab.evaluate(async () => (await navigator.serviceWorker.ready).sync.getTags()))
    .toEqual(['holdpost/test'])
  await tab.close()
  expect(server.requests).toEqual([])
  await setOffline(false)
  await expect.poll(bodies).toEqual(['one', 'two'])
  expect(server.writes.map(({ headers }) => headers.authorization)).toEqual([
    'worker for bob',
    'worker for bob',
  ])
})

test('after a sign-out that destroyed the queue, the worker stores nothing for nobody', async () => {
  const { server, tab } = await setUp('/accounts.js')
  server.down = true
  const outcome = await tab.evaluate(async () => {
    start({ user: 'ann', currentUser: () => 'ann' })
    await outbox.flush()
    await outbox.destroy()
    return fetch('/api/notes', { method: 'POST', body: 'x' }).then(
      ({ status }) => status,
      ({ name }) => name,
    )
  })
  expect(outcome).toBe('TypeError')
})

test('a write that the worker cannot store is answered with the reason', async () => {
  const { tab } = await setUp('/holdpost.js')
  const problem = await tab.evaluate(async () =>
    (await fetch(`/api/${'x'.repeat(17_000)}`, { method: 'POST' })).json(),
  )
  expect(problem).toMatchObject({ code: 'invalid_input', detail: expect.stringContaining('url is over') })
})

describe('the open page drains the queue when Background Sync', () => {
  test.each([
    ['is absent', '/holdpost.js', 'delete ServiceWorkerRegistration.prototype.sync'],
    [
      'refuses',
      '/holdpost.js',
      `SyncManager.prototype.register = () => Promise.reject(new DOMException('No', 'NotAllowedError'))`,
    ],
    ['never fires', '/holdpost.js', 'SyncManager.prototype.register = async () => {}'],
    ['has no listener', '/empty.js', ''],
    ['has no service worker at all', undefined, 'delete Navigator.prototype.serviceWorker'],
    ['is beside an app shell that answers for a dead server', '/shell.js', ''],
  ])('%s', async (_, script, change) => {
    const { server, tab, bodies } = await setUp(script)
    const errors = []
    tab.on('pageerror', (error) => errors.push(error))
    await tab.evaluate(`${change}; 0`)
    server.down = true
    await tab.evaluate(() => start() ?? post('a').then(outbox.flush))
    expect(await tab.evaluate(() => outbox.list())).toMatchObject([{ mayHaveBeenSent: false }])
    server.down = false
    await expect.poll(() => tab.evaluate(async () => (await outbox.receipts()).length)).toBe(1)
    expect([bodies(), errors]).toEqual([['a'], []])
  })
})

test('the outbox runs in a Web Worker, and the page sees its receipt', async () => {
  const { tab, bodies } = await setUp()
  const receipt = await tab.evaluate(async () => {
    const { data } = await new Promise((resolve) =>
      new Worker('/web-worker.js').addEventListener('message', resolve),
    )
    start()
    return outbox.settled(data)
  })
  expect([receipt.outcome, bodies()]).toEqual(['committed', ['from a worker']])
})

test('beside Workbox, its cache works and its old queue drains, and no write is in both queues', async () => {
  const { server, tab, bodies } = await setUp('/workbox.js')
  let reads = 0
  server.read = ({ method }) => new Response(method === 'GET' ? `read ${++reads}` : null)
  const read = () => tab.evaluate(async () => (await fetch('/api/list')).text())
  const send = (body) =>
    tab.evaluate(
      (body) =>
        fetch('/api/notes', { method: 'POST', body }).then(
          ({ status }) => status,
          () => 'failed',
        ),
      body,
    )
  await read()
  server.down = true
  expect(await send('old')).toBe('failed')
  await tab.evaluate(() => install('/both.js'))
  expect(await send('new')).toBe(202)
  await tab.evaluate(
    () =>
      start() ??
      outbox.submit({ entityId: 'e', method: 'POST', url: '/api/notes', body: 'page', safeToRepeat: true }),
  )
  await tab.evaluate(() => outbox.flush())
  expect(await read()).toBe('read 1')
  server.down = false
  // Stands in for Chromium's own retry, which is five minutes away.
  const session = await tab.createCDPSession()
  const registrationId = await new Promise((resolve) => {
    session.on('ServiceWorker.workerRegistrationUpdated', ({ registrations }) => {
      const own = registrations.find(({ scopeURL }) => scopeURL.startsWith(server.url))
      if (own) resolve(own.registrationId)
    })
    session.send('ServiceWorker.enable')
  })
  await session.send('ServiceWorker.dispatchSyncEvent', {
    origin: server.url,
    registrationId,
    tag: 'workbox-background-sync:old',
    lastChance: false,
  })
  await expect.poll(() => bodies().sort()).toEqual(['new', 'old', 'page'])
  expect(
    await tab.evaluate(async () =>
      outbox
        .flush()
        .then(outbox.receipts)
        .then(({ length }) => length),
    ),
  ).toBe(2)
})

test('a worker that cannot know whose writes it sends is refused, with the line to add', async () => {
  const tab = await tabsOn((await startRecorder(site)).url)()
  const message = await tab.evaluate(
    () =>
      new Promise((resolve) =>
        new Worker('/no-user.js').addEventListener('error', ({ message }) => resolve(message)),
      ),
  )
  expect(message).toContain('Add currentUser or headers, or user: null')
})
