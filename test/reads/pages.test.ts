import { readList } from 'holdpost'
import { liveReadList } from 'holdpost/live'
import { describe, expect, test } from 'vitest'
import { answer, cut, landedOn, MINUTE, SECOND } from '../outbox/memory-rig.js'
import { deviceFor } from '../outbox/rig.js'
import { idOf, ids, jobs, jobsRig, watch, write } from './rig.js'

const onPage = (number, front) => (request) => (request.url.includes(`page=${number}`) ? front() : undefined)

test.each([
  [undefined, [1, 2], true],
  [2, [1, 2, 3, 4], true],
  [3, [1, 2, 3, 4, 5], false],
  [Infinity, [1, 2, 3, 4, 5], false],
])(
  'pages: %s gives its rows, the total and whether more follow, offline too',
  async (pages, rows, hasMore) => {
    const { outbox, device, newReads } = jobsRig()
    const read = await readList(outbox, jobs('', { pages }))
    expect([ids(read), read.hasMore, read.json.count]).toEqual([rows, hasMore, 5])
    expect(newReads()).toHaveLength(Math.ceil(rows.length / 2))
    device.setOnline(false)
    const kept = await readList(device.open(), jobs('', { pages }))
    expect([ids(kept), kept.hasMore, kept.json, kept.source]).toEqual([rows, hasMore, read.json, 'device'])
  },
)

test('a row that shifts to the next page shows once, with its later value', async () => {
  const { outbox, api } = jobsRig()
  api.front = onPage(2, () => {
    api.set(0, {})
    api.set(2, { title: 'Later' })
  })
  const read = await readList(outbox, jobs('', { pages: 2 }))
  expect([ids(read), read.rows[1].value.title]).toEqual([[1, 2, 3], 'Later'])
})

test.each([
  ['a dead link', cut],
  ['a 500', () => answer(500)],
  ['a 404, as when rows were deleted meanwhile', () => answer(404)],
])('when a later page meets %s, the last whole read stays', async (_, front) => {
  const { outbox, api } = jobsRig()
  await readList(outbox, jobs('', { pages: 3 }))
  api.table.delete(1)
  api.front = onPage(2, front)
  const read = await readList(outbox, jobs('', { pages: 3 }))
  expect([ids(read), read.source]).toEqual([[1, 2, 3, 4, 5], 'device'])
  expect(read.error.message).toContain('/jobs?page=2 could not be read')
})

test('a read of one page leaves all that were kept for offline', async () => {
  const { outbox, device, api } = jobsRig()
  await readList(outbox, jobs('', { pages: Infinity }))
  api.set(1, { title: 'Newer' })
  await readList(outbox, jobs())
  device.setOnline(false)
  expect((await readList(outbox, jobs())).rows.map(({ value }) => value.title)).toEqual(['Newer', 'Job 2'])
  expect(ids(await readList(outbox, jobs('', { pages: Infinity })))).toEqual([1, 2, 3, 4, 5])
})

describe('the next page’s URL', () => {
  async function requestedAfter(next, options = {}, land = (response) => response) {
    const requested = []
    const server = ({ url }) => {
      requested.push(url.replace('#holdpost', ''))
      const isFirst = requested.length === 1
      const response = Response.json({ next: isFirst ? next : null, results: [{ id: requested.length }] })
      return isFirst ? land(response) : response
    }
    const outbox = deviceFor(server, options, { baseUrl: 'https://app.test:8443/' }).open()
    const { error } = await readList(outbox, jobs('', { url: '/api/jobs/?who=ann', pages: 2 }))
    return error?.message ?? requested[1]
  }

  test.each([
    ['?page=2', 'https://app.test:8443/api/jobs/?page=2'],
    ['page/2', 'https://app.test:8443/api/jobs/page/2'],
    ['/api/more?cursor=a%2Bb%3D', 'https://app.test:8443/api/more?cursor=a%2Bb%3D'],
    ['http://app.test:8443/api/jobs/?page=2', 'https://app.test:8443/api/jobs/?page=2'],
    ['http://app.test/api/jobs/?page=2', 'https://app.test:8443/api/jobs/?page=2'],
    ['https://app.test/api/jobs/?page=2', 'https://app.test:8443/api/jobs/?page=2'],
  ])('%s leads to %s', async (next, url) => {
    expect(await requestedAfter(next)).toBe(url)
  })

  test('is relative to where a redirect led', async () => {
    const land = (response) => landedOn('https://app.test:8443/v2/jobs/', response)
    expect(await requestedAfter('?page=2', {}, land)).toBe('https://app.test:8443/v2/jobs/?page=2')
  })

  test('is on another origin only if that is listed', async () => {
    const next = 'https://other.test/jobs?page=2'
    expect(await requestedAfter(next)).toContain("add origins: ['https://other.test']")
    expect(await requestedAfter(next, { origins: ['https://other.test'] })).toBe(next)
  })
})

