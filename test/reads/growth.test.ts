import { liveReadList, liveViewList } from 'holdpost/live'
import { expect, onTestFinished, test, vi } from 'vitest'
import * as view from '../../src/core/view.js'
import { countingRig, expectFlat, putNote, times } from '../outbox/growth/rig.js'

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
