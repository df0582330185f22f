import { copyFile, readFile, writeFile } from 'node:fs/promises'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { join } from 'node:path'
import pg from 'pg'
import type { Page } from 'puppeteer-core'
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest'
import { createApp } from '../../examples/inspection/server/app.js'
import { bundle } from '../support/bundle.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { listen, type Served } from '../support/serve.js'
import { until } from '../support/until.js'
import { part, texts as visibleTexts } from '../ui/shadow.js'

const CLIENT = new URL('../../examples/inspection/client/', import.meta.url)
const PHOTO = new URL('../../docs/workbench.png', import.meta.url)

let postgres: Postgres
let pool: pg.Pool
let chromium: Chromium
let folder: string
let served: Served
let page: Page
let reachable: boolean
/** Stands before the app, as a proxy does. True if it has taken the request. */
let proxy: (request: IncomingMessage, response: ServerResponse) => unknown

beforeAll(async () => {
  ;[postgres, chromium, folder] = await Promise.all([
    startPostgres(),
    launchChromium(),
    makeScratchFolder('inspection'),
  ])
  for (const name of ['main', 'service-worker']) {
    await writeFile(join(folder, `${name}.js`), await bundle(new URL(`${name}.ts`, CLIENT)))
  }
  for (const name of ['index.html', 'styles.css']) await copyFile(new URL(name, CLIENT), join(folder, name))
  await copyFile(PHOTO, join(folder, 'photo.png'))

  pool = new pg.Pool({ connectionString: postgres.url })
  const app = await createApp(pool, folder)
  served = await listen(
    createServer((request, response) => {
      if (!reachable) request.destroy()
      else if (!proxy(request, response)) app(request, response)
    }),
  )
})

afterAll(async () => {
  await chromium?.close()
  await served?.close()
  await pool?.end()
  await postgres?.stop()
  await removeFolder(folder)
})

beforeEach(async () => {
  reachable = true
  proxy = () => false
  await pool.query('TRUNCATE inspections, photos RESTART IDENTITY')
  page = await (await chromium.driver.createBrowserContext()).newPage()
  await page.setViewport({ width: 390, height: 844 })
  page.on('dialog', (dialog) => dialog.accept())
  await page.goto(served.url)
  await page.evaluate(() => navigator.serviceWorker.ready)
  await signIn('first')
})

afterEach(() => page.browserContext().close())

async function click(selector: string, tab = page): Promise<void> {
  await tab.bringToFront()
  // A locator alone waits for a mutation, and misses one inside a shadow root.
  await tab.waitForSelector(selector, { visible: true })
  await tab.locator(selector).click()
}

async function type(field: string, text: string, tab = page): Promise<void> {
  await tab.bringToFront()
  await tab.waitForSelector('#editor:not([hidden]) #form:not([hidden])')
  await tab.type(`[name=${field}]`, text)
}

async function signIn(user: string): Promise<void> {
  await page.locator('[name=user]').fill(user)
  await Promise.all([page.waitForNavigation(), click('#sign-in button')])
}

async function changeUser(user: string): Promise<void> {
  await Promise.all([page.waitForNavigation(), click('#sign-out')])
  await signIn(user)
}

const texts = (selector: string, tab = page) =>
  tab.$$eval(selector, (all) => all.map((one) => one.textContent))
const field = (name: string, tab = page) =>
  tab.$eval(`[name=${name}]`, (input) => (input as HTMLInputElement).value)
const stored = async () =>
  (await pool.query('SELECT owner, revision, site, notes FROM inspections ORDER BY id')).rows
const untilState = (state: string) => expect.poll(() => texts('#state')).toEqual([state])

async function save(state: string): Promise<void> {
  await click('#save')
  await untilState(state)
}

async function create(site: string, state: string): Promise<void> {
  await click('#new')
  await type('site', site)
  await save(state)
}

async function reconnect(): Promise<void> {
  reachable = true
  await page.$eval('holdpost-panel', (panel) => panel.outbox?.flush())
}

