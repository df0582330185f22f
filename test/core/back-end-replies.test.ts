/** The less usual shapes of what GraphQL, tRPC, PostgREST and a task's URL answer. */
import { expect, test } from 'vitest'
import { graphql, postgrest, trpc, wordsInDialect } from '../../src/core/dialect-rules.js'
import { readBackOf, recordIn } from '../../src/core/dialects.js'
import { fieldErrors } from '../../src/core/field-errors.js'
import { isSecretField, isSecretHeader, provesUser, secretFieldIn } from '../../src/core/secrets.js'
import { taskStateOf } from '../../src/core/tasks.js'

const reply = (json: unknown, status = 200, headers = {}) => ({
  status,
  headers,
  body: JSON.stringify(json) ?? '',
})
const rules = { graphql, trpc, postgrest }
const answerInDialect = (name, given, sent, usual) => rules[name].answerOf(given, sent, usual) ?? usual
const coded = (code: string, path?: unknown, more = {}) => ({
  message: 'No',
  path,
  extensions: { code, ...more },
})
const FORBIDDEN = 'FORBIDDEN'
const mistake = [{ message: 'No' }]

test.each([
  [{ data: { a: null }, errors: [coded(FORBIDDEN, ['a'])] }, 'success', 'refused'],
  [{ data: { a: null, __typename: 'Mutation' }, errors: [coded(FORBIDDEN)] }, 'success', 'refused'],
  [{ data: { a: 1 }, errors: [coded(FORBIDDEN, ['a'])] }, 'success', 'partial'],
  [{ data: { a: null, b: null }, errors: [coded(FORBIDDEN, ['a'])] }, 'success', 'partial'],
  [
    { data: { a: null, b: null }, errors: [coded(FORBIDDEN, ['a']), coded(FORBIDDEN, ['b'])] },
    'success',
    'refused',
  ],
  [
    { data: { a: null }, errors: [coded(FORBIDDEN, ['a']), coded(FORBIDDEN, ['a', 'id'])] },
    'success',
    'partial',
  ],
  [
    { data: { a: null }, errors: [coded(FORBIDDEN, ['a']), coded('UNAUTHENTICATED', ['a'])] },
    'success',
    'partial',
  ],
  [{ data: null, errors: [coded(FORBIDDEN, ['a'])] }, 'success', 'refused'],
  [{ data: null, errors: [coded(FORBIDDEN, ['b'])] }, 'success', 'partial'],
  [{ data: null, errors: [coded(FORBIDDEN, ['b'])] }, 'server_error', 'server_error'],
  [{ errors: [coded(FORBIDDEN)] }, 'server_error', 'refused'],
  [{ errors: [coded(FORBIDDEN)] }, 'unauthenticated', 'unauthenticated'],
  [{ errors: [coded('rate-limit-exceeded')] }, 'unauthenticated', 'later'],
  [{ errors: [coded(FORBIDDEN), coded('unexpected')] }, 'refused', 'server_error'],
  [{ errors: [coded('other', undefined, { path: '$.selectionSet.a' })] }, 'refused', 'refused'],
  [{ errors: [coded('other', undefined, { path: '$.selectionSet.b' })] }, 'refused', 'partial'],
  [{ errors: [coded('other')] }, 'refused', 'refused'],
  [{ errors: [coded(FORBIDDEN)] }, 'page', 'page'],
  [{ errors: [coded(FORBIDDEN)] }, 'redirect', 'redirect'],
  [{}, 'success', 'partial'],
  [{}, 'gone', 'gone'],
  [{ data: { a: { id: 7, errors: mistake } }, errors: 'none' }, 'success', 'success'],
  [{ data: { a: { id: 7, userErrors: mistake } } }, 'success', 'partial'],
  [{ data: { a: { errors: 'text', warnings: mistake } } }, 'success', 'success'],
  [{ data: { a: { errors: mistake, ok: false, all: [], clientMutationId: 'x' } } }, 'success', 'refused'],
  [{ data: { a: { errors: mistake }, b: { errors: [] } } }, 'success', 'partial'],
])('GraphQL’s %j, which would be %s, is %s', (json, usual, expected) => {
  const value = { query: 'mutation Other { b } mutation Own { a b }', operationName: 'Own' }
  expect(answerInDialect('graphql', reply(json), { method: 'POST', value }, usual)).toBe(expected)
})

