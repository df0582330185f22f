import { readFile } from 'node:fs/promises'
import { gunzipSync } from 'node:zlib'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { serveSite } from '../support/serve.js'
import { startApp } from './app.js'
import { callerOf } from './caller.js'
import { openSqlite } from './databases.js'

// `src/index.ts` of version 0.1.0, bundled as the global `holdpost`. Never remake it.
const CLIENT = new URL('../fixtures/server-released-client.js.gz', import.meta.url)

let chromium: Chromium
beforeAll(async () => {
  chromium = await launchChromium()
})
afterAll(() => chromium?.close())

test.each([
  ['in batches that end early', true],
  ['one by one, when middleware fails in a batch', false],
])('the released client drains a backlog %s', async (_, worksInBatch) => {
  const app = startApp(await openSqlite(), {}, (router) => {
    router.onError((_, c) => c.text('failed', 500))
    router.use((c, next) => (worksInBatch || c.env.incoming) && next())
  })
  app.route('slow', () => ({ json: app.clock.advance(3000) }))
  app.route('invalid', async ({ tx }) => ({
    json: await app.query(tx, 'INSERT INTO effects (text) VALUES (NULL)'),
  }))
  app.route('chat', () => ({ status: 201, stream: () => new Response('streamed') }))
  const site = {
    '/': '<!doctype html><script src="/client.js"></script>',
    '/client.js': `${gunzipSync(await readFile(CLIENT))}`,
  }
  const served = await serveSite(site, (request, node) => app.router.fetch(request, node))
  onTestFinished(served.close)
  await callerOf(served.url).put('taken', 'theirs')

  const page = await chromium.open(served.url)
  const seen = await page.evaluate(async () => {
    const headers = () => ({ authorization: 'Bearer ann' })
    const outbox = holdpost.createOutbox({ name: 'old', user: 'ann', endpoint: '/api/holdpost', headers })
    await outbox.pause()
    const post = (name) => outbox.submit({ entityId: name, method: 'POST', url: `/api/${name}`, body: {} })
    const put = (id, text, baseRevision) =>
      outbox.submit({
        entityId: id,
        method: 'PUT',
        url: `/api/notes/${id}?b=1%202&a`,
        body: { text },
        baseRevision,
      })
    const good = [await post('chat')]
    for (let n = 0; n < 5; n++) good.push(await post('slow'), await put('1', `save ${n}`))
    await put('taken', 'mine', '"0"')
    await post('invalid')
    await outbox.resume()
    const receipts = await Promise.all(good.map(({ operationId }) => outbox.settled(operationId)))
    let reviews = []
    while (reviews.length < 2) reviews = await outbox.list({ needsReview: true })
    return {
      outcomes: receipts.map(({ outcome }) => outcome),
      reviews: reviews.map(({ review }) => review.reason),
    }
  })
  expect(seen).toEqual({ outcomes: Array(11).fill('committed'), reviews: ['conflict', 'rejected'] })
  const effects = await app.effects()
  expect(effects.filter((text) => text.startsWith('save'))).toEqual([0, 1, 2, 3, 4].map((n) => `save ${n}`))
  expect(effects.filter((text) => !text.startsWith('save')).sort()).toEqual([
    'chat',
    ...Array(5).fill('slow'),
    'theirs',
  ])
  expect(app.events.some(({ type, batched }) => type === 'ran' && batched)).toBe(worksInBatch)
})

test('the released client holds a backlog whose session lapses inside a batch, and sends it after a sign-in', async () => {
  let allowed = 8
  const app = startApp(await openSqlite(), {}, (router) => {
    router.use('/api/holdpost', (c, next) => (allowed > 0 ? next() : c.body(null, 401)))
    router.use('/api/notes/*', (c, next) => (allowed-- > 0 ? next() : c.body(null, 401)))
  })
  const site = {
    '/': '<!doctype html><script src="/client.js"></script>',
    '/client.js': `${gunzipSync(await readFile(CLIENT))}`,
  }
  const served = await serveSite(site, (request, node) => app.router.fetch(request, node))
  onTestFinished(served.close)
  const page = await chromium.open(served.url)
  const ids = await page.evaluate(async () => {
    const headers = () => ({ authorization: 'Bearer ann' })
    window.outbox = holdpost.createOutbox({ name: 'old', user: 'ann', endpoint: '/api/holdpost', headers })
    await outbox.pause()
    const put = (_, n) =>
      outbox.submit({ entityId: `${n}`, method: 'PUT', url: `/api/notes/${n}`, body: { text: `${n}` } })
    const stored = await Promise.all(Array.from({ length: 40 }, put))
    await outbox.resume()
    return stored.map(({ operationId }) => operationId)
  })
  await expect.poll(() => page.evaluate(() => outbox.status.needsSignIn)).toBe(true)

  allowed = Number.POSITIVE_INFINITY
  const outcomes = await page.evaluate(async (ids) => {
    await outbox.resume()
    return Promise.all(ids.map(async (id) => (await outbox.settled(id)).outcome))
  }, ids)
  expect(outcomes).toEqual(Array(40).fill('committed'))
  expect(await app.effects()).toHaveLength(40)
})
