import { defineMutation, readEntity, viewList } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { answer, cut, DAY, loseReply, MINUTE, memoryRig } from '../memory-rig.js'

const entity = { entityId: '/notes/1', url: '/notes/1' }
const put = { method: 'PUT', url: '/notes/1' }
const pin = ({ send }, baseRevision?) => send('PATCH', '/notes/1', { pinned: true }, { baseRevision })

test.each([
  ['with a revision', { revision: '"3"' }],
  ['without one', {}],
])("undated data %s hides no later edit behind this device's patch", async (_, read) => {
  const { outbox, device, seed, send } = memoryRig()
  seed('/notes/1', { title: 'old' })
  await outbox.settled(await send('PATCH', '/notes/1', { title: 'mine' }, { baseRevision: '"1"' }))
  expect((await device.open().view('/notes/1', { title: 'theirs' }, read)).value).toEqual({ title: 'theirs' })
})

test('data without a revision leaves the base of a save to the app', async () => {
  const rig = memoryRig()
  rig.outbox.pause()
  await pin(rig, '"1"')
  expect(await rig.outbox.view('/notes/1', {})).toMatchObject({
    value: { pinned: true },
    baseRevision: undefined,
  })
})

describe.each([
  [
    'submit',
    (outbox, { value, baseRevision }) =>
      outbox.submit({ ...entity, ...put, body: { ...value, text: 'mine' }, baseRevision }),
  ],
  [
    'a draft',
    async (outbox, view) => {
      const draft = outbox.draft(entity.entityId)
      await draft.load(view)
      await draft.update({ text: 'mine' })
      return draft.submit(put)
    },
  ],
])('a save by %s', (_, save) => {
  /** The patch gets no answer, and somebody else saves revision 3. */
  async function behindPatch(attempt, isReadFirst: boolean) {
    const rig = memoryRig({ idempotencyWindowMs: DAY })
    const { outbox, seed, nextWrites, elapse } = rig
    seed('/notes/1', { title: 'old' })
    if (isReadFirst) await readEntity(outbox, entity)
    nextWrites(attempt)
    const patch = await pin(rig, '"1"')
    await elapse(0)
    outbox.pause()
    seed('/notes/1', { title: 'theirs' }, 3)
    const read = await readEntity(outbox, entity)
    const { operationId } = await save(outbox, read)
    outbox.resume()
    await elapse(MINUTE)
    return { ...rig, patch, operationId, shown: read.value }
  }

  test('of earlier data, which stood in while a patch was in doubt, overwrites nothing', async () => {
    const { shown, fate, operationId, stored } = await behindPatch(loseReply, true)
    expect([shown, await fate(operationId)]).toEqual([{ title: 'old', pinned: true }, 'conflict'])
    expect(stored('/notes/1')).toEqual({ title: 'theirs' })
  })

  test('of a first read does not make a patch again that somebody has undone', async () => {
    const { stored } = await behindPatch(loseReply, false)
    expect(stored('/notes/1')).toEqual({ title: 'theirs', text: 'mine' })
  })

  test('goes on the revision that was read if the patch has no effect', async () => {
    const { outbox, elapse, fate, patch, operationId } = await behindPatch(cut, false)
    await outbox.resolve(patch, 'theirs')
    await elapse(0)
    expect(await fate(operationId)).toBe('committed')
  })

  test.each([
    ['on the state shown', '"1"', 1, 'committed'],
    ['on a later revision', '"2"', 2, 'conflict'],
    ['with no condition', undefined, 2, 'conflict'],
  ])('of a view with a patch %s', async (_, condition, revision, outcome) => {
    const rig = memoryRig()
    const { outbox, seed, elapse, fate } = rig
    seed('/notes/1', { title: 'server' }, revision)
    outbox.pause()
    await pin(rig, condition)
    const { operationId } = await save(outbox, await outbox.view('/notes/1', {}, { revision: '"1"' }))
    outbox.resume()
    await elapse(MINUTE)
    expect(await fate(operationId)).toBe(outcome)
  })
})

