import { expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { drainBacklog } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

test('receipts that arrive together take few records, and each is found as if it had its own', async () => {
  const tab = await (await startRig(chromium())).open()
  const { ids, listed } = await drainBacklog(tab, 200)
  const records = await tab.evaluate(async () => {
    const result = (request) =>
      new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)))
    const database = await result(indexedDB.open(await databaseName()))
    return result(database.transaction('receipts').objectStore('receipts').count())
  })
  expect(records).toBeLessThan(10)
  const [heardOf, found] = await tab.evaluate(
    async (ids) => [heard, await Promise.all(ids.map((id) => outbox.receipt(id)))],
    ids,
  )
  expect(found.map(({ value }) => value.text)).toEqual(ids.map((_, n) => `${n}`))
  expect(found).toEqual(ids.map((id) => heardOf.find(({ operationId }) => operationId === id)))
  expect(await listed()).toEqual(ids)
  expect(await listed({ limit: 3 })).toEqual(ids.slice(-3))
  expect(await listed({ entityId: 'counter/a', limit: 2 })).toEqual([ids[196], ids[198]])
})

test('pruning takes the oldest receipts out of a shared record, and leaves the others', async () => {
  const rig = await startRig(chromium(), { ledger: { maxReceipts: 13 } })
  const tab = await rig.open()
  const { ids, listed } = await drainBacklog(tab, 20)
  const kept = await tab.evaluate(() => heard.slice(-13).map(({ operationId }) => operationId))
  await expect.poll(listed).toEqual(kept.toSorted())
  const found = await tab.evaluate(
    (ids) => Promise.all(ids.map(async (id) => !!(await outbox.receipt(id)))),
    ids,
  )
  expect(found).toEqual(ids.map((id) => kept.includes(id)))
})