test('an inspection made offline keeps its photo and its draft through a reload, and gets an id', async () => {
  const site = '<img src=x> & Co'
  reachable = false
  await create(site, 'Waiting')
  await expect.poll(() => texts('pierce/[part~=operation] .label')).toEqual([site])
  await (await page.$('input#files'))?.uploadFile(join(folder, 'photo.png'))
  await expect.poll(() => texts('#photos .chip')).toEqual(['Waiting'])
  await type('notes', 'Leaks')
  await until(() =>
    page.$eval('holdpost-panel', async ({ outbox }) =>
      JSON.stringify(await outbox?.drafts()).includes('Leaks'),
    ),
  )

  await page.reload()
  await expect.poll(() => field('notes')).toBe('Leaks')
  await until(() => page.$$eval('#photos img', ([image]) => image?.naturalWidth))
  await click('#save')
  await page.waitForSelector('#save:disabled')
  expect(await stored()).toEqual([])

  await reconnect()
  await untilState('Committed')
  await expect.poll(() => texts('#title, #photos .chip')).toEqual(['Inspection 1', 'Committed'])
  expect(await stored()).toEqual([{ owner: 'first', revision: 2, site, notes: 'Leaks' }])
  const { rows } = await pool.query('SELECT inspection_id, bytes FROM photos')
  expect(rows.map((row) => row.inspection_id)).toEqual([1])
  expect(rows[0].bytes.equals(await readFile(PHOTO))).toBe(true)

  await click('#editor a')
  await expect.poll(() => texts('#rows strong')).toEqual([site])
})

test('two tabs share a draft, and their saves make one inspection', async () => {
  reachable = false
  await create('Roof', 'Waiting')
  const other = await page.browserContext().newPage()
  await other.goto(served.url)
  await click('#rows a', other)
  await type('notes', 'Loose tile', other)
  await expect.poll(() => field('notes')).toBe('Loose tile')
  await click('#save', other)
  await other.waitForSelector('#save:disabled')

  await reconnect()
  await expect.poll(() => texts('#title, #state', other)).toEqual(['Inspection 1', 'Committed'])
  expect(await stored()).toEqual([{ owner: 'first', revision: 2, site: 'Roof', notes: 'Loose tile' }])
})

test('a conflict overwrites nothing until the person decides', async () => {
  await create('Cellar', 'Committed')
  await expect.poll(() => texts('#title')).toEqual(['Inspection 1'])
  reachable = false
  await type('notes', 'Dry')
  await save('Waiting')
  await pool.query(`UPDATE inspections SET notes = 'Damp', revision = revision + 1`)

  await reconnect()
  await untilState('Needs review')
  expect(await stored()).toMatchObject([{ notes: 'Damp' }])

  await click('#review')
  await click('holdpost-review >>> button::-p-text(Keep mine)')
  await untilState('Committed')
  expect(await stored()).toMatchObject([{ notes: 'Dry', revision: 3 }])
})

test('unsent work waits for its owner, and the next user neither sees nor sends it', async () => {
  reachable = false
  await create('Boiler', 'Waiting')
  await changeUser('second')
  await reconnect()
  await page.waitForSelector('#empty', { visible: true })
  await create('Lift', 'Committed')
  expect(await stored()).toMatchObject([{ owner: 'second', site: 'Lift' }])

  await changeUser('first')
  await expect.poll(() => texts('#rows strong, #rows .chip')).toEqual(['Boiler', 'Committed'])
  expect(await stored()).toMatchObject([{ owner: 'second' }, { owner: 'first', site: 'Boiler' }])
})

const insert = (owner: string, site: string) =>
  pool.query(`INSERT INTO inspections (owner, site, result, notes) VALUES ($1, $2, 'pass', '')`, [
    owner,
    site,
  ])
const isShown = (selector: string) => page.$eval(selector, (node) => node.checkVisibility())

test('a list that cannot be read says so, and is read again', async () => {
  await page.waitForSelector('#empty', { visible: true })
  await insert('second', 'Attic')
  reachable = false
  await changeUser('second')
  await page.waitForSelector('#unread', { visible: true })
  expect(await isShown('#empty')).toBe(false)
  await expect.poll(() => texts('holdpost-status >>> [part~=badge]').then(String)).toContain('Offline')
  reachable = true
  await expect.poll(() => texts('#rows strong')).toEqual(['Attic'])
  expect(await isShown('#unread')).toBe(false)
})

test('another user’s number is not found', async () => {
  await insert('second', 'Attic')
  await page.goto(`${served.url}/#/1`)
  await page.waitForSelector('#not-found', { visible: true })
  expect(await isShown('#form')).toBe(false)
})

test('a tab whose cookie is now another user’s does not read that user’s list', async () => {
  await page.waitForSelector('#empty', { visible: true })
  await insert('second', 'Attic')
  await page.browserContext().setCookie({ name: 'inspector', value: 'second', domain: '127.0.0.1' })
  await click('#new')
  await click('#editor a')
  await page.waitForSelector('#unread', { visible: true })
  expect([await texts('#rows strong'), await isShown('#sign-in')]).toEqual([[], true])
})

