/** What a conflict shows of the server's value, and when it goes again without a person. */
import { describe, expect, test, vi } from 'vitest'
import { MINUTE } from '../memory-rig.js'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const BASE = { baseRevision: '"1"', baseValue: { a: 0, b: 0 } }
const stale = (current, etag = '"2"') => json({ current }, 412, etag ? { etag } : {})

/** The first write meets `conflict`, and the GET that may follow meets `read`. */
async function conflictOf({
  conflict,
  read = () => status(405),
  method = 'PUT',
  body = { a: 1, b: 0 },
  ...more
}) {
  const { options, ...write } = more
  const rig = portsRig(options)
  rig.answer = (request) => {
    if (isRead(request)) return request.method === 'GET' ? read() : status(200)
    return rig.writes().length > 1 ? status(200) : conflict
  }
  const tab = rig.open()
  const id = await tab.send(method, '/a', body, { ...BASE, ...write })
  await rig.elapse()
  return { rig, ...tab, id, review: (await tab.listed(id))?.review }
}

describe('theirs', () => {
  const fresh = () => json({ read: 1 }, 200, { etag: '"3"' })

  test.each([
    ['the answer’s own', stale({ told: 1 }), fresh, { told: 1 }, '"2"'],
    ['gone, by the answer', stale(null, null), fresh, null, null],
    ['read, where the answer’s ETag is weak', stale({ told: 1 }, 'W/"2"'), fresh, { read: 1 }, '"3"'],
    ['read, where the answer has no value', stale(undefined), fresh, { read: 1 }, '"3"'],
    [
      'the answer’s, where its URL has no GET',
      stale({ told: 1 }, null),
      () => status(404),
      { told: 1 },
      undefined,
    ],
    ['gone, by a 404', status(412), () => status(404), null, null],
    ['gone, by a 410', status(412), () => status(410), null, null],
    ['unknown, where it may not be read', status(412), () => status(405), undefined, undefined],
    ['text that is no JSON', status(412), () => new Response('words'), 'words', undefined],
    ['unknown, where it is bytes', status(412), () => new Response(Uint8Array.of(255)), undefined, undefined],
  ])('is %s', async (_, conflict, read, theirs, theirsRevision) => {
    const { review } = await conflictOf({ conflict, read })
    expect(review).toMatchObject({
      reason: 'conflict',
      inDoubt: false,
      mine: { a: 1, b: 0 },
      base: BASE.baseValue,
    })
    expect([review.theirs, review.theirsRevision]).toEqual([theirs, theirsRevision])
    expect(review.cause).toBe(theirsRevision === undefined ? 'no_revision' : 'changed')
    expect(review.explanation.includes('shows no ETag')).toBe(theirsRevision === undefined)
  })

  test('stays text for a write of text', async () => {
    const { review } = await conflictOf({ conflict: status(412), read: fresh, body: 'mine' })
    expect(review.theirs).toBe('{"read":1}')
  })

  test.each([
    ['a 409', { conflict: status(409) }],
    ['a write with no condition', { conflict: status(412), baseRevision: undefined }],
  ])('needs no ETag after %s', async (_, given) => {
    expect((await conflictOf(given)).review.cause).toBe('changed')
  })

  test('gives "mine" no condition where the write had none', async () => {
    const { rig, outbox, id } = await conflictOf({ conflict: stale({}), baseRevision: undefined })
    await outbox.settled((await outbox.resolve(id, 'mine')).operationId)
    expect(rig.writes()[1].headers).not.toHaveProperty('if-match')
  })
})

test.each([
  ['application/json', { a: { x: null }, b: 0 }],
  ['application/merge-patch+json', { a: { y: 1 }, b: 0 }],
])('a PATCH of %s is shown as the value that it gives', async (type, mine) => {
  const patch = { method: 'PATCH', body: { a: { x: null } }, headers: { 'content-type': type } }
  const { review } = await conflictOf({
    conflict: stale({ b: 2 }),
    ...patch,
    baseValue: { a: { x: 1, y: 1 }, b: 0 },
  })
  expect(review.mine).toEqual(mine)
})

test('a PATCH without a base is shown on theirs, and a JSON Patch as it is', async () => {
  const patch = { method: 'PATCH', baseValue: undefined }
  expect((await conflictOf({ conflict: stale({ b: 2 }), ...patch, body: { a: 1 } })).review.mine).toEqual({
    a: 1,
    b: 2,
  })
  expect((await conflictOf({ conflict: stale({ b: 2 }), ...patch, body: [1] })).review.mine).toEqual([1])
})

