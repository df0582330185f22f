import { describe, expect, onTestFinished, test } from 'vitest'
import { shareBrowser, site } from '../browser/rig.js'
import { engines } from '../support/browser.js'
import { serveSite } from '../support/serve.js'
import { until } from '../support/until.js'
import { json, rig, type Script } from './rig.js'

const cutShort =
  (type: string): Script =>
  (response) =>
    response.writeHead(200, { 'content-type': type }).write('a,b\n', () => response.destroy())

describe.each(Object.entries(engines))('a page on another origin, in %s', (engine, launch) => {
  const browser = shareBrowser(launch)

  async function start({ isListed = true } = {}) {
    const pages = await serveSite(site)
    onTestFinished(pages.close)
    const { app, gateway } = await rig({ flags: isListed ? ['--origin', pages.url] : [] })
    app.me = (response, seen) =>
      (seen.headers.authorization === 'Bearer ann' ? json(200, { id: 'ann' }) : json(401))(response, seen)
    const tab = await browser().open(pages.url)
    onTestFinished(() => tab.close())
    await tab.evaluate((api) => {
      globalThis.outbox = createOutbox({
        name: 'claims',
        user: 'ann',
        endpoint: `${api}/api/holdpost`,
        headers: ({ user }) => ({ Authorization: `Bearer ${user}` }),
        backoff: { initialMs: 20, maxMs: 100 },
      })
    }, gateway.url)
    const post = (...paths: string[]) =>
      tab.evaluate(
        async (urls) => {
          outbox.pause()
          const ids: string[] = []
          for (const [n, url] of urls.entries())
            ids.push(
              (await outbox.submit({ entityId: `job/${n}`, method: 'POST', url, body: { n } })).operationId,
            )
          outbox.resume()
          return ids
        },
        paths.map((path) => gateway.url + path),
      )
    return { app, gateway, tab, post, origin: pages.url }
  }

  test('writes alone and in batches to an app that knows no CORS, and reads the results', async () => {
    const { app, gateway, tab, post } = await start()
    app.write = json(201, {}, { etag: '"1"' })
    const ids = await post('/api/photos/', ...Array(5).fill('/api/jobs/'))
    const receipts = await tab.evaluate((all) => Promise.all(all.map((id) => outbox.settled(id))), ids)
    expect(receipts).toMatchObject(
      Array(6).fill({ outcome: 'committed', response: { headers: { etag: '"1"' } } }),
    )
    expect(app.writes).toHaveLength(6)
    for (const batched of [true, false])
      expect(gateway.events).toContainEqual(expect.objectContaining({ batched, result: 'first' }))
  })

  test('without --origin nothing is sent, and the log names the flag', async () => {
    const { app, gateway, post, origin } = await start({ isListed: false })
    await post('/api/jobs/')
    expect(await until(gateway.warnings)).toContain(
      `${origin} asked for the endpoint. If it is yours, list it with --origin.`,
    )
    expect(app.writes).toEqual([])
  })

  // WebKitGTK takes a connection that closes between chunks for the body's end, and has no cache when driven.
  if (engine === 'WebKitGTK') return

  test('a table whose download breaks off ends in a review, and is not asked for without end', async () => {
    const { app, tab, post } = await start()
    app.write = cutShort('text/csv')
    await post('/api/photos/')
    const reason = () => tab.evaluate(async () => (await outbox.list())[0]?.review?.reason)
    expect(await until(reason)).toBe('outcome_unknown')
    expect(app.writes).toHaveLength(1)
  })

  test("a read's headers stay visible after the browser has revalidated it", async () => {
    const { app, gateway, tab } = await start()
    app.read = (response, seen) =>
      seen.headers['if-none-match']
        ? response.writeHead(304, { etag: '"1"' }).end()
        : json(200, [], { etag: '"1"', 'cache-control': 'no-cache', 'x-total-count': '7' })(response, seen)
    const total = () =>
      tab.evaluate(async (url) => {
        const response = await fetch(url)
        await response.text()
        return response.headers.get('x-total-count')
      }, `${gateway.url}/api/jobs/`)
    expect([await total(), await total()]).toEqual(['7', '7'])
    expect(app.reads.at(-1)?.headers['if-none-match']).toBe('"1"')
  })
})
