/** What is submitted or edited is what goes on the wire. */
import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const formOf = (fields) => {
  const form = new FormData()
  for (const [name, value] of Object.entries(fields)) form.append(name, value)
  return form
}
const textOf = ({ body }) => new Response(body).text()
const fieldsOf = async ({ body, headers }) => [...(await new Response(body, { headers }).formData())]

async function sent(body, more = {}, options = {}) {
  const rig = portsRig(options)
  const { outbox, send } = rig.open()
  const receipt = await outbox.settled(await send('POST', '/a', body, more))
  return { ...rig.writes()[0], receipt }
}

test.each([
  [{ a: 1 }, 'application/json', '{"a":1}', { a: 1 }],
  [0, 'application/json', '0', 0],
  ['text', 'text/plain;charset=UTF-8', 'text', 'text'],
  [new URLSearchParams('a=1'), 'application/x-www-form-urlencoded;charset=UTF-8', 'a=1', 'a=1'],
  [new Blob(['[1]'], { type: 'application/json' }), 'application/json', '[1]', [1]],
  [new Blob(['png'], { type: 'image/png' }), 'image/png', 'png', undefined],
  [new Blob(['raw']), undefined, 'raw', undefined],
  [new TextEncoder().encode('bytes'), undefined, 'bytes', undefined],
  [new TextEncoder().encode('\uFEFFa').buffer, undefined, 'a', undefined],
  [null, undefined, '', undefined],
])('%o goes as %s', async (body, type, text, value) => {
  const request = await sent(body)
  expect(request.headers['content-type']).toBe(type)
  expect(await textOf(request)).toBe(text)
  expect(request.receipt.value).toEqual(value)
})

test('only JSON asks for JSON, and the app’s own headers win', async () => {
  expect((await sent({})).headers.accept).toBe('application/json')
  expect((await sent('text')).headers).not.toHaveProperty('accept')
  const headers = { accept: 'text/csv', 'content-type': 'application/ld+json', 'idempotency-key': 'own' }
  expect((await sent({}, { headers })).headers).toEqual(headers)
  expect((await sent(new Blob([]))).body).toBeUndefined()
})

test('a form keeps its names, its line breaks and its files’ types', async () => {
  const files = { png: new File(['p'], 'a"b.png', { type: 'image/png' }), raw: new File(['r'], 'raw') }
  const request = await sent(formOf({ 'a\nb': 'one\ntwo', ...files }))
  const text = await textOf(request)
  expect(text).toContain('name="a%0D%0Ab"\r\n\r\none\r\ntwo\r\n')
  expect(text).toContain('filename="a%22b.png"\r\nContent-Type: image/png\r\n\r\np\r\n')
  expect(text).toContain('filename="raw"\r\nContent-Type: application/octet-stream\r\n\r\nr\r\n')
})

test.each([
  [{ headers: { 'if-match': '"1"' } }, { 'if-match': '"1"' }],
  [{ headers: { 'if-match': '"1"' }, baseRevision: '"2"' }, { 'if-match': '"2"' }],
  [{ headers: { 'if-none-match': '*' } }, { 'if-none-match': '*' }],
  [{ headers: { 'if-none-match': '*' }, baseRevision: '"2"' }, { 'if-match': '"2"' }],
  [{ headers: { 'if-none-match': '"3"' } }, { 'if-none-match': '"3"' }],
  [{ baseRevision: null }, { 'if-none-match': '*' }],
  [{}, {}],
])('%j has the condition %j', async (more, condition) => {
  const { 'idempotency-key': _, ...headers } = (await sent(undefined, more)).headers
  expect(headers).toEqual(condition)
})

