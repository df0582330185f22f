import { expect, test } from 'vitest'
import formatOne from '../fixtures/client-1.json'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { drainBacklog, freeze } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

/** Opens a page without an outbox, whose `held` is a connection to an empty database in format 1. */
async function startInFormatOne() {
  const rig = await startRig(chromium())
  const name = `holdpost/${rig.options.name}`
  const old = await rig.open('/')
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
    },
    name,
    formatOne[0].tables,
  )
  const versionIn = (tab) =>
    tab.evaluate(async (name) => (await indexedDB.databases()).find((it) => it.name === name).version, name)
  return { rig, old, versionIn }
}

test('a frozen tab with format 1 open holds nobody up, and the upgrade comes once it has gone', async () => {
  const { rig, old, versionIn } = await startInFormatOne()
  await old.evaluate(
    () =>
      new Promise((resolve) => navigator.locks.request('holdpost/old', () => new Promise(() => resolve()))),
  )
  await freeze(old)
  const tab = await rig.open()
  const { ids, listed } = await drainBacklog(tab, 20)
  const found = () => tab.evaluate((ids) => Promise.all(ids.map((id) => outbox.receipt(id))), ids)
  const before = await found()
  expect(before.map(({ operationId }) => operationId)).toEqual(ids)
  expect(await versionIn(tab)).toBe(1)

  await old.close()
  await until(() => tab.evaluate(async () => (await navigator.locks.query()).held.length === 1))
  await tab.reload()
  expect(await listed()).toEqual(ids)
  expect(await found()).toEqual(before)
  expect(await versionIn(tab)).toBe(2)
})

test.each([
  [
    'is deleted just before its upgrade',
    `const { open } = indexedDB
    indexedDB.open = (name, version) => {
      if (version) indexedDB.deleteDatabase(name)
      return open.call(indexedDB, name, version)
    }`,
    2,
  ],
  ['fails its upgrade', 'IDBObjectStore.prototype.createIndex = function () { this.transaction.abort() }', 1],
])('a database that %s works all the same', async (_, mishap, version) => {
  const { rig, old: tab, versionIn } = await startInFormatOne()
  await tab.evaluate(`held.close(); ${mishap}; outbox = createOutbox(${JSON.stringify(rig.options)}); null`)
  const { ids, listed } = await drainBacklog(tab, 20)
  expect(await listed()).toEqual(ids)
  expect(await versionIn(tab)).toBe(version)
})
