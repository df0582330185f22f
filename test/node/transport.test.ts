import { createServer } from 'node:http'
import { readEntity } from 'holdpost'
import { expect, onTestFinished, test } from 'vitest'
import { nodeTransport } from '../../src/node/transport.js'
import { listen, serve } from '../support/serve.js'
import { open, put, scratch, startRig, startServer } from './rig.js'

const redirect = (status: number, location: string) => new Response(null, { status, headers: { location } })
const headers = () => ({ authorization: 'Bearer secret', 'x-api-key': 'secret', cookie: 'session=secret' })
const send = (request) =>
  nodeTransport(fetch)({ method: 'GET', headers: {}, ...request }, new AbortController().signal)

async function startSite(handler) {
  const server = await serve(handler)
  onTestFinished(() => server.close())
  return server.url
}

test.each([301, 302, 303, 307, 308])(
  'a write’s %i to another origin takes no credential or body along',
  async (status) => {
    const { server, open } = await startRig()
    const other = await startServer()
    server.onWrite = () => redirect(status, `${other.url}/elsewhere`)
    const outbox = open({ headers })
    await outbox.submit({ ...put(1, { text: 'secret' }), method: 'POST' })
    await expect.poll(() => outbox.list()).toMatchObject([{ review: { cause: 'redirect' } }])
    expect(other.requests.map(({ method }) => method)).toEqual(status < 307 ? ['GET'] : [])
    expect(JSON.stringify(other.requests)).not.toMatch(/secret|idempotency/)
  },
)

test('a read that is led to another origin goes on without credentials, also back at its own', async () => {
  const seen = []
  const other = await startSite((request) => {
    seen.push(request.headers.get('x-api-key'))
    return redirect(302, `${baseUrl}/public`)
  })
  const baseUrl = await startSite((request) => {
    seen.push(request.headers.get('x-api-key'))
    return request.url.endsWith('/public') ? Response.json({ text: 'found' }) : redirect(302, other)
  })
  const outbox = open({ baseUrl, directory: await scratch(), headers })
  expect(await readEntity(outbox, { entityId: 'note/1', url: '/notes/1' })).toMatchObject({
    value: { text: 'found' },
  })
  expect(seen).toEqual(['secret', null, null])
})

test('an origin that is not listed gets no credentials', async () => {
  const { open } = await startRig()
  const other = await startServer()
  const outbox = open({ headers })
  await outbox.settled((await outbox.submit({ ...put(1), url: `${other.url}/notes/1` })).operationId)
  expect(JSON.stringify(other.requests)).not.toContain('secret')
})

test.each([
  ['text', '{}', '{}'],
  ['bytes', new Uint8Array([0xff, 0x61]), '\ufffda'],
])('a 308 on the same origin is followed with the credentials, the key and the %s', async (_, body, text) => {
  const { server, open } = await startRig()
  server.onWrite = ({ url }) => (url.endsWith('/') ? undefined : redirect(308, `${url}/`))
  const outbox = open({ headers })
  const { operationId } = await outbox.submit({ ...put(1, body), method: 'POST' })
  expect(await outbox.settled(operationId)).toMatchObject({ outcome: 'committed' })
  expect(server.effects).toMatchObject([
    { url: '/notes/1/', body: text, key: operationId, headers: headers() },
  ])
})

test('a redirect to a sign-in elsewhere is no success, even for a write that accepts a page', async () => {
  const { server, open } = await startRig()
  const other = await startServer()
  server.onWrite = () => redirect(302, `${other.url}/login`)
  const outbox = open({ headers })
  await outbox.submit({ ...put(1), acceptPage: true })
  await outbox.flush()
  expect(await outbox.receipts()).toEqual([])
  expect(server.requests.map(({ method }) => method)).toContain('PUT')
})

test('a lapsed session holds the writes until the next sign-in', async () => {
  const { server, open } = await startRig()
  let token = 'old'
  server.onWrite = (write) =>
    write.headers.cookie === 'new' ? undefined : new Response(null, { status: 401 })
  const outbox = open({ headers: () => ({ cookie: token }) })
  const { operationId } = await outbox.submit(put(1))
  await expect.poll(() => outbox.status.needsSignIn).toBe(true)
  token = 'new'
  outbox.resume()
  expect(await outbox.settled(operationId)).toMatchObject({ outcome: 'committed' })
})

test('a cookie that the server sets is not in the reply', async () => {
  const url = await startSite(
    () => new Response('', { headers: { 'set-cookie': 'session=secret', etag: '"1"' } }),
  )
  const reply = await send({ url })
  expect(reply.headers.etag).toBe('"1"')
  expect(reply.headers).not.toHaveProperty('set-cookie')
})

test('headers that belong to a connection, as a relayed request has them, do not hold a write up', async () => {
  const { server, open } = await startRig()
  const outbox = open()
  const relayed = {
    'content-length': '3',
    'transfer-encoding': 'chunked',
    'keep-alive': '5',
    expect: '100-continue',
  }
  await outbox.submit({ ...put(1), headers: relayed })
  await outbox.flush()
  expect(server.effects).toMatchObject([{ body: '{"id":1}' }])
})

test('a redirect that is not to be followed, or cannot be, is the reply', async () => {
  const url = await startSite((request) => redirect(302, new URL(request.url).searchParams.get('to')))
  for (const request of [
    { url: `${url}?to=/`, redirect: 'manual' },
    { url: `${url}?to=data:,text` },
    { url: `${url}?to=http://` },
  ])
    expect(await send(request)).toMatchObject({ status: 302, redirected: false })
})

test('a loop of redirects ends', async () => {
  await expect(send({ url: await startSite(() => redirect(302, '/')) })).rejects.toThrow('more than 20 times')
})

test('a failure names its cause', async () => {
  const server = await listen(createServer((request) => request.socket.destroy()))
  onTestFinished(() => server.close())
  await expect(send({ url: server.url })).rejects.toThrow('fetch failed: other side closed')
})

test('requests go through Node’s global dispatcher, where an app sets its proxy', async () => {
  const server = await startServer()
  await send({ url: server.url })
  const key = Symbol.for('undici.globalDispatcher.1')
  const usual = globalThis[key]
  onTestFinished(() => {
    globalThis[key] = usual
  })
  globalThis[key] = {
    dispatch: (options, handler) => usual.dispatch({ ...options, path: '/relayed' }, handler),
  }
  await send({ url: server.url })
  expect(server.requests.map(({ url }) => url)).toEqual(['/', '/relayed'])
})
