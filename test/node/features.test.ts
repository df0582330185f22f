import { randomBytes } from 'node:crypto'
import { openAsBlob } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { readEntity, readList } from 'holdpost'
import { approve, listProposals, propose, replyOf } from 'holdpost/agent'
import { liveReadEntity, liveReceipts } from 'holdpost/live'
import { expect, onTestFinished, test, vi } from 'vitest'
import { type Handler, listen, serve } from '../support/serve.js'
import { openTestApp } from '../support/test-app.js'
import { until } from '../support/until.js'
import { openTus } from '../uploads/tus-server.js'
import { open, put, scratch, startRig, startScript } from './rig.js'

test('a write outlives its outbox, and is sent by the next', async () => {
  const { server, open } = await startRig()
  const first = open()
  first.pause()
  const { operationId } = await first.submit(put(7))
  await first.close()
  expect(server.effects).toEqual([])
  expect(await open().settled(operationId)).toMatchObject({ outcome: 'committed', committedRevision: '"1"' })
  expect(server.effects.map(({ body }) => body)).toEqual(['{"id":7}'])
})

test('two outboxes of one directory share a pause, and hear of each other’s receipts', async () => {
  const { open } = await startRig()
  const [first, second] = [open(), open()]
  first.pause()
  await expect.poll(() => second.status.paused).toBe(true)
  const { operationId } = await second.submit(put(7))
  await expect.poll(() => first.status.pending).toBe(1)
  const receipts = Promise.all([first.settled(operationId), second.settled(operationId)])
  second.resume()
  expect((await receipts).map(({ outcome }) => outcome)).toEqual(['committed', 'committed'])
})

async function startApp(handler: Handler) {
  const server = await serve(handler)
  onTestFinished(() => server.close())
  return { directory: await scratch(), baseUrl: server.url }
}

test('a draft outlives its outbox, and its save is conditional on what it loaded', async () => {
  const { server, open } = await startRig()
  server.records.set('/notes/7', { body: '{"text":"theirs"}', revision: 2 })
  const first = open()
  const draft = first.draft('note/7')
  await draft.load({ value: { text: 'old' }, baseRevision: '"1"' })
  await draft.set({ text: 'mine' })
  await first.close()
  const outbox = open()
  const { operationId } = await outbox.draft('note/7').submit({ method: 'PUT', url: '/notes/7' })
  await expect.poll(() => outbox.list()).toMatchObject([{ review: { theirs: { text: 'theirs' } } }])
  await outbox.settled((await outbox.resolve(operationId, 'mine')).operationId)
  expect(server.records.get('/notes/7').body).toBe('{"text":"mine"}')
})

test('a draft keeps a picture and a date', async () => {
  const { open } = await startRig()
  await open()
    .draft('visit')
    .set({ at: new Date(5), photo: new File(['pixels'], 'ảnh.png') })
  const { value } = await open().draft('visit').get()
  expect([value.at, value.photo.name, await value.photo.text()]).toEqual([new Date(5), 'ảnh.png', 'pixels'])
})

test('reads are kept for when the server is away, and show unsent writes', async () => {
  let isUp = true
  const place = await startApp((request, { outgoing }) => {
    if (!isUp) outgoing.destroy()
    return Response.json(request.url.endsWith('/notes') ? [{ id: 7, text: 'old' }] : { id: 7, text: 'old' })
  })
  const entity = { entityId: 'note/7', url: '/notes/7' }
  const list = { prefix: 'note/', url: '/notes', idOf: ({ id }) => id }
  const first = open(place)
  await Promise.all([readEntity(first, entity), readList(first, list)])
  await first.close()
  isUp = false
  const outbox = open(place)
  expect(await readEntity(outbox, entity)).toMatchObject({ source: 'device', value: { text: 'old' } })
  await outbox.submit(put(7, { id: 7, text: 'new' }))
  expect((await readList(outbox, list)).rows).toMatchObject([{ value: { text: 'new' } }])
})

test('outbox.fetch stands in for the global fetch, and stores what it covers', async () => {
  const { server, open } = await startRig()
  const outbox = open({ covers: ['/notes'] })
  vi.stubGlobal('fetch', outbox.fetch)
  onTestFinished(() => vi.unstubAllGlobals())
  const response = await fetch('/notes/7', { method: 'PUT', body: '{"text":"hi"}' })
  expect([response.status, await response.json()]).toEqual([201, { text: 'hi' }])
  expect(await (await fetch('/notes/7')).json()).toEqual({ text: 'hi' })
  server.onWrite = () => new Response(null, { status: 503 })
  expect((await fetch('/notes/8', { method: 'PUT', body: '{}' })).status).toBe(202)
  expect(await outbox.list()).toHaveLength(1)
})

test('a Buffer, a file on disk and a form arrive byte for byte, and no more than that', async () => {
  const bodies = []
  const place = await startApp(async (request) => {
    if (request.method !== 'PUT') return new Response()
    const isForm = request.headers.get('content-type')?.startsWith('multipart')
    bodies.push(Buffer.from(await (isForm ? (await request.formData()).get('file') : request).arrayBuffer()))
    return new Response(null, { status: 204 })
  })
  const bytes = randomBytes(100_000)
  await writeFile(join(place.directory, 'photo'), bytes)
  const file = await openAsBlob(join(place.directory, 'photo'))
  const form = new FormData()
  form.append('file', file, 'ảnh.jpg')
  const outbox = open(place)
  outbox.pause()
  for (const body of [bytes.subarray(5, 9), file, form]) await outbox.submit(put(1, body))
  await rm(join(place.directory, 'photo'))
  outbox.resume()
  await expect.poll(() => bodies.length).toBe(3)
  expect(bodies.map((body) => body.toString('hex'))).toEqual(
    [bytes.subarray(5, 9), bytes, bytes].map((body) => body.toString('hex')),
  )
})