const NO_ROW = { code: 'PGRST116', details: 'The result contains 0 rows' }

test.each([
  ['PATCH', reply(NO_ROW, 406), 'refused', 'gone'],
  ['POST', reply(NO_ROW, 406), 'refused', 'refused'],
  ['PATCH', reply({ ...NO_ROW, details: '10 rows' }, 406), 'refused', 'refused'],
  ['PATCH', reply({ ...NO_ROW, code: '23505' }, 409), 'conflict', 'refused'],
  ['PATCH', reply({ code: '23505' }), 'success', 'success'],
  ['POST', reply({ code: 'PGRST201' }, 300), 'redirect', 'refused'],
  ['POST', reply({}, 409), 'conflict', 'refused'],
  ['DELETE', reply({ code: 'PT404' }, 404), 'gone', 'refused'],
  ['DELETE', reply({}, 404), 'gone', 'later'],
  ['PATCH', reply({}, 404), 'gone', 'gone'],
  ['DELETE', reply({ code: 'PT402' }, 402), 'refused', 'refused'],
  ['DELETE', reply([], 500), 'server_error', 'server_error'],
  ['DELETE', reply([]), 'success', 'gone'],
  ['POST', reply([]), 'success', 'success'],
  ['DELETE', reply(undefined, 204), 'success', 'success'],
  ['PATCH', reply(undefined, 204), 'success', 'no_reply'],
  ['PATCH', reply(undefined, 204, { 'content-range': '0-0/*' }), 'success', 'success'],
])('PostgREST’s answer to a %s, %j, which would be %s, is %s', (method, given, usual, expected) => {
  expect(answerInDialect('postgrest', given, { method }, usual)).toBe(expected)
})

test.each([
  [{}, 'success', 'partial'],
  [{}, 'gone', 'gone'],
  [{ result: {} }, 'success', 'success'],
  [{ error: { json: { code: -32029 }, meta: {} } }, 'refused', 'later'],
])('tRPC’s %j, which would be %s, is %s', (json, usual, expected) => {
  expect(answerInDialect('trpc', reply(json), { method: 'POST' }, usual)).toBe(expected)
})

test.each([
  ['graphql', { data: { a: { id: 1 }, b: { id: 2 } } }, undefined],
  ['graphql', { data: { create_line_item: { order: { id: 1 }, line_Item: { id: 2 } } } }, { id: 2 }],
  ['trpc', { result: { data: { json: 1, id: 2 } } }, { json: 1, id: 2 }],
  ['postgrest', [], null],
  ['postgrest', [1], 1],
  ['postgrest', [1, 2], [1, 2]],
  ['postgrest', 'a', 'a'],
])('the record in %s’s %j is %j', (dialect, json, record) => {
  expect(recordIn(rules[dialect], json)).toEqual(record)
})

test('a read-back asks as the write did, and PostgREST for every column of its schema', () => {
  const [url, accept] = ['https://app.test/a', 'application/json']
  expect(readBackOf(undefined, { url, headers: {} }).headers).toEqual({ accept })
  expect(readBackOf(rules.trpc, { url, headers: { accept: 'text/csv' } }).headers).toEqual({
    accept: 'text/csv',
  })
  const read = (query: string, headers = {}) => readBackOf(rules.postgrest, { url: url + query, headers })
  expect(['', '?select=a,*', '?select=a'].map((query) => read(query).url.slice(url.length)).join(' ')).toBe(
    ' ?select=a,* ?select=a%2C*',
  )
  expect(read('', { 'content-profile': 'shop' }).headers).toEqual({ accept, 'accept-profile': 'shop' })
  expect(wordsInDialect(reply({}, 300, { 'content-range': '*/0' }), {})).toBeUndefined()
})

