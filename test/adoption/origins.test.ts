import { Hono } from 'hono'
import { cors } from 'hono/cors'
import { expect, onTestFinished, test } from 'vitest'
import { serve } from '../support/serve.js'
import { openTestApp } from '../support/test-app.js'
import { plainSite, shareChromium, startRecorder } from './rig.js'

const site = await plainSite()
const tabsOn = shareChromium()

// The lists that the manual gives.
const PLAIN = ['Authorization', 'Content-Type', 'If-Match', 'If-None-Match']
const HOLDPOST = [...PLAIN, 'Idempotency-Key', 'Holdpost-Send', 'Holdpost-User', 'Holdpost-Age']
const EXPOSED = ['ETag', 'Location', 'Retry-After', 'Date', 'Idempotent-Replayed', 'Holdpost-Receipt']

async function setUp(allowHeaders, exposeHeaders, isHoldpost = false) {
  const page = await startRecorder(site)
  const app = await openTestApp()
  const api = await serve(
    new Hono().use(cors({ origin: page.url, allowHeaders, exposeHeaders })).mount('/', app.fetch).fetch,
  )
  onTestFinished(() => api.close().then(app.close))
  const tab = await tabsOn(page.url)()
  await tab.evaluate(
    (api, isHoldpost) => {
      const where = isHoldpost ? { endpoint: `${api}/api/holdpost` } : { origins: [api] }
      start({ ...where, user: 'ann', headers: () => ({ authorization: 'Bearer ann' }) })
      window.url = `${api}/api/documents/1`
      window.save = (text, more) =>
        outbox.submit({ entityId: 'd', method: 'PUT', url, body: { title: '', text }, ...more })
    },
    api.url,
    isHoldpost,
  )
  const saveTwice = () =>
    tab.evaluate(async () => {
      await save('one', { headers: { 'If-None-Match': '*' } })
      await outbox.flush()
      await Promise.all(['two', 'three'].map((text) => save(text, { baseRevision: '"1"' })))
      await outbox.flush()
    })
  return {
    tab,
    saveTwice,
    effects: async () => (await app.effects()).map(({ user, text }) => `${user}: ${text}`),
  }
}

test.each([
  ['a plain server, which allows no key', PLAIN, false],
  ['a Holdpost server', HOLDPOST, true],
])('a chain of saves lands on %s', async (_, allowed, isHoldpost) => {
  const { saveTwice, effects } = await setUp(allowed, EXPOSED, isHoldpost)
  await saveTwice()
  expect(await effects()).toEqual(['ann: one', 'ann: two', 'ann: three'])
})

test('a hidden ETag gives a clear message, and never an overwrite', async () => {
  const { tab, saveTwice, effects } = await setUp(PLAIN, [])
  await saveTwice()
  const result = await tab.evaluate(async () => {
    const [{ operationId, review }] = await outbox.list()
    await outbox.resolve(operationId, 'mine')
    await outbox.flush()
    const response = await fetch(url, { headers: { authorization: 'Bearer ann' } })
    const refusal = await save('blind', { baseRevision: response.headers.get('etag') }).catch(
      ({ message }) => message,
    )
    return [review.explanation, outbox.status.needsReview, refusal]
  })
  expect(result).toEqual([
    expect.stringContaining('Access-Control-Expose-Headers'),
    1,
    expect.stringContaining('expose ETag'),
  ])
  expect(await effects()).toEqual(['ann: one', 'ann: two'])
})
