import { once } from 'node:events'
import { createServer, get } from 'node:http'
import { type Exchange, type FaultProxyOptions, startFaultProxy } from 'holdpost/testing'
import { expect, onTestFinished, test } from 'vitest'
import { startScriptedServer } from '../support/scripted-server.js'
import { listen } from '../support/serve.js'
import { until } from '../support/until.js'

async function setUp(options: Partial<FaultProxyOptions> = {}) {
  const server = await startScriptedServer()
  const exchanges: Exchange[] = []
  const proxy = await startFaultProxy({
    target: server.url,
    onExchange: (one) => exchanges.push(one),
    ...options,
  })
  onTestFinished(async () => void (await Promise.all([proxy.close(), server.close()])))
  async function send(method: string, path = '/api/a', init: RequestInit = {}) {
    const response = await fetch(proxy.url + path, { method, body: method === 'GET' ? null : '"é"', ...init })
    return { status: response.status, headers: response.headers, text: await response.text() }
  }
  return { server, proxy, exchanges, send }
}

test('passes a request and its reply on unchanged', async () => {
  const { server, exchanges, send } = await setUp()
  const reply = await send('PUT', '/api/a?b=1', { headers: { 'idempotency-key': '"k"' } })
  expect([reply.status, reply.text, reply.headers.get('etag')]).toEqual([201, '"é"', '"1"'])
  expect(server.effects).toMatchObject([{ url: '/api/a?b=1', body: '"é"', key: 'k' }])
  await expect
    .poll(() => exchanges)
    .toEqual([{ method: 'PUT', url: '/api/a?b=1', outcome: 'passed', status: 201 }])
})

test("shows the target its own origin, and keeps a redirect on the proxy's", async () => {
  const { server, proxy, send } = await setUp()
  server.onWrite = () => Response.redirect(`${server.url}/next`, 303)
  const reply = await send('POST', '/a', { headers: { origin: proxy.url }, redirect: 'manual' })
  expect(server.requests[0].headers).toMatchObject({ origin: server.url, host: new URL(server.url).host })
  expect(reply.headers.get('location')).toBe(`${proxy.url}/next`)
})

test('offline drops requests under the chosen path until it heals', async () => {
  const { server, proxy, send } = await setUp({ only: '/api/' })
  proxy.set({ offline: true })
  await expect(send('PUT')).rejects.toThrow()
  await expect(send('GET')).rejects.toThrow()
  expect(server.requests).toEqual([])
  expect((await send('PUT', '/other')).status).toBe(201)
  proxy.heal()
  expect((await send('PUT')).status).toBe(201)
})

test('a lost reply has taken effect, and reads still work', async () => {
  const { proxy, send } = await setUp()
  proxy.set({ loseReplies: true })
  await expect(send('PUT')).rejects.toThrow()
  expect((await send('GET')).text).toBe('"é"')
})

test('a repeated write arrives twice and gets the second reply', async () => {
  const { server, proxy, send } = await setUp()
  proxy.set({ repeatRequests: true })
  expect((await send('PUT')).headers.get('etag')).toBe('"2"')
  expect(server.effects.map((effect) => effect.body)).toEqual(['"é"', '"é"'])
})

test('fails the given number of writes, and counts no read', async () => {
  const { server, proxy, send } = await setUp()
  proxy.set({ failWith: 502, times: 2 })
  const statuses = []
  for (const method of ['PUT', 'GET', 'PUT', 'PUT']) statuses.push((await send(method)).status)
  expect(statuses).toEqual([502, 404, 502, 201])
  expect(server.effects).toHaveLength(1)
})

test('a sign-in page answers in place of the target', async () => {
  const { server, proxy, send } = await setUp()
  proxy.set({ signInPage: true })
  expect(await send('PUT')).toMatchObject({ status: 200, text: expect.stringMatching(/^<!doctype html>/) })
  expect(server.requests).toEqual([])
})

test('a delayed request is overtaken, and closing does not wait for it', async () => {
  const { server, proxy, send } = await setUp()
  proxy.set({ delayMs: 3_600_000, times: 1 })
  const delayed = expect(send('PUT', '/slow')).rejects.toThrow()
  await until(() => !proxy.faults.delayMs)
  await send('PUT', '/fast')
  await proxy.close()
  await delayed
  expect(server.effects).toMatchObject([{ url: '/fast' }])
  expect(server.requests).toHaveLength(1)
})

test('a target that is down looks like a dropped connection', async () => {
  const { server, exchanges, send } = await setUp()
  await server.close()
  await expect(send('PUT')).rejects.toThrow()
  await expect.poll(() => exchanges).toMatchObject([{ outcome: 'unreachable' }])
})

test('carries an upgraded connection both ways', async () => {
  const echo = createServer().on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n')
    socket.pipe(socket)
  })
  const target = await listen(echo)
  onTestFinished(target.close)
  const { proxy } = await setUp({ target: target.url })
  const [, socket] = await once(
    get(proxy.url, { headers: { connection: 'Upgrade', upgrade: 'echo' } }),
    'upgrade',
  )
  socket.write('hello')
  expect(String(await once(socket, 'data'))).toBe('hello')
  socket.end()
})

test('refuses a request that names another host', async () => {
  const { server, proxy } = await setUp()
  const [reply] = await once(get(proxy.url, { headers: { host: 'other.test' } }), 'response')
  expect(reply.resume().statusCode).toBe(421)
  expect(server.requests).toEqual([])
})

test('names what is wrong with a target or a fault', async () => {
  const { server, proxy } = await setUp()
  for (const target of [undefined, 'nonsense', `${server.url}/api`, server.url.replace('http', 'ftp')]) {
    await expect(startFaultProxy({ target })).rejects.toThrow('must be an origin')
  }
  await expect(startFaultProxy({ target: server.url, only: 'api' })).rejects.toThrow('must be a path')
  expect(() => proxy.set({ ofline: true })).toThrow('"ofline" is no fault')
  expect(() => proxy.set({ failWith: 404 })).toThrow('from 500 to 599')
  expect(() => proxy.set({ delayMs: Number.NaN })).toThrow('delayMs')
})
