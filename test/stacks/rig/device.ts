import { chmod, mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Submission } from 'holdpost'
import { type Exchange, type Faults, startFaultProxy } from 'holdpost/testing'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { type Chromium, launchChromium } from '../../support/chromium.js'
import { makeScratchFolder, removeFolder } from '../../support/scratch.js'
import { buildSite } from '../../support/serve.js'
import { until } from '../../support/until.js'
import type { Stack } from './stack.js'

const site = await buildSite(new URL('page.ts', import.meta.url), {
  '/worker.js': new URL('worker.ts', import.meta.url),
  '/renewing.js': new URL('renewing-worker.ts', import.meta.url),
})

/** Long enough for every server to compress it. */
const TEXT = 'All is well. '.repeat(100).trim()

export const noteTitled = (title: string) => ({ title, text: TEXT })

export async function makeStackFolder(): Promise<string> {
  const folder = await makeScratchFolder('stack')
  onTestFinished(() => removeFolder(folder))
  // Apache's workers are never root.
  await chmod(folder, 0o755)
  for (const name of ['public', 'sessions']) await mkdir(join(folder, name))
  await writeFile(join(folder, 'public/app.html'), site['/'])
  for (const path of ['/page.js', '/worker.js', '/renewing.js'])
    await writeFile(join(folder, 'public', path), site[path])
  return folder
}

/** For one test: a signed-in tab with a new profile → the fault proxy as its link → a new stack. */
async function startDevice(chromium: Chromium, stack: Stack) {
  const folder = await makeStackFolder()
  const server = await stack.start(folder)
  const exchanges: Exchange[] = []
  let faultsAfter412: Faults | undefined
  const link = await startFaultProxy({
    target: `http://127.0.0.1:${server.port}`,
    onExchange(exchange) {
      exchanges.push(exchange)
      if (exchange.status !== 412 || !faultsAfter412) return
      link.set(faultsAfter412)
      faultsAfter412 = undefined
    },
  })
  onTestFinished(link.close)
  const profile = await chromium.driver.createBrowserContext()
  onTestFinished(() => profile.close())
  const tab = await profile.newPage()

  /** The link heals while no outbox is open, so that the page loads as if a service worker had kept it. */
  async function openApp() {
    await tab.goto('about:blank')
    const { faults } = link
    link.heal()
    await tab.goto(`${link.url}/app.html`)
    link.set(faults)
    await tab.evaluate((options) => start(options), stack.options ?? {})
  }
  const plainRequest = (method: string, url: string, body?: object) =>
    tab.evaluate((...args) => plainRequest(...args), method, url, body)
  const ending = (id: string) => until(() => tab.evaluate((id) => endingOf(id), id))

  /** Stops at the first review, which may hold the writes behind it. */
  async function outcomes(ids: string[]): Promise<string[]> {
    const found = []
    for (const id of ids) {
      const { outcome, review } = await ending(id)
      found.push(outcome)
      if (review) break
    }
    return found
  }

  /** Gives what a save of the note needs, as read in the browser. */
  async function read(url: string) {
    const { value, etag } = await plainRequest('GET', url)
    return { entityId: `note/${value.id}`, url, baseRevision: etag, baseValue: value }
  }

  await tab.goto(`${link.url}/app.html`)
  await tab.evaluate(() => signIn())
  await openApp()

  return {
    ...server,
    link,
    /** What went over the link, and the stack's answers. */
    exchanges,
    profile,
    tab,
    openApp,
    plainRequest,
    read,
    ending,
    outcomes,
    status: () => tab.evaluate(() => outbox.status),
    submit: (submission: Submission) =>
      tab.evaluate(async (submission) => (await outbox.submit(submission)).operationId, submission),
    keepMine: (id: string) => tab.evaluate((id) => outbox.resolve(id, 'mine'), id),
    signInAgain: () => tab.evaluate(() => signIn().then(() => outbox.resume())),
    afterNextCommit: (fault: 'crash' | 'throw') => writeFile(join(folder, fault), ''),

    /** Where compression rewrote the ETag, the attempt that commits is the one after a 412. */
    loseReplyOfCommit({ baseRevision }: Submission) {
      const faults = { loseReplies: true, times: 1 }
      if (baseRevision && stack.rewritesEtags) faultsAfter412 = faults
      else link.set(faults)
    },

    /** Makes a note without Holdpost, and reads it. */
    async existingNote(title: string, fields = {}) {
      const { value } = await plainRequest('POST', '/api/notes', { ...noteTitled(title), ...fields })
      return read(`/api/notes/${value.id}`)
    },

    /** Gives the outbox every chance to send something again. */
    async reloadAndFlush() {
      await openApp()
      await tab.evaluate(() => outbox.flush())
    },
  }
}

export type Device = Awaited<ReturnType<typeof startDevice>>

/** One Chromium for the tests of a file. */
export function shareDevices() {
  let chromium: Chromium
  beforeAll(async () => {
    chromium = await launchChromium()
  })
  afterAll(() => chromium?.close())
  return (stack: Stack) => startDevice(chromium, stack)
}
