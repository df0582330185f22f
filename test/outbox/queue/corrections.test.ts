/** What the person does next can answer a rejection. */
import { expect, test } from 'vitest'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const PUT = { method: 'PUT', url: '/notes/1' }

/** Its server refuses each body that says "bad". */
async function editor(entityIdOf = (_localId: string) => 'note') {
  const rig = portsRig()
  rig.answer = (request) => {
    if (isRead(request)) return status(204)
    return `${request.body}`.includes('bad')
      ? json({ detail: 'Bad.' }, 422)
      : json({ id: 7 }, 200, { etag: '"9"' })
  }
  const { outbox, send } = rig.open()
  const localId = outbox.newId()
  const entityId = entityIdOf(localId)
  const draft = outbox.draft(entityId)
  const save = async (text: string, request = PUT) => {
    await draft.set({ text })
    return (await draft.submit(request)).operationId
  }
  const wire = async () => {
    outbox.resume()
    await rig.elapse()
    return rig
      .writes()
      .map(({ method, url, body }) => `${method} ${url.slice(16)} ${JSON.parse(body ?? '{}').text}`)
  }
  if (entityId === 'note') await draft.load({ value: { text: 'zero' }, baseRevision: '"1"' })
  return { rig, outbox, send, save, wire, localId, entityId }
}

test.each(['before', 'after'])('a save made %s the rejection takes its place, on its base', async (when) => {
  const { rig, outbox, save, wire } = await editor()
  outbox.pause()
  const bad = await save('bad')
  if (when === 'after') await wire()
  await save(when === 'after' ? 'bad too' : 'skipped')
  await save('good')
  expect((await wire()).at(-1)).toBe('PUT /notes/1 good')
  expect(await wire()).not.toContain('PUT /notes/1 skipped')
  expect(rig.writes().at(-1).headers['if-match']).toBe('"1"')
  expect(await outbox.receipt(bad)).toMatchObject({ outcome: 'replaced', conflictReason: 'Bad.' })
  expect(await outbox.list()).toEqual([])
})

test.each(
  ['before', 'after'].flatMap((when) => [
    [when, { method: 'PUT', url: '/notes/2' }],
    [when, { method: 'POST', url: '/notes/1' }],
  ]),
)('a save %s it with %j leaves it in review', async (when, request) => {
  const { outbox, save, wire } = await editor()
  outbox.pause()
  const bad = await save('bad')
  if (when === 'after') await wire()
  await save('good', request)
  expect(await wire()).toEqual(['PUT /notes/1 bad'])
  expect(await outbox.list({ needsReview: true })).toMatchObject([{ operationId: bad }])
})

test('a write that is no draft’s neither corrects one nor is corrected by one', async () => {
  for (const order of [0, 1]) {
    const { outbox, save, send, wire } = await editor()
    const submit = (text) => send('PUT', PUT.url, { text }, { entityId: 'note', baseRevision: '"1"' })
    const [first, second] = order ? [save, submit] : [submit, save]
    outbox.pause()
    await first('bad')
    await second('good')
    expect(await wire()).toEqual(['PUT /notes/1 bad'])
  }
})

test('a conflict is not answered by the next save', async () => {
  const { rig, outbox, save, wire } = await editor()
  rig.answer = () => json({ current: { text: 'theirs' } }, 412, { etag: '"2"' })
  await save('one')
  await wire()
  await save('two')
  expect(await wire()).toEqual(['PUT /notes/1 one'])
  expect(await outbox.list()).toHaveLength(2)
})

test.each(['PUT', 'POST'])('a %s of a new record corrects its rejected create', async (method) => {
  const { outbox, save, wire, localId } = await editor((id) => `note/${id}`)
  const create = { method: 'POST', url: '/notes', creates: localId }
  await save('bad', create)
  await wire()
  await save('good', method === 'PUT' ? { method, url: `/notes/${localId}` } : create)
  expect(await wire()).toEqual(['POST /notes bad', 'POST /notes good'])
  expect(await outbox.serverId(localId)).toBe(7)
})

