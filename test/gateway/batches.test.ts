import { once } from 'node:events'
import { buffer } from 'node:stream/consumers'
import { gunzipSync, gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { GZIPPED_ENVELOPE } from '../../src/protocol/endpoint.js'
import { until } from '../support/until.js'
import { gist, heldAnswer, json, page, redirect, rig, type Write } from './rig.js'

test('a write is the same alone and in a batch', async () => {
  const { app, gateway } = await rig()
  const [a, b] = [
    { key: 'a', body: '"é"' },
    { key: 'b', method: 'DELETE', url: '/api/jobs/7/?x=1', body: '' },
  ]
  await gateway.write(a)
  expect((await gateway.batch([a, b, b])).map(gist)).toEqual(['201 replayed', '201 first', '201 replayed'])
  expect(gist(await gateway.write(b))).toBe('201 replayed')
  expect(app.writes).toHaveLength(2)
})

test('copies of a batch that arrive together forward each write once, in order', async () => {
  const { app, gateway } = await rig()
  const writes = Array.from({ length: 30 }, (_, n) => ({ lane: 0, body: String(n) }))
  const replies = await Promise.all([1, 2, 3].map(() => gateway.batch(writes)))
  for (const results of replies)
    expect(results.map((result) => result?.body)).toEqual(writes.map((_, n) => `{"id":${n + 1}}`))
  expect(app.writes.map(({ body }) => body)).toEqual(writes.map(({ body }) => body))
})

test.each([
  ...[401, 403, 404, 408, 419, 425, 429, 500, 503].map((status) => [String(status), json(status)] as const),
  ['a maintenance page with status 200', page()],
  ['a redirect to the sign-in', redirect(302, '/login')],
  ['no answer', (response) => response.destroy()],
])('a batch stops at %s', async (_, script) => {
  const { app, gateway } = await rig()
  app.next.push(json(201), script)
  expect((await gateway.batch([{}, {}, {}])).map((result) => result?.headers['holdpost-result'])).toEqual([
    'first',
    'first',
    undefined,
  ])
  expect(app.writes).toHaveLength(2)
})

test.each([
  ...[207, 400, 409, 410, 412, 422].map((status) => [String(status), json(status)] as const),
  ['a 200 with errors', json(200, { errors: [{ message: 'no' }] })],
])('%s ends its lane, and no other', async (_, script) => {
  const { app, gateway } = await rig()
  app.next.push(script)
  const [, behind, beside] = await gateway.batch([{ lane: 0 }, { lane: 0 }, { lane: 1 }])
  expect([behind, gist(beside)]).toEqual([null, '201 first'])
})

test("a follower takes its leader's ETag, or keeps its own headers", async () => {
  const { app, gateway } = await rig()
  app.next.push(json(200, {}, { etag: '"2"' }))
  const own = { 'if-none-match': '*' }
  await gateway.batch([
    { lane: 0 },
    { lane: 0, follows: 0, headers: own },
    { lane: 0, follows: 1, headers: { 'if-match': '"own"' } },
  ])
  expect(app.writes.map(({ headers }) => [headers['if-match'], headers['if-none-match']])).toEqual([
    [undefined, undefined],
    ['"2"', undefined],
    ['"own"', undefined],
  ])
})

const form = { 'content-type': 'application/x-www-form-urlencoded' }
const patch = (url: string): Write => ({ method: 'PATCH', url })

test.each<Write>([
  { url: '/api/jobs/?_method=DELETE' },
  { url: '/api/jobs/?a=1;%5Fmethod=DELETE' },
  { url: '/api/jobs/?.method=DELETE' },
  { body: 'a=1&_METHOD=DELETE', headers: form },
  { body: '+_method[]=DELETE', headers: form },
  { body: '{"_method":"DELETE"}' },
  { body: '\uFEFF{"\\u005fmethod":"DELETE"}', headers: { 'content-type': 'text/plain' } },
  { body: '--b', headers: { 'content-type': 'multipart/form-data; boundary=b' } },
  { headers: { 'content-type': 'application/json; charset=utf-16' } },
  { headers: { 'x-http-method-override': 'DELETE' } },
  { headers: { cookie: 'session=bob' } },
  { url: '/api/photos/' },
  { url: '/api/admin/' },
  { url: '/api/holdpost' },
  { url: '//other.test/api/jobs/' },
  { url: 'http://other.test/api/jobs/' },
  { method: 'post' },
  ...['..', '%2e%2E', '7%2Fpurge', '7%5cpurge', '7\\purge', '7%252Fpurge', '..;', '7%00', '7%3F', '7#'].map(
    (id) => patch(`/api/jobs/${id}/`),
  ),
])('trap: %j in a batch reaches nothing', async (write) => {
  const { app, gateway } = await rig()
  expect((await gateway.batch([write])).map(gist)).toEqual(['400 not-batchable'])
  expect(app.writes).toEqual([])
})

test('ordinary writes that look like a trick still travel in a batch', async () => {
  const { gateway } = await rig()
  const results = await gateway.batch([
    { body: '{"payment_method":"card","text":"_method","a":{"_method":1}}' },
    {
      body: 'payment_method=card&method=post&text=_method',
      headers: { 'content-type': `${form['content-type']};charset=UTF-8` },
    },
    { body: 'null' },
    patch('/api/jobs/caf%C3%A9%20a.b@c/?next=%2Fhome'),
  ])
  expect(results.map(gist)).toEqual(Array(4).fill('201 first'))
})

test("trap: an envelope's override headers reach no operation", async () => {
  const { app, gateway } = await rig()
  const names = [
    'x-http-method-override',
    'x_http_method_override',
    'x-method-override',
    'x-http-method',
    'x-original-url',
    'x-rewrite-url',
  ]
  await gateway.batch([{}], Object.fromEntries(names.map((name) => [name, 'DELETE'])))
  expect(app.writes).toHaveLength(1)
  expect(Object.values(app.writes[0].headers)).not.toContain('DELETE')
})

test('in a batch, a 307 is followed only to a --batch route', async () => {
  const { app, gateway } = await rig()
  app.next.push(redirect(307, '/api/old-jobs/'), json(201), redirect(307, '/api/photos/'))
  expect((await gateway.batch([{}, {}])).map(gist)).toEqual(['201 first', '207 first'])
  expect(app.writes.map(({ url }) => url)).toEqual(['/api/jobs/', '/api/old-jobs/', '/api/jobs/'])
})

test("trap: X-Forwarded-*, a tenant's header and a cookie that is renewed in mid-batch all arrive", async () => {
  const { app, gateway } = await rig()
  const gone = 'flash=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT'
  app.next.push(json(201, {}, { 'set-cookie': ['session=second; Path=/', gone, 'admin=1; Path=/admin'] }))
  app.next.push(json(201, {}, { 'set-cookie': 'session=third; Path=/' }))
  const passed = {
    host: 'a.test',
    'x-forwarded-for': '203.0.113.7',
    'x-forwarded-proto': 'https',
    'x-tenant': 'north',
    'x-csrftoken': 't',
    origin: 'https://a.test',
  }
  const reply = await gateway.post(gateway.envelopeOf([{}, {}, {}], passed), {
    ...passed,
    cookie: 'theme=dark; session=ann; flash=1',
  })
  for (const seen of [...app.reads, ...app.writes]) expect(seen.headers).toMatchObject(passed)
  expect(app.writes.map(({ headers }) => headers.cookie)).toEqual([
    'theme=dark; session=ann; flash=1',
    'theme=dark; session=second',
    'theme=dark; session=third',
  ])
  expect(reply.headers['set-cookie']).toEqual([gone, 'admin=1; Path=/admin', 'session=third; Path=/'])
  expect(reply.body).not.toContain('session')
})

test('a gzipped envelope with echo gets a gzipped answer that repeats nothing', async () => {
  const { app, gateway } = await rig()
  const body = JSON.stringify({ text: 'a long text '.repeat(9) })
  app.next.push(json(201, { id: 7, ...JSON.parse(body) }))
  const packed = gzipSync(JSON.stringify({ ...gateway.envelopeOf([{ body }]), echo: true }))
  const reply = await gateway.open('POST', '/api/holdpost', { 'content-type': GZIPPED_ENVELOPE }, packed)
  expect(JSON.parse(String(gunzipSync(await buffer(reply)))).results[0].around).toEqual(['{"id":7,', '}'])
})

test('an envelope that is past a limit, or is none, is refused and forwards nothing', async () => {
  const { app, gateway } = await rig()
  const declared = gateway.begin('POST', '/api/holdpost', {
    'content-type': 'application/json',
    'content-length': '5000000',
  })
  declared.on('error', () => {}).flushHeaders()
  expect((await once(declared, 'response'))[0].statusCode).toBe(413)
  declared.destroy()
  const one = gateway.envelopeOf([{}])
  const heard = [
    await gateway.post(gateway.envelopeOf(Array(501).fill({}))),
    await gateway.send(
      'POST',
      '/api/holdpost',
      { 'content-type': GZIPPED_ENVELOPE },
      gzipSync(JSON.stringify(one).padEnd(5_000_000)),
    ),
    await gateway.post(one, { 'content-type': 'text/plain' }),
    await gateway.post([]),
    await gateway.post(one, { 'holdpost-user': 'bob' }),
  ]
  expect(heard.map(gist)).toEqual([
    '413 too-large',
    '413 too-large',
    '415 unsupported-type',
    '400 malformed-body',
    '403 wrong-user',
  ])
  const { 'holdpost-try': _, ...untried } = one.operations[0].headers
  const reply = await gateway.post({ operations: [{ ...one.operations[0], headers: untried }] })
  expect(JSON.parse(reply.body).results.map(gist)).toEqual(['400 not-batchable'])
  expect(app.writes).toEqual([])
})

test('a gateway that is stopping ends a batch after the write that is at the app', async () => {
  const { app, gateway } = await rig()
  const held = heldAnswer()
  app.next.push(held.script)
  const results = gateway.batch([{}, {}, {}])
  await until(() => app.writes.length === 1)
  void gateway.close()
  held.release()
  expect((await results).map(gist)).toEqual(['201 first', null, null])
  expect(app.writes).toHaveLength(1)
})
