/** `HOLDPOST_WRITE_FIXTURE=1` writes the fixture of a new format. A released one is never edited. */
import { existsSync } from 'node:fs'
import { cp, readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { readEntity } from 'holdpost'
import { approve, listProposals, propose } from 'holdpost/agent'
import { afterEach, expect, test, vi } from 'vitest'
import { root } from '../support/aliases.js'
import { open, put, scratch } from './rig.js'

const FIXTURE = join(root, 'test/fixtures/node-1')
const WRITTEN_AT = Date.UTC(2027, 0, 1)
const BYTES = Uint8Array.from({ length: 40_000 }, (_, at) => (at * 7) % 256)
const ODD_ID = 'ghi chú/\0😀'

afterEach(() => {
  vi.restoreAllMocks()
  vi.unstubAllGlobals()
})

/** Ann's outbox, on a clock that begins at `now`, and with `server` in the place of the network. */
function openAt(directory: string, now: number, server: (request: Request) => Response | Promise<Response>) {
  const start = performance.now()
  vi.spyOn(Date, 'now').mockImplementation(() => now + Math.round(performance.now() - start))
  vi.stubGlobal('fetch', async (url, init) => server(new Request(url, init)))
  return open({ directory, baseUrl: 'https://api.example.com', user: 'ann', currentUser: () => 'ann' })
}

async function fill(directory: string) {
  const outbox = openAt(directory, WRITTEN_AT, ({ url }) =>
    url.includes('/refused')
      ? Response.json({ detail: 'Too short.' }, { status: 422 })
      : Response.json({ text: 'from the server' }, { headers: { etag: '"1"' } }),
  )
  await outbox.submit(put('sent'))
  await outbox.submit(put('refused'))
  await outbox.flush()
  await readEntity(outbox, { entityId: 'note/read', url: '/notes/read' })
  outbox.pause()
  const id = outbox.newId()
  await outbox.submit({ entityId: `note/${id}`, method: 'POST', url: '/notes', body: {}, creates: id })
  await outbox.submit({ ...put(id, BYTES), url: `/notes/${id}/photo` })
  for (const text of ['first', 'second']) await outbox.submit({ ...put('odd', text), entityId: ODD_ID })
  await propose(outbox, put('proposed'))
  await outbox.draft('visit').set({ at: new Date(5), photo: new Blob(['pixels'], { type: 'image/png' }) })
  await outbox.close()
  await rm(join(directory, 'open'), { recursive: true })
}

async function copyOfFixture() {
  if (process.env.HOLDPOST_WRITE_FIXTURE && !existsSync(FIXTURE)) await fill(FIXTURE)
  const directory = await scratch()
  await cp(FIXTURE, directory, { recursive: true })
  return directory
}

test('format 1 opens whole, and its writes go out as they were stored', async () => {
  const sent = []
  const outbox = openAt(await copyOfFixture(), WRITTEN_AT + 86_400_000, async (request) => {
    if (request.method === 'GET') throw new TypeError('fetch failed')
    if (request.method !== 'HEAD')
      sent.push([new URL(request.url).pathname, Buffer.from(await request.arrayBuffer())])
    return Response.json({ id: 9 }, { status: request.method === 'POST' ? 201 : 200 })
  })
  await expect.poll(() => outbox.list()).toMatchObject([{ review: { explanation: 'Too short.' } }])
  const bodiesAt = (wanted) => sent.filter(([path]) => path === wanted).map(([, body]) => body)
  expect(sent).toHaveLength(4)
  expect(bodiesAt('/notes/odd').map(String)).toEqual(['first', 'second'])
  expect(bodiesAt('/notes/9/photo')[0].equals(BYTES)).toBe(true)
  expect(await outbox.receipts({ entityId: ODD_ID })).toHaveLength(2)
  expect(await outbox.receipts({ entityId: 'note/sent' })).toMatchObject([{ committedRevision: '"1"' }])

  const [{ value }] = await outbox.drafts()
  expect([value.at, value.photo.type, await value.photo.text()]).toEqual([new Date(5), 'image/png', 'pixels'])
  const [{ proposalId }] = await listProposals(outbox)
  await outbox.settled((await approve(outbox, proposalId)).operationId)
  expect(bodiesAt('/notes/proposed').map(String)).toEqual(['{"id":"proposed"}'])
  expect(await readEntity(outbox, { entityId: 'note/read', url: '/notes/read' })).toMatchObject({
    source: 'device',
    value: { text: 'from the server' },
  })
})

async function layoutOf(directory: string) {
  const files = (await readdir(directory, { recursive: true })).filter((path) => path.endsWith('.sqlite'))
  return files.sort().map((path) => {
    const database = new Sqlite(join(directory, path))
    const schema = database.prepare('SELECT sql FROM sqlite_schema ORDER BY name').pluck().all()
    const version = database.pragma('user_version', { simple: true })
    database.close()
    return { path, version, schema }
  })
}

test('what is written today has the fixture’s files and tables', async () => {
  const [frozen, fresh] = [await layoutOf(await copyOfFixture()), await scratch()]
  await fill(fresh)
  expect(frozen).toHaveLength(2)
  expect(await layoutOf(fresh)).toEqual(frozen)
})
