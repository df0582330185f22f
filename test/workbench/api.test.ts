import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import pg from 'pg'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { isFullSuite } from '../support/suite.js'
import { startWorkbench, type Workbench } from '../support/workbench.js'
import { apiOf } from './device.js'

const DATABASES = isFullSuite ? ['SQLite', 'PostgreSQL'] : ['SQLite']

describe.each(DATABASES)('the workbench API on %s', (kind) => {
  let postgres: Postgres | undefined
  let workbench: Workbench
  beforeAll(async () => {
    if (kind === 'PostgreSQL') postgres = await startPostgres()
    workbench = await startWorkbench({ databaseUrl: postgres?.url })
  })
  afterAll(async () => {
    await workbench?.close()
    await postgres?.stop()
  })
  const plan = { title: "Robert'); DROP TABLE documents; --", text: 'Why? 文 $1' }

  test('keeps its data in the database that it was given, through a kill', async () => {
    const api = apiOf(workbench.url)
    await api.put('plan', 'one')
    await workbench.kill()
    await workbench.restart()
    expect(await api.stored('plan')).toEqual({ text: 'one', revision: '"1"' })
    expect(readdirSync(workbench.dataDir).includes('workbench.db')).toBe(kind === 'SQLite')
  })

  test('a PUT creates or replaces, honours If-Match, and replays its key', async () => {
    const api = apiOf(workbench.url)
    const put = (headers = {}) => api.send('PUT', 'documents/a%2Fb', plan, headers)
    expect((await put()).status).toBe(201)
    const once = { 'if-match': '"1"', 'idempotency-key': 'k' }
    expect((await put(once)).headers.get('etag')).toBe('"2"')
    expect((await put(once)).headers.get('idempotent-replayed')).toBe('true')
    const stale = await put({ 'if-match': '"1"' })
    expect([stale.status, (await stale.json()).current]).toEqual([412, plan])
    expect(await api.get('documents/a%2Fb')).toEqual(plan)
    expect(await api.get('documents')).toEqual([{ id: 'a/b', title: plan.title, revision: '"2"' }])
  })

  test('of many writes from one revision, one wins', async () => {
    const api = apiOf(workbench.url)
    for (const headers of [{ 'if-none-match': '*' }, { 'if-match': '"1"' }]) {
      const replies = await Promise.all(
        Array.from({ length: 12 }, () => api.send('PUT', 'documents/plan', plan, headers)),
      )
      expect(replies.filter(({ ok }) => ok)).toHaveLength(1)
    }
  })

  test('a revision from before a delete does not match the next document', async () => {
    const api = apiOf(workbench.url)
    await api.put('plan', 'one')
    await api.send('DELETE', 'documents/plan')
    expect((await api.send('GET', 'documents/plan')).status).toBe(404)
    await api.put('plan', 'new')
    expect((await api.send('PUT', 'documents/plan', plan, { 'if-match': '"1"' })).status).toBe(412)
  })

  test('a batch reaches documents, labels and tasks', async () => {
    const api = apiOf(workbench.url)
    const operations = [
      ['PUT', 'documents/body', { title: 'Other', text: 'a café' }],
      ['PUT', 'documents/title', { title: 'CAFE', text: '' }],
      ['PUT', 'labels/title', { label: 'Doe' }],
      ['POST', 'tasks', { query: 'cafe' }],
    ].map(([method, path, body], index) => ({
      lane: 0,
      method,
      url: `/api/${path}`,
      headers: { 'idempotency-key': `k${index}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    }))
    const { results } = await (await api.send('POST', 'holdpost', { operations })).json()
    expect(results.map(({ status }) => status)).toEqual([201, 201, 200, 202])
    await expect.poll(() => api.get('tasks')).toMatchObject([{ hits: [{ id: 'title' }, { id: 'body' }] }])
    const older = await api.send('PUT', 'labels/title', { label: 'John' }, { 'holdpost-age': '300000' })
    expect(older.status).toBe(409)
    expect(await api.get('labels')).toEqual([{ id: 'title', label: 'Doe', revision: '"1"' }])
  })

  test('a task answers 202 with a Location, and a job row that a crash left is run', async () => {
    const api = apiOf(workbench.url)
    await api.put('plan', 'an apple')
    const accepted = await api.send('POST', 'tasks', { id: 'first', query: 'apple' })
    expect([accepted.status, accepted.headers.get('location')]).toEqual([202, '/api/tasks/first'])

    await workbench.kill()
    const job = `INSERT INTO tasks (owner, id, query, hits) VALUES ('${api.user}', 'left', 'apple', 'null')`
    if (postgres) {
      const pool = new pg.Pool({ connectionString: postgres.url })
      await pool.query(job).finally(() => pool.end())
    } else new Sqlite(join(workbench.dataDir, 'workbench.db')).exec(job).close()
    await workbench.restart()
    await expect.poll(() => api.get('tasks')).toMatchObject(Array(2).fill({ hits: [{ id: 'plan' }] }))
  })

  test('a message is answered once: a copy is told where the answer is', async () => {
    const api = apiOf(workbench.url)
    const message = { id: 'm', question: 'title', language: 'vi', document: { title: '', text: 'Dr. An' } }
    const ask = () => api.send('POST', 'messages', message, { 'idempotency-key': 'k' })
    const answer = await (await ask()).text()
    expect(answer).toMatch(/^{"text":"Tôi "}\n.*{"edit":{"title":"Dr. An"}}\n$/s)
    const copy = await ask()
    expect([await copy.json(), copy.headers.get('location')]).toEqual([{ id: 'm' }, '/api/messages/m'])
    expect(await (await api.send('GET', 'messages/m')).text()).toBe(answer)
    expect((await apiOf(workbench.url).send('GET', 'messages/m')).status).toBe(404)
    for (const wrong of [{ language: 'fr' }, { document: null }, { question: 7 }])
      expect((await api.send('POST', 'messages', { ...message, id: 'n', ...wrong })).status).toBe(422)
  })

  test('a file is imported once, when it is whole, and only by its owner', async () => {
    const [ann, bob] = [apiOf(workbench.url), apiOf(workbench.url)]
    const tus = { 'tus-resumable': '1.0.0' }
    const create = { ...tus, 'upload-length': '6', 'upload-metadata': `filename ${btoa('note.txt')}` }
    expect((await fetch(`${workbench.url}/api/files`, { method: 'POST', headers: create })).status).toBe(401)
    const fileUrl = (await ann.send('POST', 'files', undefined, create)).headers.get('location')
    const chunk = { ...tus, 'upload-offset': '0', 'content-type': 'application/offset+octet-stream' }
    const fill = async (api) => (await api.send('PATCH', fileUrl.slice('/api/'.length), 123456, chunk)).status
    const take = async (api, key) =>
      (await api.send('POST', 'imports', { fileUrl }, { 'idempotency-key': key })).status
    expect([await take(ann, 'early'), await fill(bob), await fill(ann)]).toEqual([422, 404, 204])
    expect([await take(bob, 'k'), await take(ann, 'k'), await take(ann, 'k')]).toEqual([422, 201, 201])
    expect(await ann.textsOf('note')).toBe('123456')
    expect(readdirSync(join(workbench.dataDir, 'uploads'))).toEqual([])
  })

  test('each user has their own data, and nobody else has any', async () => {
    const [ann, bob] = [apiOf(workbench.url), apiOf(workbench.url)]
    await ann.put('plan', 'secret')
    await ann.send('PUT', 'labels/plan', { label: 'secret' })
    await ann.send('POST', 'tasks', { query: 'secret' })
    expect((await bob.send('GET', 'documents/plan')).status).toBe(404)
    for (const list of ['documents', 'labels', 'tasks']) expect(await bob.get(list)).toEqual([])
    const { id } = await (await bob.send('POST', 'tasks', { query: 'secret' })).json()
    await expect.poll(() => bob.get(`tasks/${id}`)).toEqual({ id, query: 'secret', hits: [], status: 'done' })
    expect((await ann.send('GET', `tasks/${id}`)).status).toBe(404)
    for (const method of ['GET', 'PUT', 'DELETE']) {
      expect((await fetch(`${workbench.url}/api/documents/plan`, { method })).status).toBe(401)
    }
  })

  test.each([
    ['plan', null, 'JSON object'],
    ['plan', { title: 'no text' }, 'text must be a string'],
    ['plan', { title: '', text: 'a\0b' }, 'NUL'],
    ['plan', { title: '', text: 'é'.repeat(1_000_001) }, '2 MB'],
    ['x'.repeat(201), plan, 'id must not be longer'],
  ])('refuses bad input with its cause (%#)', async (id, body, cause) => {
    const response = await apiOf(workbench.url).send('PUT', `documents/${id}`, body)
    expect([response.status, (await response.json()).detail]).toEqual([422, expect.stringContaining(cause)])
  })
})
