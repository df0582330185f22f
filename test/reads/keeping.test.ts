import { readEntity, readList } from 'holdpost'
import { liveReadEntity, liveReadList } from 'holdpost/live'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { answer, cut, HOUR, MINUTE, SECOND } from '../outbox/memory-rig.js'
import { ids, job, jobs, jobsRig, watch, write } from './rig.js'

const filler = (id, size, deviceOnly = false) => ({
  entityId: `file/${id}`,
  load: () => ({ value: 'x'.repeat(size) }),
  deviceOnly,
})
const fill = async (outbox) => {
  for (let id = 0; id < 6; id++) await readEntity(outbox, filler(id, 500))
}

describe('what is on screen', () => {
  test('is not evicted by other reads, until it leaves', async () => {
    const { outbox, device, elapse } = jobsRig({ maxReadBytes: 2000 })
    const live = watch(liveReadList(outbox, jobs()))
    await elapse(SECOND)
    const kept = async () => ids(await readList(device.open(), jobs('', { deviceOnly: true })))
    await fill(outbox)
    expect([ids(live.get()), await kept()]).toEqual([
      [1, 2],
      [1, 2],
    ])
    live.stop()
    await fill(outbox)
    expect(await kept()).toEqual([])
  })

  test('stays when another tab evicts it, and still shows edits', async () => {
    const { outbox, device, elapse } = jobsRig({ maxReadBytes: 2000 })
    await readList(outbox, jobs())
    device.setOnline(false)
    const live = watch(liveReadList(outbox, jobs()))
    await elapse(SECOND)
    await fill(device.open())
    expect((await readList(device.open(), jobs())).source).toBe('none')
    await outbox.submit(write('DELETE', 1))
    await elapse(SECOND)
    expect([ids(live.get()), live.get().source]).toEqual([[2], 'device'])
  })

  test('may fill the room, and a further read then says that it is not kept', async () => {
    const { outbox, elapse } = jobsRig({ maxReadBytes: 2000 })
    for (const id of [1, 2]) watch(liveReadEntity(outbox, filler(id, 800)))
    await elapse(SECOND)
    expect(await readEntity(outbox, filler(3, 800))).toMatchObject({
      source: 'server',
      error: { code: 'storage_full', message: expect.stringContaining('fills maxReadBytes') },
    })
  })
})

test('a list that has grown too large shows, says so, leaves its earlier copy, and is not read again for that', async () => {
  const { outbox, device, api, elapse, newReads } = jobsRig({ maxReadBytes: 2000 })
  await readList(outbox, jobs())
  api.set(1, { title: 'x'.repeat(3000) })
  newReads()
  const live = watch(liveReadList(outbox, jobs()))
  await elapse(HOUR)
  expect(live.get()).toMatchObject({ source: 'server', error: { code: 'too_large' } })
  expect(live.get().error.message).toMatch(/jobs was read, but is not kept.*half of maxReadBytes/)
  expect([live.get().rows[0].value.title.length, newReads()]).toEqual([3000, ['/jobs']])
  device.setOnline(false)
  expect((await readList(device.open(), jobs())).rows[0].value.title).toBe('Job 1')
})

test('memory holds at most maxReadBytes of the reads that are too large to store', async () => {
  const { outbox } = jobsRig({ maxReadBytes: 2000 })
  for (let id = 0; id < 20; id++) await readEntity(outbox, filler(id, 1100))
  const held = []
  for (let id = 0; id < 20; id++) if ((await readEntity(outbox, filler(id, 0, true))).value) held.push(id)
  expect(held).toEqual([19])
})

test('a live read reads again when the page comes back to the foreground', async () => {
  const page = Object.assign(new EventTarget(), { hidden: false })
  vi.stubGlobal('document', page)
  onTestFinished(() => void vi.unstubAllGlobals())
  const { outbox, api, elapse, newReads } = jobsRig()
  const turn = async (hidden) => {
    Object.assign(page, { hidden }).dispatchEvent(new Event('visibilitychange'))
    await elapse(MINUTE)
    return newReads()
  }
  const live = watch(liveReadList(outbox, jobs()))
  expect(await turn(true)).toEqual(['/jobs'])
  api.table.delete(1)
  expect([await turn(false), ids(live.get())]).toEqual([['/jobs'], [2, 3]])
  live.stop()
  expect(await turn(false)).toEqual([])
})

test.each(['before', 'after'])(
  'a live list that opens %s a create has its row once a replica has',
  async (when) => {
    const { outbox, api, elapse, newReads } = jobsRig({}, 1)
    const open = () => watch(liveReadList(outbox, jobs()))
    const lagging = api.serve({ method: 'GET', url: '/jobs' })
    api.front = ({ isWrite }) => (isWrite ? undefined : lagging.clone())
    let live = when === 'before' && open()
    const id = outbox.newId()
    const create = { entityId: `job/${id}`, method: 'POST', url: '/jobs', body: {}, creates: id }
    await outbox.settled((await outbox.submit(create)).operationId)
    await elapse(SECOND)
    live ||= open()
    await elapse(SECOND)
    newReads()
    api.front = () => undefined
    await elapse(HOUR)
    expect([ids(live.get()), newReads()]).toEqual([[1, 2], ['/jobs']])
  },
)

