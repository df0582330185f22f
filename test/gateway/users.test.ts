import { expect, test } from 'vitest'
import { callerOf, gatewayFor, gist, json, page, redirect, rig, type Script } from './rig.js'

const raw =
  (text: string): Script =>
  (response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(text)

test("trap: users with one id on two hosts never get each other's answer", async () => {
  const { gateway } = await rig()
  const callers = [
    { host: 'a.test' },
    { host: 'b.test' },
    { host: 'a.test', cookie: 'session=bob' },
    { host: 'gateway', 'x-forwarded-host': 'c.test' },
    { host: 'gateway', 'x-forwarded-host': 'd.test' },
  ]
  for (const mark of ['first', 'replayed']) {
    for (const [index, headers] of callers.entries()) {
      const heard = await gateway.write({ headers })
      expect([gist(heard), heard.body]).toEqual([`201 ${mark}`, `{"id":${index + 1}}`])
    }
  }
  const posing = { host: 'b.test', 'x-forwarded-host': 'a.test' }
  const heard = [await gateway.write({ headers: posing }), (await gateway.cancel({}, posing)).result]
  expect(heard.map(gist)).toEqual(Array(2).fill('410 outcome-unknown'))
})

test('a copy that a proxy has given another host is not forwarded again', async () => {
  const { app, gateway } = await rig()
  const manifest = JSON.parse((await gateway.send('GET', '/api/holdpost', { host: 'upstream' })).body)
  const named = { 'holdpost-try': `${manifest.gateway.store}/1` }
  const heard = []
  for (const host of ['upstream', 'a.test', '127.0.0.1'])
    heard.push(await gateway.write({ headers: { ...named, host } }))
  expect(heard.map(gist)).toEqual(['201 first', '410 outcome-unknown', '410 outcome-unknown'])
  expect(app.writes).toHaveLength(1)
})

test('a copy finds its key at a gateway with another address or port', async () => {
  const { app, gateway } = await rig()
  const other = callerOf((await gatewayFor(app.url, { database: gateway.database })).url, gateway.storeId)
  await gateway.write()
  expect(gist(await other.write({ headers: { host: '[::1]:9' } }))).toBe('201 replayed')
  await gateway.write({ key: 'named', headers: { host: 'a.test' } })
  expect(gist(await other.write({ key: 'named', headers: { host: 'A.test:443' } }))).toBe('201 replayed')
})

test.each([
  ['{ "id": null }', json(200, { id: null }), 'no id'],
  ['an empty id', json(200, { id: '' }), 'no id'],
  ['an id that is false', json(200, { id: false }), 'no id'],
  ['an id under another name', json(200, { user: { id: 1 } }), 'JSON such as {"id": 7}'],
  ['null', json(200, null), 'no id'],
  ['a web page', page(), 'a web page'],
  ['a redirect', redirect(302, '/login?next=SECRET'), 'redirects to /login,'],
  ['401', json(401, { id: 1 }), ''],
  ['419', json(419), ''],
])('trap: a look-up that gives %s is signed out', async (_, script, warning) => {
  const { app, gateway } = await rig()
  app.me = script
  const heard = [await gateway.write(), await gateway.post(gateway.envelopeOf([{}]))]
  expect(heard.map(gist)).toEqual(['401 signed-out', '401 signed-out'])
  expect((await gateway.send('GET', '/api/holdpost')).status).toBe(200)
  expect(app.writes).toEqual([])
  expect(gateway.warnings()).toEqual(warning && expect.stringContaining(warning))
})

test.each([
  [404, 503],
  [500, 503],
  [429, 200],
  [400, 200],
])('a look-up that gives %i makes writes wait, and the manifest %i', async (status, manifestStatus) => {
  const { app, gateway } = await rig()
  app.me = json(status)
  expect(gist(await gateway.write())).toBe('503 busy')
  expect((await gateway.send('GET', '/api/holdpost')).status).toBe(manifestStatus)
  expect(gateway.warnings()).toContain(`--user-url /api/me answered ${status}`)
})

test('a look-up that hangs makes writes wait', async () => {
  const { app, gateway } = await rig({ limits: { lookUpMs: 100 } })
  app.me = () => {}
  expect(gist(await gateway.write())).toBe('503 busy')
})

test.each([
  ['{"id":7}', '7', '8'],
  ['\uFEFF{"id":"Zoë 1"}\r\n', 'Zo%C3%AB%201', 'Zoe'],
  ['{"note":"\\" 1","id":9007199254740993}', '9007199254740993', '9007199254740992'],
])('the look-up %s names the user %s, and not %s', async (text, own, other) => {
  const { app, gateway } = await rig()
  app.me = raw(text)
  expect(gist(await gateway.write({ headers: { 'holdpost-user': other } }))).toBe('403 wrong-user')
  expect(gist(await gateway.write({ headers: { 'holdpost-user': own } }))).toBe('201 first')
})

test("the look-up follows a redirect that only adds Django's last slash", async () => {
  const { app, gateway } = await rig()
  app.read = app.me
  app.me = redirect(301, '/api/me/')
  expect(gist(await gateway.write({ headers: { 'holdpost-user': 'ann' } }))).toBe('201 first')
})

test("the look-up has the caller's credentials and none of the write's conditions, and its cookie is passed on", async () => {
  const { app, gateway } = await rig()
  app.me = json(200, { id: 1 }, { 'set-cookie': 'session=renewed; Path=/; HttpOnly' })
  const headers = {
    authorization: 'Bearer t',
    'if-none-match': '*',
    accept: 'text/html',
    'x-http-method-override': 'DELETE',
  }
  const heard = await gateway.write({ headers })
  expect(app.reads[0].headers).toMatchObject({ authorization: 'Bearer t', accept: 'application/json' })
  expect(Object.keys(app.reads[0].headers).join()).not.toMatch(/if-|content-|override|idempotency|holdpost/)
  expect(app.writes[0].headers).toMatchObject({ ...headers, cookie: 'session=renewed' })
  expect(heard.headers['set-cookie']).toEqual(['session=renewed; Path=/; HttpOnly'])
})

test('with --no-users nobody is looked up, and a write that names a user is refused with the fix', async () => {
  const { app, gateway } = await rig({ flags: ['--no-users'] })
  const refused = await gateway.write({ headers: { 'holdpost-user': 'ann' } })
  expect([gist(refused), gist(await gateway.write())]).toEqual(['403 wrong-user', '201 first'])
  expect(refused.body).toContain('--no-users')
  expect(app.reads).toEqual([])
})
