/** The totals and indexes that are kept beside the records come back to nothing with them. */
import { expect, test } from 'vitest'
import { DAY } from '../memory-rig.js'
import { isRead, json, portsRig, status } from '../ports-rig.js'

const LARGE = 'x'.repeat(40_000)

test.each([
  ['commit', 200, undefined],
  ['are discarded', 422, 'theirs'],
  ['are cancelled', 422, 'cancel'],
])('writes that %s leave nothing behind once their receipts have aged', async (_, code, ending) => {
  const rig = portsRig({ ledger: { maxAgeMs: DAY } })
  rig.answer = (request) => (isRead(request) ? status(204) : json({ id: 7 }, code))
  const { outbox, send } = rig.open()
  outbox.pause()
  const parent = await send('PUT', '/a', { text: LARGE })
  await send('PUT', '/b', {}, { dependsOn: parent })
  await send('PUT', '/b', {}, { baseValue: { text: LARGE } })
  expect([rig.records('payloads').length, rig.records('meta')[0].dependants]).toEqual([2, 1])
  outbox.resume()
  await rig.elapse()
  for (let round = 0; ending && round < 3; round++) {
    const [{ operationId }] = await outbox.list({ needsReview: true })
    await (ending === 'cancel' ? outbox.cancel(operationId) : outbox.resolve(operationId, ending))
    await rig.elapse()
  }
  await rig.elapse(2 * DAY)
  expect(await outbox.receipts()).toEqual([])
  for (const table of ['operations', 'payloads', 'lanes', 'extras']) expect(rig.records(table)).toEqual([])
  const { counts, held, origins, paces, dependants, ledger, oldest, lease } = rig.records('meta')[0]
  expect([held, origins, paces, oldest, lease]).toEqual([{}, {}, {}, undefined, undefined])
  expect([...Object.values(counts), dependants, ledger.receipts, ledger.bytes]).toEqual(Array(8).fill(0))
})
