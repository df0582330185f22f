import { join } from 'node:path'
import fc from 'fast-check'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { LAST_ID } from '../../src/core/ids.js'
import { decode, encode } from '../../src/encryption/values.js'
import { openSqliteStore } from '../../src/node/store/store.js'
import { keyOf, keysOf, keysUnder } from '../../src/reads/keys.js'
import { MemoryDatabase, openMemoryStore } from '../../src/testing/memory/store.js'
import { scratch } from '../node/rig.js'
import { engines, type Tab } from '../support/browser.js'
import { buildSite, serveSite } from '../support/serve.js'
import { cases } from './store-cases.js'
import { encrypted } from './stores.js'

declare function runCase(name: string): Promise<void>

const inMemory = (database = new MemoryDatabase()) => openMemoryStore(database, () => {})

test.each(Object.entries(cases))('encrypted in memory, the store %s', (_, check) => {
  const database = new MemoryDatabase()
  return check(() => encrypted(inMemory(database)))
})

test.each(Object.entries(cases))('encrypted on SQLite, the store %s', async (_, check) => {
  const folder = join(await scratch(), 'store')
  await check(() => {
    const store = encrypted(openSqliteStore(folder))
    onTestFinished(() => store.close())
    return store
  })
})

describe.each(Object.entries(engines))('encrypted on IndexedDB in %s, the store', (_, launch) => {
  let tab: Tab
  beforeAll(async () => {
    const server = await serveSite(await buildSite(new URL('store-page.ts', import.meta.url)))
    const browser = await launch()
    tab = await browser.open(server.url)
    return () => Promise.all([browser.close(), server.close()])
  })
  test.each(Object.keys(cases))('%s', (name) => tab.evaluate((name) => runCase(name), name))
})

test('a large payload leaves no piece behind when it is replaced or deleted', async () => {
  const database = new MemoryDatabase()
  const store = encrypted(inMemory(database))
  const rowsAfter = async (work) => {
    await store.transact('readwrite', async (tx) => work(tx))
    return database.tables.get('payloads').size
  }
  const put = (size: number) => (tx) => tx.put('payloads', { operationId: 'a', body: new ArrayBuffer(size) })
  expect(await rowsAfter(put(3 * 2 ** 20))).toBe(8)
  expect(await rowsAfter(put(10))).toBe(1)
  await rowsAfter(put(3 * 2 ** 20))
  expect(await rowsAfter((tx) => tx.delete('payloads', 'a'))).toBe(0)
})

test('what a transaction reads back of its own does not show that its key is still the database’s', async () => {
  const database = new MemoryDatabase()
  const store = encrypted(inMemory(database))
  await store.transact('readonly', async () => {})
  database.clear()
  await store.transact('readwrite', (tx) => {
    tx.put('drafts', { entityId: 'a' })
    return tx.get('drafts', 'a')
  })
  const kept = await encrypted(inMemory(database)).transact('readonly', (tx) => tx.get('drafts', 'a'))
  expect(kept).toEqual({ entityId: 'a' })
})

test('no two records share a nonce', async () => {
  const database = new MemoryDatabase()
  await encrypted(inMemory(database)).transact('readwrite', async (tx) => {
    for (let at = 0; at < 300; at++) tx.put('drafts', { entityId: `${at}` })
  })
  const rows = [...database.tables.get('drafts').values()]
  expect(new Set(rows.map(({ record }) => `${new Uint8Array(record.sealed, 0, 24)}`)).size).toBe(300)
})

