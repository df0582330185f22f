/** A draft's revisions, clashes and conditions, one step at a time. */
import { describe, expect, test } from 'vitest'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const PUT = { method: 'PUT', url: '/a' }
const POST = { method: 'POST', url: '/a' }

function draftRig(answer = (_) => status(200, { etag: '"2"' })) {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? status(200) : answer(request))
  const { outbox } = rig.open()
  const draft = outbox.draft('a')
  const load = (editor = draft) => editor.load({ value: { a: 0, b: 0 }, baseRevision: '"1"' })
  const conditions = () => rig.writes().map(({ headers }) => headers['if-match'] ?? headers['if-none-match'])
  return { rig, outbox, draft, load, conditions }
}

test('a draft that nothing has set does not exist', async () => {
  const { outbox, draft } = draftRig()
  expect([await draft.get(), await outbox.drafts()]).toEqual([undefined, []])
  for (const call of [() => draft.update({}), () => draft.submit(PUT), () => draft.resolveClash('mine')])
    await expect(call()).rejects.toMatchObject({ code: 'no_draft' })
})

test('a draft names a wrong name, option or body', async () => {
  const { outbox, draft } = draftRig()
  expect(() => outbox.draft('')).toThrow('entityId must be')
  await expect(draft.load({ value: 1, etag: '"1"' })).rejects.toThrow("no option 'etag'")
  await draft.set(1)
  await expect(draft.submit({ ...PUT, entityId: 'b' })).rejects.toThrow("no option 'entityId'")
  await expect(draft.submit({ ...PUT, body: 1 })).rejects.toThrow('must be a function')
  await expect(outbox.view('', 1)).rejects.toThrow('entityId must be')
  await expect(outbox.view('a', 1, { etag: '"1"' })).rejects.toThrow("no option 'etag'")
})

test('the revision rises by one with each change, and an undo makes the draft clean', async () => {
  const { draft, load } = draftRig()
  const steps = [
    load,
    () => draft.set({ a: 1, b: 0 }),
    () => draft.set({ a: 1, b: 0 }),
    () => draft.update({ a: 0 }),
    () => draft.resolveClash('theirs'),
    () => draft.update({ b: 1 }, { ifRevision: 3 }),
    () => draft.discard().then(draft.get),
  ]
  const states = []
  for (const step of steps) states.push(await step())
  expect(states.map(({ revision, dirty }) => `${revision}${dirty ? '*' : ''}`).join(' ')).toBe(
    '1 2* 2* 3 3 4* 6',
  )
  expect(states.at(-1).value).toEqual({ a: 0, b: 0 })
})

test.each([
  [{ a: 1 }, [2], [2]],
  ['text', { a: 1 }, { a: 1 }],
  [{ a: 1 }, (value) => Object.assign(value, { b: 2 }), { a: 1, b: 2 }],
  [1, () => 0, 0],
])('%j updated by %o is %j', async (value, change, expected) => {
  const { draft } = draftRig()
  await draft.set(value)
  expect((await draft.update(change)).value).toEqual(expected)
})

test('a failed set fails the submit, until a later one is stored, and a failed update does not', async () => {
  const { draft, load } = draftRig()
  await load()
  await expect(draft.update({}, { ifRevision: 9 })).rejects.toMatchObject({ code: 'draft_changed' })
  await draft.submit(PUT)
  await expect(draft.set(() => {})).rejects.toThrow('cannot be stored')
  await expect(draft.update({}, { ifRevision: 9 })).rejects.toThrow()
  await expect(draft.submit(PUT)).rejects.toThrow('cannot be stored')
  await draft.discard()
  await draft.submit(PUT)
})

test.each([
  ['a PUT that never loaded', false, PUT, '*'],
  ['a POST that never loaded', false, POST, undefined],
  ['a POST that loaded', true, POST, '"1"'],
  ['its own If-Match, with no base', false, { ...PUT, headers: { 'if-match': '"7"' } }, '"7"'],
  ['its own If-Match, with a base', true, { ...PUT, headers: { 'if-match': '"7"' } }, '"1"'],
])('%s has the condition it should', async (_, loads, request, condition) => {
  const { outbox, draft, load, conditions } = draftRig()
  if (loads) await load()
  await draft.set({ a: 1 })
  await outbox.settled((await draft.submit(request)).operationId)
  expect(conditions()).toEqual([condition])
})

test('the same value is the same save for two seconds after its receipt, and then a new one', async () => {
  const { rig, outbox, draft } = draftRig()
  const save = async (request = POST) => {
    await draft.set('ping')
    return (await outbox.settled((await draft.submit(request)).operationId)).operationId
  }
  const first = await save()
  await rig.elapse(1999)
  expect(await save()).toBe(first)
  await rig.elapse(1)
  const second = await save()
  expect(new Set([first, second, await save({ ...POST, url: '/b' })]).size).toBe(3)
})