test('unwanted edits of a saved inspection can be discarded', async () => {
  await create('Roof', 'Committed')
  await type('site', ' terrace')
  await click('#discard')
  await expect.poll(() => field('site')).toBe('Roof')
  await untilState('Committed')
})

test('each bad file is refused by name and in view, and the server refuses it too', async () => {
  const bad = { 'empty.jpg': '', 'text.jpg': 'words', 'notes.txt': 'words' }
  for (const [name, content] of Object.entries(bad)) await writeFile(join(folder, name), content)
  await create('Roof', 'Committed')
  const names = ['photo.png', ...Object.keys(bad)]
  await (await page.$('input#files'))?.uploadFile(...names.map((name) => join(folder, name)))
  await expect
    .poll(() => texts('#refused p'))
    .toEqual([
      'empty.jpg was not added. It is empty.',
      'text.jpg was not added. It is not a JPEG, a PNG or a WebP.',
      'notes.txt was not added. It is not a JPEG, a PNG or a WebP.',
    ])
  expect(await (await page.$('#refused'))?.isIntersectingViewport({ threshold: 0.9 })).toBe(true)
  await expect.poll(() => texts('#photos .chip')).toEqual(['Committed'])

  const headers = { cookie: 'inspector=first', 'content-type': 'image/jpeg' }
  for (const body of ['', 'words']) {
    const response = await fetch(`${served.url}/api/inspections/1/photos`, { method: 'POST', headers, body })
    expect(response.status).toBe(415)
  }
})

test('the list shows that photos wait or are in review, and a lost cookie brings the sign-in form', async () => {
  await create('Roof', 'Committed')
  reachable = false
  await (await page.$('input#files'))?.uploadFile(join(folder, 'photo.png'))
  await expect.poll(() => texts('#photos .chip')).toEqual(['Waiting'])
  await click('#editor a')
  await expect.poll(() => texts('#rows .chip')).toEqual(['Waiting'])
  await expect.poll(() => texts('pierce/[part~=operation] .label')).toEqual(['Photo: photo.png'])

  await page.browserContext().deleteCookie(...(await page.browserContext().cookies()))
  await reconnect()
  await page.waitForSelector('#sign-in', { visible: true })
  await signIn('first')
  await expect.poll(() => texts('#rows .chip')).toEqual(['Committed'])

  await page.$eval('holdpost-panel', ({ outbox }) =>
    outbox?.submit({
      entityId: 'photos/1',
      method: 'POST',
      url: '/api/inspections/1/photos',
      body: new Blob(['x'], { type: 'image/png' }),
    }),
  )
  await expect.poll(() => texts('#rows .chip')).toEqual(['Needs review'])
})

const shows = (selector: string, expected: unknown[]) =>
  expect.poll(() => visibleTexts(page, selector)).toEqual(expected)
const addPhotos = async (count = 1) =>
  (await page.waitForSelector('input#files', { visible: true })).uploadFile(
    ...Array(count).fill(join(folder, 'photo.png')),
  )
const isPhotoPost = ({ method, url }: IncomingMessage) => method === 'POST' && url.endsWith('/photos')
const refuse = (request: IncomingMessage, response: ServerResponse, status: number, body: string) =>
  request.resume().on('end', () => response.writeHead(status, { 'content-type': 'text/html' }).end(body))

test('a new inspection’s address takes its number, and Back leads to the list', async () => {
  await create('Roof', 'Committed')
  await expect.poll(() => page.url()).toBe(`${served.url}/#/1`)
  await type('notes', 'Dry')
  await save('Committed')
  await page.reload()
  await expect.poll(() => field('notes')).toBe('Dry')
  await page.goBack()
  await shows('#rows strong', ['Roof'])
})

test('a row keeps the focus while a sync redraws the list, and gives it a number', async () => {
  await insert('first', 'Attic')
  reachable = false
  await create('Roof', 'Waiting')
  await click('#editor a')
  await shows('#rows strong', ['Roof'])
  await page.focus('#rows a')
  await reconnect()
  await shows('#rows strong, #rows .chip', ['Roof', 'Committed', 'Attic', 'Committed'])
  expect(await texts('#rows a:focus strong')).toEqual(['Roof'])
})

test('the cached page does not wait for a server that hangs, and a new build still arrives', async () => {
  const hanging: ServerResponse[] = []
  proxy = (_request, response) => hanging.push(response)
  await page.reload()
  await page.waitForSelector('#new', { visible: true })
  expect(hanging.filter(({ closed }) => closed).map(({ req }) => req.url)).not.toContain('/')

  proxy = ({ url }, response) =>
    url === '/styles.css' && response.writeHead(200, { 'content-type': 'text/css' }).end('h1 { order: 7 }')
  for (const response of hanging) response.destroy()
  await until(async () => {
    await page.reload()
    return page.$eval('h1', (heading) => getComputedStyle(heading).order === '7')
  })
})

