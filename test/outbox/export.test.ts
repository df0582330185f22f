import { exportQueue } from 'holdpost'
import { expect, test } from 'vitest'
import { memoryRig } from './memory-rig.js'

const SECRET = 'hunter2'
const formWith = (fields) => {
  const form = new FormData()
  for (const name in fields) form.set(name, fields[name])
  return form
}

test.each([
  ['JSON', '/vault', { note: 'kept', user: { newPassword: SECRET } }, true],
  ['a code at a sign-in', '/verify', { note: 'kept', code: SECRET }, true],
  ['a list of fields', '/a', { note: 'kept', fields: [{ id: 'password', value: SECRET }] }, true],
  ['a form', '/a', new URLSearchParams({ note: 'kept', 'user[password]': `a ${SECRET}` }), true],
  ['JSON in a form', '/a', new URLSearchParams({ note: 'kept', data: `{"pin":"${SECRET}"}` }), true],
  ['a query', `/a?note=kept&access_token=${SECRET}`, {}, true],
  ['a signed URL in a body', '/a', { photo: `https://cdn.test/kept?X-Amz-Signature=${SECRET}` }, true],
  [
    'a GraphQL variable',
    '/a',
    { query: 'mutation kept($p: S) { a(password: $p) }', variables: { p: SECRET } },
    true,
  ],
  ['a GraphQL argument', '/a', { note: 'kept', query: `mutation { a(password: "${SECRET}") }` }, true],
  ['XML', '/a', `<a><password>${SECRET}</password></a>`, false],
  ['a multipart form', '/login', formWith({ photo: new Blob(['x']), password: SECRET }), false],
])('a secret in %s is blanked in the queue, a review and a receipt', async (_, url, body, keepsRest) => {
  const { outbox, device, send, nextWrites, writes } = memoryRig()
  nextWrites(
    () => Response.json({ access: SECRET }),
    () => Response.json({ password: SECRET }, { status: 422 }),
  )
  for (let sent = 0; sent < 2; sent++) await send('POST', url, body, { entityId: 'a' })
  await outbox.flush()
  device.setOnline(false)
  const waiting = await send('POST', url, body, { entityId: 'b' })

  const text = await exportQueue(outbox)
  const { operations, receipts } = JSON.parse(text)
  expect([operations.map(({ status }) => status), receipts.length]).toEqual([['needs_review', 'pending'], 1])
  expect(text).not.toContain(SECRET)
  expect(text).not.toContain('base64')
  expect(operations[1].payloadHash).toBe('[secret]')
  expect(JSON.stringify(operations[1]).includes('kept')).toBe(keepsRest)

  device.setOnline(true)
  await outbox.settled(waiting)
  expect(JSON.stringify(writes().at(-1))).toContain(SECRET)
})

test('a draft and a response lose their secrets, and keep the rest', async () => {
  const { outbox, send, nextWrites } = memoryRig()
  const headers = { location: `/keys/1?token=${SECRET}` }
  nextWrites(() => Response.json({ id: 1, apiKey: SECRET, link: `eyJa.${SECRET}.c` }, { headers }))
  await outbox.settled(await send('POST', '/keys', { name: 'Kiosk' }))
  await outbox.draft('profile').set({ name: 'Ann', password: SECRET })
  const text = await exportQueue(outbox)
  expect(text).not.toContain(SECRET)
  expect(JSON.parse(text)).toMatchObject({
    drafts: [{ value: { name: 'Ann', password: '[secret]' } }],
    receipts: [{ value: { name: 'Kiosk' }, response: { json: { id: 1, apiKey: '[secret]' } } }],
  })
})

test('ordinary work is exported as it was written', async () => {
  const { outbox, device, send } = memoryRig()
  device.setOnline(false)
  const body = '{ "id": 9007199254740993, "code": "402118", "mapPin": "red", "text": "My password is lost" }'
  await send('POST', '/jobs?code=7', body, { headers: { 'content-type': 'application/json' } })
  const [{ url, payloadHash }] = await outbox.list()
  expect(JSON.parse(await exportQueue(outbox)).operations).toMatchObject([{ url, body, payloadHash }])
})

test('the base64 of a file is not read as a form with a secret', async () => {
  const { outbox, device, send } = memoryRig()
  device.setOnline(false)
  const [short, long] = ['/pwd/w==', `${'AAAA'.repeat(100)}/pwd/w==`]
  await send('PUT', '/files/1', new Uint8Array(Buffer.from(short, 'base64')))
  await send('PUT', '/files/2', { photo: `data:image/png;base64,${long}` })
  expect(JSON.parse(await exportQueue(outbox)).operations).toMatchObject([
    { body: { base64: short } },
    { body: expect.stringContaining(long) },
  ])
})

test.each([
  ['quotes the secret that was sent', { password: SECRET }, { detail: `${SECRET} is too short` }],
  ['names a secret field', {}, { apiKey: [SECRET] }],
])('a refusal that %s is blanked, also for the write behind it', async (_, body, refusal) => {
  const { outbox, send, nextWrites } = memoryRig()
  nextWrites(() => Response.json(refusal, { status: 422 }))
  await send('POST', '/a', body)
  await send('POST', '/a', {})
  await outbox.flush()
  expect(JSON.stringify((await outbox.list())[1])).toContain(SECRET)
  expect(await exportQueue(outbox)).not.toContain(SECRET)
})
