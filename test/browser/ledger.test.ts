import { expect, test } from 'vitest'
import formatOne from '../fixtures/client-1.json'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { freeze } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

/** Delivers "+1" on two counters in turn, in batches, so that their receipts share records. */
async function drainBacklog(rig, count: number) {
  const tab = await rig.open()
  const ids = await tab.evaluate(async (count) => {
    outbox.pause()
    const stored = await Promise.all(Array.from({ length: count }, (_, n) => increment('ab'[n % 2], `${n}`)))
    outbox.resume()
    await Promise.all(stored.map((id) => outbox.settled(id)))
    return stored
  }, count)
  const listed = (query = {}) =>
    tab.evaluate(async (query) => (await outbox.receipts(query)).map(({ operationId }) => operationId), query)
  return { tab, ids, listed }
}

test('receipts that arrive together take few records, and each is found as if it had its own', async () => {
  const { tab, ids, listed } = await drainBacklog(await startRig(chromium()), 200)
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

test('a frozen tab with the database in format 1 holds nobody up, and it is upgraded once that tab has gone', async () => {
  const rig = await startRig(chromium())
  const name = `holdpost/${rig.options.name}`
  const old = await rig.open('/blank')
  await old.evaluate(
    async (name, tables) => {
      const request = indexedDB.open(name, 1)
      request.onupgradeneeded = () => {
        for (const { table, keyPath, indexes } of tables) {
          const store = request.result.createObjectStore(table, { keyPath })
          for (const index of indexes) store.createIndex(...index)
        }
      }
      await new Promise((resolve) => request.addEventListener('success', resolve))
      window.held = request.result
      await new Promise((resolve) =>
        navigator.locks.request('holdpost/old', () => new Promise(() => resolve())),
      )
    },
    name,
    formatOne[0].tables,
  )
  await freeze(old)
  const { tab, ids, listed } = await drainBacklog(rig, 20)
  const version = () =>
    tab.evaluate(async (name) => (await indexedDB.databases()).find((it) => it.name === name).version, name)
  const found = () => tab.evaluate((ids) => Promise.all(ids.map((id) => outbox.receipt(id))), ids)
  const before = await found()
  expect(before.map(({ operationId }) => operationId)).toEqual(ids)
  expect(await version()).toBe(1)

  await old.close()
  await until(() => tab.evaluate(async () => (await navigator.locks.query()).held.length === 1))
  await tab.reload()
  expect(await listed()).toEqual(ids)
  expect(await found()).toEqual(before)
  expect(await version()).toBe(2)
})

test('pruning takes the oldest receipts out of a shared record, and leaves the others', async () => {
  const rig = await startRig(chromium(), { ledger: { maxReceipts: 13 } })
  const { tab, ids, listed } = await drainBacklog(rig, 20)
  const kept = await tab.evaluate(() => heard.slice(-13).map(({ operationId }) => operationId))
  await expect.poll(listed).toEqual(kept.toSorted())
  const found = await tab.evaluate(
    (ids) => Promise.all(ids.map(async (id) => !!(await outbox.receipt(id)))),
    ids,
  )
  expect(found).toEqual(ids.map((id) => kept.includes(id)))
})
