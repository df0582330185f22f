import { encryptWith } from 'holdpost/encryption'
import { uploads } from 'holdpost/uploads'
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { open, scratch } from '../node/rig.js'
import { engines } from '../support/browser.js'
import { buildSite, type Served, serveSite } from '../support/serve.js'
import { kindsFoundIn, kindsFoundUnder, plantingServer, TEXTS } from './planted-texts.js'
import { plant } from './planting.js'

const PASSPHRASE = 'correct horse battery staple'
const ALL = Object.keys(TEXTS)
const CASES = [
  ['every planted text is found without encryption', undefined, ALL],
  ['none is found with it', PASSPHRASE, []],
] as const

let server: Served
beforeAll(async () => {
  server = await serveSite(await buildSite(new URL('page.ts', import.meta.url)), plantingServer)
  return () => server.close()
})

describe('in the SQLite files', () => {
  test.each(CASES)('%s', async (_, passphrase, found) => {
    const directory = await scratch()
    const encryption = passphrase && encryptWith(() => passphrase)
    const user = { user: 'ann', currentUser: () => 'ann' }
    const outbox = open({ directory, baseUrl: server.url, ...user, capabilities: [uploads], encryption })
    await plant(outbox, TEXTS)
    expect(await kindsFoundUnder(directory)).toEqual(found)
  })
})

// WebKitGTK's automation keeps no profile on the disk.
describe.each(Object.entries(engines).filter(([name]) => name !== 'WebKitGTK'))(
  'in the profile of %s',
  (_, launch) => {
    async function start() {
      // The profile, and whatever else the browser writes, goes under the temporary folder.
      const folder = await scratch()
      vi.stubEnv('TMPDIR', folder)
      const browser = await launch().finally(() => vi.unstubAllEnvs())
      onTestFinished(() => browser.close())
      return { folder, browser, tab: await browser.open(server.url) }
    }

    test.each(CASES)('%s', async (_, passphrase, found) => {
      const { folder, browser, tab } = await start()
      // A second tab makes the first post its messages.
      const other = await browser.open(server.url)
      for (const each of [other, tab]) await each.evaluate((passphrase) => openOutbox(passphrase), passphrase)
      await tab.evaluate((texts) => globalThis.plant(outbox, texts), TEXTS)
      expect(kindsFoundIn([Buffer.from(await tab.evaluate(() => storedText()))])).toEqual(found)
      expect(await kindsFoundUnder(folder)).toEqual(found)

      await other.evaluate(() => outbox.pause())
      await tab.reload()
      const kept = await tab.evaluate(async (passphrase) => {
        openOutbox(passphrase)
        outbox.pause()
        const [queued] = await outbox.list({ entityId: 'queued', withBodies: true })
        const { value } = await outbox.draft('draft').get()
        return [queued.value.text, value.text, await value.scan.slice(1000, -1000).text()]
      }, passphrase)
      expect(kept).toEqual([TEXTS.body, TEXTS.draft, TEXTS.draftFile])
    })

    test('the plain database is deleted beside an open tab, once that has sent its work', async () => {
      const { browser, tab: plain } = await start()
      await plain.evaluate(async () => {
        openOutbox()
        outbox.pause()
        await outbox.submit({ entityId: 'done', method: 'POST', url: '/api/done' })
      })
      const tab = await browser.open(server.url)
      await tab.evaluate((passphrase) => openOutbox(passphrase), PASSPHRASE)
      const problem = () => tab.evaluate(() => outbox.status.problem ?? '')
      await expect.poll(problem).toContain('Unsent changes (1) and drafts (0) are left')
      await plain.evaluate(() => outbox.resume())
      await expect.poll(problem).toBe('')
      expect(await tab.evaluate(() => storedText())).not.toContain(TEXTS.reply)
      await plain.close()
      await tab.reload()
      await tab.evaluate((passphrase) => openOutbox(passphrase), PASSPHRASE)
      await expect
        .poll(() => tab.evaluate(() => databaseNames()))
        .toEqual(['holdpost-encrypted/clinic/ann', 'holdpost-user/clinic'])
    })
  },
)
