import fc from 'fast-check'
import { readEntity, readList, viewList } from 'holdpost'
import { liveReadList, liveViewList } from 'holdpost/live'
import { describe, expect, test } from 'vitest'
import { MINUTE, SECOND } from '../outbox/memory-rig.js'
import { idOf, ids, job, jobs, jobsRig, watch, write } from './rig.js'

const isAnns = ({ who }) => who === 'ann'
const mine = (rest = {}) => jobs('?who=ann', { pages: Infinity, where: isAnns, ...rest })
const create = (outbox, body, prefix = 'job/') => {
  const id = outbox.newId()
  return outbox.submit({ entityId: prefix + id, method: 'POST', url: '/jobs', body, creates: id })
}

describe('a write to a record that the list lacks', () => {
  test.each([
    ['its base', async () => ({ baseRevision: '"1"' })],
    ['a read of the record', (outbox) => readEntity(outbox, job(4)).then(() => ({}))],
    ['another list', (outbox) => readList(outbox, jobs('?who=bob')).then(() => ({}))],
  ])('adds no row when %s shows that it exists', async (_, learn) => {
    const { outbox, device } = jobsRig()
    await readList(outbox, jobs())
    const base = await learn(outbox)
    device.setOnline(false)
    await outbox.submit(write('PUT', 4, { title: 'Edited' }, base))
    await create(outbox, { title: 'New' })
    expect(ids(await readList(outbox, jobs()))).toEqual([1, 2, 'new'])
  })

  test('adds none to the app’s own list either, if a kept read has the record', async () => {
    const { outbox } = jobsRig()
    await readList(outbox, jobs('?who=bob'))
    outbox.pause()
    await outbox.submit(write('PUT', 4, { who: 'bob' }))
    await outbox.submit(write('PATCH', 2, { who: 'ann' }))
    const own = async (where) =>
      ids({ rows: await viewList(outbox, { prefix: 'job/', idOf, items: [], where }) })
    expect([await own(undefined), await own(isAnns)]).toEqual([[], [2]])
  })

  test('adds no row of a few fields', async () => {
    const { outbox, device } = jobsRig()
    await readList(outbox, mine())
    device.setOnline(false)
    await outbox.submit(write('PATCH', 4, { who: 'ann' }))
    expect(ids(await readList(outbox, mine()))).toEqual([1, 3, 5])
  })
})