test('the key is the id, quoted or bare, and goes elsewhere only where keys are honoured', async () => {
  const quoted = await sent({})
  expect(quoted.headers['idempotency-key']).toBe(`"${quoted.receipt.operationId}"`)
  const bare = await sent({}, {}, { bareKey: true })
  expect(bare.headers['idempotency-key']).toBe(bare.receipt.operationId)
  const url = 'http://other.test/a#part'
  const elsewhere = await sent({}, { url }, { credentials: 'include' })
  expect(elsewhere).toMatchObject({ url: 'http://other.test/a', credentials: undefined, confidential: false })
  expect(elsewhere.headers).not.toHaveProperty('idempotency-key')
  const listed = { origins: ['http://other.test'], idempotencyWindowMs: 1e6, credentials: 'include' }
  expect(await sent({}, { url }, { ...listed, headers: () => ({ authorization: 'a' }) })).toMatchObject({
    headers: { 'idempotency-key': expect.any(String), authorization: 'a' },
    credentials: 'include',
    confidential: true,
  })
})

test('a header in storeHeaders is stored, in any case of letters', async () => {
  const { headers } = await sent({}, { headers: { 'x-api-key': 'public' } }, { storeHeaders: ['X-Api-Key'] })
  expect(headers['x-api-key']).toBe('public')
})

test('a queued write tells its size, its hash and its labels', async () => {
  const rig = portsRig({ version: 3 })
  const { outbox, send } = rig.open()
  outbox.pause()
  const sha = (data) => createHash('sha256').update(data).digest('hex')
  const expiresAt = rig.clock.now() + 5
  await send('PUT', '/a', 'é', { meta: { a: 1 }, expiresAt: new Date(expiresAt) })
  await send('PUT', '/a', new Uint8Array([255]))
  await send('DELETE', '/a')
  const [text, bytes, none] = await outbox.list()
  expect(text).toMatchObject({ size: 2, payloadHash: sha('PUT http://localhost/a\né'), expiresAt })
  expect(text).toMatchObject({ version: 3, meta: { a: 1 }, retryCount: 0, nextAttemptAt: rig.clock.now() })
  expect(text).toMatchObject({ stuck: false, mayHaveBeenSent: false, cancelling: false, progress: undefined })
  expect(text).not.toHaveProperty('body')
  expect(bytes.expiresAt).toBeUndefined()
  expect(bytes).toMatchObject({ size: 1, payloadHash: sha(`PUT http://localhost/a\n${sha(Buffer.of(255))}`) })
  expect(none).toMatchObject({ size: 0, payloadHash: sha('DELETE http://localhost/a\n'), review: undefined })
})

test('files are read one after another, and text waits for none to be read', async () => {
  const { outbox, send } = portsRig().open()
  outbox.pause()
  const storedAtRead = []
  const file = (type) =>
    Object.assign(new Blob(['x'], { type }), {
      async arrayBuffer() {
        storedAtRead.push([type, outbox.status.pending])
        return new ArrayBuffer(1)
      },
    })
  await Promise.all(['image/png', 'image/gif', 'text/plain'].map((type) => send('POST', '/a', file(type))))
  expect(storedAtRead.sort()).toEqual([
    ['image/gif', 1],
    ['image/png', 0],
    ['text/plain', 0],
  ])
})

