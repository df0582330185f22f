import { describe, expect, onTestFinished, test } from 'vitest'
import { shareChromium } from '../adoption/rig.js'
import { hang } from '../outbox/memory-rig.js'
import { buildSite, serveSite } from '../support/serve.js'
import { until } from '../support/until.js'
import { servers } from './rig.js'
import { createTables, THREE_EFFECTS } from './tables.js'

// The worker has no adapter and no client in it.
const WORKER = `
  import { registerOutbox } from 'holdpost/worker'
  registerOutbox({ name: 'test', user: null })`
const site = await buildSite(new URL('page.ts', import.meta.url), { '/worker.js': { source: WORKER } })
const tabsOn = shareChromium()

const LAST_WRITE = {
  urql: { name: 'CreateNote', reason: 'outcome_unknown', words: 'A note needs a title' },
  apollo: { name: 'CreateNote', reason: 'outcome_unknown', words: 'A note needs a title' },
  trpc: { name: 'note.create', reason: 'rejected', words: 'A note needs a title' },
  postgrest: { name: 'update notes', reason: 'rejected', words: 'No row matched' },
}

describe.each(Object.keys(servers))('%s in Chromium', (client) => {
  async function setUp() {
    const tables = createTables()
    const api = servers[client](tables)
    const writes = []
    const link = { isDown: false }
    const server = await serveSite(site, async (request, { outgoing }) => {
      if (link.isDown) {
        outgoing.destroy()
        return hang()
      }
      const response = await api(request)
      if (!['GET', 'HEAD'].includes(request.method)) writes.push(request.url)
      return response
    })
    onTestFinished(server.close)
    const open = tabsOn(server.url)
    return { tables, writes, link, open, tab: await open(), origin: server.url }
  }

  async function workOffline(tab) {
    await tab.evaluate((client) => start() ?? work(client), client)
    await until(() => tab.evaluate(async () => (await outbox.list()).length === 4))
  }

  async function expectJudged(tab, { tables, writes }) {
    await tab.evaluate((client) => start() ?? makeClient(client) ?? outbox.flush(), client)
    const { meta, review } = await until(() =>
      tab.evaluate(async () => (await outbox.list({ needsReview: true }))[0]),
    )
    const { name, reason, words } = LAST_WRITE[client]
    expect([meta.name, review.reason, review.explanation]).toEqual([
      name,
      reason,
      expect.stringContaining(words),
    ])
    const outcomes = await tab.evaluate(async () => (await outbox.receipts()).map(({ outcome }) => outcome))
    expect(outcomes).toEqual(Array(3).fill('committed'))
    expect([tables.effects, writes.length]).toEqual([THREE_EFFECTS, 4])
  }

  test('offline work lands once after a reload', async () => {
    const rig = await setUp()
    rig.link.isDown = true
    await workOffline(rig.tab)
    await rig.tab.reload()
    rig.link.isDown = false
    await expectJudged(rig.tab, rig)
  })

  test('the service worker delivers and judges it with no page open', async () => {
    const rig = await setUp()
    await rig.tab.evaluate(() =>
      navigator.serviceWorker
        .register('/worker.js')
        .then(() => navigator.serviceWorker.ready)
        .then(() => {}),
    )
    const worker = await tabsOn
      .browser()
      .driver.waitForTarget((each) => each.url() === `${rig.origin}/worker.js`)
    const session = await worker.createCDPSession()
    await session.send('Network.enable')
    // Chromium holds the worker's sync event until it is back.
    const setOffline = (offline: boolean) =>
      session.send('Network.emulateNetworkConditions', {
        offline,
        latency: 0,
        downloadThroughput: -1,
        uploadThroughput: -1,
      })
    await Promise.all([setOffline(true), rig.tab.setOfflineMode(true)])
    await workOffline(rig.tab)
    const tags = (tab) =>
      tab.evaluate(async () => (await (await navigator.serviceWorker.ready).sync.getTags()).length)
    await until(() => tags(rig.tab))
    await rig.tab.close()
    expect(rig.writes).toEqual([])
    await setOffline(false)
    await until(() => rig.writes.length === 4)
    const tab = await rig.open()
    // The event is over before a page opens its outbox, so every verdict is the worker's.
    await until(async () => !(await tags(tab)))
    await expectJudged(tab, rig)
  })
})