test.each([
  ['committed', () => status(200, { etag: '"2"' }), () => {}, { value: { a: 1, b: 0 }, dirty: false }],
  ['cancelled', () => status(422), (outbox, id) => outbox.cancel(id), { value: { a: 1, b: 0 }, dirty: true }],
  [
    'discarded',
    () => status(422),
    (outbox, id) => outbox.resolve(id, 'theirs'),
    { value: { a: 0, b: 0 }, dirty: false },
  ],
  [
    'given up for theirs',
    () => json({ current: { a: 5 } }, 412, { etag: '"5"' }),
    (outbox, id) => outbox.resolve(id, 'theirs'),
    { value: { a: 5 }, dirty: false, baseRevision: '"5"' },
  ],
  [
    'superseded',
    () => json({ type: 'urn:holdpost:problem:superseded' }, 409),
    () => {},
    { value: { a: 0, b: 0 }, dirty: false },
  ],
])(
  'after its save is %s, a draft shows what it should, and keeps later typing',
  async (_, answer, end, expected) => {
    for (const typesOn of [false, true]) {
      const { outbox, draft, load } = draftRig(answer)
      await load()
      outbox.pause()
      await draft.update({ a: 1 })
      const { operationId } = await draft.submit(PUT)
      if (typesOn) await draft.update({ b: 1 })
      outbox.resume()
      await expect.poll(() => outbox.status.pending + outbox.status.sending).toBe(0)
      await end(outbox, operationId)
      expect(await draft.get()).toMatchObject(typesOn ? { value: { a: 1, b: 1 }, dirty: true } : expected)
    }
  },
)

describe('a clash', () => {
  async function twoEditors() {
    const rig = draftRig()
    const other = rig.rig.open().outbox.draft('a')
    await rig.load()
    await rig.load(other)
    await rig.draft.set('first')
    await other.set('second')
    return { ...rig, other }
  }

  test('says whose text was displaced, and each editor goes on with its own', async () => {
    const { draft, other } = await twoEditors()
    expect(await other.get()).not.toHaveProperty('isFirstClashOwn')
    expect(await draft.set('first, more')).toMatchObject({ value: 'first, more', clashes: ['second'] })
    expect(await other.get()).toMatchObject({ isFirstClashOwn: true, baseRevision: '"1"' })
  })

  test.each([
    ['mine', 'second', 0],
    ['theirs', 'first', 1],
    [{ value: 'both' }, 'both', 1],
  ])('that ends with %j leaves %j', async (choice, value, rise) => {
    const { other } = await twoEditors()
    const { revision } = await other.get()
    expect(await other.resolveClash(choice)).toMatchObject({
      value,
      clashes: [],
      dirty: true,
      revision: revision + rise,
    })
  })

  test.each([
    ['mine', 'typed'],
    [{ value: 'both' }, 'both'],
  ])('with a server’s value that came late, ended with %j, saves over that value', async (choice, body) => {
    const { rig, outbox, draft, load } = draftRig()
    await draft.set('typed')
    await load()
    expect(await load()).toMatchObject({ value: 'typed', clashes: [{ a: 0, b: 0 }] })
    await draft.resolveClash(choice)
    await outbox.settled((await draft.submit(PUT)).operationId)
    expect(rig.writes()).toMatchObject([{ body, headers: { 'if-match': '"1"' } }])
  })

  test.each([
    [PUT, 1, []],
    [POST, 0, [{ a: 0, b: 0 }]],
  ])('with a server’s value, left open at a %j, makes %i reviews', async (request, needsReview, clashes) => {
    const { rig, outbox, draft, load } = draftRig()
    await draft.set('typed')
    await load()
    outbox.pause()
    await draft.submit(request)
    expect(outbox.status.needsReview).toBe(needsReview)
    expect(rig.records('drafts')[0].clashes.map(({ value }) => value)).toEqual(clashes)
  })

  test('ends by itself when the server has the typed value', async () => {
    const { draft, load } = draftRig()
    await draft.set('typed')
    await load()
    expect(await draft.load({ value: 'typed', baseRevision: '"2"' })).toMatchObject({
      clashes: [],
      dirty: false,
    })
  })
})

test.each([
  [-1, 'first'],
  [0, 'second'],
])('a load that began %i ms after the last one gives %j', async (laterMs, value) => {
  const { rig, draft } = draftRig()
  const fetchedAt = rig.clock.now()
  await draft.load({ value: 'first', fetchedAt })
  expect(await draft.load({ value: 'second', readAt: fetchedAt + laterMs })).toMatchObject({ value })
  rig.wallOffsetMs = -5000
  expect(await draft.load({ value: 'set back', fetchedAt: fetchedAt - 5000 })).toMatchObject({
    value: 'set back',
  })
})

test.each([
  ['a PATCH of a record that is unknown', undefined, 'PATCH', { a: 1 }, undefined],
  ['a JSON Patch', { a: 0 }, 'PATCH', [1], { a: 0 }],
  ['a form', { a: 0 }, 'PUT', new URLSearchParams('a=1'), { a: 0 }],
  ['a file', { a: 0 }, 'PUT', Uint8Array.of(255), { a: 0 }],
  ['a POST', { a: 0 }, 'POST', { a: 1 }, { a: 0 }],
  ['a DELETE with a body', { a: 0 }, 'DELETE', { a: 1 }, undefined],
  ['a PATCH', { a: 0, b: { c: 0 } }, 'PATCH', { b: { d: 1 } }, { a: 0, b: { d: 1 } }],
])('a view of %s', async (_, data, method, body, value) => {
  const { outbox } = draftRig()
  outbox.pause()
  await outbox.submit({ entityId: 'a', url: '/a', method, body })
  expect(await outbox.view('a', data)).toMatchObject({ value, state: 'waiting' })
})