describe('bad input names its cause, and the last good rows stay', () => {
  const page = (results, next) => Response.json({ results, next })
  let count = 0
  test.each([
    [
      'a nextOf that loops',
      () => page([{ id: 9 }], '?page=2'),
      /nextOf gave .*page=2, which was read already/,
    ],
    [
      'a nextOf that never ends',
      () => page([], `?page=${++count}`),
      /nextOf gave .* 20 pages with no new row/,
    ],
    [
      'an origin that is not listed',
      () => page([], 'http://backend:8000/jobs'),
      /nextOf gave http:\/\/backend:8000.*not listed/,
    ],
    ['a page number for a URL', () => page([], 2), /nextOf gave 2, not the next page's URL/],
    ['an item with no id', () => page([{ id: 9 }, { pk: 8 }]), /idOf gave undefined for item 1/],
    ['an item that is null', () => page([null]), /idOf failed/],
    ['an answer without the items', () => Response.json({}), /not an array. See the itemsOf option/],
    ['an answer of null', () => Response.json(null), /itemsOf failed/],
  ])('%s', async (_, front, message) => {
    const { outbox, api, server, elapse } = jobsRig()
    const list = jobs('', { pages: Infinity })
    const live = watch(liveReadList(outbox, list))
    await elapse(SECOND)
    api.front = front
    await live.get().refresh()
    for (const read of [live.get(), await readList(outbox, list)]) {
      expect([ids(read), read.source]).toEqual([[1, 2, 3, 4, 5], 'device'])
      expect(read.error.message).toMatch(message)
    }
    expect(server.requests.filter(({ origin }) => origin !== 'http://localhost')).toEqual([])
  })

  test.each([
    [{ pages: 0 }, 'pages is 0'],
    [{ pages: 1.5 }, 'pages is 1.5'],
    [{ pages: '2' }, "pages is '2'"],
    [{ pages: 2, nextOf: undefined }, 'pages needs nextOf'],
    [{ nextOf: 'next' }, 'nextOf must be a function'],
    [{ where: { who: 'ann' } }, 'where must be a function'],
    [{ url: undefined, load: () => [] }, 'nextOf needs url'],
  ])('the option %o is refused', async (options, message) => {
    await expect(readList(jobsRig().outbox, jobs('', options))).rejects.toThrow(message)
  })
})

describe('loadMore', () => {
  async function liveRig(list = jobs()) {
    const rig = jobsRig()
    const live = watch(liveReadList(rig.outbox, list))
    await rig.elapse(SECOND)
    rig.newReads()
    const slowly = () => new Promise((resolve) => rig.device.clock.after(SECOND, () => resolve(undefined)))
    return { ...rig, live, slowly }
  }

  test('reads one page, keeps the rows that were there, and does nothing at the end', async () => {
    const { live, newReads } = await liveRig()
    const [first] = live.get().rows
    await live.get().loadMore()
    expect([ids(live.get()), live.get().hasMore, newReads()]).toEqual([[1, 2, 3, 4], true, ['/jobs?page=2']])
    for (const _ of [1, 2]) await live.get().loadMore()
    expect([ids(live.get()), live.get().hasMore, newReads()]).toEqual([
      [1, 2, 3, 4, 5],
      false,
      ['/jobs?page=3'],
    ])
    expect(live.get().rows[0]).toBe(first)
  })

  test('adds one page for a double click, and says that it is under way', async () => {
    const { live, api, elapse, newReads, slowly } = await liveRig()
    api.front = slowly
    live.get().loadMore()
    await elapse(100)
    live.get().loadMore()
    expect([ids(live.get()), live.get().loadingMore]).toEqual([[1, 2], true])
    await elapse(MINUTE)
    expect([ids(live.get()), live.get().loadingMore, newReads()]).toEqual([
      [1, 2, 3, 4],
      false,
      ['/jobs?page=2'],
    ])
  })

  test('is followed by refreshes of all its pages, and the list never shrinks', async () => {
    const { outbox, device, live, api, elapse, commit } = await liveRig()
    await live.get().loadMore()
    live.seen.length = 0
    api.table.delete(1)
    await live.get().refresh()
    expect(ids(live.get())).toEqual([2, 3, 4, 5])
    api.set(6, {})
    await commit(write('PATCH', 4, { title: 'Saved' }))
    for (const tab of [outbox, device.open()]) await readList(tab, jobs())
    await elapse(SECOND)
    expect(live.get().rows[2].value.title).toBe('Saved')
    expect(new Set(live.seen.map(({ rows }) => rows.length))).toEqual(new Set([4]))
  })

  test('during a refresh waits for it', async () => {
    const { live, api, elapse, slowly } = await liveRig()
    api.front = slowly
    api.table.delete(1)
    live.get().refresh()
    await elapse(100)
    live.get().loadMore()
    await elapse(MINUTE)
    expect(ids(live.get())).toEqual([2, 3, 4, 5])
  })

  test('just after a delete skips no row', async () => {
    const { outbox, live } = await liveRig()
    await outbox.settled((await outbox.submit(write('DELETE', 1))).operationId)
    await live.get().loadMore()
    expect(ids(live.get())).toEqual([2, 3, 4, 5])
  })

  test('offline says so, keeps the rows, and works later', async () => {
    const { device, live, elapse } = await liveRig()
    device.setOnline(false)
    await live.get().loadMore()
    expect(live.get()).toMatchObject({ hasMore: true, loadingMore: false, error: { code: 'read_failed' } })
    expect(ids(live.get())).toEqual([1, 2])
    device.setOnline(true)
    await elapse(MINUTE)
    await live.get().loadMore()
    expect([ids(live.get()), live.get().error]).toEqual([[1, 2, 3, 4], undefined])
  })

  test('offline shows the pages that an earlier visit kept', async () => {
    const { device, live: earlier, elapse } = await liveRig()
    await earlier.get().loadMore()
    earlier.stop()
    device.setOnline(false)
    const live = watch(liveReadList(device.open(), jobs()))
    await elapse(SECOND)
    expect(ids(live.get())).toEqual([1, 2])
    await live.get().loadMore()
    expect([ids(live.get()), live.get().source]).toEqual([[1, 2, 3, 4], 'device'])
  })

  test.each([
    ['', (live) => live.get().loadMore()],
    [' by the pages option', (live) => live.update(jobs('', { pages: 2 }))],
  ])('never goes back to an earlier visit’s rows while the server answers%s', async (_, more) => {
    const { outbox, live, api, elapse, slowly } = await liveRig()
    await readList(outbox, jobs('', { pages: 2 }))
    api.table.delete(1)
    await live.get().refresh()
    api.front = slowly
    live.seen.length = 0
    more(live)
    await elapse(100)
    await outbox.draft('job/2').set({ title: 'Typed meanwhile' })
    await elapse(MINUTE)
    expect([...new Set(live.seen.map((read) => ids(read).join()))]).toEqual(['2,3', '2,3,4,5'])
  })

  test('shows the next page of the kept read at once, while the server is silent', async () => {
    const { device, live: earlier, api, elapse, slowly } = await liveRig()
    await earlier.get().loadMore()
    earlier.stop()
    api.front = slowly
    const live = watch(liveReadList(device.open(), jobs()))
    await elapse(100)
    live.get().loadMore()
    await elapse(100)
    expect([ids(live.get()), live.get().source]).toEqual([[1, 2, 3, 4], 'device'])
  })

  test.each([0, 1])('keeps what another tab has read since, with %i pages added before', async (added) => {
    const { device, live, api, elapse } = await liveRig()
    if (added) await live.get().loadMore()
    api.set(1, { title: 'Newer' })
    const other = watch(liveReadList(device.open(), jobs()))
    await elapse(SECOND)
    await live.get().loadMore()
    await elapse(SECOND)
    expect([live, other].map((list) => list.get().rows[0].value.title)).toEqual(['Newer', 'Newer'])
  })

  test('of a broken page does not stop the earlier pages from being read', async () => {
    const { live, api } = await liveRig()
    api.front = onPage(2, () => answer(500))
    await live.get().loadMore()
    api.table.delete(1)
    await live.get().refresh()
    expect([ids(live.get()), live.get().error]).toEqual([[2, 3], undefined])
  })

  test('is what a larger pages option does too', async () => {
    const { live, elapse, newReads } = await liveRig()
    live.update(jobs('', { pages: 2 }))
    await elapse(SECOND)
    expect([ids(live.get()), newReads()]).toEqual([[1, 2, 3, 4], ['/jobs?page=2']])
  })

  test('that is under way when the filter changes adds nothing to the new list', async () => {
    const { outbox, live, api, elapse, slowly } = await liveRig(jobs('?who=ann'))
    api.front = onPage(2, slowly)
    live.get().loadMore()
    await elapse(100)
    live.stop()
    const next = watch(liveReadList(outbox, jobs('?who=bob')))
    await elapse(MINUTE)
    expect([ids(next.get()), next.get().hasMore]).toEqual([[2, 4], false])
  })
})

test('a list without nextOf has no more', async () => {
  const { outbox } = jobsRig()
  const read = await readList(outbox, { prefix: 'job/', url: '/jobs', idOf, itemsOf: (json) => json.results })
  expect([read.hasMore, read.json.count]).toEqual([false, 5])
})
