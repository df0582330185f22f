import { expect, test } from 'vitest'
import { heldEdits, mayLag, NOTHING_KNOWN, newPage, snapshotOfAppData } from '../../src/core/snapshots.js'

const HOUR = 3_600_000
const data = (likes: number, fetchedAt?: number) => ({ entities: [['post', { value: likes }]], fetchedAt })
const at = (count: number, now: number, wall = now) => ({
  meta: { settles: count, sends: count },
  time: { now, wall },
  page: newPage(0),
})
const like = (endedAt: number) => ({ sent: { sendNumber: 1 }, committed: { position: 1, endedAt } })
const holds = (snapshot, edit) => heldEdits(snapshot, undefined, [edit])[0]

test.each([
  ['began after the receipt holds it', HOUR + 1, true],
  ['began before the receipt may hold it', HOUR - 1, undefined],
])('the app’s read that %s, on a clock that was set back earlier', (_, beganAt, held) => {
  const snapshot = snapshotOfAppData(data(5, beganAt - HOUR), [], at(1, HOUR + 500, 500))
  expect(holds(snapshot, like(HOUR))).toBe(held)
})

test('dated data that was given before an edit lacks it for ever', () => {
  const first = snapshotOfAppData(data(5, 0), [], at(0, 10))
  expect(holds(snapshotOfAppData(data(5, 0), [first], at(1, HOUR)), like(20))).toBe(false)
})

test('undated data is fresh if it has changed, and else a minute old', () => {
  const first = snapshotOfAppData(data(5), [], at(0, HOUR))
  const again = (likes, afterMs) =>
    holds(snapshotOfAppData(data(likes), [first], at(1, HOUR + afterMs)), like(HOUR + 10))
  expect([again(6, 20), again(5, 59_000), again(5, 61_000)]).toEqual([true, false, true])
})

test("a read just after a receipt may be a replica's, though the clock was set back between them", () => {
  const read = { isCounted: true, settles: 1, readAt: 7 * HOUR }
  expect(mayLag({ ...read, beganBy: 10 * HOUR + 1000 }, like(10 * HOUR))).toBe(true)
  expect(mayLag({ ...read, beganBy: 10 * HOUR + 6000 }, like(10 * HOUR))).toBe(false)
})

test.each([
  [2, undefined],
  [4, false],
])(
  'the result of a write that left third says of the next, which left as number %i: %s',
  (sendNumber, held) => {
    const read = { ...NOTHING_KNOWN, isCounted: true, settles: 1, sends: 4 }
    const again = { sent: { sendNumber: 3 }, committed: { position: 1, endedAt: 0, revision: '"9"' } }
    expect(heldEdits(read, { revision: '"9"' }, [again, { sent: { sendNumber } }])).toEqual([true, held])
  },
)
