import { readEntity, readList } from 'holdpost'
import { liveReadEntity, liveReadList, liveView } from 'holdpost/live'
import { describe, expect, onTestFinished, test } from 'vitest'
import { MINUTE, memoryRig } from '../memory-rig.js'

const entity = { entityId: '/notes/1', url: '/notes/1' }
const list = { prefix: '/notes/', url: '/notes', idOf: ({ id }) => id, revisionOf: () => '"1"' }

function withNote(options = {}) {
  const rig = memoryRig(options)
  rig.seed('/notes/1', {})
  rig.seed('/notes', [{ id: 1 }])
  const save = ({ baseRevision }, body) => rig.send('PUT', '/notes/1', body, { baseRevision })
  return { ...rig, save }
}

describe.each([
  ['readEntity', (outbox) => readEntity(outbox, entity)],
  ['readList', async (outbox) => (await readList(outbox, list)).rows[0]],
  ['view', (outbox) => outbox.view('/notes/1', {}, { revision: '"1"' })],
  ['a read that found nothing', (outbox) => outbox.view('/notes/1', undefined, { revision: null }), true],
])('with %s', (_, read, isNew) => {
  test.each(['online', 'offline'])(
    'two forms, each with its own read, save one record %s and conflict',
    async (link) => {
      const { outbox, server, save, elapse, fate, stored } = withNote()
      if (isNew) server.records.clear()
      const [first, second] = [await read(outbox), await read(outbox)]
      if (link === 'offline') outbox.pause()
      const ids = [await save(first, { first: 1 })]
      await elapse(0)
      ids.push(await save(second, { second: 1 }))
      outbox.resume()
      await elapse(MINUTE)
      expect(await Promise.all(ids.map(fate))).toEqual(['committed', 'conflict'])
      expect(stored('/notes/1')).toEqual({ first: 1 })
    },
  )

  test('one form saves three times on its read', async () => {
    const { outbox, server, save, elapse, stored } = withNote()
    if (isNew) server.records.clear()
    const form = await read(outbox)
    for (const count of [1, 2, 3]) await save(form, { count }).then(() => count === 2 && elapse(MINUTE))
    await elapse(MINUTE)
    expect(stored('/notes/1')).toEqual({ count: 3 })
  })
})

describe.each([
  ['liveReadEntity', (outbox) => liveReadEntity(outbox, entity), (read) => read],
  ['liveReadList', (outbox) => liveReadList(outbox, list), ({ rows }) => rows[0]],
  ['liveView', (outbox) => liveView(outbox, { ...entity, value: {}, revision: '"1"' }), (view) => view],
])('%s', (_, open, viewIn) => {
  test('keeps its token while it shows the same state', async () => {
    const { outbox, elapse } = withNote()
    const live = open(outbox)
    onTestFinished(live.subscribe(() => {}))
    await elapse(0)
    const { baseRevision } = viewIn(live.get())
    await outbox.draft('/notes/1').set('typed')
    await elapse(0)
    expect(baseRevision).toMatch(/^holdpost:/)
    expect(viewIn(live.get())).toMatchObject({ state: 'draft', baseRevision })
  })
})

test('a live read saves again on a content hash that somebody’s undo has brought back', async () => {
  const { outbox, seed, save, elapse, stored } = withNote()
  const live = liveReadEntity(outbox, entity)
  onTestFinished(live.subscribe(() => {}))
  for (const round of [1, 2]) {
    seed('/notes/1', {})
    await live.get().refresh()
    await save(live.get(), { round })
    await elapse(MINUTE)
    expect(stored('/notes/1')).toEqual({ round })
  }
})

test('a revision of null beside data still says that CORS may hide the ETag', async () => {
  const { outbox } = withNote()
  const { baseRevision } = await outbox.view('/notes/1', {}, { revision: null })
  expect(baseRevision).toBeNull()
})

test('a save of a view goes on the data’s revision once the unconditional write that it showed is cancelled', async () => {
  const { outbox, save, writes, elapse } = withNote()
  outbox.pause()
  const shown = await save({}, { first: 1 })
  await save(await readEntity(outbox, entity), { second: 1 })
  await outbox.cancel(shown)
  outbox.resume()
  await elapse(0)
  expect(writes().map(({ headers }) => headers['if-match'])).toEqual(['"1"'])
})

test.each([
  ['PUT', { saved: 1 }],
  ['DELETE', undefined],
])('a save of a view that showed a committed %s outlasts that receipt', async (method, body) => {
  const { outbox, send, save, elapse, fate } = withNote({ ledger: { maxAgeMs: MINUTE } })
  await outbox.settled(await send(method, '/notes/1', body, { baseRevision: '"1"' }))
  const view = await outbox.view('/notes/1', {}, { revision: '"1"' })
  await elapse(2 * MINUTE)
  expect(await outbox.receipts()).toEqual([])
  const id = await save(view, { again: 1 })
  await elapse(0)
  expect(await fate(id)).toBe('committed')
})