describe('where', () => {
  test('shows a new line item under its own job alone', async () => {
    const { outbox, seed } = jobsRig()
    outbox.pause()
    seed('/lines', [])
    await create(outbox, { job: 1 }, 'line/')
    const linesOf = (id) =>
      readList(outbox, { prefix: 'line/', url: `/lines?job=${id}`, idOf, where: (line) => line.job === id })
    expect([ids(await linesOf(1)), ids(await linesOf(2))]).toEqual([['new'], []])
  })

  test.each([
    ['another list', (outbox) => readList(outbox, jobs('?who=bob'))],
    ['its own read', (outbox) => readEntity(outbox, job(2))],
    [
      'a list rather than a newer summary',
      (outbox) => readList(outbox, jobs('?who=bob')).then(() => readEntity(outbox, job(2, '?fields=who'))),
    ],
  ])('takes a row out, and one in from %s', async (_, read) => {
    const { outbox, device, elapse } = jobsRig()
    await read(outbox)
    const live = watch(liveReadList(outbox, mine()))
    await elapse(SECOND)
    device.setOnline(false)
    await outbox.submit(write('PATCH', 2, { who: 'ann' }))
    const { operationId } = await outbox.submit(write('PATCH', 3, { who: 'bob' }))
    await elapse(SECOND)
    expect(ids(live.get())).toEqual([1, 5, 2])
    expect(live.get().rows[2]).toMatchObject({ value: { title: 'Job 2', who: 'ann' }, state: 'waiting' })
    await outbox.cancel(operationId)
    await elapse(SECOND)
    expect(ids(live.get())).toEqual([1, 3, 5, 2])
  })

  test('leaves an edited row on its later page, and takes in one that the edit moves here', async () => {
    const { outbox, device } = jobsRig()
    for (const id of [4, 5]) await readEntity(outbox, job(id))
    await readList(outbox, mine({ pages: 1 }))
    device.setOnline(false)
    await outbox.submit(write('PATCH', 5, { title: 'Edited' }))
    await outbox.submit(write('PATCH', 4, { who: 'ann' }))
    expect(ids(await readList(outbox, mine({ pages: 1 })))).toEqual([1, 3, 4])
  })

  test('does not judge the rows that the server chose', async () => {
    expect(ids(await readList(jobsRig().outbox, mine({ where: () => false })))).toEqual([1, 3, 5])
  })

  test('still keeps a row out once the receipt is pruned', async () => {
    const { outbox, device, commit } = jobsRig({ ledger: { maxReceipts: 1 } })
    await readList(outbox, mine())
    for (const id of [3, 2, 4]) await commit(write('PATCH', id, { who: 'bob' }))
    expect(await outbox.receipts({ entityId: 'job/3' })).toEqual([])
    device.setOnline(false)
    expect(ids(await readList(outbox, mine()))).toEqual([1, 5])
  })

  test('that throws is named, the rows stay, and the error ends with its cause', async () => {
    const { outbox, elapse } = jobsRig()
    const list = mine({ where: ({ owner }) => owner.name === 'ann' })
    const live = watch(liveReadList(outbox, list))
    outbox.pause()
    const { operationId } = await outbox.submit(write('PATCH', 3, { title: 'Edited' }))
    await elapse(SECOND)
    for (const read of [live.get(), await readList(outbox, list)])
      expect([ids(read), read.error.message]).toEqual([
        [1, 3, 5],
        expect.stringMatching(/^where, for job\/3, failed: /),
      ])
    await expect(
      viewList(outbox, { prefix: 'job/', idOf, items: [{ id: 3 }], where: list.where }),
    ).rejects.toThrow('where, for job/3')
    await outbox.cancel(operationId)
    await elapse(SECOND)
    expect(live.get().error).toBeUndefined()
  })

  test.each([
    [
      'liveReadList',
      (outbox, where) => liveReadList(outbox, jobs('', { where })),
      (where) => jobs('', { where }),
      (read) => read,
    ],
    [
      'liveViewList',
      (outbox, where) => liveViewList(outbox, { prefix: 'job/', idOf, items: [], where }),
      (where) => ({ prefix: 'job/', idOf, items: [], where }),
      (rows) => ({ rows }),
    ],
  ])('that changes is followed by %s', async (_, open, optionsWith, asRead) => {
    const { outbox, elapse } = jobsRig({}, 0)
    outbox.pause()
    await create(outbox, { who: 'bob' })
    const live = watch(open(outbox, isAnns))
    await elapse(SECOND)
    expect(ids(asRead(live.get()))).toEqual([])
    live.update(optionsWith(({ who }) => who === 'bob'))
    await elapse(0)
    expect(ids(asRead(live.get()))).toEqual(['new'])
  })
})

test('a job that was created for someone else leaves a live list once the server has it', async () => {
  const { outbox, device, elapse } = jobsRig()
  const live = watch(liveReadList(outbox, mine({ where: undefined })))
  await elapse(SECOND)
  device.setOnline(false)
  await create(outbox, { who: 'bob' })
  await elapse(SECOND)
  expect(ids(live.get())).toEqual([1, 3, 5, 'new'])
  device.setOnline(true)
  await elapse(SECOND)
  expect([ids(live.get()), outbox.status.pending]).toEqual([[1, 3, 5], 0])
})

