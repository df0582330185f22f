/** The samples in the last release's manual: each still works as it is written. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import express from 'express'
import { createHoldpostServer, type HoldpostServer } from 'holdpost/server'
import { createPostgresStore, type PostgresStore } from 'holdpost/server/postgres'
import { createMemoryDevice } from 'holdpost/testing'
import { Hono } from 'hono'
import pg from 'pg'
import { compile } from 'svelte/compiler'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { compileScript, parse } from 'vue/compiler-sfc'
import { checkOutReleased, FORMAT_2_COMMIT } from '../format/released.js'
import { bundle } from '../support/bundle.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { removeFolder } from '../support/scratch.js'
import { type Handler, listen, serve, serveSite } from '../support/serve.js'
import { blocksOf, samplesOf } from './samples.js'
import { typeCheck } from './type-check.js'

const { folder } = await checkOutReleased(['README.md', 'docs'], FORMAT_2_COMMIT)
afterAll(() => removeFolder(folder))
const pageAt = (path: string) => ({ path, text: readFileSync(join(folder, path), 'utf8') })
const released = ['README.md', ...readdirSync(join(folder, 'docs')).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .flatMap((path) => samplesOf(pageAt(path)))
const nameOf = (file: string) => file.replace(/^docs-|-md|\.tsx?$/g, '')
const codeOf = (name: string) => released.find(({ file }) => nameOf(file) === name).code

/** A page's blocks in a language other than TypeScript. */
const blocksIn = (page: string, wanted: string) =>
  blocksOf(pageAt(`docs/${page}.md`).text)
    .filter(({ language }) => language === wanted)
    .map(({ code }) => code.replace("import { outbox } from './outbox.js'", ''))
const [vueEditor, vueChat] = blocksIn('vue-and-svelte', 'vue').map(
  (code) =>
    compileScript(parse(code).descriptor, { id: 'app', inlineTemplate: true, genDefaultAs: 'App' }).content,
)

interface Sample {
  /** For a sample that is not TypeScript. */
  code?: string
  /** Gives what the sample declares. */
  before?: string
  /** Uses what the sample defines. `logged` holds what it has printed. */
  after?: string
  /** What the server answers, where the plain API will not do. */
  answers?: Record<string, Handler>
  /** The writes that reach the server. */
  writes?: string[]
}

const HOLDPOST = `import * as holdpost from 'holdpost'`
const OUTBOX = `${HOLDPOST}; globalThis.outbox = holdpost.createOutbox({ name: 'notes', user: null })`
const REACT = `import { createRoot } from 'react-dom/client'
  const render = (node) => createRoot(main).render(node)`
const ELEMENTS = `${OUTBOX}; import * as ui from 'holdpost/ui'; ui.defineElements()
  const add = (tag) => Object.assign(main.appendChild(document.createElement(tag)), { outbox })`
const USER = `Object.assign(globalThis, { userId: 'ann', apikey: 'key', tokenFor: async (user) => user })`
const PUT = `{ entityId: 'note/7', method: 'PUT', url: '/api/notes/7', body: { text: 'Mine' } }`
const SAVE = `await outbox.submit(${PUT})`
const SAVED = ['PUT /api/notes/7']
/** Leaves `write` in review before the sample starts. */
const inReview = (name: string, write: string) => `
  const earlier = holdpost.createOutbox({ name: '${name}', user: null })
  await earlier.submit(${write})
  await until(() => earlier.status.needsReview)`
const CONFLICT = inReview('notes', `{ ...${PUT}, baseRevision: '"0"' }`)
const TYPE_AND_SAVE = `
  ;(await until(() => main.querySelector('textarea, input'))).focus()
  document.execCommand('insertText', false, 'Mine')
  ;(await until(() => main.querySelector('button:enabled'))).click()`
const shows = (text: string) => `await until(() => textOf(document.body).includes('${text}'))`
const logs = (text: string) => `await until(() => JSON.stringify(logged).includes('${text}'))`