test('a correction waits for what either save depends on, but for a parent that failed', async () => {
  const { outbox, save, send, wire } = await editor()
  const parents = [await send('PUT', '/a', { text: 'bad' }), await send('PUT', '/b', { text: 'bad' })]
  await wire()
  await save('one', { ...PUT, dependsOn: parents[0] })
  await outbox.resolve(parents[0], 'theirs')
  await wire()
  expect(await outbox.list({ entityId: 'note' })).toMatchObject([{ review: { cause: 'parent_failed' } }])
  await save('two', { ...PUT, dependsOn: parents[1] })
  await wire()
  expect(await outbox.list({ entityId: 'note' })).toMatchObject([
    { status: 'pending', dependsOn: [parents[1]] },
  ])
  await outbox.resolve(parents[1], { body: { text: 'mended' } })
  expect((await wire()).slice(2)).toEqual(['PUT /b mended', 'PUT /notes/1 two'])
})

test.each([
  ['before', '', 0],
  ['after', '/?force=1', 0],
  ['after', '/photo', 3],
])(
  'a DELETE %s a create is refused, of the record’s URL + "%s", leaves %i writes',
  async (when, rest, left) => {
    const { outbox, send, wire, localId, entityId } = await editor((id) => `note/${id}`)
    outbox.pause()
    await send('POST', '/notes', { text: 'bad' }, { entityId, creates: localId })
    if (when === 'after') await wire()
    await send('PUT', `/notes/${localId}`, { text: 'good' }, { entityId })
    await send('DELETE', `/notes/${localId}${rest}`, undefined, { entityId })
    expect(await wire()).toEqual(['POST /notes bad'])
    expect(await outbox.list()).toHaveLength(left)
    expect((await outbox.receipts()).map(({ outcome }) => outcome)).toEqual(
      Array(3 - left).fill('superseded'),
    )
  },
)

test('"mine" after a failed parent keeps the parents that may still commit', async () => {
  const { outbox, send, wire } = await editor()
  const dependsOn = [await send('PUT', '/a', { text: 'bad' }), await send('PUT', '/b', { text: 'bad' })]
  const child = await send('PUT', '/c', { text: 'child' }, { dependsOn })
  await wire()
  await outbox.cancel(dependsOn[0])
  await wire()
  await outbox.resolve(child, 'mine')
  expect(await wire()).toHaveLength(2)
  expect(await outbox.list({ entityId: '/c' })).toMatchObject([
    { status: 'pending', dependsOn: [dependsOn[1]] },
  ])
})

test('a lane and a draft that move to the server’s id join those that are there', async () => {
  const { outbox, send, save, wire, localId, entityId } = await editor((id) => `note/${id}`)
  outbox.pause()
  await save('made', { method: 'POST', url: '/notes', creates: localId })
  await send('PUT', '/notes/7', { text: 'bad' }, { entityId: 'note/7' })
  await send('PUT', `/notes/${localId}`, { text: 'moved' }, { entityId })
  await outbox.draft(entityId).set({ text: 'typed here' })
  await outbox.draft('note/7').set({ text: 'typed there' })
  await wire()
  expect(await outbox.draft('note/7').get()).toMatchObject({
    value: { text: 'typed here' },
    clashes: [{ text: 'typed there' }],
  })
  const [refused, moved] = await outbox.list({ entityId })
  expect([refused.status, moved.entityId, outbox.status.pending]).toEqual(['needs_review', 'note/7', 1])
  await outbox.resolve(refused.operationId, 'theirs')
  expect((await wire()).at(-1)).toBe('PUT /notes/7 moved')
})

test.each([
  ['PUT', 412, '"9"'],
  ['PATCH', 422, '"9"'],
  ['PATCH', 412, '"1"'],
])('after "mine" on a %s that got %i, the save behind it goes on %s', async (method, code, revision) => {
  const { rig, outbox, send, wire } = await editor()
  rig.answer = () =>
    rig.writes().length > 1 ? status(200, { etag: '"9"' }) : json({ current: {} }, code, { etag: '"5"' })
  outbox.pause()
  const first = await send(method, '/a', { text: 'one' }, { baseRevision: '"1"' })
  await send('PATCH', '/a', { text: 'two' }, { baseRevision: '"1"' })
  await wire()
  await outbox.resolve(first, 'mine')
  await wire()
  expect(rig.writes()[2].headers['if-match']).toBe(revision)
})