describe('a row whose record was read later', () => {
  const versioned = (rest = {}) => jobs('', { revisionOf: ({ version }) => `"${version}"`, ...rest })
  const offline = (outbox, rest = {}) => readList(outbox, versioned({ deviceOnly: true, ...rest }))
  async function changedRig(query = '') {
    const rig = jobsRig()
    await readList(rig.outbox, versioned())
    rig.api.set(1, { title: 'Fail', who: 'eve' })
    await readEntity(rig.outbox, job(1, query))
    const save = async ({ value, baseRevision }) => {
      const { operationId } = await rig.outbox.submit(
        write('PUT', 1, { ...value, done: true }, { baseRevision }),
      )
      await rig.outbox.flush()
      return rig.fate(operationId)
    }
    return { ...rig, save }
  }

  test('follows it in the fields that it has, and can be saved on its revision', async () => {
    const { device, save } = await changedRig()
    const [row] = (await offline(device.open())).rows
    const value = { id: 1, title: 'Fail', who: 'eve', version: 2 }
    expect([row.value, row.item]).toEqual([value, value])
    expect(await save(row)).toBe('committed')
  })

  test('keeps its own revision if that read lacks one of its fields', async () => {
    const { outbox, save } = await changedRig('?fields=title')
    const [row] = (await offline(outbox)).rows
    expect(row.value).toMatchObject({ title: 'Fail', who: 'ann' })
    expect(await save(row)).toBe('conflict')
  })

  test('keeps a field that the record has in another form', async () => {
    const { outbox, api } = await changedRig()
    api.set(1, { who: { name: 'eve' } })
    await readEntity(outbox, job(1))
    expect((await offline(outbox)).rows[0].value).toMatchObject({ title: 'Fail', who: 'ann' })
  })

  test.each([
    ['ids, where the record has objects', [7], [7], [{ id: 7 }], [7]],
    ['no ids yet, where the record has objects', [], [7], [{ id: 7 }], []],
    ['no id yet, where the record has an object', null, 7, { id: 7 }, null],
    ['an id inside an object', { by: 7 }, { by: 7 }, { by: { id: 7 } }, { by: 7 }],
    ['no object yet', null, { id: 7 }, { id: 8 }, { id: 8 }],
    ['other ids', [7], [7], [8, 9], [8, 9]],
    ['an object with other keys', { a: 1 }, {}, { b: 2 }, { b: 2 }],
  ])('stays in the list’s form with %s', async (_, listed, neighbour, inRecord, shown) => {
    const { outbox, api } = jobsRig()
    api.set(1, { tags: listed })
    api.set(2, { tags: neighbour })
    await readList(outbox, versioned())
    api.set(1, { title: 'Fail', tags: inRecord })
    await readEntity(outbox, job(1))
    const { title, tags } = (await offline(outbox)).rows[0].value
    expect([title, tags]).toEqual(['Fail', shown])
  })

  test.each([
    ['the same revision', versioned(), (outbox) => readEntity(outbox, job(1))],
    ['urlOf', jobs('', { urlOf: ({ id }) => job(id).url }), () => {}],
  ])('keeps its excerpt when a read by %s has the whole text', async (_, list, read) => {
    const { outbox, api, elapse } = jobsRig()
    const whole = { ...api.table.get(1), title: 'Job 1, in full' }
    api.front = ({ url }) =>
      url === '/jobs/1' ? Response.json(whole, { headers: { etag: '"1"' } }) : undefined
    const live = watch(liveReadList(outbox, list))
    await elapse(SECOND)
    await read(outbox)
    await elapse(SECOND)
    expect((await readEntity(outbox, { ...job(1), deviceOnly: true })).value).toEqual(whole)
    expect(live.get().rows[0].value.title).toBe('Job 1')
  })

  test('has its writes on top, also one that the later read cannot show', async () => {
    const { outbox, commit } = await changedRig()
    await readList(outbox, versioned())
    await commit(write('PATCH', 1, { who: 'bob' }))
    await readEntity(outbox, job(1, '?fields=title'))
    outbox.pause()
    await outbox.submit(write('PATCH', 1, { title: 'Mine' }))
    expect((await offline(outbox)).rows[0].value).toMatchObject({ title: 'Mine', who: 'bob' })
  })

  test('does not step back when pruning has advanced the list alone', async () => {
    const { outbox, commit } = jobsRig({ ledger: { maxReceipts: 2 } })
    await readList(outbox, jobs())
    await commit(write('PATCH', 2, { title: 'Pruned' }))
    await readEntity(outbox, job(1))
    await commit(write('PATCH', 3, {}))
    await commit(write('PATCH', 1, { title: 'Saved' }))
    expect((await outbox.receipts()).map(({ entityId }) => entityId)).toEqual(['job/3', 'job/1'])
    const { rows } = await readList(outbox, jobs('', { deviceOnly: true }))
    expect(rows.map(({ value }) => value.title)).toEqual(['Saved', 'Pruned'])
  })

  test('goes with the record, in a live list too', async () => {
    const { outbox, api, elapse } = jobsRig()
    const live = watch(liveReadList(outbox, jobs()))
    await elapse(SECOND)
    api.table.delete(1)
    await readEntity(outbox, job(1))
    await elapse(0)
    expect(ids(live.get())).toEqual([2])
  })

  test('follows no read that came before its own page', async () => {
    const { outbox, api, elapse } = jobsRig()
    const live = watch(liveReadList(outbox, jobs()))
    await elapse(SECOND)
    api.set(1, { title: 'Read alone' })
    for (const id of [1, 3]) await readEntity(outbox, job(id))
    api.set(3, { title: 'Listed later' })
    await live.get().loadMore()
    expect(live.get().rows.map(({ value }) => value.title)).toEqual([
      'Read alone',
      'Job 2',
      'Listed later',
      'Job 4',
    ])
  })
})