describe('an edit in a review', () => {
  async function edited(body, edit, more = {}) {
    const rig = portsRig()
    rig.answer = () => status(rig.writes().length > 1 ? 204 : 422)
    const { outbox, send } = rig.open()
    const id = await send('POST', '/a', body, more)
    await outbox.flush()
    await outbox.settled((await outbox.resolve(id, edit)).operationId)
    return rig.writes()[1]
  }
  const urlEncoded = () => new URLSearchParams('a=1')
  const multipart = () => formOf({ a: '1' })

  test.each([urlEncoded, multipart])('keeps a form a form: %o', async (make) => {
    const request = await edited(make(), { body: { a: [1, 2], b: null, c: 'x' } })
    expect(request.headers['content-type']).toContain(make === multipart ? 'multipart' : 'urlencoded')
    expect(`${await fieldsOf(request)}`).toBe('a,1,a,2,c,x')
  })

  test('may put a file in a multipart form', async () => {
    const [[, file]] = await fieldsOf(await edited(multipart(), { body: { a: new Blob(['new']) } }))
    expect(await file.text()).toBe('new')
  })

  test.each([
    [urlEncoded(), { a: new Blob([]) }, 'body.a is [object Blob]'],
    [multipart(), { a: {} }, 'body.a is [object Object]'],
    [urlEncoded(), [1], 'its content type cannot hold'],
    ['text', { a: 1 }, 'its content type cannot hold'],
  ])('of %o cannot be %o', async (body, edit, words) => {
    await expect(edited(body, { body: edit })).rejects.toThrow(words)
  })

  const OWN_FORM = 'application/x-www-form-urlencoded'
  test.each([
    [{}, urlEncoded(), undefined, `${OWN_FORM};charset=UTF-8`],
    [urlEncoded(), urlEncoded(), OWN_FORM, OWN_FORM],
    ['a', new Blob(['b'], { type: 'image/png' }), 'image/gif', 'image/png'],
    ['a', new Blob(['b']), 'image/gif', 'image/gif'],
    [{}, [1], 'application/ld+json', 'application/ld+json'],
    [undefined, { a: 1 }, undefined, 'application/json'],
  ])('from %o to %o turns the type %s into %s', async (body, edit, type, expected) => {
    const { headers } = await edited(body, { body: edit }, { headers: type && { 'content-type': type } })
    expect(headers['content-type']).toBe(expected)
  })

  test('of the URL keeps the body, and drops the app’s own key', async () => {
    const request = await edited({ a: 1 }, { url: '/b' }, { headers: { 'idempotency-key': 'own' } })
    expect(request).toMatchObject({ url: 'http://localhost/b', body: '{"a":1}' })
    expect(request.headers['idempotency-key']).not.toBe('own')
  })
})

test('local ids are replaced in each kind of body, and never in a file or in plain text', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? status(204) : json({ id: 'a/b' }))
  const { outbox, send } = rig.open()
  const id = outbox.newId()
  await send('POST', '/parents', {}, { creates: id })
  const bodies = [
    new URLSearchParams({ id }),
    `"${id}"`,
    new TextEncoder().encode(`--b\r\nname="a"\r\n\r\n${id}\r\n--b`),
    formOf({ id, longer: `${id}x`, operations: `{"id":"${id}"}`, file: new Blob([id]) }),
  ]
  for (const body of bodies) await send('POST', `/children/${id}`, body)
  await outbox.flush()
  const [, form, text, bytes, multi] = rig.writes()
  expect(form).toMatchObject({ url: 'http://localhost/children/a%2Fb', body: 'id=a%2Fb' })
  expect(text.body).toBe(`"${id}"`)
  expect(await textOf(bytes)).toContain(id)
  const fields = Object.fromEntries(await fieldsOf(multi))
  expect(fields).toMatchObject({ id: 'a/b', longer: `${id}x`, operations: '{"id":"a/b"}' })
  expect(await fields.file.text()).toBe(id)
  expect((await outbox.receipts({ entityId: `/children/${id}` }))[0]).toMatchObject({ value: 'id=a%2Fb' })
})

describe('coalescing', () => {
  test.each([
    ['two plain saves', {}, {}, 1],
    ['a chain', { baseRevision: '"1"' }, { baseRevision: '"1"' }, 1],
    ['only the first asks', {}, { coalesce: false }, 2],
    ['only the second asks', { coalesce: false }, {}, 2],
    ['another URL', {}, { url: '/b' }, 2],
    ['only the first has a base', { baseRevision: '"1"' }, {}, 2],
    ['only the second has a base', {}, { baseRevision: '"1"' }, 2],
    ['the first creates', { creates: `local-${crypto.randomUUID()}` }, {}, 2],
    ['the second creates', {}, { creates: `local-${crypto.randomUUID()}` }, 2],
  ])('%s', async (_, first, second, count) => {
    const { outbox, send } = portsRig().open()
    outbox.pause()
    await send('PUT', '/a', 1, { coalesce: true, ...first })
    await send('PUT', '/a', 2, { coalesce: true, ...second })
    expect(await outbox.list()).toHaveLength(count)
  })
})
