/** The shapes in which a secret can hide from an export, and their harmless neighbours. */
import { expect, test } from 'vitest'
import { withoutSecrets } from '../../src/core/blanking.js'
import { failAsUnstored, provesUser } from '../../src/core/secrets.js'

const BLANK = '[secret]'
const bytes = (text: string) => new TextEncoder().encode(text).buffer
const exported = (value: unknown, url = 'https://app.test/notes') => withoutSecrets({ url, value }).value

test.each([
  [{ password: '' }],
  [{ password: null, hasToken: true, token: 0 }],
  [{ query: 'mutation($t: S) { a(title: $t) }', variables: { t: 'Hello' } }],
  [{ query: 'mutation($p: S) { a(password: $p) }', variables: { p: '' } }],
  [{ query: 'password', variables: 'none' }],
  [{ query: 7, variables: { p: 'x' } }],
  [{ code: '402118' }],
  ['<a><code>402118</code></a>'],
  ['title=a&note=b'],
  [{ explanation: 'title: too short' }],
  [{ note: 'password: see the safe' }],
])('%j is left as it is', (value) => {
  expect(exported(value)).toEqual(value)
})

test.each([
  [
    { type: 'password', value: 'x' },
    { type: 'password', value: BLANK },
  ],
  [
    { query: '{ a(password: $p, title: $t) }', variables: { p: 'x', t: 'Hello' } },
    { query: '{ a(password: $p, title: $t) }', variables: { p: BLANK, t: 'Hello' } },
  ],
  [bytes('password=x'), BLANK],
  [bytes('note=x'), { base64: btoa('note=x') }],
  [bytes('--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nx\r\n--b--'), BLANK],
  ['a=1&data=%7B%22pin%22%3A%221%22%7D', `a=1&data=${BLANK}`],
  ['{"a":1,"pin":"1"}', `{"a":1,"pin":"${BLANK}"}`],
  [{ lastError: 'password: x is too short' }, { lastError: BLANK }],
])('%o becomes %j', (value, expected) => {
  expect(exported(value)).toEqual(expected)
})

test.each([
  ['a path', { url: 'https://app.test/login', value: '<a><code>402118</code></a>' }, true],
  ['an entity', { entityId: 'signIn', value: { code: '402118' } }, true],
  ['a mutation', { url: '/graphql', value: { query: 'mutation { login }', code: '402118' } }, true],
  ['a mutation as text', { url: '/graphql', body: 'mutation { login }', meta: { code: '402118' } }, true],
  ['a host', { url: 'https://login.test/jobs', value: { code: '402118' } }, false],
  ['a query', { url: 'https://app.test/jobs?from=login', value: { code: '402118' } }, false],
])('where %s speaks of a sign-in, as in %j, a code is a secret: %s', (_, record, isSecret) => {
  expect(JSON.stringify(withoutSecrets(record)).includes('402118')).toBe(!isSecret)
})

test.each([
  ['/login', BLANK],
  ['/notes', { body: 'x' }],
])('the answer to a request for %s whose body was not kept is %j', (url, response) => {
  expect(withoutSecrets({ url, response: { body: 'x' } })).toEqual({ url, response })
})

test('Supabase’s public key as the token proves no user, and a token beside it does', () => {
  const withToken = (token) => provesUser({ apikey: 'anon', authorization: `Bearer ${token}` })
  expect([withToken('anon'), withToken('ann')]).toEqual([false, true])
})

test('only a failure of the network is told that its call was not stored', () => {
  const abort = new DOMException('Stopped', 'AbortError')
  expect(() => failAsUnstored('pin')(abort)).toThrow(/^Stopped$/)
  expect(() => failAsUnstored('pin')(new TypeError('Failed'))).toThrow("its field 'pin'")
})