test('a live list, which works out only some rows again, shows what a new call does', () => {
  const step = fc.record({
    action: fc.constantFrom(
      'patch',
      'put',
      'delete',
      'create',
      'cancel',
      'type',
      'read',
      'change',
      'link',
      'wait',
    ),
    id: fc.integer({ min: 1, max: 6 }),
    who: fc.constantFrom('ann', 'bob'),
  })
  const shown = (rows) => rows.map(({ baseRevision, ...row }) => row)
  return fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 20 }), async (steps) => {
      const { outbox, device, api, elapse } = jobsRig({}, 6)
      await readList(outbox, jobs('?who=bob'))
      const own = {
        prefix: 'job/',
        idOf,
        items: [...api.table.values()],
        where: isAnns,
        fetchedAt: device.clock.now(),
      }
      const [live, view] = [watch(liveReadList(outbox, mine())), watch(liveViewList(outbox, own))]
      let isOnline = true
      for (const [at, { action, id, who }] of steps.entries()) {
        const body = { id, who, title: `Step ${at}` }
        if (action === 'patch' || action === 'put') await outbox.submit(write(action.toUpperCase(), id, body))
        if (action === 'delete') await outbox.submit(write('DELETE', id))
        if (action === 'create') await create(outbox, { who })
        if (action === 'cancel')
          for (const { operationId } of await outbox.list({ limit: 1 })) await outbox.cancel(operationId)
        if (action === 'type')
          await (who === 'ann' ? outbox.draft(`job/${id}`).set(body) : outbox.draft(`job/${id}`).discard())
        if (action === 'change') api.set(id, body)
        if (action === 'read') await readEntity(outbox, job(id))
        if (action === 'link') isOnline = !isOnline
        device.setOnline(isOnline)
        await elapse(action === 'wait' ? MINUTE : 0)
        expect(shown(live.get().rows)).toEqual(
          shown((await readList(outbox, mine({ deviceOnly: true }))).rows),
        )
        expect(shown(view.get())).toEqual(shown(await viewList(outbox, own)))
      }
      await outbox.close()
    }),
    { seed: 24, numRuns: 20 },
  )
})
