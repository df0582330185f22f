/** A save takes its revision from the receipt of the one before it, so that receipt outlasts the limits. */
import { describe, expect, test } from 'vitest'
import { answer, DAY, MINUTE, memoryRig } from '../memory-rig.js'

const URL = '/notes/1'

describe.each([
  ['the count', { maxReceipts: 1 }, MINUTE],
  ['the size', { maxBytes: 600 }, MINUTE],
  ['the age', {}, 40 * DAY],
])('past the limit on %s', (_, ledger, durationMs) => {
  function ledgerRig() {
    const rig = memoryRig({ ledger })
    rig.seed(URL, { text: 'zero' })
    async function overflow() {
      await rig.elapse(durationMs)
      for (const other of ['/a', '/b', '/c']) await rig.outbox.settled(await rig.send('PUT', other, {}))
      await rig.elapse(MINUTE)
      await rig.outbox.receipts()
    }
    const save = (text: string, more = {}) => rig.send('PUT', URL, { text }, { baseRevision: '"1"', ...more })
    return { ...rig, overflow, save }
  }

  test.each([0, 1, 2])('a waiting save keeps its base, past %i cancelled saves', async (count) => {
    const { outbox, save, overflow, nextWrites, elapse, stored } = ledgerRig()
    const parent = outbox.newId()
    outbox.pause()
    const first = await save('one')
    const between = []
    while (between.length < count) between.push(await save('cancelled'))
    await outbox.submit({ entityId: 'parent', method: 'POST', url: '/parents', creates: parent })
    await outbox.submit({ entityId: URL, method: 'PUT', url: URL, body: { parent }, baseRevision: '"1"' })
    for (const id of between) await outbox.cancel(id)
    let isOpen = false
    const refuseParent = ({ url }) => (url === '/parents' && !isOpen ? answer(422) : undefined)
    nextWrites(refuseParent, refuseParent)
    outbox.resume()
    await outbox.settled(first)
    await overflow()
    isOpen = true
    const [refused] = await outbox.list({ needsReview: true })
    await outbox.resolve(refused.operationId, 'mine')
    await elapse(MINUTE)
    expect(await outbox.list()).toEqual([])
    expect(stored(URL)).toHaveProperty('parent')
    await overflow()
    expect(await outbox.receipt(first)).toBeUndefined()
  })

  test('a draft that was typed on while its save waited keeps its base', async () => {
    const { outbox, overflow, stored } = ledgerRig()
    const draft = outbox.draft(URL)
    await draft.load({ value: { text: 'zero' }, baseRevision: '"1"' })
    outbox.pause()
    await draft.set({ text: 'one' })
    const { operationId } = await draft.submit({ method: 'PUT', url: URL })
    await draft.set({ text: 'two' })
    outbox.resume()
    await outbox.settled(operationId)
    await overflow()
    await draft.submit({ method: 'PUT', url: URL })
    await outbox.flush()
    expect(stored(URL)).toEqual({ text: 'two' })
  })
})

test('a lane too long to search keeps all its receipts', async () => {
  const { outbox, send, onWrites, elapse } = memoryRig({ ledger: { maxReceipts: 1 } })
  onWrites(({ body }) => (body === 'refused' ? answer(422) : undefined))
  outbox.pause()
  const first = await send('PUT', URL, 'first')
  const rest = await Promise.all(Array.from({ length: 201 }, () => send('PUT', URL, 'refused')))
  await send('PUT', '/other', 'text')
  outbox.resume()
  await elapse(MINUTE)
  expect(await outbox.receipt(first)).toBeDefined()
  await outbox.cancel(rest.at(-1))
  expect(await outbox.receipt(first)).toBeUndefined()
})
