import { readList, viewList } from 'holdpost'
import { liveReadList, liveViewList } from 'holdpost/live'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { HOUR } from '../memory-rig.js'
import { countingRig, drain, expectFlat, putNote, times } from './rig.js'

vi.mock('../../../src/testing/memory/store.js', async (real) =>
  (await import('./counting-store.js')).countingStore(await real()),
)

const shape = { prefix: 'note/', idOf: ({ id }) => id }
const revisionOf = ({ revision }) => revision
const items = times(20, (id) => ({ id, text: 'listed', revision: '"listed"' }))
const load = () => items
const texts = (rows) => rows.map(({ value }) => value.text)

/** A ledger whose receipts are an hour old. */
async function withReceipts(count: number) {
  const rig = countingRig()
  await drain(
    rig.outbox,
    times(count, (at) => putNote(at % 40)),
  )
  await rig.elapse(HOUR)
  return rig
}

describe.each([
  ['viewList', (outbox) => viewList(outbox, { ...shape, items })],
  [
    'viewList with revisions',
    (outbox, fetchedAt) => viewList(outbox, { ...shape, items, revisionOf, fetchedAt }),
  ],
  [
    'readList',
    async (outbox) => (await readList(outbox, { ...shape, load, revisionOf, deviceOnly: true })).rows,
  ],
])('%s', (_, rowsOf) => {
  test('reads no old receipt, and shows the new one', () =>
    expectFlat(async (count) => {
      const { outbox, device, costOf } = await withReceipts(count)
      const fetchedAt = device.clock.now()
      await readList(outbox, { ...shape, load, revisionOf })
      await rowsOf(outbox, fetchedAt)
      await drain(outbox, [putNote(0)])
      const { read } = await costOf(async () =>
        expect(texts(await rowsOf(outbox, fetchedAt))).toEqual(['saved', ...times(19, () => 'listed')]),
      )
      return read
    }))

  test('reads no clean draft, and tells the dirty one', () =>
    expectFlat(async (count) => {
      const { outbox, costOf } = countingRig()
      await readList(outbox, { ...shape, load, revisionOf })
      await Promise.all(times(count, (id) => outbox.draft(`note/${id}`).load({ value: { id } })))
      await outbox.draft('note/3').update({ text: 'x'.repeat(count * 100) })
      const { bytesRead } = await costOf(async () =>
        expect((await rowsOf(outbox, undefined)).filter(({ state }) => state === 'draft')).toMatchObject([
          { id: '3' },
        ]),
      )
      return bytesRead
    }))
})

test('a read from the server reads no old receipt', () =>
  expectFlat(async (count) => {
    const { outbox, costOf } = await withReceipts(count)
    return (await costOf(() => readList(outbox, { ...shape, load, revisionOf }))).read
  }))

test('a list does not pay for the new receipts of other lists', () =>
  expectFlat(async (count) => {
    const { outbox, costOf } = countingRig()
    await drain(outbox, [putNote(0), ...times(count, (id) => putNote(id, { entityId: `task/${id}` }))])
    const { read } = await costOf(async () =>
      expect(texts(await viewList(outbox, { ...shape, items }))[0]).toBe('saved'),
    )
    return read
  }))

test('a list shows a write that was submitted before all the others, and settled after them', () =>
  expectFlat(async (count) => {
    const { outbox, device, elapse, costOf } = countingRig()
    const [late] = await drain(outbox, [
      putNote(0, { url: '/refused' }),
      ...times(count, (id) => putNote(id + 1)),
    ])
    await elapse(HOUR)
    const fetchedAt = device.clock.now()
    await outbox.resolve(late, { url: '/notes/0' })
    await outbox.flush()
    const { read } = await costOf(async () =>
      expect(texts(await viewList(outbox, { ...shape, items, fetchedAt })).slice(0, 2)).toEqual([
        'saved',
        'listed',
      ]),
    )
    return read
  }))

test('a list shows hundreds of new receipts', async () => {
  const { outbox, device } = await withReceipts(50)
  const fetchedAt = device.clock.now()
  await drain(
    outbox,
    times(200, (id) => putNote(id)),
  )
  expect(texts(await viewList(outbox, { ...shape, items, fetchedAt }))).toEqual(times(200, () => 'saved'))
})

describe('what a list still needs of an old receipt', () => {
  test('a row that has come back to its old revision is saved on that', async () => {
    const { outbox, device, seed, stored, elapse } = countingRig()
    seed('/notes/0', { text: 'first' })
    await drain(outbox, [putNote(0, { baseRevision: '"1"' })])
    await elapse(HOUR)
    seed('/notes/0', { text: 'first' })
    const list = { ...shape, revisionOf, items: [{ id: 0, revision: '"1"' }], fetchedAt: device.clock.now() }
    const [{ baseRevision }] = await viewList(outbox, list)
    await drain(outbox, [putNote(0, { baseRevision, body: { text: 'again' } })])
    expect(stored('/notes/0')).toEqual({ text: 'again' })
  })
})

test.each([
  ['liveViewList', (outbox) => liveViewList(outbox, { ...shape, items })],
  ['liveReadList', (outbox) => liveReadList(outbox, { ...shape, load, revisionOf })],
])('keystrokes beside %s read at most twice what they do alone', async (_, open) => {
  const typingCost = async (hasList: boolean) => {
    const { outbox, costOf } = await withReceipts(200)
    const draft = outbox.draft('note/0')
    await draft.load({ value: { text: '' } })
    if (hasList) onTestFinished(open(outbox).subscribe(() => {}))
    // The first key makes the draft dirty, which its row shows.
    const { read } = await costOf(async () => {
      for (const text of times(10, String)) await draft.set({ text })
    })
    return read
  }
  expect(await typingCost(true)).toBeLessThanOrEqual(2 * (await typingCost(false)))
})

test('a view and a draft read no save that a later one has replaced', () =>
  expectFlat(async (count) => {
    const { outbox, costOf } = countingRig()
    const draft = outbox.draft('note/0')
    await draft.load({ value: items[0] })
    await drain(
      outbox,
      times(count, (text) => putNote(0, { body: { text } })),
    )
    const { read } = await costOf(async () => {
      expect((await draft.get()).value).toEqual({ text: count - 1 })
      expect((await outbox.view('note/0', items[0])).value).toEqual({ text: count - 1 })
    })
    return read
  }))