test.each([
  [(note) => ({ note, draft: true }), (note) => ({ note, draft: true })],
  [(note) => [note.a], (note) => note],
])('a draft whose body is %s shows the other sides as %s', async (body, shape) => {
  const rig = portsRig({ onConflict: 'merge' })
  rig.answer = () => stale({ a: 0, b: 2 })
  const { outbox } = rig.open()
  const draft = outbox.draft('a')
  await draft.load({ value: BASE.baseValue, baseRevision: '"1"' })
  await draft.set({ a: 1, b: 0 })
  await draft.submit({ method: 'PUT', url: '/a', body })
  await outbox.flush()
  const [{ review }] = await outbox.list()
  expect([review.base, review.theirs]).toEqual([shape(BASE.baseValue), shape({ a: 0, b: 2 })])
  expect(review.mine).toEqual(body({ a: 1, b: 0 }))
  expect(rig.writes()).toHaveLength(1)
})

describe('a merge', () => {
  const merging = { onConflict: 'merge' }

  test.each([
    ['a POST', { method: 'POST' }],
    ['a DELETE', { method: 'DELETE' }],
    ['a PUT with no base', { baseValue: undefined }],
    ['bytes', { body: Uint8Array.of(255) }],
    ['a JSON Patch', { method: 'PATCH', body: [] }],
    ['a PATCH of what they changed', { method: 'PATCH', body: { b: 1 } }],
    ['a record that is gone', { conflict: stale(null) }],
  ])('is not tried for %s', async (_, given) => {
    const { rig, review } = await conflictOf({ conflict: stale({ a: 0, b: 2 }), ...merging, ...given })
    expect([review.reason, rig.writes().length]).toEqual(['conflict', 1])
  })

  test('sends a PATCH of other fields again, on their revision', async () => {
    const { rig } = await conflictOf({
      conflict: stale({ a: 0, b: 2 }),
      ...merging,
      method: 'PATCH',
      body: { a: 1 },
    })
    expect(rig.writes()[1]).toMatchObject({ body: '{"a":1}', headers: { 'if-match': '"2"' } })
  })

  test('gives up after five lost races', async () => {
    const rig = portsRig(merging)
    rig.answer = () => stale({ a: 0, b: rig.writes().length }, `"r${rig.writes().length}"`)
    const { outbox, send } = rig.open()
    await send('PUT', '/a', { a: 1, b: 0 }, BASE)
    await rig.elapse(MINUTE)
    expect(rig.writes().map(({ body }) => JSON.parse(body).b)).toEqual([0, 1, 2, 3, 4, 5])
    expect(outbox.status.needsReview).toBe(1)
  })

  test('asks mergeText of each text that both changed, and of no other', async () => {
    const mergeText = vi.fn((...sides) => sides.join('+'))
    const { rig } = await conflictOf({
      conflict: stale({ a: 'ta', b: 'tb', c: 'c' }),
      options: { ...merging, mergeText },
      body: { a: 'ma', b: 'mb', c: 'mc' },
      baseValue: { a: 'a', b: 'b', c: 'c' },
    })
    expect(JSON.parse(rig.writes()[1].body)).toEqual({ a: 'a+ma+ta', b: 'b+mb+tb', c: 'mc' })
    expect(mergeText).toHaveBeenCalledTimes(2)
  })
})

test('a revision that a proxy changed goes once more in its plain form, under another key', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? json({}, 200, { etag: `W/"${revision}"` }) : status(412))
  let revision = 1
  const { outbox, send } = rig.open()
  const id = await send('PUT', '/a', { a: 1 }, { baseRevision: 'W/"1"' })
  await outbox.flush()
  const sent = (name) => rig.writes().map(({ headers }) => headers[name])
  expect(sent('if-match')).toEqual(['W/"1"', '"1"'])
  expect(new Set(sent('idempotency-key')).size).toBe(2)
  expect(sent('idempotency-key')[1]).toHaveLength(38)
  revision = 2
  await outbox.resolve(id, 'mine')
  await outbox.flush()
  expect(sent('if-match')).toEqual(['W/"1"', '"1"', '"1"'])
})

test.each([
  [{ a: 1 }, [1, 2]],
  [{ a: 9 }, [1]],
])('after a PUT that got no ETag, the next save finds %j, and %j commit', async (current, expected) => {
  const rig = portsRig()
  rig.answer = () => (rig.writes().length === 2 ? stale(current) : status(204))
  const { outbox } = rig.open()
  const save = (a) =>
    outbox.submit({ entityId: 'a', method: 'PUT', url: '/a', body: { a }, baseRevision: '"1"' })
  outbox.pause()
  await save(1)
  await save(2)
  outbox.resume()
  await rig.elapse()
  const committed = (await outbox.receipts()).filter(({ outcome }) => outcome === 'committed')
  expect(committed.map(({ value }) => value.a)).toEqual(expected)
})
