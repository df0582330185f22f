import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { INSTALL, TAKE_OVER, workerWith } from '../adoption/worker-scripts.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { startScriptedServer } from '../support/scripted-server.js'
import { buildSite } from '../support/serve.js'

const IMPORT = `import { encryptWith } from 'holdpost/encryption'\n`
const RIGHT = 'new Uint8Array(32).fill(1)'
const worker = (secret?: string) => ({
  source:
    IMPORT + workerWith(`user: null, ${secret ? `encryption: encryptWith(${secret})` : ''}`) + TAKE_OVER,
})

const site = await buildSite(
  {
    source: `${IMPORT}import { createOutbox } from 'holdpost'
      ${INSTALL}
      window.openOutbox = () => {
        window.outbox = createOutbox({ name: 'test', user: null, encryption: encryptWith(() => ${RIGHT}) })
      }`,
  },
  {
    '/right.js': worker(`() => ${RIGHT}`),
    '/no-option.js': worker(),
    '/nothing.js': worker('() => undefined'),
    '/wrong.js': worker('() => new Uint8Array(32)'),
    '/waiting.js': worker('() => new Promise(() => {})'),
  },
)

let browser: Chromium
beforeAll(async () => {
  browser = await launchChromium()
})
afterAll(() => browser.close())

/** A page has left one write, and has closed its outbox. */
async function setUp(script: string) {
  const server = await startScriptedServer({ site })
  const tab = await browser.open(server.url)
  onTestFinished(() => tab.close().then(() => server.close()))
  await tab.evaluate(async (script) => {
    openOutbox()
    outbox.pause()
    await outbox.submit({ entityId: 'fetch', method: 'PUT', url: '/api/left' })
    await outbox.close()
    await install(script)
  }, script)
  const post = () =>
    tab.evaluate(async () => (await fetch('/api/new', { method: 'POST', body: 'new' })).status)
  /** What the device holds, seen by a page that sends nothing. */
  const stored = () =>
    tab.evaluate(async () => {
      const names = (await indexedDB.databases()).map(({ name }) => name).sort()
      openOutbox()
      outbox.pause()
      const paths = (records) => records.map(({ url }) => new URL(url).pathname)
      return { names, queued: paths(await outbox.list()), settled: paths(await outbox.receipts()) }
    })
  return { post, stored, sent: () => server.effects.map(({ url }) => url) }
}

const names = ['holdpost-encrypted/test', 'holdpost-user/test']

test('a worker with the secret shares the encrypted queue', async () => {
  const { post, stored, sent } = await setUp('/right.js')
  expect(await post()).toBe(201)
  expect(sent()).toEqual(['/api/left', '/api/new'])
  expect(await stored()).toEqual({ names, queued: [], settled: ['/api/left', '/api/new'] })
})

test.each(['no-option', 'nothing', 'wrong', 'waiting'])(
  'a worker without it (%s) stores nothing, sends nothing of the queue, and leaves requests to the network',
  async (script) => {
    const { post, stored, sent } = await setUp(`/${script}.js`)
    expect([await post(), await post()]).toEqual([201, 201])
    expect(sent()).toEqual(['/api/new', '/api/new'])
    expect(await stored()).toEqual({ names, queued: ['/api/left'], settled: [] })
  },
)