describe('while a patch is in doubt', () => {
  async function inDoubt(before: (outbox) => Promise<unknown>) {
    const rig = memoryRig({ idempotencyWindowMs: DAY })
    await before(rig.outbox)
    rig.onWrites(cut)
    await pin(rig)
    await rig.elapse(0)
    return rig
  }

  test('the app’s summary does not stand in for its whole record', async () => {
    const { outbox } = await inDoubt((outbox) => outbox.view('/notes/1', { title: 'a' }))
    expect((await outbox.view('/notes/1', { title: 'a', text: 'long' })).value).toHaveProperty('text', 'long')
  })

  test('the data that stands in outlasts any number of newer reads', async () => {
    const { outbox } = await inDoubt((outbox) => outbox.view('/notes/1', { views: 0 }))
    for (let views = 1; views <= 10; views++)
      expect((await outbox.view('/notes/1', { views })).value).toEqual({ views: 0, pinned: true })
  })

  test('a row stands in for itself, and not for the rest of another list', async () => {
    const rows = async (outbox, ids, title) =>
      (
        await viewList(outbox, {
          prefix: '/notes/',
          items: ids.map((id) => ({ id, title })),
          idOf: ({ id }) => id,
        })
      ).map(({ value }) => value)
    const { outbox } = await inDoubt((outbox) =>
      rows(outbox, [1, 2], 'old').then(() => rows(outbox, [4], 'old')),
    )
    expect(await rows(outbox, [3, 1], 'new')).toEqual([
      { id: 3, title: 'new' },
      { id: 1, title: 'old', pinned: true },
    ])
  })

  test('a draft does not step back from it, however often it loads', async () => {
    const { outbox } = await inDoubt((outbox) => outbox.draft('/notes/1').load({ value: { views: 1 } }))
    const draft = outbox.draft('/notes/1')
    for (const views of [2, 3]) await draft.load({ value: { views } })
    expect((await draft.get()).value).toEqual({ views: 1, pinned: true })
  })

  test('new data shows once the patch is stuck', async () => {
    const { outbox, onWrites, elapse } = await inDoubt((outbox) => outbox.view('/notes/1', { views: 1 }))
    const views = async () => (await outbox.view('/notes/1', { views: 2 })).value.views
    onWrites(() => answer(500))
    expect(await views()).toBe(1)
    await elapse(10 * MINUTE)
    expect([outbox.status.stuck, await views()]).toEqual([1, 2])
  })
})

test('a draft that loads a view applies no "+1" of that view again, and every later one', async () => {
  const { outbox } = memoryRig()
  const like = defineMutation(outbox, {
    name: 'like',
    entityId: () => 'post',
    request: () => ({ method: 'POST', url: '/likes' }),
    optimistic: (likes: number) => likes + 1,
  })
  outbox.pause()
  await like({})
  const view = await outbox.view('post', 5, { revision: '"1"' })
  await like({})
  expect((await outbox.draft('post').load(view)).value).toBe(7)
})

test('a merge drops nothing of a save that its view never showed, though a patch on that save was in it', async () => {
  const { outbox, device, seed, send, elapse, stored } = memoryRig({ onConflict: 'merge' })
  const old = { title: 'old' }
  const onOld = { baseRevision: '"1"', baseValue: old }
  seed('/notes/1', { ...old, theirs: true }, 2)
  await send('PUT', '/notes/1', { ...old, first: true }, onOld)
  await elapse(2 * MINUTE)
  outbox.pause()
  const patch = await send('PATCH', '/notes/1', { pinned: true }, onOld)
  const other = device.open()
  const { value, baseRevision } = await other.view('/notes/1', old, { revision: '"1"' })
  await other.submit({ ...entity, ...put, body: { ...value, text: 'mine' }, baseRevision, baseValue: value })
  await outbox.cancel(patch)
  outbox.resume()
  await elapse(MINUTE)
  expect(stored('/notes/1')).toMatchObject({ theirs: true, first: true, text: 'mine' })
})
