/** The samples in the last release's manual: each still works, or fails with an error that gives its step. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { createHoldpostServer, type HoldpostServer } from 'holdpost/server'
import { createPostgresStore, type PostgresStore } from 'holdpost/server/postgres'
import { Hono } from 'hono'
import pg from 'pg'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { checkOutReleased } from '../format/released.js'
import { bundle } from '../support/bundle.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { removeFolder } from '../support/scratch.js'
import { listen, serve, serveSite } from '../support/serve.js'
import { samplesOf } from './samples.js'
import { typeCheck } from './type-check.js'

const { folder } = await checkOutReleased(['README.md', 'docs'])
afterAll(() => removeFolder(folder))
const released = ['README.md', ...readdirSync(join(folder, 'docs')).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .flatMap((path) => samplesOf({ path, text: readFileSync(join(folder, path), 'utf8') }))
const nameOf = (file: string) => file.replace(/^docs-|-md|\.tsx?$/g, '')
const codeOf = (name: string) => released.find(({ file }) => nameOf(file) === name).code

/** What an error must say, and the change that it asks for. */
const USER = {
  says: /user: null if the app has no accounts/,
  take: (code: string) => code.replace(/(Outbox\(\{\s*name: '\w+')/, '$1, user: null'),
}
const COVERS = {
  says: /Add to createOutbox: covers: \['\/api\/notes'\]/,
  take: (code: string) => code.replace('user: null', "user: null, covers: ['/api/notes']"),
}

interface PageSample {
  steps?: (typeof USER)[]
  /** Gives what the sample declares. */
  before?: string
  /** Uses what the sample defines. */
  after?: string
  /** The writes that reach the server. */
  writes?: string[]
}

const OUTBOX = `import * as holdpost from 'holdpost'
  globalThis.outbox = holdpost.createOutbox({ name: 'notes', user: null })`
const REACT = `${OUTBOX}
  import { createRoot } from 'react-dom/client'
  const render = (node) => createRoot(document.querySelector('main')).render(node)`
const PUT = `{ entityId: 'note/7', method: 'PUT', url: '/api/notes/7', body: { text: 'Mine' } }`
const SAVED = ['PUT /api/notes/7']

const IN_A_PAGE: Record<string, PageSample> = {
  'README-1': { steps: [USER], writes: SAVED },
  'concepts-1': {
    steps: [USER],
    after: `outbox.pause(); await outbox.submit(${PUT}); await until(() => document.title === 'Saving…')`,
  },
  'concepts-2': { steps: [USER], writes: SAVED },
  'concepts-3': {
    steps: [USER],
    before: `globalThis.notes = [{ id: 7, text: 'Theirs' }]`,
    after: `await until(() => value.text === 'Theirs' && state === 'committed' && rows.length === 1)`,
  },
  'concepts-4': { steps: [USER], writes: ['POST /api/posts/7/likes'] },
  'conflicts-1': {
    steps: [USER],
    before: `import * as holdpost from 'holdpost'
      const earlier = holdpost.createOutbox({ name: 'notes', user: null })
      await earlier.submit({ ...${PUT}, baseRevision: '"0"' })
      await until(() => earlier.status.needsReview)
      globalThis.confirm = () => true`,
    writes: SAVED,
  },
  'conflicts-2': {
    steps: [USER],
    after: `await outbox.submit({
      ...${PUT}, baseRevision: '"0"', baseValue: { text: 'Old' }, body: { text: 'Old', title: 'New' } })`,
    writes: SAVED,
  },
  'existing-api-1': { steps: [USER], writes: ['POST /api/notes'] },
  'existing-api-2': {
    steps: [USER, COVERS],
    after: `await viaAxios.put('/api/notes/7', {}); await viaKy.put('/api/notes/7', { json: {} })`,
    writes: [...SAVED, ...SAVED],
  },
  'existing-api-3': { steps: [USER], after: `await outbox.submit(${PUT})`, writes: SAVED },
  'react-and-ui-1': {
    before: REACT,
    after: `render(<NoteEditor id={7} note={{ text: 'Theirs' }} etag={'"1"'} />)
      ;(await until(() => document.querySelector('textarea'))).focus()
      document.execCommand('insertText', false, 'Mine')
      ;(await until(() => document.querySelector('button:enabled'))).click()`,
    writes: SAVED,
  },
  'react-and-ui-2': {
    before: `${REACT}; import * as query from '@tanstack/react-query'`,
    after: `const client = new query.QueryClient()
      refetchOnReceipts(outbox, client)
      const Note = () => useResource(outbox, 'note/7', '/api/notes/7')?.value.text
      render(<query.QueryClientProvider client={client}><Note /></query.QueryClientProvider>)
      await until(() => document.body.innerText === 'Theirs')
      outbox.pause()
      await outbox.submit(${PUT})
      await until(() => document.body.innerText === 'Mine')`,
  },
  'react-and-ui-3': {
    before: OUTBOX,
    after: `await until(() => panel.shadowRoot.textContent.includes('Nothing waiting'))`,
  },
  'react-and-ui-4': {
    before: `${OUTBOX}; import * as ui from 'holdpost/ui'; ui.defineElements()
      globalThis.panel = document.body.appendChild(document.createElement('holdpost-panel'))
      panel.outbox = outbox`,
    after: `await until(() => panel.shadowRoot.textContent.includes('未发送的修改'))`,
  },
  'records-and-files-1': { steps: [USER], writes: ['POST /api/comments', 'POST /api/notes', ...SAVED] },
  'records-and-files-2': {
    steps: [USER],
    after: `const id = outbox.newId()
      const form = outbox.draft('note/' + id)
      for (const text of ['One', 'Two']) { await form.set({ text }); await save(id) }`,
    writes: ['POST /api/notes', ...SAVED],
  },
  'sign-in-1': {
    before: `Object.assign(globalThis, { userId: 'ann', tokenFor: async (user) => user })`,
    after: `await outbox.settled((await outbox.submit(${PUT})).operationId); await signOut()`,
    writes: SAVED,
  },
}
const IN_A_WORKER = ['service-worker-1', 'service-worker-2']

test('the samples type-check as they are, or once they say user: null', () => {
  const errors = typeCheck(released).match(/^\S.*/gm)
  expect(errors.filter((error) => !error.includes("Property 'user' is missing"))).toEqual([])
  expect([released.length, errors.length]).toEqual([30, 13])
  const mended = released.map(({ file, code }) => ({
    file,
    code: errors.some((error) => error.includes(file)) ? USER.take(code) : code,
  }))
  expect(typeCheck(mended)).toBe('')
})

describe('in a browser', () => {
  let browser: Chromium
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser.close())

  /** A new device, and a plain API whose note is at revision 1. */
  async function open() {
    const site = { '/': '<!doctype html><link rel="icon" href="data:,"><main></main>' }
    const writes: string[] = []
    const server = await serveSite(site, ({ method, url, headers }) => {
      const { pathname } = new URL(url)
      if (pathname === '/api/holdpost') return new Response(null, { status: 404 })
      if (headers.get('if-match') === '"0"') return new Response(null, { status: 412 })
      if (!['GET', 'HEAD'].includes(method)) writes.push(`${method} ${pathname}`)
      return Response.json({ id: 7, text: 'Theirs' }, { headers: { etag: '"1"' } })
    })
    const context = await browser.driver.createBrowserContext()
    onTestFinished(() => context.close().then(server.close))
    const page = await context.newPage()
    await page.goto(server.url)

    /** Gives the message of what it throws. */
    async function run(source: string): Promise<string | undefined> {
      const path = `/${Object.keys(site).length}.js`
      const until = `const until = async (ask) => { while (!ask()) await new Promise(requestAnimationFrame); return ask() }`
      site[path] = await bundle({ source: `${until}\n${source}` }, { format: 'esm' })
      return page.evaluate(`import('${path}').then(() => {}, (error) => error.message)`) as Promise<string>
    }
    return { site, page, writes, run }
  }

  test.each(Object.entries(IN_A_PAGE))(
    '%s',
    async (name, { steps = [], before = '', after = '', writes = [] }) => {
      let code = codeOf(name)
      for (const { says, take } of steps) {
        expect(await (await open()).run(`${before}\n${code}\n;${after}`)).toMatch(says)
        code = take(code)
      }
      const device = await open()
      expect(await device.run(`${before}\n${code}\n;${after}`)).toBeUndefined()
      await expect.poll(() => device.writes.toSorted()).toEqual(writes)
    },
  )

  test.each(IN_A_WORKER)('%s', async (name) => {
    const { site, page, writes, run } = await open()
    // A browser tells a page only that its worker's script failed, so the worker passes the message on.
    site['/failing.js'] = `try { ${await bundle({ source: codeOf(name) })} }
      catch (error) { new BroadcastChannel('errors').postMessage(error.message) }`
    const failure =
      await run(`const heard = new Promise((resolve) => { new BroadcastChannel('errors').onmessage = resolve })
      const failing = await navigator.serviceWorker.register('/failing.js')
      const { data } = await heard
      await failing.unregister()
      throw new Error(data)`)
    expect(failure).toMatch(USER.says)

    site['/sw.js'] = await bundle({ source: USER.take(codeOf(name)) })
    await run(`const { installing } = await navigator.serviceWorker.register('/sw.js')
      await until(() => installing.state === 'activated')`)
    await page.reload()
    const storing = `${OUTBOX}
      await fetch('/api/notes/7', { method: 'PUT', body: 'Mine' })
      if (!(await outbox.receipts()).length) throw new Error('The worker stored nothing')`
    expect(await run(storing)).toBeUndefined()
    expect(writes).toEqual(SAVED)
  })
})

describe('in Node', () => {
  let postgres: Postgres
  let pool: pg.Pool
  let store: PostgresStore
  let holdpost: HoldpostServer<unknown>
  beforeAll(async () => {
    postgres = await startPostgres()
    vi.stubEnv('DATABASE_URL', await postgres.createDatabase())
    pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
    await pool.query(`
      CREATE TABLE notes AS SELECT 'ann' AS owner, '7' AS id, 1 AS revision, 'Old' AS text;
      CREATE TABLE profiles AS SELECT 'ann' AS id, 'Old' AS name, 1 AS revision, 0::bigint AS edited_at;
      CREATE TABLE jobs (id serial PRIMARY KEY, owner text, note text)`)
    store = createPostgresStore({ pool })
    holdpost = createHoldpostServer({ store, user: () => 'ann' })
  })
  afterEach(() => void vi.unstubAllGlobals())
  afterAll(async () => {
    await pool.end()
    await postgres.stop()
  })

  let loaded = 0
  /** Runs a sample with what it declares, and gives what it exports beside `names`. */
  function load(code: string, declared: object = {}, names = '') {
    for (const [name, value] of Object.entries(declared)) vi.stubGlobal(name, value)
    const path = join(folder, `sample-${loaded++}.ts`)
    writeFileSync(path, `${code}\nexport { ${names} }\n`)
    return import(path)
  }

  /** Sends one write twice, and expects the second answer to be the first one's receipt. */
  async function expectOnce(
    send: (request: Request) => unknown,
    write: string,
    status: number,
    origin = 'http://localhost',
  ) {
    const [method, path] = write.split(' ')
    const headers = { 'content-type': 'application/json', 'idempotency-key': crypto.randomUUID() }
    const answers = []
    for (const _ of [1, 2]) {
      const response = (await send(
        new Request(origin + path, { method, headers, body: '{"text":"New"}' }),
      )) as Response
      answers.push([response.status, response.headers.get('idempotent-replayed')])
    }
    expect(answers).toEqual([
      [status, null],
      [status, 'true'],
    ])
  }
  const userOf = async () => 'ann'
  const saveNote = async () => ({ status: 204 })

  test('deployment-1', async () => {
    const sample = await load(codeOf('deployment-1'), { userOf }, 'pool')
    onTestFinished(() => sample.pool.end())
    await expectOnce(sample.holdpost.wrap('PUT /a', saveNote), 'PUT /a', 204)
  })

  test('deployment-2', async () => {
    mkdirSync(join(folder, 'migrations'))
    await load(codeOf('deployment-2').replace('migrations/', `${folder}/migrations/`))
    expect(readFileSync(join(folder, 'migrations/holdpost-1.sql'), 'utf8')).toContain('holdpost_receipts')
  })

  test('server-1', async () => {
    const sample = await load(
      codeOf('server-1').replace('app.db', `${folder}/app.db`),
      { userOf },
      'app, store',
    )
    onTestFinished(() => sample.store.close())
    await expectOnce(sample.app.fetch, 'PUT /api/notes/7', 200)
    expect((await (await sample.app.request('/api/holdpost')).json()).routes).toHaveLength(1)
  })

  test('server-2', async () => {
    await expectOnce((await load(codeOf('server-2'), { holdpost })).rename, 'PUT /api/profile/name', 204)
  })

  test('server-3', async () => {
    await expectOnce(
      (await load(codeOf('server-3'), { holdpost })).summarise,
      'POST /api/notes/7/summary',
      202,
    )
  })

  test('server-4', async () => {
    const readSession = (_request, { locals }, next) => next(void Object.assign(locals, { userId: 'ann' }))
    const sample = await load(codeOf('server-4'), { readSession }, 'app, pool')
    const { url, close } = await listen(createServer(sample.app))
    onTestFinished(() => close().then(() => sample.pool.end()))
    await expectOnce(fetch, 'PUT /api/notes/7', 200, url)
    expect((await fetch(`${url}/api/notes/7`)).headers.get('etag')).toBe('"2"')
  })

  test('server-5', async () => {
    const { app } = await load(codeOf('server-5'), { store, userOf, saveNote }, 'app')
    onTestFinished(() => app.close())
    await expectOnce(fetch, 'PUT /api/notes/7', 204, await app.listen({ host: '127.0.0.1', port: 0 }))
  })

  test('server-6', async () => {
    const notes = { PUT: holdpost.wrap('PUT /api/notes/:id', saveNote, { batch: true }) }
    const { POST } = await load(codeOf('server-6'), { holdpost, notes })
    const operations = [
      { lane: 0, method: 'PUT', url: '/api/notes/7', headers: { 'idempotency-key': 'batched' } },
    ]
    const batch = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ operations }),
    }
    const response = await POST(new Request('http://localhost/api/holdpost', batch))
    expect(await response.json()).toMatchObject({ results: [{ status: 204 }] })
  })

  // The sample asserts its own results.
  test('testing-1', async () => {
    await expect(load(codeOf('testing-1'))).rejects.toThrow(USER.says)
    await load(USER.take(codeOf('testing-1')))
  })

  /** A page as Playwright has it, for an app with one note on a Holdpost server. */
  async function openApp() {
    const counts = { effects: 0 }
    const own = createHoldpostServer({ store, user: () => 'ann' })
    const put = own.wrap('PUT /api/notes/:id', async () => ({ json: { revision: ++counts.effects } }))
    const app = new Hono()
    const endpoint = own.endpoint(app.fetch, { routes: app.routes })
    app.put('/api/notes/:id', (c) => put(c.req.raw)).all('/api/holdpost', (c) => endpoint(c.req.raw))
    const script = await bundle({
      source: `import { createOutbox } from 'holdpost'
        window.outbox = createOutbox({ name: 'notes', user: null, endpoint: '/api/holdpost' })
        const show = async () => { state.dataset.state = (await outbox.view('note/7', {})).state }
        outbox.subscribe(show)
        save.onclick = () => outbox.submit({ ...${PUT}, body: { text: text.value } })`,
    })
    app.get('/page.js', (c) => c.body(script))
    app.get('*', (c) =>
      c.html(
        '<textarea id=text></textarea><button id=save>Save</button><p id=state></p><script src=/page.js></script>',
      ),
    )
    const [server, browser] = await Promise.all([serve(app.fetch), launchChromium()])
    onTestFinished(() => browser.close().then(server.close))
    const tab = await browser.driver.newPage()
    const page = {
      goto: (url) => tab.goto(url),
      reload: () => tab.reload(),
      click: (selector) => tab.click(selector),
      evaluate: (script, argument) => tab.evaluate(script, argument),
      fill: (selector, text) => tab.locator(selector).fill(text),
      getAttribute: (selector, name) => tab.$eval(selector, (node, name) => node.getAttribute(name), name),
    }
    return { counts, page, aim: (code: string) => code.replace('http://127.0.0.1:3000', server.url) }
  }

  test('testing-2', async () => {
    const { counts, page, aim } = await openApp()
    const click = async (selector: string) => {
      await page.click(selector)
      await expect
        .poll(() => page.evaluate(() => outbox.receipts(), null))
        .toMatchObject([{ outcome: 'committed' }])
    }
    await load(aim(codeOf('testing-2')), { page: { ...page, click } })
    expect(counts.effects).toBe(1)
  })

  test('testing-3', async () => {
    const { counts, page, aim } = await openApp()
    await load(aim(codeOf('testing-3')), { page, readRevisionFromDatabase: async () => counts.effects })
    expect(counts.effects).toBe(1)
  })
})
