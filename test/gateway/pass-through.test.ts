import { once } from 'node:events'
import { expect, test } from 'vitest'
import { gist, json, redirect, rig } from './rig.js'

test('trap: a write that names no try passes through each time, as to a plain server', async () => {
  const { app, gateway } = await rig()
  app.write = redirect(302, '/login')
  const { 'holdpost-try': _, ...headers } = gateway.named({})
  for (const _copy of [1, 2])
    expect(gist(await gateway.send('POST', '/api/jobs/?a=%2F', headers, '{}'))).toBe('302')
  expect(app.writes).toMatchObject(Array(2).fill({ url: '/api/jobs/?a=%2F', body: '{}', headers }))
  expect(app.reads).toEqual([])
})

test('a write that misses a route only by its last slash is named in the log', async () => {
  const { gateway } = await rig()
  for (const path of ['/other', '/api/jobs/']) await gateway.send('POST', path, {}, '{}')
  expect(gateway.warnings()).toBe('')
  await gateway.send('POST', '/api/jobs', {}, '{}')
  expect(gateway.warnings()).toContain('"POST /api/jobs/" by its last slash')
})

test("the app sees the caller's Host, and what a front proxy said in place of the gateway's own view", async () => {
  const { app, gateway } = await rig()
  const behindProxy = { host: 'a.test', 'x-forwarded-proto': 'https' }
  for (const headers of [{ host: 'a.test:8080' }, behindProxy]) {
    await gateway.send('POST', '/other', headers)
    await gateway.write({ key: headers.host, headers })
  }
  const direct = {
    host: 'a.test:8080',
    'x-forwarded-proto': 'http',
    'x-forwarded-for': '127.0.0.1',
    'x-forwarded-host': 'a.test:8080',
  }
  const described = app.writes.map(({ headers }) =>
    Object.fromEntries(Object.entries(headers).filter(([name]) => /host|forwarded/.test(name))),
  )
  expect(described).toEqual([direct, direct, behindProxy, behindProxy])
})

test("an app that closes each connection does not close the caller's", async () => {
  const { app, gateway } = await rig()
  app.read = json(200, {}, { connection: 'close', 'set-cookie': ['a=1', 'b=2'] })
  const { headers } = await gateway.send('GET', '/page', { connection: 'keep-alive' })
  expect(headers).toMatchObject({ connection: 'keep-alive', 'set-cookie': ['a=1', 'b=2'] })
})

test('an app that is down gives 502, and the health URL says so', async () => {
  const { app, gateway } = await rig()
  expect(await gateway.send('GET', '/api/holdpost/health')).toMatchObject({
    status: 200,
    body: '{"database":"up","app":"up"}',
  })
  await app.stop()
  expect((await gateway.send('POST', '/page', {}, 'text')).status).toBe(502)
  expect(await gateway.send('GET', '/api/holdpost/health')).toMatchObject({
    status: 200,
    body: '{"database":"up","app":"down"}',
  })
})

test('WebSockets and event streams pass through, and do not hold up a shutdown', async () => {
  const { app, gateway } = await rig()
  app.server.on('upgrade', (request, socket) => {
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Seen: ${request.headers.cookie}\r\n\r\n`,
    )
    socket.on('error', () => {}).pipe(socket)
  })
  const upgrade = gateway.begin('GET', '/socket', { connection: 'Upgrade', upgrade: 'websocket' }).end()
  const [{ headers }, socket] = await once(upgrade, 'upgrade')
  socket.write('ping')
  expect([headers['x-seen'], String((await once(socket, 'data'))[0])]).toEqual(['session=ann', 'ping'])
  app.read = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders()
  const events = await gateway.open('GET', '/events')
  await Promise.all([gateway.close(), once(socket, 'close'), once(events.resume(), 'error')])
  expect(gateway.warnings()).toBe('')
})

test('a request that offers HTTP/2 is served as any other, and a try is never taken for a WebSocket', async () => {
  const { app, gateway } = await rig()
  const offer = (upgrade: string) => ({ connection: 'Upgrade', upgrade })
  expect(gist(await gateway.send('POST', '/other', offer('h2c'), 'text'))).toBe('201')
  expect(gist(await gateway.write({ headers: offer('websocket') }))).toBe('201 first')
  expect(app.writes.map(({ body }) => body)).toEqual(['text', '{}'])
})

const origin = 'https://app.test'
const asking = {
  'access-control-request-method': 'PATCH',
  'access-control-request-headers': 'holdpost-try,x-csrftoken',
}

test("trap: a listed origin's preflight is answered, and it can read every answer", async () => {
  const { app, gateway } = await rig({
    flags: ['--origin', 'https://APP.test:443/', '--origin', 'capacitor://localhost'],
  })
  const allowed = { 'access-control-allow-origin': origin, 'access-control-allow-credentials': 'true' }
  for (const path of ['/api/jobs/7/', '/api/holdpost', '/other']) {
    expect(await gateway.send('OPTIONS', path, { origin, ...asking })).toMatchObject({
      status: 204,
      headers: {
        ...allowed,
        'access-control-allow-methods': 'PATCH',
        'access-control-allow-headers': 'holdpost-try,x-csrftoken',
      },
    })
  }
  expect(app.reads).toEqual([])
  app.read = app.write = json(200, {}, { 'access-control-allow-origin': '*', etag: '"1"', vary: 'Cookie' })
  const answers = {
    'holdpost-result': await gateway.write({ headers: { origin } }),
    etag: await gateway.send('GET', '/other', { origin }),
    date: await gateway.write({ headers: { origin, cookie: '' } }),
  }
  await app.stop()
  const whileDown = {
    'retry-after': await gateway.write({ headers: { origin } }),
    'content-type': await gateway.send('GET', '/other', { origin }),
  }
  for (const [name, { headers }] of Object.entries({ ...answers, ...whileDown })) {
    expect(headers).toMatchObject({ ...allowed, vary: expect.stringContaining('Origin') })
    expect(headers['access-control-expose-headers'].split(', ')).toContain(name)
  }
  expect(answers.etag.headers.vary).toBe('Cookie, Origin')
})

test("an origin that is not listed gets only the app's own CORS, and the log names the flag", async () => {
  const { app, gateway } = await rig({ flags: ['--origin', 'https://other.test'] })
  app.read = json(200, {}, { 'access-control-allow-origin': '*' })
  const allowedBy = async (method: string, path: string) =>
    (await gateway.send(method, path, { origin, ...asking })).headers['access-control-allow-origin']
  expect([
    await allowedBy('OPTIONS', '/public'),
    await allowedBy('OPTIONS', '/api/holdpost'),
    await allowedBy('GET', '/api/holdpost'),
  ]).toEqual(['*', undefined, undefined])
  expect(gateway.warnings()).toMatch(/https:\/\/app\.test .* --origin/)
})