test('an inspection that was never opened here opens offline', async () => {
  const asked: string[] = []
  proxy = ({ url }) => void asked.push(url)
  await insert('first', 'Attic')
  await page.reload()
  await until(() => asked.includes('/api/inspections/1'))
  await create('Roof', 'Committed')
  reachable = false
  await click('#editor a')
  await page.reload()
  await click('#rows a[href="#/1"]')
  await expect.poll(() => field('site')).toBe('Attic')
})

test('photos that cannot be read say so, and show once they can', async () => {
  await create('Roof', 'Committed')
  reachable = false
  await addPhotos()
  await shows('#photos .chip', ['Waiting'])
  await click('#editor a')
  await reconnect()
  await shows('#rows .chip', ['Committed'])

  reachable = false
  await click('#rows a')
  await shows('#photos-unread', ['The photos could not be read, so some may be missing. Trying again.'])
  await shows('#photos .missing', ['Not on this device'])
  expect(await visibleTexts(page, '#photos img')).toEqual([])
  await reconnect()
  await until(() => page.$$eval('#photos img', ([image]) => image?.checkVisibility() && image.naturalWidth))
  await shows('#photos-unread, #photos .missing', [])
})

test.each(['confirm', 'lesser'])(
  'after its first save is cancelled (%s), Save creates an inspection with its later save and its photos',
  async (button) => {
    reachable = false
    await create('Roof', 'Waiting')
    await addPhotos(2)
    await shows('#photos .chip', ['Waiting', 'Waiting'])
    await type('notes', 'Leaks')
    await save('Waiting')
    await shows(part('operation', ' .chip'), Array(4).fill('Waiting'))
    await click(part('cancel'))
    await until(async () => String(await texts(part('consequence'))).includes('This save creates the item'))
    await click(part(button))
    await shows(part('receipt', ' .chip'), Array(button === 'confirm' ? 2 : 1).fill('Cancelled'))
    await page.reload()

    await page.locator('#save').click({ count: 2 })
    await shows(part('operation', ' .chip'), Array(3).fill('Waiting'))
    await reconnect()
    await shows('#state, #photos .chip', Array(3).fill('Committed'))
    expect(await stored()).toEqual([{ owner: 'first', revision: 1, site: 'Roof', notes: 'Leaks' }])
  },
)

test('a rejected new inspection that is discarded leaves no draft, and its photo can be seen', async () => {
  reachable = false
  await create('   ', 'Waiting')
  await addPhotos()
  await shows(part('operation', ' .label'), ['No site yet', expect.stringContaining('photo.png')])
  await reconnect()
  await click('#review')
  await click('holdpost-review >>> button::-p-text(Discard)')
  await shows(part('consequence'), [expect.stringMatching(/cannot be sent:.*photo\.png/)])
  await click('holdpost-review >>> button::-p-text(Discard anyway)')
  await shows(part('receipt', ' .chip'), ['Discarded'])
  await shows('#photos .chip', ['Needs review'])
  await shows('#state', [])

  await click('#photos button')
  await shows(`${part('picture')}, [part~=save-file]`, ['', 'Save the file'])
  await page.keyboard.press('Escape')
  await expect.poll(() => field('site')).toBe('')
  await page.waitForSelector('#save:disabled')
  await page.goBack()
  await page.waitForSelector('#empty', { visible: true })
})

test('photos behind a rejected one say what they wait for, and the inspection is not shown as done', async () => {
  await create('Roof', 'Committed')
  proxy = (request, response) =>
    isPhotoPost(request) &&
    refuse(request, response, 413, '<html><h1>413 Request Entity Too Large</h1></html>')
  await addPhotos(2)
  await shows('#photos .chip', ['Needs review', 'Waiting'])
  await shows('#photos .hint', ['Waits for you to review another change'])
  await untilState('Needs review')
  await click('#photos button')
  await expect.poll(() => visibleTexts(page, 'holdpost-review >>> dialog').then(String)).toMatch(/too large/)
})

test('five photos of one name can be told apart in the outbox', async () => {
  await create('Roof', 'Committed')
  reachable = false
  await addPhotos(5)
  await shows('#photos .chip', Array(5).fill('Waiting'))
  const numbers = () =>
    page.$$eval(part('operation', ' .label'), (all) =>
      all.map((one) => getComputedStyle(one, '::before').content),
    )
  await expect.poll(numbers).toEqual([2, 3, 4, 5, 6].map((number) => `"#${number}"`))
})