test('hidden keys give the same ranges, in the same order, as plain ones', () => {
  const name = fc.constantFrom('job/', 'job/1', 'job/1"', 'job/10', 'j\\', 'é\ud800')
  const url = fc.constantFrom('', '/a', '/a?q=1', '/b', '/z"')
  const small = fc.nat(3)
  const kind = fc.constantFrom('record', 'rows')
  const readKey = fc
    .tuple(kind, name, url, small)
    .map(([kind, name, source, at]) => keyOf({ kind, name, source }, at))
  const parts = fc.array(fc.oneof(url, small), { maxLength: 2 })
  const extraKey = fc.tuple(fc.constantFrom('chat', 'edits', 'stream'), parts).map((key) => key.flat())
  const state = fc.constantFrom('ready', 'upload', 'paced http://a/', 'paced http://b/', 'unsafe http://a/')
  const limits = fc.record(
    { limit: fc.integer({ min: 1, max: 3 }), last: fc.boolean() },
    { requiredKeys: [] },
  )

  const prefix = fc.oneof(
    fc.constant(''),
    name.map(keysUnder),
    fc.tuple(kind, name).map((of) => keysOf(...of)),
    fc.tuple(kind, name, url).map((of) => keysOf(...of)),
  )
  const byKey = fc.oneof(
    prefix.map((from) => ['reads', { from, to: from + LAST_ID }]),
    fc.tuple(readKey, readKey).map(([from, to]) => ['reads', { from, to }]),
    extraKey.map((from) => ['extras', { from, to: [...from, []] }]),
    fc
      .tuple(extraKey, fc.oneof(url, small))
      .map(([key, from]) => ['extras', { from: [...key, from], to: [...key, []] }]),
    fc.tuple(extraKey, extraKey).map(([from, to]) => ['extras', { from, to }]),
  )
  const byIndex = fc.oneof(
    fc.tuple(state, state).map(([a, b]) => ['lanes', { byIndex: true, from: [a, 1, ''], to: [b, Infinity] }]),
    state.map((state) => ['lanes', { byIndex: true, from: [state, 0, ''], to: [state, Infinity] }]),
    fc.constant(['reads', { byIndex: true, from: [0], to: [Infinity] }]),
  )
  const put = fc.oneof(
    readKey.map((key) => ['put', 'reads', { key }]),
    extraKey.map((key) => ['put', 'extras', { key, value: key }]),
    fc
      .record({ entityId: name, state, dueAt: small, turn: fc.constant('') })
      .map((lane) => ['put', 'lanes', { ...lane }]),
  )
  const request = fc.oneof(
    { arbitrary: put, weight: 6 },
    fc
      .tuple(fc.oneof(byKey, byIndex), limits)
      .map(([[table, range], more]) => ['range', table, { ...range, ...more }]),
    fc.oneof(byKey, byIndex).map((query) => ['keys', ...query]),
    byKey.map(([table, { from, to }]) => ['delete', table, from, to]),
    fc
      .oneof(
        readKey.map((key) => ['reads', key]),
        extraKey.map((key) => ['extras', key]),
      )
      .chain((place) => fc.constantFrom(['get', ...place], ['delete', ...place])),
  )
  const play = (store, requests) =>
    store.transact('readwrite', (tx) =>
      Promise.all(
        requests.map(([method, table, first, second], at) =>
          tx[method](table, method === 'put' ? { ...first, settles: 0, at } : first, second),
        ),
      ),
    )
  const property = fc.asyncProperty(fc.array(request, { maxLength: 80, size: 'max' }), async (requests) => {
    expect(await play(encrypted(inMemory()), requests)).toEqual(await play(inMemory(), requests))
  })
  return fc.assert(property, { seed: 1, numRuns: 150 })
})

describe('a value comes back as structuredClone gives it', () => {
  const copied = (value: unknown) => decode(encode(value) as never)

  test('whatever it holds', () => {
    const anything = fc.anything({
      ...{ withBigInt: true, withDate: true, withMap: true, withSet: true },
      ...{ withTypedArray: true, withNullPrototype: true, stringUnit: 'binary' },
    })
    const property = fc.property(anything, (value) => {
      expect(copied(value)).toStrictEqual(structuredClone(value))
    })
    fc.assert(property, { seed: 1, numRuns: 500 })
  })

  test.each([
    ['an own __proto__', JSON.parse('{"__proto__":{"isAdmin":true}}')],
    ['a list that looks like a tag', ['date', '5']],
    [
      'an instance of a class',
      new (class Visit {
        at = [new Date(5)]
      })(),
    ],
    ['a part of a buffer', new Uint16Array(new Uint16Array([1, 2, 3]).buffer, 2, 1)],
    ['a field named toJSON', { toJSON: 'text' }],
    ['patterns and errors', [/a/giu, new RangeError('Too far')]],
  ])('for %s', (_, value) => {
    expect(copied(value)).toStrictEqual(structuredClone(value))
  })

  test('with the parts that it shares', () => {
    const shared = { list: [new Map([[{}, new Set([[]])]])] }
    const value = { 2: shared.list, first: shared, date: new Date(0), second: shared, self: undefined }
    value.self = value
    const copy = copied(value)
    expect(copy.first).toBe(copy.second)
    expect(copy[2]).toBe(copy.first.list)
    expect(copy.self).toBe(copy)
  })

  test('or is refused by name', async () => {
    const key = await crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, false, ['encrypt'])
    expect(() => encode({ key })).toThrow('An encrypted outbox cannot store a CryptoKey')
  })
})
