import { expect, test } from 'vitest'
import { isSecretHeader, secretFieldIn } from '../../src/core/secrets.js'

const URL = 'http://localhost/api'
const holdsSecret = (url, format, body) => !!secretFieldIn(url, format, body)
const json = (value: unknown) => JSON.stringify(value)
const form = (fields: Record<string, string>) => `${new URLSearchParams(fields)}`

async function multipart(fields: Record<string, string | Blob>) {
  const data = new FormData()
  for (const [name, value] of Object.entries(fields)) data.set(name, value)
  return new Response(data).arrayBuffer()
}

test.each([
  json({ email: 'a', password: 'p' }),
  json({ user: { currentPassword: 'p' } }),
  json({ password: '"quoted' }),
  json({ password: 1234 }),
  json({ user_pass: 'p' }),
  json({ otp: '123456' }),
  json({ otpCode: 123456 }),
  json({ pin: 1234 }),
  form({ 'card[PIN]': '1234' }),
  json({ verification_code: 'AB12' }),
  json({ refresh_token: 't' }),
  json({ formFields: [{ id: 'password', value: 'p' }] }),
  json({ query: 'mutation { login(name: "a", password: "p") }' }),
  json({ query: 'mutation', variables: json({ password: 'p' }) }),
  json([{ query: 'mutation { login(password: "p") }' }]),
  form({ log: 'a', pwd: 'p' }),
  form({ 'user[password]': 'p' }),
  form({ data: json({ password: 'p' }) }),
  'mutation { login(password: "p") }',
  'name=Ann Lee&password=p',
  '<login><password>p</password></login>',
])('%s holds a secret', (body) => {
  expect(holdsSecret(URL, undefined, body)).toBe(true)
  expect(holdsSecret(URL, 'bytes', new TextEncoder().encode(body).buffer)).toBe(true)
})

test.each([
  json({ text: 'I forgot my password' }),
  json({ title: 'password' }),
  json({ text: 'The line is password: "x"' }),
  json({ password: '' }),
  json({ hasPassword: true }),
  json({ pinned: 'yes', passport: 'X1', boardingPass: '7A' }),
  json({ job: 7, code: '402118', qty: 2 }),
  json({ email: 'a', token: '123456' }),
  json({ mapPin: 'red', pin_color: 'red', 'map-pin': 'red' }),
  json({ query: 'mutation Book($sessionId: ID) { book(session: $sessionId, code: "402118") }' }),
  json({ code: 'print(1)' }),
  json({ code: '1234', name: 'Bolt' }),
  json({ email: 'a', code: 'print(1)' }),
  json({ code: '100234', name: 'Bolt', size: 'M4', bin: 'A', unit: 'box', count: 3 }),
  form({ csrfmiddlewaretoken: 't', note: 'a' }),
  'Reset the password=now, please',
])('%s holds none', (body) => {
  expect(holdsSecret(URL, undefined, body)).toBe(false)
})

test.each([
  ...'/auth/callback /oauth2/token /api/login /users/sign_in /sessions /verify-email /v1/otp /mfa/7 /2fa'.split(
    ' ',
  ),
  '/trpc/user.verifyCode',
])('a code or a token is a secret at %s, as a whole name', (path) => {
  const fieldIn = (fields) => secretFieldIn(`http://localhost${path}`, 'json', json(fields))
  expect(
    [{ code: 'AB' }, { a: 1, b: 2, c: 3, d: 4, e: 5, token: 't' }, { zipCode: '10115' }].map(fieldIn),
  ).toEqual(['code', 'token', undefined])
})

test.each(['/authors/7', '/blog-index', '/lessons', '/hotpots', '/assign-invoice', '/jobs?next=/login'])(
  'a code is none at %s, whatever the host is called',
  (path) => {
    expect(secretFieldIn(`https://auth.test${path}`, 'json', json({ code: '402118' }))).toBeUndefined()
  },
)

test.each([
  { query: 'mutation VerifyPhone($code: String) { check(code: $code) }', variables: { code: '1' } },
  { query: 'mutation($code: String) {\nlogin(code: $code) }', variables: { code: '1' } },
  { query: 'mutation { signIn(code: "1") }' },
  { operationName: 'ConfirmMfa', variables: { code: '1' } },
])('a code is a secret in the mutation %j', (body) => {
  expect(secretFieldIn(URL, 'json', json(body))).toBe('code')
})

test('a secret is found in a query, and in a form after a file', async () => {
  const photo = new Blob([new Uint8Array(200_000).fill(34)])
  const holds = async (fields) => holdsSecret(URL, 'multipart', await multipart(fields))
  expect(holdsSecret(`${URL}?password=p`, undefined, undefined)).toBe(true)
  expect(await holds({ photo, password: 'p' })).toBe(true)
  expect(
    await holds({ photo, operations: json({ query: 'x'.repeat(200), variables: { password: 'p' } }) }),
  ).toBe(true)
  expect(await holds({ photo, note: 'password' })).toBe(false)
})

test.each([
  ['authorization', 'x', true],
  ['x-amz-security-token', 'x', true],
  ['x-anything', 'Bearer x', true],
  ['x-anything', 'eyJhbGciOi.x.y', true],
  ['x-author', 'Ann', false],
  ['idempotency-key', 'x', false],
  ['content-type', 'text/plain', false],
])('the header %s: %s may be a credential: %s', (name, value, isSecret) => {
  expect([isSecretHeader(name, value, []), isSecretHeader(name, value, [name])]).toEqual([isSecret, false])
})