describe('urlOf', () => {
  const ahead = (rest = {}) => jobs('', { pages: Infinity, urlOf: ({ id }) => `/jobs/${id}`, ...rest })
  const records = (reads) => reads.flatMap((url) => url.match(/^\/jobs\/(\d+)/)?.[1] ?? []).map(Number)
  async function keptIds(outbox, count = 5) {
    const kept = []
    for (let id = 1; id <= count; id++)
      if ((await readEntity(outbox, { ...job(id), deviceOnly: true })).value?.text) kept.push(id)
    return kept
  }
  function aheadRig(...args) {
    const rig = jobsRig(...args)
    /** Reads the list, and gives the records that were read after it. */
    async function readAll(outbox = rig.outbox) {
      rig.newReads()
      await readList(outbox, ahead())
      await rig.elapse(MINUTE)
      return records(rig.newReads())
    }
    return { ...rig, readAll }
  }

  test('keeps each row’s record, and reads again only those whose row has changed', async () => {
    const { outbox, device, api, readAll } = aheadRig()
    expect(await readAll()).toEqual([1, 2, 3, 4, 5])
    expect(await keptIds(device.open())).toEqual([1, 2, 3, 4, 5])
    await readEntity(outbox, job(2))
    api.set(4, { text: 'Newer' })
    expect(await readAll()).toEqual([4])
    expect(await readAll(device.open())).toEqual([2])
    expect((await readEntity(outbox, { ...job(4), deviceOnly: true })).value.text).toBe('Newer')
  })

  test('reads no record again for another list that has other fields of the same revision', async () => {
    const { outbox, elapse, newReads } = aheadRig()
    const revisionOf = ({ version }) => `"${version}"`
    const itemsOf = ({ results }) => results.map((row) => ({ ...row, score: 0.5 }))
    for (const list of [{}, { url: '/jobs?who=ann', itemsOf }, {}]) {
      await readList(outbox, ahead({ revisionOf, ...list }))
      await elapse(MINUTE)
    }
    expect(records(newReads())).toEqual([1, 2, 3, 4, 5])
  })

  test('shows in the row a revision that came between the list and its record', async () => {
    const { outbox, api, elapse } = aheadRig()
    api.front = ({ url }) => void (url === '/jobs/1' && api.set(1, { title: 'Newer' }))
    const live = watch(liveReadList(outbox, ahead({ revisionOf: ({ version }) => `"${version}"` })))
    await elapse(MINUTE)
    expect(live.get().rows[0].value.title).toBe('Newer')
  })

  test('delays neither the list nor a write', async () => {
    const { outbox, device, api, elapse, newReads } = aheadRig()
    api.front = ({ isWrite }) =>
      isWrite ? new Promise((resolve) => device.clock.after(5 * SECOND, () => resolve(undefined))) : undefined
    await outbox.submit(write('PATCH', 1, { title: 'Slow' }))
    await elapse(0)
    expect(ids(await readList(outbox, ahead()))).toHaveLength(5)
    await elapse(SECOND)
    expect(records(newReads())).toEqual([])
    await elapse(MINUTE)
    expect(records(newReads())).toEqual([1, 2, 3, 4, 5])
  })

  test.each([404, 400])('whose URLs give %i removes no row, and asks once', async (status) => {
    const { outbox, api, readAll } = aheadRig()
    api.front = ({ url }) => (url.startsWith('/jobs/') ? answer(status) : undefined)
    expect(await readAll()).toHaveLength(5)
    expect(ids(await readList(outbox, ahead({ deviceOnly: true })))).toHaveLength(5)
    expect(await readAll()).toEqual([])
  })

  test.each([
    ['a dead link', cut],
    ['a 500', () => answer(500)],
  ])('stops after %s, and goes on with the other rows after the next read', async (_, front) => {
    const { outbox, api, readAll } = aheadRig()
    api.front = ({ url }) => (/^\/jobs\/[123]/.test(url) ? front() : undefined)
    expect(await readAll()).toEqual([1, 2, 3])
    await readAll()
    expect(await keptIds(outbox)).toEqual([4, 5])
    api.front = () => undefined
    expect(await readAll()).toEqual([1, 2, 3])
  })

  test('takes the room of old reads, but never the list’s or its own', async () => {
    const { outbox, device, api, readAll } = aheadRig({ maxReadBytes: 4000 }, 12)
    await fill(outbox)
    for (const id of api.table.keys()) api.set(id, { text: 'x'.repeat(700) })
    expect((await readAll()).length).toBeLessThan(8)
    const reloaded = device.open()
    expect(await keptIds(reloaded, 12)).toEqual([1, 2, 3])
    expect(ids(await readList(reloaded, ahead({ deviceOnly: true })))).toHaveLength(12)
  })

  test('passes over records that are too large, and does not read them again', async () => {
    const { outbox, api, readAll } = aheadRig({ maxReadBytes: 4000 })
    for (const id of [1, 2, 3]) api.set(id, { text: 'x'.repeat(2500) })
    await readAll()
    expect([await keptIds(outbox), await readAll()]).toEqual([[4, 5], []])
  })

  test('that throws is named, and the rows stay', async () => {
    const read = await readList(jobsRig().outbox, ahead({ urlOf: ({ links }) => links.self }))
    expect([ids(read).length, read.error.message]).toEqual([5, expect.stringContaining('urlOf failed')])
  })
})
