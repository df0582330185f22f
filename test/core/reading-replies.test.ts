import { expect, test } from 'vitest'
import { answerOf, isStoredAnswer, speaksOfAnotherCopy } from '../../src/core/answer.js'
import { isWithin, retryAfterMs } from '../../src/core/backoff.js'
import { isAtLastChunk } from '../../src/core/chunks.js'
import { mapUrl } from '../../src/core/ids.js'
import { readEndpointProbe, readProbe } from '../../src/core/probe.js'
import * as replies from '../../src/core/replies.js'

const URL = 'https://app.test/api/notes'
const PAGE = '<!doctype html>'
const BYTES = new ArrayBuffer(3)
const reply = (status: number, body: unknown = '', more = {}) => ({
  status,
  headers: {},
  body: typeof body === 'string' || body === BYTES ? body : JSON.stringify(body),
  ...more,
})
const ledTo = (path: string) => ({ redirected: true, redirectedTo: `https://app.test${path}` })
const STORED = { headers: { 'holdpost-receipt': '1' } }

test.each([
  [replies.isSuccess, [200, 299]],
  [replies.isRedirect, [300, 399]],
  [replies.isGone, [404, 410]],
  [replies.isDown, [502, 504]],
])('%o holds for %j', (holds, expected) => {
  const statuses = [0, 199, 200, 299, 300, 399, 400, 404, 410, 501, 502, 504, 505]
  expect(statuses.filter((status) => holds(reply(status)))).toEqual(expected)
})

test.each([
  [reply(200, BYTES), {}, 'success'],
  [reply(201, PAGE), {}, 'success'],
  [reply(200, PAGE, STORED), {}, 'success'],
  [reply(200, `${' '.repeat(1024)}${PAGE}`), {}, 'success'],
  [reply(201, '', ledTo('/done')), {}, 'success'],
  [reply(303, '', STORED), {}, 'redirect'],
  [reply(399), { acceptPage: true }, 'success'],
  [reply(400, '', ledTo('/done')), { acceptPage: true }, 'redirect'],
  [reply(200, PAGE, ledTo('/login')), { acceptPage: true }, 'redirect'],
  [reply(200, { errors: [{ message: 'No' }] }), { method: 'PUT' }, 'success'],
  [reply(200, { errors: [{ message: 'No' }], id: 7 }), {}, 'success'],
  [reply(200, { errors: [{ code: 1 }] }), {}, 'success'],
  [reply(200, { errors: { 0: { message: 'No' } } }), {}, 'success'],
  [reply(409, { error: { code: 'idempotency_key_in_use' } }), {}, 'running'],
  [reply(422, { type: 'idempotency' }), {}, 'refused'],
  [reply(409, '', { headers: { 'retry-after': '1' } }), {}, 'later'],
  [reply(422, '', { headers: { 'retry-after': '1' } }), {}, 'refused'],
  [reply(409, { type: 'urn:somebody:problem:cancelled' }), {}, 'conflict'],
])('%j to %j is heard as %s', (given, write, expected) => {
  expect(answerOf(given, { method: 'POST', url: URL, ...write })).toBe(expected)
})

test('a replay is stored, and only a 409 that says so early is about another copy', () => {
  const replayed = (value) => isStoredAnswer(reply(200, '', { headers: { 'idempotent-replayed': value } }))
  expect(['true', 'false'].map(replayed)).toEqual([true, false])
  const all = [
    reply(409, 'still in progress'),
    reply(400, 'idempotent'),
    reply(409, `${' '.repeat(2000)}idempotent`),
  ]
  expect([...all, reply(409, BYTES)].map(speaksOfAnotherCopy)).toEqual([true, false, false, false])
})

test.each([
  ['/gate?next=/api/notes/7', URL, true],
  ['/gate?a=1&next=/api/notes', URL, true],
  ['/done?next=/', 'https://app.test/', false],
  ['/login/', 'https://app.test/login', false],
  ['/sessions/new', URL, true],
  ['/blogin', URL, false],
])('a redirect to %s from %s leads to a sign-in: %s', (path, url, expected) => {
  expect(replies.leadsToSignIn(reply(200, '', ledTo(path)), url)).toBe(expected)
})

test.each([
  [{ detail: ' ', message: 'Second.' }, 'Second.'],
  [{ error: { message: 'Inner.' }, title: 'Title' }, 'Inner.'],
  [{ errors: ['First.'] }, 'First.'],
  [{}, 'The server answered 400.'],
  [PAGE, 'The server answered 400.'],
  ['x'.repeat(501), 'x'.repeat(500)],
])('%j is explained in its words', (body, words) => {
  expect(replies.explain(reply(400, body))).toBe(words)
})

