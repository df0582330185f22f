import { viewList } from 'holdpost'
import { expect, test } from 'vitest'
import { restRig, reviewOf } from '../rig.js'

async function family(answer) {
  const rig = await restRig()
  const { outbox, server, device } = rig
  server.onWrite = ({ url }) => (url === '/notes' ? answer() : undefined)
  device.setOnline(false)
  const id = outbox.newId()
  const parent = await outbox.submit({
    entityId: `note/${id}`,
    method: 'POST',
    url: '/notes',
    body: {},
    creates: id,
  })
  const submit = (rest) => outbox.submit({ entityId: 'child', method: 'PUT', url: '/child', ...rest })
  return { ...rig, id, parent: parent.operationId, submit }
}

test('a local id is replaced only where it is a whole value, and in the server’s own type', async () => {
  const { outbox, device, id, submit, writes } = await family(() => Response.json({ id: 42 }))
  await submit({
    url: `/n/${id}/x${id}?a=${id}&b=x${id}`,
    body: { id, ids: [id], text: `see "${id}`, [id]: 1 },
  })
  await submit({ body: new URLSearchParams({ note: id, text: `${id}!` }) })
  const form = new FormData()
  form.set('note', id)
  form.set('file', new File([id], 'id.txt'))
  await submit({ body: form })
  device.setOnline(true)
  await outbox.flush()
  const [, json, fields, multipart] = writes()
  expect(json.url).toBe(`/n/42/x${id}?a=42&b=x${id}`)
  expect(JSON.parse(json.body)).toEqual({ id: 42, ids: [42], text: `see "${id}`, 42: 1 })
  expect(fields.body).toBe(`note=42&text=${id}%21`)
  const parsed = await new Response(multipart.body, { headers: multipart.headers }).formData()
  expect([parsed.get('note'), await parsed.get('file').text()]).toEqual(['42', id])
})

test('both spellings are one lane, one draft and one view', async () => {
  const { outbox, device, id, parent } = await family(
    () => new Response(null, { headers: { location: '/notes/n7' } }),
  )
  await outbox.draft(`note/${id}`).set({ text: 'typed' })
  device.setOnline(true)
  expect(await outbox.settled(parent)).toMatchObject({ entityId: 'note/n7', createdId: 'n7' })
  expect(await outbox.serverId(id)).toBe('n7')
  outbox.pause()
  await outbox.submit({ entityId: `note/${id}`, method: 'PUT', url: `/notes/${id}`, body: { n: 1 } })
  await outbox.submit({ entityId: 'note/n7', method: 'PATCH', url: '/notes/n7', body: { m: 2 } })
  expect((await outbox.list()).map(({ entityId }) => entityId)).toEqual(['note/n7', 'note/n7'])
  expect((await outbox.list())[0].url).toMatch(/\/notes\/n7$/)
  expect((await outbox.draft('note/n7').get()).value).toEqual({ text: 'typed' })
  expect(await outbox.view(`note/${id}`, undefined)).toMatchObject({
    entityId: 'note/n7',
    value: { n: 1, m: 2 },
  })
})

test('a prefix with a local id still finds its rows and drafts once the id is known', async () => {
  const { outbox, device, id, submit } = await family(() => Response.json({ id: 42 }))
  const prefix = `note/${id}/comment/`
  await submit({ entityId: `${prefix}1`, body: { text: 'queued' }, baseRevision: '"9"' })
  await outbox.draft(`${prefix}2`).set('typed')
  device.setOnline(true)
  await outbox.flush()
  expect(await viewList(outbox, { prefix, items: [1], idOf: String })).toMatchObject([
    { entityId: 'note/42/comment/1', value: { text: 'queued' } },
  ])
  expect(await outbox.drafts({ prefix })).toHaveLength(1)
})

test('children wait for a parent in review, say why, and follow once it is mended', async () => {
  const answers = [Response.json({ detail: 'No title' }, { status: 422 }), Response.json({ id: 5 })]
  const { outbox, device, id, parent, submit, writes } = await family(() => answers.shift())
  await submit({ body: { id } })
  await submit({ entityId: 'mail', url: '/mail', dependsOn: parent })
  device.setOnline(true)
  await outbox.flush()
  const waiting = {
    status: 'pending',
    waitingFor: { operationId: parent, explanation: expect.stringContaining('No title') },
  }
  expect((await outbox.list()).slice(1)).toMatchObject([waiting, waiting])
  expect(writes()).toHaveLength(1)
  await outbox.resolve(parent, { body: { title: 'Now' } })
  await outbox.flush()
  expect(await outbox.list()).toEqual([])
  expect(writes().find(({ url }) => url === '/child').body).toBe('{"id":5}')
})

test('children of a parent that is gone are kept for review, unsent', async () => {
  const { outbox, device, id, parent, submit, writes } = await family(() => undefined)
  await submit({ body: { id } })
  expect(await outbox.cancel(parent)).toBe('cancelled')
  device.setOnline(true)
  expect((await reviewOf(outbox)).review).toMatchObject({
    explanation: 'It depends on a change that was cancelled.',
  })
  expect(writes()).toEqual([])
})

test('a dependency that does not exist is refused, and its neighbours are stored', async () => {
  const { outbox, submit } = await family(() => undefined)
  const results = await Promise.allSettled([submit({}), submit({ dependsOn: 'nothing' }), submit({})])
  expect(results.map((result) => result.reason?.code)).toEqual([undefined, 'unknown_operation', undefined])
  expect(await outbox.list({ entityId: 'child' })).toHaveLength(2)
})
