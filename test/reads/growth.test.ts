import { liveReadList, liveViewList } from 'holdpost/live'
import { expect, onTestFinished, test, vi } from 'vitest'
import * as view from '../../src/core/view.js'
import { countingRig, expectFlat, putNote, times } from '../outbox/growth/rig.js'
import { MINUTE, SECOND } from '../outbox/memory-rig.js'
import { job, jobs, jobsRig, watch, write } from './rig.js'

vi.mock('../../src/testing/memory/store.js', async (real) =>
  (await import('../outbox/growth/counting-store.js')).countingStore(await real()),
)
vi.mock('../../src/core/view.js', { spy: true })

const lists = [
  ['liveViewList', (outbox, shape, items) => liveViewList(outbox, { ...shape, items })],
  ['liveReadList', (outbox, shape, items) => liveReadList(outbox, { ...shape, load: () => items })],
]
const costs = ['bytes read', 'items looked at', 'rows made']

test.each(lists.flatMap(([name, open]) => costs.map((cost) => [name, cost, open])))(
  'a write beside a longer %s costs no more %s',
  (_, cost, open) =>
    expectFlat(async (count) => {
      const { outbox, costOf, elapse } = countingRig()
      const idOf = vi.fn(({ id }) => id)
      const items = times(count, (id) => ({ id, text: 'listed' }))
      const live = open(outbox, { prefix: 'note/', idOf }, items)
      onTestFinished(live.subscribe(() => {}))
      outbox.pause()
      await elapse(0)
      vi.clearAllMocks()
      const { bytesRead } = await costOf(() => outbox.submit(putNote(7)))
      expect((live.get().rows ?? live.get())[7].value.text).toBe('saved')
      const counts = [bytesRead, 1 + idOf.mock.calls.length, vi.mocked(view.syncState).mock.calls.length]
      return counts[costs.indexOf(cost)]
    }),
)

test('a write beside a list makes no more rows for the records that urlOf has kept', async () => {
  const rowsMade = async (count) => {
    const { outbox, elapse, newReads } = jobsRig({}, count)
    const live = watch(liveReadList(outbox, jobs('', { pages: Infinity, urlOf: ({ id }) => job(id).url })))
    await elapse(MINUTE)
    expect(newReads()).toContain(job(count).url)
    outbox.pause()
    vi.clearAllMocks()
    await outbox.submit(write('PATCH', 2, { title: 'Saved' }))
    await elapse(SECOND)
    expect(live.get().rows[1].value.title).toBe('Saved')
    return vi.mocked(view.syncState).mock.calls.length
  }
  expect(await rowsMade(20)).toBe(await rowsMade(4))
})

test('a live list is not worked out again for each record that urlOf keeps', async () => {
  const projections = async (count) => {
    const { outbox, elapse, newReads } = jobsRig({}, count)
    vi.clearAllMocks()
    watch(liveReadList(outbox, jobs('', { pages: Infinity, urlOf: ({ id }) => job(id).url })))
    await elapse(MINUTE)
    expect(newReads()).toContain(job(count).url)
    return vi.mocked(view.project).mock.calls.filter(([snapshot]) => snapshot.prefix).length
  }
  expect(await projections(20)).toBe(await projections(4))
})