test.each([
  [201, { id: 0 }, undefined, 0],
  [201, { id: '' }, '/api/notes/a%20b/edit', 'a b'],
  [201, { id: 1.5 }, '/notes/1/notes/2', '2'],
  [201, {}, '/notes//7', '7'],
  [201, {}, '/other/7', undefined],
  [201, {}, '/notes/%', undefined],
  [201, {}, undefined, undefined],
  [202, { id: 7 }, undefined, undefined],
])('a %i with %j at %s made the id %j', (status, body, location, id) => {
  expect(replies.createdIdOf(reply(status, body, { headers: location ? { location } : {} }), URL)).toBe(id)
})

test('a reply rests without its secrets, and without a body that is too large', () => {
  const plain = reply(200, BYTES, { headers: { etag: '"1"' } })
  const secret = { ...plain, headers: { ...plain.headers, authorization: 'Bearer a' } }
  expect(replies.storable(plain, [], 3)).toBe(plain)
  expect(replies.storable(secret, [], 3)).toEqual(plain)
  expect(replies.storable(secret, ['authorization'], 2)).toEqual({ ...secret, body: '', bodyOmitted: true })
})

test.each([
  [reply(0, '', { redirected: true }), false, 'redirect'],
  [reply(200, '', ledTo('/login')), false, 'redirect'],
  [reply(200, '', ledTo('/home')), false, 'up'],
  [reply(200, '', ledTo('/home')), true, 'redirect'],
  [reply(200, '', { ...ledTo('/home'), headers: { 'content-type': 'application/json' } }), true, 'up'],
  [reply(403), false, 'forbidden'],
  [reply(500), false, 'up'],
  [reply(503), false, 'down'],
])('a HEAD that gets %j, at the probe URL: %s, shows %s', (given, isProbeUrl, shows) => {
  expect(readProbe(given, URL, isProbeUrl, 0).shows).toBe(shows)
})

test.each([
  [reply(302), false, { shows: 'redirect' }],
  [reply(403), false, { shows: 'forbidden' }],
  [reply(404), false, { shows: 'up' }],
  [reply(404, PAGE), true, { shows: 'down', error: expect.stringContaining('got 404'), isOutage: false }],
  [reply(400, PAGE), true, { error: expect.stringContaining('got 400') }],
  [reply(200), true, { error: expect.stringContaining('got 200'), isMisconfigured: true }],
  [reply(503, '', { headers: { 'retry-after': '7' } }), false, { isOutage: true, retryAfterMs: 7000 }],
])('an endpoint that answers %j, after a manifest: %s', (given, hadManifest, finding) => {
  expect(readEndpointProbe(given, { url: URL, nonce: 'n', hadManifest }, 0)).toMatchObject(finding)
})

test('a span holds both ways, and a date in the past asks for no wait', () => {
  expect([90, 91, 109, 110].map((now) => isWithin(100, 10, now))).toEqual([false, true, true, false])
  expect(retryAfterMs({ 'retry-after': new Date(0).toUTCString() }, 5000)).toBe(0)
})

test.each([
  [0, undefined, true],
  [5, undefined, false],
  [10, 0, true],
  [11, 9, false],
  [20, 10, true],
  [21, 19, false],
])('a file of %i bytes, %s of them sent, is at its last chunk of 10: %s', (size, sentBytes, expected) => {
  const progress = sentBytes === undefined ? undefined : { sentBytes }
  expect(isAtLastChunk({ size, chunkBytes: 10 }, { progress })).toBe(expected)
})

test.each([
  ['a=ID&b=x+y&c=xID', 'a,b', 'a=a%2Cb&b=x+y&c=xID'],
  ['a=eq.ID', 7, 'a=eq.7'],
  ['a=in.(1,ID)', 7, 'a=in.(1%2C7)'],
  ['a=in.(ID)', 'a"b', 'a=in.(%22a%5C%22b%22)'],
  ['a=in.(ID)&b=ID&c=eq.ID', undefined, 'a=in.(ID)&b=ID&c=eq.ID'],
])('the query %s with the id %j is %s', (query, id, expected) => {
  const urlOf = (text: string) => `${URL}?${text.replaceAll('ID', `local-${'0'.repeat(36)}`)}`
  expect(mapUrl(urlOf(query), () => id)).toBe(urlOf(expected))
})