test('a backlog goes to a Holdpost server in batches, as its user', async () => {
  const app = await openTestApp()
  onTestFinished(() => app.close())
  let requests = 0
  const place = await startApp((request) => {
    requests++
    return app.fetch(request)
  })
  const outbox = open({
    ...place,
    user: 'ann',
    endpoint: '/api/holdpost',
    headers: () => ({ authorization: 'Bearer ann' }),
  })
  const texts = Array.from({ length: 200 }, (_, at) => `${at} ${'text '.repeat(50)}`)
  const add = (text) =>
    outbox.submit({ entityId: 'a', method: 'POST', url: '/api/counters/a', body: { text } })
  await outbox.settled((await Promise.all(texts.map(add))).at(-1).operationId)
  expect(await app.effects()).toEqual(texts.map((text) => ({ user: 'ann', entityId: 'counter/a', text })))
  expect(requests).toBeLessThan(50)
})

test('a proposal waits for a word, which another outbox may give', async () => {
  const { server, open } = await startRig()
  const [agent, person] = [open(), open()]
  const { proposalId } = await propose(agent, put(7))
  await agent.flush()
  expect(server.requests).toEqual([])
  expect(await listProposals(person)).toMatchObject([{ proposalId, value: { id: 7 } }])
  const approvals = await Promise.all([approve(person, proposalId), approve(agent, proposalId)])
  expect(approvals[0]).toEqual(approvals[1])
  await agent.settled(approvals[0].operationId)
  expect(server.effects).toHaveLength(1)
})

test('an answer streams to the process that asked and to another, which then may end', async () => {
  let answer: ReadableStreamDefaultController
  const place = await startApp(({ method }) => {
    if (method !== 'POST') return new Response()
    const start = (controller) => {
      answer = controller
      controller.enqueue(Buffer.from('data: one\n\n'))
    }
    return new Response(new ReadableStream({ start }), { headers: { 'content-type': 'text/event-stream' } })
  })
  const outbox = open(place)
  const { operationId } = await outbox.submit({
    entityId: 'chat',
    method: 'POST',
    url: '/chat',
    stream: true,
  })
  const reply = await replyOf(outbox, operationId)
  const other = await startScript(
    place,
    `for await (const bytes of (await holdpost.replyOf(outbox, '${operationId}')).body) say(Buffer.from(bytes).toString())`,
  )
  await until(() => other.said.length)
  answer.enqueue(Buffer.from('data: two\n\n'))
  answer.close()
  expect(await reply.text()).toBe('data: one\n\ndata: two\n\n')
  expect([await other.ended, other.said, other.stderr]).toEqual([0, ['data: one\n\n', 'data: two\n\n'], ''])
})

test('a task keeps its process until it has ended', async () => {
  let polls = 0
  const place = await startApp(({ method, url }) => {
    if (method === 'POST') return new Response(null, { status: 202, headers: { location: '/tasks/1' } })
    if (!url.endsWith('/tasks/1')) return Response.json({ pages: 3 })
    const redirect = new Response(null, { status: 303, headers: { location: '/reports/1' } })
    return ++polls < 2 ? Response.json({ status: 'running' }) : redirect
  })
  const script = await startScript(
    place,
    `outbox.submit({ entityId: 'report', method: 'POST', url: '/reports', task: true })`,
  )
  expect([await script.ended, script.stderr]).toEqual([0, ''])
  expect(await open(place).receipts()).toMatchObject([
    { outcome: 'committed', response: { body: '{"pages":3}' } },
  ])
})

test('an upload of a file on disk goes on after a kill, without the file', async () => {
  const tus = await openTus()
  let patches = 0
  const server = await listen(
    createServer((request, response) => {
      if (request.method !== 'PATCH' || ++patches !== 3) void tus.server.handle(request, response)
    }),
  )
  onTestFinished(() => server.close())
  const place = { directory: await scratch(), baseUrl: server.url }
  const [path, bytes] = [join(place.directory, 'video'), randomBytes(500_000)]
  await writeFile(path, bytes)
  const first = await startScript(
    place,
    `const file = await (await import('node:fs')).openAsBlob(${JSON.stringify(path)})
    say(await holdpost.upload(outbox, { url: '/files', file, chunkBytes: 100_000 }))`,
  )
  await until(() => patches === 3 && first.said.length)
  await first.kill()
  await rm(path)
  const second = await startScript(place, '')
  expect([await second.ended, second.stderr, patches]).toEqual([0, '', 6])
  expect((await tus.bytesAt(await open(place).serverId(first.said[0].fileUrl))).equals(bytes)).toBe(true)
})

test('live queries follow what another process does', async () => {
  const { server, place, open } = await startRig()
  server.records.set('/notes/7', { body: '{"text":"old"}', revision: 1 })
  const outbox = open()
  const [note, receipts] = [
    liveReadEntity(outbox, { entityId: 'note/7', url: '/notes/7' }),
    liveReceipts(outbox, {}),
  ]
  for (const live of [note, receipts]) onTestFinished(live.subscribe(() => {}))
  await expect.poll(() => note.get().value).toEqual({ text: 'old' })
  await startScript(place, `await outbox.submit(put(7, { text: 'new' }))`)
  await expect.poll(() => note.get()).toMatchObject({ value: { text: 'new' }, state: 'committed' })
  await expect.poll(() => receipts.get()).toMatchObject([{ entityId: 'note/7' }])
})
