import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { connect } from 'node:net'
import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { installProgram } from './program.js'
import { gist, rig, startApp } from './rig.js'

function nextStream(app: Awaited<ReturnType<typeof startApp>>, headers = {}): Promise<ServerResponse> {
  return new Promise((resolve) =>
    app.next.push((response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream', ...headers }).write('one ')
      resolve(response)
    }),
  )
}

function follow(message: IncomingMessage) {
  const reader = {
    message,
    text: '',
    ending: new Promise((resolve) =>
      message.on('end', () => resolve('ended')).on('error', () => resolve('cut')),
    ),
  }
  message.on('data', (chunk) => {
    reader.text += chunk
  })
  return reader
}

test('a stream is passed on as it comes, and stored to its end after its caller has left', async () => {
  const { app, gateway } = await rig()
  const source = nextStream(app)
  const first = follow(await gateway.openWrite())
  await until(() => first.text === 'one ')
  first.message.destroy()
  const location = first.message.headers.location as string
  const readers = [follow(await gateway.open('GET', location)), follow(await gateway.openWrite())]
  ;(await source).write('two ')
  await until(() => readers.every(({ text }) => text === 'one two '))
  ;(await source).end('three')
  readers.push(follow(await gateway.open('GET', location)))
  for (const reader of readers) expect([await reader.ending, reader.text]).toEqual(['ended', 'one two three'])
  expect(location).toMatch(/^\/api\/holdpost\?/)
  expect((await gateway.cancel()).result.body).toBe('one two three')
  expect(app.writes).toHaveLength(1)

  const others = [{ cookie: 'session=bob' }, { host: 'b.test' }, { cookie: '' }]
  const refusals = await Promise.all(others.map((headers) => gateway.send('GET', location, headers)))
  expect(refusals.map(gist)).toEqual(['410 outcome-unknown', '410 outcome-unknown', '401 signed-out'])
})

test("the app's own Location stays", async () => {
  const { app, gateway } = await rig()
  void nextStream(app, { location: '/api/answers/1' }).then((source) => source.end())
  expect(await gateway.write()).toMatchObject({ body: 'one ', headers: { location: '/api/answers/1' } })
})

test.each([
  ['is cut by the app', [], (source: ServerResponse) => source.destroy()],
  ['falls silent', ['--timeout', '3'], () => {}],
  [
    'grows past the limit',
    ['--max-answer', '0.001'],
    (source: ServerResponse) => source.end('x'.repeat(2000)),
  ],
])('a stream that %s is given as far as it came, and never ended cleanly', async (_, flags, spoil) => {
  const { app, gateway } = await rig({ flags })
  const source = nextStream(app)
  const first = follow(await gateway.openWrite())
  await until(() => first.text)
  spoil(await source)
  expect(await first.ending).toBe('cut')
  const copy = follow(await gateway.openWrite())
  expect([await copy.ending, copy.text]).toEqual(['cut', 'one '])
})

test('over HTTP/1.0, as nginx speaks it, a cut is a reset', async () => {
  const { app, gateway } = await rig()
  const source = nextStream(app)
  const { location } = follow(await gateway.openWrite()).message.headers
  const socket = connect(gateway.port, '127.0.0.1')
  let text = ''
  socket.on('data', (chunk) => {
    text += chunk
  })
  socket.write(`GET ${location} HTTP/1.0\r\nCookie: session=ann\r\n\r\n`)
  await until(() => text.endsWith('one '))
  ;(await source).destroy()
  await expect(once(socket, 'end')).rejects.toThrow('ECONNRESET')
})

test('another gateway follows a stream, and cuts it when the first one is killed', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const [a, b] = [await program.start(app.url), await program.start(app.url)]
  const source = nextStream(app)
  follow(await a.openWrite())
  const copy = follow(await b.openWrite())
  ;(await source).write('two')
  await until(() => copy.text === 'one two')
  await a.kill()
  expect(await copy.ending).toBe('cut')
})

test('in a batch, an answer without a length is read whole', async () => {
  const { app, gateway } = await rig()
  void nextStream(app).then((source) => source.end('two'))
  expect(await gateway.batch([{}])).toMatchObject([{ status: 200, body: 'one two' }])
})

test('a copy of a cut answer that is no event stream gets no-answer, and its Location what came', async () => {
  const { app, gateway } = await rig()
  const source = nextStream(app, { 'content-type': 'text/csv' })
  const first = follow(await gateway.openWrite())
  await until(() => first.text)
  const early = follow(await gateway.openWrite())
  await until(() => early.text)
  ;(await source).destroy()
  expect([await first.ending, await early.ending]).toEqual(['cut', 'cut'])
  const copies = [await gateway.write(), ...(await gateway.batch([{ key: 'k' }]))]
  expect(copies.map(gist)).toEqual(Array(2).fill('500 replayed no-answer'))
  const reader = follow(await gateway.open('GET', first.message.headers.location as string))
  expect([await reader.ending, reader.text]).toEqual(['cut', 'one '])
  expect(app.writes).toHaveLength(1)
})

test('so does a copy of one whose gateway was killed', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const killed = await program.start(app.url)
  void nextStream(app, { 'content-type': 'application/xml' })
  follow(await killed.openWrite())
  await killed.kill()
  expect(gist(await (await program.start(app.url)).write())).toBe('500 replayed no-answer')
})
