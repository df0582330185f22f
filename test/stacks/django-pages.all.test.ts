import { expect, test } from 'vitest'
import { startDjango } from './rig/backends.js'
import { shareDevices } from './rig/device.js'

const startDevice = shareDevices()

/** Notes 1 to 7, of which 2 is Bob's and the others are Ann's. */
async function start(kind: string) {
  const device = await startDevice({
    lapse: 403,
    firstEtag: '"1"',
    start: (folder) => startDjango(folder, 'paged_views'),
  })
  const { tab } = device
  for (const id of [1, 2, 3, 4, 5, 6, 7])
    await device.plainRequest('POST', '/api/notes', { title: `Note ${id}`, text: id === 2 ? 'bob' : 'ann' })
  const openList = () =>
    tab.evaluate((kind) => {
      window.options = {
        prefix: 'note/',
        url: `/api/${kind}?text=ann`,
        idOf: (note) => note.id,
        itemsOf: (json) => json.results ?? json,
        nextOf: ({ json, headers }) =>
          kind === 'link' ? headers.link?.match(/<([^>]*)>;\s*rel="next"/)?.[1] : json.next,
        where: (note) => note.text === 'ann',
        urlOf: (note) => `/api/notes/${note.id}`,
      }
      window.list = liveReadList(outbox, options)
      list.subscribe(() => {})
    }, kind)
  const shown = () =>
    tab.evaluate(() => {
      const { rows, hasMore, source, json } = list.get()
      return { ids: rows.map(({ id }) => Number(id)), hasMore, source, count: json?.count }
    })
  await openList()
  return {
    ...device,
    openList,
    shows: (expected) => expect.poll(shown).toMatchObject(expected),
    loadMore: () => tab.evaluate(() => Promise.all([list.get().loadMore(), list.get().loadMore()])),
    refresh: () => tab.evaluate(() => list.get().refresh()),
  }
}

test.each(['page', 'offset', 'cursor', 'link'])(
  'a filtered list by %s grows, follows the server, and works offline with its records',
  async (kind) => {
    const { tab, link, shows, loadMore, refresh, openApp, openList, plainRequest, submit, outcomes } =
      await start(kind)
    await shows({ ids: [1, 3], hasMore: true, source: 'server' })
    if (kind === 'page' || kind === 'offset') await shows({ count: 6 })

    // A row enters page 1, so that where pages go by number, note 3 comes again on page 2.
    await plainRequest('PATCH', '/api/notes/2', { text: 'ann' })
    await loadMore()
    await shows({ ids: kind === 'cursor' ? [1, 3, 4, 5] : [1, 3, 4], hasMore: true })
    await refresh()
    await shows({ ids: [1, 2, 3, 4] })
    for (const _ of [1, 2]) await loadMore()
    await shows({ ids: [1, 2, 3, 4, 5, 6, 7], hasMore: false })
    const keptTitle = () =>
      tab.evaluate(async () => {
        const kept = await readEntity(outbox, { entityId: 'note/7', url: '/api/notes/7', deviceOnly: true })
        return kept.value?.title
      })
    await expect.poll(keptTitle).toBe('Note 7')

    link.set({ offline: true })
    await openApp()
    await openList()
    await shows({ ids: [1, 2], hasMore: true, source: 'device' })
    await loadMore()
    const id = await submit({
      entityId: 'note/3',
      method: 'PATCH',
      url: '/api/notes/3',
      body: { text: 'bob' },
    })
    await shows({ ids: [1, 2, 4], source: 'device' })
    expect(await keptTitle()).toBe('Note 7')

    link.heal()
    await tab.evaluate(() => outbox.flush())
    expect(await outcomes([id])).toEqual(['committed'])
    await shows({ ids: [1, 2, 4, 5], source: 'server' })
  },
)

test('neither a page that has gone nor a lapsed session takes the rows away', async () => {
  const { tab, database, shows, loadMore, refresh, plainRequest, signInAgain } = await start('page')
  const error = () => tab.evaluate(() => list.get().error?.message)
  await shows({ ids: [1, 3], hasMore: true })
  for (const id of [4, 5, 6, 7]) await plainRequest('PATCH', `/api/notes/${id}`, { text: 'bob' })
  const failure = await tab.evaluate(() =>
    list
      .get()
      .loadMore()
      .then(() => list.get().error.message),
  )
  expect(failure).toMatch(/page=2.* could not be read: 404, Invalid page/)
  await shows({ ids: [1, 3], hasMore: false, source: 'server' })

  database.endSessions()
  await refresh()
  await shows({ ids: [1, 3], source: 'device' })
  expect(await error()).toContain('403')
  await signInAgain()
  await loadMore()
  await refresh()
  await shows({ ids: [1, 3], source: 'server' })
})
