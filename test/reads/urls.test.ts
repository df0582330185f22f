import { readEntity, readList } from 'holdpost'
import { liveReadList } from 'holdpost/live'
import { describe, expect, test } from 'vitest'
import { answer, SECOND } from '../outbox/memory-rig.js'
import { idOf, ids, job, jobs, jobsRig, watch, write } from './rig.js'

test('a summary that another URL gave erases no text', async () => {
  const { outbox, device, api } = jobsRig()
  await readEntity(outbox, job(1))
  await readEntity(outbox, job(1, '?fields=title'))
  device.setOnline(false)
  expect((await readEntity(outbox, job(1, '?fields=title'))).value).toEqual({ title: 'Job 1' })
  const { value, baseRevision } = await readEntity(device.open(), job(1))
  await outbox.submit(write('PUT', 1, { ...value, title: 'Edited' }, { baseRevision }))
  device.setOnline(true)
  await outbox.flush()
  expect(api.table.get(1)).toMatchObject({ title: 'Edited', text: 'Long' })
})

describe('two lists of one answer', () => {
  const column = (name) => ({ prefix: 'job/', url: '/board', idOf, itemsOf: (json) => json[name] })
  const board = { open: [{ id: 1 }], done: [{ id: 2 }, { id: 3 }] }

  test('share the request, and each has its own rows, offline too', async () => {
    const { outbox, device, seed, newReads } = jobsRig()
    seed('/board', board)
    const both = async (from) =>
      (await Promise.all(['open', 'done'].map((name) => readList(from, column(name))))).map(ids)
    expect(await both(outbox)).toEqual([[1], [2, 3]])
    expect(newReads()).toEqual(['/board'])
    device.setOnline(false)
    expect(await both(device.open())).toEqual([[1], [2, 3]])
  })

  test('stay apart while they are live', async () => {
    const { outbox, seed, elapse } = jobsRig()
    seed('/board', board)
    const lists = ['open', 'done'].map((name) => watch(liveReadList(outbox, column(name))))
    await elapse(SECOND)
    seed('/board', { open: [], done: [{ id: 1 }] })
    await lists[0].get().refresh()
    await elapse(SECOND)
    expect(lists.map((list) => ids(list.get()))).toEqual([[], [1]])
  })

  test('show nothing rather than the other’s rows once pruning has advanced them', async () => {
    const { outbox, device, seed, commit } = jobsRig({ ledger: { maxReceipts: 1 } })
    seed('/board', board)
    await readList(outbox, column('open'))
    for (const id of [1, 4, 5]) await commit(write('PATCH', id, { title: 'Saved' }))
    device.setOnline(false)
    expect((await readList(outbox, column('open'))).rows[0].value).toEqual({ id: 1, title: 'Saved' })
    expect(await readList(outbox, column('done'))).toMatchObject({ rows: [], source: 'none' })
  })
})

test('an itemsOf that reverses the answer in place gives the same order offline', async () => {
  const { outbox, device } = jobsRig()
  const list = jobs('', { itemsOf: (json) => json.results.reverse() })
  expect(ids(await readList(outbox, list))).toEqual([2, 1])
  device.setOnline(false)
  expect(ids(await readList(device.open(), list))).toEqual([2, 1])
})

describe('two load functions', () => {
  const loading = (device, id, afterMs, rest = {}) => ({
    prefix: 'job/',
    idOf,
    load: () => new Promise((resolve) => device.clock.after(afterMs, () => resolve([{ id }]))),
    ...rest,
  })

  test('each give their own answer, whichever ends first', async () => {
    const { outbox, device, elapse } = jobsRig()
    const reads = [loading(device, 1, 500), loading(device, 2, 100)].map((list) => readList(outbox, list))
    const records = ['a', 'b'].map((value) =>
      readEntity(outbox, { entityId: 'job/1', load: () => ({ value }) }),
    )
    await elapse(SECOND)
    expect((await Promise.all(reads)).map(ids)).toEqual([[1], [2]])
    expect((await Promise.all(records)).map(({ value }) => value)).toEqual(['a', 'b'])
  })

  test('stay apart while they are live', async () => {
    const { outbox, device, elapse } = jobsRig()
    const lists = [1, 2].map((id) => watch(liveReadList(outbox, loading(device, id, 100 * id))))
    await elapse(SECOND)
    expect(lists.map((list) => ids(list.get()))).toEqual([[1], [2]])
  })

  test('are kept apart by their keys', async () => {
    const { outbox, device } = jobsRig()
    const read = (from, key, deviceOnly) =>
      readEntity(from, { entityId: 'job/1', key, load: () => ({ value: key }), deviceOnly })
    for (const key of ['whole', 'summary']) await read(outbox, key, false)
    expect((await read(device.open(), 'whole', true)).value).toBe('whole')
  })
})

describe('the app’s own refusal', () => {
  async function keptRig(status: number, options = { probe: '/me' }) {
    const rig = jobsRig(options)
    rig.seed('/me', {})
    await readEntity(rig.outbox, job(1))
    await readList(rig.outbox, jobs('', { pages: 3 }))
    await rig.commit(write('PUT', 1, { title: 'Saved' }))
    rig.api.front = ({ url }) => (url.startsWith('/jobs') ? answer(status) : undefined)
    return rig
  }

  test.each([403, 404, 410])('with %i ends a list, with all its pages', async (status) => {
    const { outbox, device } = await keptRig(status)
    const { error, ...read } = await readList(outbox, jobs())
    expect(read).toMatchObject({ rows: [], source: 'none', json: undefined, hasMore: false })
    expect(error.message).toContain(`http://localhost/jobs could not be read: ${status}`)
    device.setOnline(false)
    expect(await readList(device.open(), jobs('', { pages: 3 }))).toMatchObject({ rows: [], source: 'none' })
  })

  test('with 403 ends a record and its row, until it can be read again', async () => {
    const { outbox, device, api } = await keptRig(403)
    const gone = { value: undefined, source: 'none' }
    expect(await readEntity(outbox, job(1))).toMatchObject({ ...gone, error: { cause: { status: 403 } } })
    expect(await readEntity(device.open(), { ...job(1), deviceOnly: true })).toMatchObject(gone)
    expect(ids(await readList(outbox, jobs('', { deviceOnly: true })))).toEqual([2])
    api.front = () => undefined
    expect(await readEntity(outbox, job(1))).toMatchObject({ value: { title: 'Saved' }, source: 'server' })
  })

  test('takes the rows off the screen in every tab', async () => {
    const { outbox, device, elapse } = await keptRig(403)
    const there = watch(liveReadList(device.open(), jobs('', { deviceOnly: true })))
    await elapse(SECOND)
    expect(ids(there.get())).toEqual([1, 2])
    await readList(outbox, jobs())
    await elapse(SECOND)
    expect(there.get()).toMatchObject({ rows: [], source: 'none' })
  })

  test('is not a 403 that may be a lapsed session', async () => {
    const { outbox } = await keptRig(403, {})
    const read = await readList(outbox, jobs())
    expect([ids(read), read.source]).toEqual([[1, 2], 'device'])
    expect(read.error.message).toContain('http://localhost/jobs could not be read: 403')
  })
})