const status = (status: number) => () => new Response(null, { status })
const json = (value: unknown) => () => Response.json(value)
const stream = (type: string, text: string) => () => new Response(text, { headers: { 'content-type': type } })
/** Refuses a write that lacks `text` in its body, or in the header that is named. */
const needs =
  (text: string, header?: string): Handler =>
  async (request) =>
    (header ? request.headers.get(header) : await request.text())?.includes(text)
      ? Response.json({ id: 7 })
      : new Response(null, { status: 422 })
const CHAT_ANSWER = [
  { type: 'start' },
  { type: 'text-start', id: '1' },
  { type: 'text-delta', id: '1', delta: 'Hello' },
  { type: 'text-end', id: '1' },
  { type: 'finish' },
].map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`)

const IN_A_PAGE: Record<string, Sample> = {
  'README-1': { after: logs('committed'), writes: SAVED },
  'agents-1': { writes: ['PATCH /api/notes/7'] },
  'agents-2': {
    answers: { 'POST /api/chats/1/messages': stream('text/plain', 'Hello') },
    after: logs('Hello'),
    writes: ['POST /api/chats/1/messages'],
  },
  // With the component that the page gives next.
  'agents-3': {
    answers: { 'POST /api/chat': stream('text/event-stream', CHAT_ANSWER.join('')) },
    writes: ['POST /api/chat'],
    after: `${REACT}
      ${blocksIn('agents', 'jsx')[0].replace(/\/\/ Draw.*/, 'useEffect(() => void (globalThis.send = sendMessage)); return JSON.stringify(messages)')}
      render(<Assistant id="1" />)
      ;(await until(() => globalThis.send))({ text: 'Hi' })
      ${shows('Hello')}`,
  },
  'agents-4': {
    answers: {
      'POST /api/searches': () =>
        new Response(null, { status: 202, headers: { location: '/api/searches/1' } }),
      'GET /api/searches/1': json({ progress: 100, found: 'Boiler' }),
    },
    after: logs('Boiler'),
    writes: ['POST /api/searches'],
  },
  'concepts-1': { after: logs('committed'), writes: SAVED },
  'concepts-2': { after: `outbox.pause(); ${SAVE}; await until(() => document.title === 'Saving…')` },
  'concepts-3': {
    answers: { [SAVED[0]]: needs('{"id":7,"text":"Typed","title":"From an agent"}') },
    writes: SAVED,
  },
  'concepts-4': {
    before: `${OUTBOX.replace('globalThis.outbox', 'const other')}; await other.draft('note/7').set({ text: 'Other' })`,
    after: `await until(async () => (await other.drafts())[0].value.text === 'Other' && clashes.length)`,
  },
  'concepts-5': { answers: { 'POST /api/messages': needs('{"text":"ok"}') }, writes: ['POST /api/messages'] },
  'concepts-6': {
    before: `globalThis.notes = [{ id: 7, text: 'Theirs' }]`,
    after: `await until(() => value.text === 'Theirs' && state === 'committed' && rows.length === 1)`,
  },
  'concepts-7': { writes: ['POST /api/posts/7/likes'] },
  'conflicts-1': { answers: { [SAVED[0]]: needs('"1"', 'if-match') }, writes: SAVED },
  'conflicts-2': { before: HOLDPOST + CONFLICT, writes: SAVED },
  'conflicts-3': {
    before: `${HOLDPOST}
      const earlier = holdpost.createOutbox({ name: 'crm', user: null })
      const form = earlier.draft('contact/7')
      await form.set({ email: 'ann' })
      await form.submit({ method: 'PUT', url: '/api/contacts/7' })
      await until(() => earlier.status.needsReview)`,
    answers: { 'PUT /api/contacts/7': needs('ann@example.com') },
    writes: ['PUT /api/contacts/7'],
  },
  'conflicts-4': {
    after: `await outbox.submit({
      ...${PUT}, baseRevision: '"0"', baseValue: { text: 'Old' }, body: { text: 'Old', title: 'New' } })`,
    writes: SAVED,
  },
  'existing-api-1': { writes: ['POST /api/notes'] },
  'existing-api-2': {
    after: `await outbox.fetch('/api/commands', { method: 'POST', body: '{"command":"search"}' })
      await outbox.fetch('/api/notes/7', { method: 'PUT', body: '{}' })
      await until(async () => (await outbox.receipts()).map(({ entityId }) => entityId).join() === '/api/notes/7')`,
    writes: ['POST /api/commands', ...SAVED],
  },
  'existing-api-3': {
    after: `await viaAxios.put('/api/notes/7', {}); await viaKy.put('/api/notes/7', { json: {} })`,
    writes: [...SAVED, ...SAVED],
  },
  'existing-api-4': {
    answers: { 'POST /api/orders': status(504), 'GET /api/orders': json([{ id: 7 }]) },
    after: `await outbox.submit({ entityId: 'order', method: 'POST', url: '/api/orders', body: { reference: 'A' } })
      await until(async () => (await outbox.receipts())[0]?.outcome === 'committed')`,
  },
  'graphql-trpc-supabase-1': {
    answers: { 'POST /graphql': json({ data: { archive: { id: '7' } } }) },
    after: `await until(() => result.data.archive.id === '7')`,
    writes: ['POST /graphql'],
  },
  'graphql-trpc-supabase-2': {
    answers: {
      async 'POST /graphql'(request) {
        const { variables } = await request.json()
        if (variables.title) return Response.json({ data: { createNote: { id: '7' } } })
        return variables.id === '7' ? Response.json({ data: { addComment: { id: '8' } } }) : status(422)()
      },
    },
    writes: ['POST /graphql', 'POST /graphql'],
  },
  'graphql-trpc-supabase-3': {
    code: codeOf('graphql-trpc-supabase-3').replace(/\/\/ On the server.*\/\/ In the page/s, '//'),
    answers: { 'POST /trpc/create': json({ result: { data: { id: '7' } } }) },
    after: `await until(async () => note.id === '7' && (await outbox.serverId(id)) === '7')`,
    writes: ['POST /trpc/create'],
  },
  'graphql-trpc-supabase-4': {
    before: USER,
    answers: {
      'POST /rest/v1/notes': json([{ id: 7 }]),
      'PATCH /rest/v1/notes': status(204),
      'POST /rest/v1/comments': status(201),
    },
    writes: ['PATCH /rest/v1/notes', 'POST /rest/v1/comments', 'POST /rest/v1/notes'],
  },
  'monitoring-1': {
    before: 'globalThis.report = console.log',
    after: `await outbox.submit({ ...${PUT}, baseRevision: '"0"' }); ${logs('outbox.review')}`,
  },
  'monitoring-2': { before: OUTBOX, after: `${logs('editor')}; ${logs('Theirs')}`, writes: SAVED },
  'monitoring-3': {
    before: `${OUTBOX}; outbox.pause(); ${SAVE}; HTMLAnchorElement.prototype.click = () => {}`,
    after: `console.log(await (await fetch(link.href)).text()); ${logs('Mine')}`,
  },
  'new-versions-1': {
    before: `${HOLDPOST}
      const earlier = holdpost.createOutbox({ name: 'shop', user: null, version: 1 })
      earlier.pause()
      await earlier.submit({ entityId: 'order', method: 'POST', url: '/v1/orders', body: { item: 'tea' } })
      await earlier.close()`,
    after: 'outbox.resume()',
    answers: { 'POST /v2/orders': needs('{"items":["tea"]}') },
    writes: ['POST /v2/orders'],
  },
  'new-versions-2': {
    before: `Object.assign(globalThis, { photo: new File(['A'], 'a.jpg'), signedUrlFor: async (key) => '/signed/' + key })`,
    writes: ['PUT /signed/roof.jpg'],
  },
  'new-versions-4': {
    before: `${OUTBOX}${inReview('notes', `{ ...${PUT}, url: '/v1/notes/7' }`)}`,
    answers: { 'PUT /v1/notes/7': status(400) },
    writes: ['PUT /v2/notes/7'],
  },
  'new-versions-5': { before: OUTBOX, writes: ['POST /v2/orders'] },
  'offline-reads-1': { after: `await until(() => logged.join() === 'Theirs,Theirs')` },
  'offline-reads-2': { answers: { [SAVED[0]]: needs('on the train') }, writes: SAVED },
  'offline-reads-3': {
    answers: { 'GET /rpc/note': json({ note: { text: 'Theirs' }, version: 1 }) },
    after: `await until(() => note.value.text === 'Theirs')`,
  },
  'react-1': { before: `${OUTBOX}; ${REACT}`, after: `render(<Notes />); ${shows('Theirs (committed)')}` },
  'react-2': {
    before: `${OUTBOX}; ${REACT}`,
    after: `render(<NoteEditor id={7} />)${TYPE_AND_SAVE}`,
    writes: SAVED,
  },
  'react-3': {
    before: `${OUTBOX}; ${REACT}; import * as query from '@tanstack/react-query'`,
    after: `const client = new query.QueryClient()
      refetchOnReceipts(outbox, client)
      const Note = () => useResource(outbox, 'note/7', '/api/notes/7')?.value.text
      render(<query.QueryClientProvider client={client}><Note /></query.QueryClientProvider>)
      ${shows('Theirs')}; outbox.pause(); ${SAVE}; ${shows('Mine')}`,
  },
  'react-4': { before: OUTBOX, after: `await until(() => document.title === 'Theirs')` },
  'records-and-files-1': { writes: ['POST /api/comments', 'POST /api/notes', ...SAVED] },
  'records-and-files-2': {
    after: `const id = outbox.newId()
      const form = outbox.draft('note/' + id)
      for (const text of ['One', 'Two']) { await form.set({ text }); await save(id) }`,
    writes: ['POST /api/notes', ...SAVED],
  },
  'records-and-files-3': {
    after: `await attach('7', new File(['A'], 'a.jpg'))`,
    writes: ['POST /api/notes/7/photos'],
  },
  'sign-in-1': {
    before: USER,
    answers: { [SAVED[0]]: needs('Bearer ann', 'authorization') },
    after: `await outbox.settled((${SAVE}).operationId); await signOut()`,
    writes: SAVED,
  },
  'sign-in-2': {
    before: `${USER}; globalThis.cookie = (name) => ({ user_id: 'ann', csrf_token: 'fresh' })[name]`,
    answers: { [SAVED[0]]: needs('fresh', 'x-csrf-token') },
    after: SAVE,
    writes: SAVED,
  },
  'sign-in-3': {
    answers: { [SAVED[0]]: needs('held', 'lock-token') },
    after: `await outbox.submit({ ...${PUT}, headers: { 'Lock-Token': 'held' } })`,
    writes: SAVED,
  },
  'sign-in-4': {
    after: `await until(async () => isEmpty && !(await indexedDB.databases()).some(({ name }) => name === 'holdpost/notes'))`,
  },
  'troubleshooting-1': { before: OUTBOX + CONFLICT, after: `await explain(outbox); ${logs('/api/notes/7')}` },
  'tutorial-1': {
    before: `main.innerHTML = '<holdpost-panel></holdpost-panel><ul></ul><p id=notice></p><form><textarea></textarea><button>Save</button><p></p></form>'
      location.hash = '7'`,
    answers: { 'GET /api/notes': json([{ id: '7', text: 'Theirs', revision: 1 }]) },
    after: `${shows('Theirs (committed)')}; await until(() => input.value === 'Theirs')${TYPE_AND_SAVE}`,
    writes: SAVED,
  },
  'ui-1': { before: OUTBOX, after: shows('Nothing waiting') },
  'ui-2': {
    before: `${ELEMENTS}; outbox.pause(); globalThis.panel = add('holdpost-panel')`,
    after: shows('Boiler room'),
  },
  'ui-3': {
    before: `${ELEMENTS}${CONFLICT}; globalThis.dialog = add('holdpost-review')`,
    after: `${shows('Mine')}; ${shows('Theirs')}`,
  },
  'ui-4': { before: ELEMENTS, after: shows('Plan for May') },
  'ui-5': { before: `${ELEMENTS}; globalThis.panel = add('holdpost-panel')`, after: shows('未发送的修改') },
  'the Vue editor': {
    code: vueEditor,
    before: `${OUTBOX}; import { createApp } from 'vue'`,
    after: `createApp(App, { id: 7 }).mount(main)${TYPE_AND_SAVE}`,
    writes: SAVED,
  },
  'the Vue chat': {
    code: vueChat,
    before: `${OUTBOX}; import { createApp } from 'vue'`,
    answers: { 'GET /api/messages': json([]), 'POST /api/messages': stream('text/plain', 'Hello') },
    after: `createApp(App, { outbox }).mount(main)${TYPE_AND_SAVE}; ${shows('Mine')}`,
    writes: ['POST /api/messages'],
  },
  'the Svelte editor': {
    code: compile(blocksIn('vue-and-svelte', 'svelte')[0], { name: 'App' }).js.code,
    before: `${OUTBOX}; import { mount } from 'svelte'`,
    after: `mount(App, { target: main, props: { id: 7 } })${TYPE_AND_SAVE}`,
    writes: SAVED,
  },
}

/** Each has a `path` that the worker covers, and the `user` whose outbox a page has opened. */
const IN_A_WORKER: Record<string, Sample & { path: string; user?: string }> = {
  'migrating-1': { path: '/api/notes' },
  'new-versions-3': {
    path: '/notes/new',
    user: 'ann',
    before: `globalThis.currentUser = async () => 'ann'`,
    answers: {
      'GET /notes/new': stream('text/html', '<input name="csrfmiddlewaretoken" value="fresh">'),
      'POST /notes/new': needs('csrfmiddlewaretoken=fresh'),
    },
  },
  'service-worker-1': { path: '/api/notes' },
  'service-worker-2': { path: '/contact', answers: { 'POST /contact': stream('text/html', '<p>Thanks') } },
  'service-worker-3': { path: '/api/notes', user: 'ann', answers: { 'GET /api/me': json({ id: 'ann' }) } },
  'service-worker-4': { path: '/api/notes' },
}

/** The samples that have a test of their own below. */
const OTHERS = /^(deployment-[12]|existing-api-5|server-(\d|10)|testing-[123]|uploads-[123])$/

test('the samples type-check as they are, and each is run here', () => {
  expect(typeCheck(released)).toBe('')
  const names = released.map(({ file }) => nameOf(file))
  expect(names).toHaveLength(77)
  expect(names.filter((name) => !IN_A_PAGE[name] && !IN_A_WORKER[name] && !OTHERS.test(name))).toEqual([])
})

const PRELUDE = `
  const main = document.querySelector('main')
  const logged = []
  console.log = (...values) => logged.push(...values)
  globalThis.confirm = () => true
  const textOf = (node) =>
    node.nodeValue ?? [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes].map(textOf).join('')
  async function until(ask) {
    while (!(await ask())) await new Promise(requestAnimationFrame)
    return ask()
  }`

describe('in a browser', () => {
  let browser: Chromium
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser.close())

  /** A new device, and a plain API whose note is at revision 1. */
  async function open(answers: Sample['answers'] = {}) {
    const site = { '/': '<!doctype html><link rel="icon" href="data:,"><main></main>' }
    const writes: string[] = []
    const server = await serveSite(site, async (request, node) => {
      const { pathname } = new URL(request.url)
      const route = `${request.method} ${pathname}`
      if (pathname === '/api/holdpost') return new Response(null, { status: 404 })
      if (request.headers.get('if-match') === '"0"') return new Response(null, { status: 412 })
      const note = { id: 7, text: 'Theirs' }
      const response =
        (await answers[route]?.(request, node)) ??
        Response.json(route === 'GET /api/notes' ? [note] : note, {
          headers: { etag: '"1"' },
        })
      if (response.ok && !['GET', 'HEAD'].includes(request.method)) writes.push(route)
      return response
    })
    const context = await browser.driver.createBrowserContext()
    onTestFinished(() => context.close().then(server.close))
    const page = await context.newPage()
    await page.goto(server.url)

    async function run(source: string): Promise<void> {
      const path = `/${Object.keys(site).length}.js`
      site[path] = await bundle(
        { source: `${PRELUDE}\n${source.replace(/https:\/\/\w+\.example\.com/g, server.url)}` },
        { format: 'esm', define: { 'import.meta.env': '{}' } },
      )
      await page.evaluate(`import('${path}').then(() => {})`)
    }
    return { site, page, writes, run }
  }

  test.each(Object.entries(IN_A_PAGE))('%s', async (name, sample) => {
    const { code = codeOf(name), before = '', after = '', writes = [] } = sample
    const device = await open(sample.answers)
    await device.run(`${before};\n${code}\n;${after}`)
    await expect.poll(() => device.writes.toSorted()).toEqual(writes)
  })

  test.each([
    ["holdpost.createOutbox({ name: 'notes' })", 'user: null if the app has no accounts'],
    ["worker.registerOutbox({ name: 'notes', routes: ['/api'] })", 'user: null if the app has no accounts'],
    ["await outbox.fetch('/api/notes', { method: 'POST' })", "Add to createOutbox: covers: ['/api/notes']"],
  ])('a line from the manual of 0.1.0 fails with its step: %s', async (code, step) => {
    const { run } = await open()
    await expect(run(`${OUTBOX}; import * as worker from 'holdpost/worker'; ${code}`)).rejects.toThrow(step)
  })

  test.each(Object.entries(IN_A_WORKER))('%s', async (name, { path, user, before = '', answers }) => {
    const keys = []
    const route = `POST ${path}`
    const { site, page, writes, run } = await open({
      ...answers,
      [route](request, node) {
        keys.push(request.headers.get('idempotency-key'))
        return answers?.[route]?.(request, node)
      },
    })
    site['/sw.js'] = await bundle({ source: `${before};\n${codeOf(name)}` })
    await run(`const { installing } = await navigator.serviceWorker.register('/sw.js')
      await until(() => installing.state === 'activated')`)
    if (user)
      await run(
        `${HOLDPOST}; await holdpost.createOutbox({ name: 'notes', user: '${user}', currentUser: () => '${user}' }).list()`,
      )
    await page.reload()
    await run(
      `await fetch('${path}', { method: 'POST', body: new URLSearchParams('csrfmiddlewaretoken=old') })`,
    )
    await expect.poll(() => writes).toEqual([route])
    // Only the outbox adds a key.
    expect(keys).toEqual([expect.any(String)])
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
      CREATE TABLE jobs (id serial PRIMARY KEY, owner text, note text);
      CREATE TABLE questions (id serial PRIMARY KEY, owner text, text text);
      CREATE ROLE member;
      CREATE SCHEMA ann AUTHORIZATION member CREATE TABLE bookings (owner text, room text)`)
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
    const execute = async () => ({ data: {} })
    await expectOnce((await load(codeOf('server-3'), { holdpost, execute })).graphql, 'POST /graphql', 200)
  })

  test('server-4', async () => {
    const streamAndSaveAnswer = () => new Response('Hello', { status: 201 })
    const { ask } = await load(codeOf('server-4'), { holdpost, streamAndSaveAnswer })
    await expectOnce(ask, 'POST /api/questions', 201)
  })

  test('server-5', async () => {
    await expectOnce(
      (await load(codeOf('server-5'), { holdpost })).summarise,
      'POST /api/notes/7/summary',
      202,
    )
  })

  test('server-6', async () => {
    const { book } = await load(codeOf('server-6'), { holdpost, schemaOf: (user: string) => user })
    await expectOnce(book, 'POST /api/bookings', 201)
  })

  test('server-7', async () => {
    const { app } = await load(codeOf('server-7'), { holdpost, readSession: (_c, next) => next() }, 'app')
    const statusFor = async (user: string) =>
      (await app.request('/api/notes', { headers: { 'holdpost-user': user } })).status
    expect([await statusFor('ann'), await statusFor('bob')]).toEqual([200, 403])
  })

  test('server-8', async () => {
    const readSession = (_request, { locals }, next) => next(void Object.assign(locals, { userId: 'ann' }))
    const sample = await load(codeOf('server-8'), { readSession }, 'app, pool')
    const { url, close } = await listen(createServer(sample.app))
    onTestFinished(() => close().then(() => sample.pool.end()))
    await expectOnce(fetch, 'PUT /api/notes/7', 200, url)
    expect((await fetch(`${url}/api/notes/7`)).headers.get('etag')).toBe('"2"')
  })

  test('server-9', async () => {
    const { app } = await load(codeOf('server-9'), { store, userOf, saveNote }, 'app')
    onTestFinished(() => app.close())
    await expectOnce(fetch, 'PUT /api/notes/7', 204, await app.listen({ host: '127.0.0.1', port: 0 }))
  })

  test('server-10', async () => {
    const notes = { PUT: holdpost.wrap('PUT /api/notes/:id', saveNote, { batch: true }) }
    const { POST } = await load(codeOf('server-10'), { holdpost, notes })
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

  test('existing-api-5', async () => {
    const device = createMemoryDevice({ server: () => new Response(null, { status: 500 }) })
    const outbox = device.createOutbox({ name: 'notes', user: null })
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
    onTestFinished(() => outbox.close().then(() => warn.mockRestore()))
    await load(codeOf('existing-api-5'), { outbox })
    await outbox.submit({ entityId: 'note/7', method: 'PUT', url: '/api/notes/7', body: {} })
    await device.clock.advance(3_600_000)
    expect(warn).toHaveBeenCalledWith('1 writes keep failing. The oldest waits since', expect.any(Date))
  })

  test('uploads-1, uploads-2 and uploads-3', async () => {
    const tus = codeOf('uploads-3')
      .replace('./files', `${folder}/files`)
      .replace(/^createServer.*/m, '')
    const { tus: files } = await load(tus, {}, 'tus')
    const script = await bundle({
      source: `${codeOf('uploads-1')}\n${codeOf('uploads-2')}
        Object.assign(globalThis, { outbox, importFile, showProgress })`,
    })
    const imports = []
    const app = express()
    app.all('/api/files{/:id}', (request, response) => files.handle(request, response))
    app.post('/api/imports', express.json(), ({ body }, response) =>
      response.json(imports.push(body.fileUrl)),
    )
    app.get('/page.js', (_request, response) => response.type('js').send(script))
    app.get('/', (_request, response) => response.send('<script src=/page.js></script>'))
    const [server, browser] = await Promise.all([listen(createServer(app)), launchChromium()])
    onTestFinished(() => browser.close().then(server.close))
    const tab = await browser.driver.newPage()
    await tab.goto(server.url)
    await tab.evaluate(`(async () => {
      outbox.pause()
      await importFile(new File(['a,b'], 'a.csv'))
      showProgress(outbox, (await outbox.list())[0].operationId, (globalThis.bar = {}))
      outbox.resume()
    })()`)
    await expect.poll(() => imports).toHaveLength(1)
    expect(readFileSync(join(folder, 'files', imports[0].split('/').at(-1)), 'utf8')).toBe('a,b')
    expect(await tab.evaluate('bar.value')).toBeTypeOf('number')
  })

  // The sample asserts its own results.
  test('testing-1', async () => {
    await load(codeOf('testing-1'))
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
