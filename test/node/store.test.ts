import { openAsBlob } from 'node:fs'
import { readdir, stat, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import fc from 'fast-check'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/node/store/files.js'
import { openSqliteStore } from '../../src/node/store/store.js'
import type { Key, Store } from '../../src/outbox/store/schema.js'
import { contract } from '../outbox/store/contract.js'
import { scratch } from './rig.js'

async function opener() {
  const folder = join(await scratch(), 'store')
  const open = (hooks?) => {
    const store = openSqliteStore(folder, hooks)
    onTestFinished(() => store.close())
    return store
  }
  return { folder, open }
}

test.each(Object.entries(contract))('the SQLite store %s', async (_, check) => check((await opener()).open))

const put = (store: Store, key: string, value?: unknown) =>
  store.transact('readwrite', async (transaction) => transaction.put('meta', { key, value }))
const get = (store: Store, key: string) =>
  store.transact('readonly', (transaction) => transaction.get('meta', key))

function compare(a: Key, b: Key): number {
  const rank = (key: Key) => (Array.isArray(key) ? 2 : typeof key === 'string' ? 1 : 0)
  if (rank(a) + rank(b) < 4) return rank(a) - rank(b) || (a < b ? -1 : a > b ? 1 : 0)
  return a.map((item, at) => (at < b.length ? compare(item, b[at]) : 0)).find(Boolean) ?? a.length - b.length
}

test('any keys come back as they were, in IndexedDB’s order', async () => {
  const unit = fc.constantFrom(...'\0\x01\x02\x1f !#$[a\x7fé\ud7ff\udc00\ud800\ue000\uffff'.split(''))
  const number = fc.double({ noNaN: true }).map((value) => value + 0)
  const { key } = fc.letrec((tie) => ({
    key: fc.oneof(
      { maxDepth: 3 },
      fc.string({ unit, maxLength: 3 }),
      number,
      fc.array(tie('key'), { maxLength: 3 }),
    ),
  }))
  const keys = fc.sample(key, { seed: 7, numRuns: 3000 }).sort(compare)
  const stored = await (await opener()).open().transact('readwrite', (transaction) => {
    for (const key of keys.toReversed()) transaction.put('meta', { key })
    return transaction.keys('meta', { from: -Infinity, to: [[[[[]]]]] })
  })
  expect(stored).toEqual(keys.filter((key, at) => !at || compare(key, keys[at - 1])))
})

test('a file keeps its name and bytes, and the requests after it their order', async () => {
  const store = (await opener()).open()
  const photo = new File(['pixels'], 'ảnh.jpg', { type: 'image/jpeg', lastModified: 5 })
  const seen = await store.transact('readwrite', async (transaction) => {
    const value = { photo, others: new Map([['again', [photo, new Blob(['plain'])]]]) }
    transaction.put('meta', { key: 'a', value })
    value.photo = undefined
    transaction.put('meta', { key: 'b', value: photo })
    transaction.delete('meta', 'b')
    return transaction.keys('meta', { from: 'a', to: 'z' })
  })
  expect(seen).toEqual(['a'])
  const { value } = await get(store, 'a')
  expect(value.photo).toBeInstanceOf(File)
  const { name, type, lastModified } = value.photo
  expect([name, type, lastModified, await value.photo.text()]).toEqual(['ảnh.jpg', 'image/jpeg', 5, 'pixels'])
  expect(await value.others.get('again')[1].text()).toBe('plain')
})

test('a file that can no longer be read fails its whole transaction', async () => {
  const { folder, open } = await opener()
  await writeFile(`${folder}.txt`, 'first')
  const file = await openAsBlob(`${folder}.txt`)
  await writeFile(`${folder}.txt`, 'changed since')
  const store = open()
  const writing = store.transact('readwrite', async (transaction) => {
    transaction.put('meta', { key: 'a' })
    transaction.put('meta', { key: 'b', file })
  })
  await expect(writing).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining('file cannot be read'),
  })
  expect(await get(store, 'a')).toBeUndefined()
})

test('work that swallows a failed request still stores nothing', async () => {
  const store = (await opener()).open()
  const writing = store.transact('readwrite', async (transaction) => {
    transaction.put('meta', { key: 'a' })
    await transaction.get('meta', undefined).catch(() => {})
  })
  await expect(writing).rejects.toMatchObject({ code: 'storage_failed' })
  expect(await get(store, 'a')).toBeUndefined()
})

test('a connection flushes every commit', async () => {
  const { database } = connect((await opener()).folder)
  const settings = ['journal_mode', 'synchronous', 'fullfsync'].map((name) =>
    database.pragma(name, { simple: true }),
  )
  database.close()
  expect(settings).toEqual(['wal', 2, 1])
})

test('a lock that is held for long is reported, and the write goes on when it ends', async () => {
  const { folder, open } = await opener()
  const blocked = []
  const { database } = connect(folder)
  database.exec('BEGIN IMMEDIATE')
  const writing = put(open({ onBlocked: (isBlocked) => blocked.push(isBlocked) }), 'a')
  expect(await get(open(), 'a')).toBeUndefined()
  await expect.poll(() => blocked).toEqual([true])
  database.close()
  await writing
  expect(blocked).toEqual([true, false])
})

test('after another connection’s destroy, a write goes to a new file and not to the deleted one', async () => {
  const { folder, open } = await opener()
  let losses = 0
  const store = open({ onLost: () => losses++ })
  await put(store, 'a')
  await open().destroy()
  expect(await readdir(dirname(folder))).toEqual([])
  await put(store, 'b')
  expect([losses, await get(open(), 'a'), await get(open(), 'b')]).toEqual([1, undefined, { key: 'b' }])
})

test('the file shrinks again when large records go', async () => {
  const { folder, open } = await opener()
  const store = open()
  await put(store, 'a', new ArrayBuffer(20_000_000))
  await put(store, 'a')
  store.close()
  expect((await stat(join(folder, 'outbox.sqlite'))).size).toBeLessThan(200_000)
})
