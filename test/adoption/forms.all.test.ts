import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { formOf, plainSite, shareChromium, startRecorder } from './rig.js'
import { INSTALL, TAKE_OVER, workerWith } from './worker-scripts.js'

const worker = (options: string) => ({ source: workerWith(options) + TAKE_OVER })
const site = await plainSite(INSTALL, {
  '/plain.js': worker('user: null'),
  '/accepting.js': worker('user: null, covers: () => ({ acceptPage: true })'),
  '/cookies.js': worker(`currentUser: async () => (await fetch('/me')).json()`),
})
const formPage = (fields: string) => `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
  <form method="post" action="/contact" enctype="multipart/form-data">${fields}<button>Send</button></form>`
site['/form'] = formPage('<input name="note" value="Grüße"><input type="file" name="photo">')
site['/sign-in'] = formPage('<input name="password" type="password" value="open-sesame">')

const tabsOn = shareChromium()
const html = (title: string, status = 200) =>
  new Response(`<!doctype html><link rel="icon" href="data:,"><title>${title}</title>`, {
    status,
    headers: { 'content-type': 'text/html' },
  })
const redirect = (location: string, status = 303) => new Response(null, { status, headers: { location } })

async function setUp(script: string) {
  const server = await startRecorder(site)
  const tab = await tabsOn(server.url, 'test')()
  await tab.evaluate((script) => install(script), script)
  return {
    server,
    tab,
    async submitForm(path = '/form', photo?: string) {
      await tab.goto(server.url + path)
      if (photo) await (await tab.$('[type=file]')).uploadFile(photo)
      await Promise.all([tab.waitForNavigation(), tab.click('button')])
    },
    openApp: () => tab.goto(`${server.url}/?name=test`),
    outcomes: () => tab.evaluate(async () => (await outbox.receipts()).map(({ outcome }) => outcome)),
  }
}

test('with acceptPage, a form with a photo is stored offline and arrives whole', async () => {
  const { server, tab, submitForm, openApp, outcomes } = await setUp('/accepting.js')
  const folder = await makeScratchFolder('photo')
  onTestFinished(() => removeFolder(folder))
  const photo = Buffer.from(Array.from({ length: 70_000 }, (_, index) => index % 256))
  await writeFile(join(folder, 'roof.png'), photo)
  server.answer = () => redirect('/blank')
  server.down = true
  await submitForm('/form', join(folder, 'roof.png'))
  expect(await tab.title()).toBe('Saved on this device')
  if (process.env.HOLDPOST_SCREENSHOT) await tab.screenshot({ path: process.env.HOLDPOST_SCREENSHOT })
  await openApp()
  server.down = false
  await tab.evaluate(() => start())
  await expect.poll(outcomes).toEqual(['committed'])
  const form = await formOf(server.writes[0])
  const file = form.get('photo')
  expect([form.get('note'), file.name, file.type]).toEqual(['Grüße', 'roof.png', 'image/png'])
  expect(Buffer.from(await file.arrayBuffer()).equals(photo)).toBe(true)
})

test('online, a redirect back leads to the form’s page, and a target is fetched once', async () => {
  const { server, tab, submitForm, openApp, outcomes } = await setUp('/plain.js')
  server.read = () => html('Thanks')
  server.answer = ({ headers }) => redirect(headers.referer)
  await submitForm()
  expect(tab.url()).toBe(`${server.url}/form`)
  server.answer = () => redirect('/thanks')
  await submitForm()
  expect([tab.url(), await tab.title()]).toEqual([`${server.url}/thanks`, 'Thanks'])
  expect(server.requests.filter(({ url }) => url.endsWith('/thanks'))).toHaveLength(1)
  await openApp()
  await tab.evaluate(() => start())
  expect([await outcomes(), server.writes.length]).toEqual([['committed', 'committed'], 2])
})

test.each([
  [200, 'committed'],
  [422, 'rejected'],
  [500, 'discarded'],
])('online, the person sees the server’s page with status %i', async (status, outcome) => {
  const { server, tab, submitForm, openApp, outcomes } = await setUp('/plain.js')
  server.answer = () => html('From the server', status)
  await submitForm()
  expect(await tab.title()).toBe('From the server')
  await openApp()
  await tab.evaluate(() => start())
  expect([await outcomes(), server.writes.length]).toEqual([[outcome], 1])
})

test('a queued form whose page nobody sees is sent once, and goes to review', async () => {
  const { server, tab, submitForm, openApp } = await setUp('/plain.js')
  server.answer = () => redirect('/blank')
  server.down = true
  await submitForm()
  await openApp()
  server.down = false
  await tab.evaluate(() => start())
  await expect
    .poll(() => tab.evaluate(() => outbox.list()))
    .toMatchObject([{ review: { reason: 'outcome_unknown', cause: 'redirect' } }])
  expect(server.writes).toHaveLength(1)
})

test('a queued form that meets a sign-in page is kept, even with acceptPage, and goes after the sign-in', async () => {
  const { server, tab, submitForm, openApp, outcomes } = await setUp('/accepting.js')
  server.down = true
  await submitForm()
  await openApp()
  const toSignIn = () => redirect('/accounts/login/?next=/contact', 302)
  server.read = ({ url }) => (url.includes('/accounts/') ? html('Sign in') : toSignIn())
  server.answer = toSignIn
  server.down = false
  await tab.evaluate(() => start())
  await expect.poll(() => tab.evaluate(() => outbox.status)).toMatchObject({ needsSignIn: true, pending: 1 })
  expect([await outcomes(), server.writes]).toEqual([[], []])
  server.read = server.answer = () => html('Thanks')
  await tab.evaluate(() => outbox.resume())
  await expect.poll(outcomes).toEqual(['committed'])
})

test('a form with a password goes as it would without the worker, and nothing of it is stored', async () => {
  const { server, tab, submitForm, openApp } = await setUp('/plain.js')
  server.answer = () => redirect('/blank')
  await submitForm('/sign-in')
  const [write] = server.writes
  expect([tab.url(), write.headers.referer]).toEqual([`${server.url}/blank`, `${server.url}/sign-in`])
  expect((await formOf(write)).get('password')).toBe('open-sesame')
  await openApp()
  expect(await tab.evaluate(() => everythingStored())).not.toContain('/contact')
})

test.each([
  ['ann', ['committed']],
  ['bob', []],
  [null, []],
])('when Ann opened the outbox last and %s is signed in, her ledger then has %j', async (signedIn, hers) => {
  const { server, tab, submitForm, openApp, outcomes } = await setUp('/cookies.js')
  const openAsAnn = () =>
    tab.evaluate(() => start({ user: 'ann', currentUser: () => 'ann' }) ?? outbox.flush())
  await openAsAnn()
  await expect.poll(() => tab.evaluate(() => everythingStored())).toContain('"user":"ann"')
  server.read = () => Response.json(signedIn)
  server.answer = () => html('Thanks')
  await submitForm()
  expect(await tab.title()).toBe('Thanks')
  await openApp()
  await openAsAnn()
  expect([await outcomes(), server.writes.length]).toEqual([hers, 1])
})
