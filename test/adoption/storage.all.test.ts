import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { plainSite, shareChromium, startRecorder } from './rig.js'

const site = await plainSite(`
  window.save = async (more) =>
    (await outbox.submit({ entityId: 'note', method: 'PUT', url: '/api/note', body: 'words', ...more })).operationId`)
const tabsOn = shareChromium()

async function setUp() {
  const server = await startRecorder(site)
  const open = tabsOn(server.url)
  const tab = await open()
  return { server, tab, open, devtools: await tab.createCDPSession() }
}

test.each([10_000_000, 900_000])(
  'a response of %i bytes that the quota refuses costs no resend',
  async (size) => {
    const { server, tab, devtools } = await setUp()
    await devtools.send('Storage.overrideQuotaForOrigin', { origin: server.url, quotaSize: 400_000 })
    server.answer = () => new Response(randomBytes(size))
    const result = await tab.evaluate(async () => {
      start()
      const { outcome, response } = await outbox.settled(await save())
      const whole = await (await outbox.fetch('/api/note', { method: 'PUT' })).arrayBuffer()
      return [outcome, response.bodyOmitted, whole.byteLength]
    })
    expect([...result, server.writes.length]).toEqual(['committed', true, size, 2])
  },
)

test.each([
  ['unsent writes is reported', true, expect.stringContaining('lost')],
  ['receipts alone is no problem', false, undefined],
])('a database that is cleared between visits with %s', async (_, isDown, problem) => {
  const { server, tab, devtools } = await setUp()
  const address = tab.url()
  const problemOnReturn = async () => {
    await tab.goto(address)
    return (await tab.evaluate(() => start() ?? outbox.flush().then(() => outbox.status))).problem
  }
  server.down = isDown
  await tab.evaluate(() => start() ?? save().then(outbox.flush))
  server.down = false
  await tab.goto(`${server.url}/blank`)
  await devtools.send('Storage.clearDataForOrigin', { origin: server.url, storageTypes: 'indexeddb' })
  expect([await problemOnReturn(), await problemOnReturn()]).toEqual([problem, undefined])
})

test('after destroy() in one tab, the other is closed and makes no database again', async () => {
  const { server, tab, open } = await setUp()
  const other = await open()
  server.down = true
  for (const each of [tab, other])
    await each.evaluate(() => start({ user: 'ann-lee', currentUser: () => 'ann-lee' }) ?? save())
  await other.evaluate(() => {
    const typing = async () => {
      for (;;) await outbox.draft('note').set(`words ${Math.random()}`)
    }
    window.ended = typing().catch(({ code }) => code)
  })
  await tab.evaluate(() => outbox.destroy())
  expect(await other.evaluate('ended')).toBe('closed')
  await other.evaluate(() => outbox.close())
  const left = await other.evaluate(async () => (await everythingStored()) + JSON.stringify(localStorage))
  expect(left).not.toMatch(/words|ann-lee/)
})

test('no password, token or credential header rests in any table', async () => {
  const { server, tab } = await setUp()
  server.answer = ({ path }) => Response.json(path === '/login' ? { token: 'a-secret' } : {})
  const stored = await tab.evaluate(async () => {
    const names = ['Ocp-Apim-Subscription-Key', 'X-WP-Nonce', 'X-Hasura-Admin-Secret', 'DPoP']
    const headers = Object.fromEntries(names.map((name) => [name, 'a-secret']))
    start({ headers: () => headers })
    await outbox.fetch('/login', { method: 'POST', body: JSON.stringify({ password: 'a-secret' }) })
    outbox.pause()
    await save({ headers })
    return everythingStored()
  })
  expect([stored.includes('words'), stored.includes('"a-secret'), server.writes.length]).toEqual([
    true,
    false,
    1,
  ])
  expect(stored).not.toContain('/login')
})

test('a receipt past the age limit leaves the disk when the tab is shown again', async () => {
  const { tab } = await setUp()
  await tab.evaluate(() => start() ?? save().then(outbox.flush))
  expect(await tab.evaluate(() => everythingStored())).toContain('words')
  await tab.evaluate(() => {
    const later = Date.now() + 31 * 86_400_000
    Date.now = () => later
    document.dispatchEvent(new Event('visibilitychange'))
  })
  await expect.poll(() => tab.evaluate(() => everythingStored())).not.toContain('words')
})