test('a form’s errors are read twelve levels deep, and only where all are messages', () => {
  const nested = (depth: number) => (depth ? { a: nested(depth - 1) } : 'No.')
  expect([13, 14].map((depth) => fieldErrors(nested(depth))?.slice(-6))).toEqual(['a: No.', undefined])
  expect(fieldErrors({ base: ['One.', { message: 'Two' }], a: [['Three']] })).toBe('One. Two; a.0: Three')
  expect(fieldErrors({ a: ['One.'], b: 7 })).toBeUndefined()
})

test.each([
  [202, { status: 'done' }, undefined, 'running'],
  [202, { status: 'failed' }, undefined, 'failed'],
  [202, { status: 'failed' }, '/notes/7', 'running'],
  [200, { status: 'failed' }, '/notes/7', 'done'],
  [200, { status: 'queued' }, '/v2/jobs/7/', 'running'],
  [200, { status: 'queued' }, '/notes/7/jobs/7', 'running'],
  [200, { done: false }, undefined, 'running'],
  [200, { done: 1 }, undefined, 'unclear'],
  [200, { done: true, error: { code: 1 } }, undefined, 'failed'],
  [200, { state: 'done', error: 7 }, undefined, 'unclear'],
  [200, { state: 'done', errors: [], error: null, note: 'a' }, undefined, 'done'],
])('a task’s %i with %j, redirected to %s, is %s', (status, json, path, state) => {
  const redirect = path && { redirected: true, redirectedTo: `https://app.test${path}` }
  expect(taskStateOf({ ...reply(json, status), ...redirect }, 'https://app.test/jobs/7')).toBe(state)
})

const bytesOf = (text: string) => new TextEncoder().encode(text).buffer
const part = (name: string, rest: string) =>
  `--b\r\nContent-Disposition: form-data; name="${name}"${rest}\r\n`

test.each([
  ['a query', '/a?password=x', 'text', '', 'password'],
  ['an empty field', '/a?password=', 'text', '', undefined],
  ['words', '/a', 'text', 'my password=x', undefined],
  ['a list of fields', '/a', 'json', '[{"id":"password"}]', 'password'],
  ['a label', '/a', 'json', '{"label":"password","id":"a"}', undefined],
  ['a note that looks like GraphQL', '/a', 'json', '{"text":"password: \\"x\\""}', undefined],
  ['a mutation', '/a', 'text', 'mutation { a(password: "x") }', 'password'],
  ['64 KiB of bytes', '/a', 'bytes', bytesOf('pin=1&'.padEnd(2 ** 16, 'x')), 'pin'],
  ['a larger file', '/a', 'bytes', bytesOf('pin=1&'.padEnd(2 ** 16 + 1, 'x')), undefined],
  ['a multipart form', '/a', 'multipart', bytesOf(part('a', '\r\n\r\n"') + part('pin', '\r\n\r\n1')), 'pin'],
  [
    'its empty field',
    '/a',
    'multipart',
    bytesOf(part('pin', '\r\n\r\n') + part('a', '\r\n\r\n1')),
    undefined,
  ],
  ['its file', '/a', 'multipart', bytesOf(part('pin', '; filename="pin"\r\n\r\n1')), undefined],
  ['its JSON', '/a', 'multipart', bytesOf(part('a', '\r\n\r\n{"pin":1}')), 'pin'],
])('the secret in %s', (_, url, format, body, name) => {
  expect(secretFieldIn(url, format, body)).toBe(name)
})

test('a header is a secret by its name or its value, and proves a user only if it is theirs', () => {
  const headers = { 'x-a': 'Bearer a', 'x-csrf': 'a', 'x-key': 'a', 'idempotency-key': 'a', 'x-author': 'a' }
  expect(
    Object.entries(headers)
      .map(([name, value]) => +isSecretHeader(name, value, []))
      .join(''),
  ).toBe('11100')
  const proofs = [{ authorization: '' }, { accept: 'a' }, { 'x-api-key': 'a' }, { accept: 'a', cookie: 'a' }]
  expect(proofs.map(provesUser)).toEqual([false, false, false, true])
  expect([isSecretField('name', true), isSecretField('code', true), isSecretField('code', false)]).toEqual([
    false,
    true,
    false,
  ])
})
