import type { Key, Query, Store, StoreTransaction } from '../../../src/outbox/store/schema.js'

/** Opens one database, empty at first. Each call gives another connection to it. */
export type OpenStore = () => Store

// The contract runs inside pages too, where Vitest's `expect` does not.
function same(actual: unknown, expected: unknown) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value))
  if (got !== wanted) throw new Error(`Expected ${wanted}, got ${got}`)
}

const failureOf = (promise: Promise<unknown>) =>
  promise.then(
    () => undefined,
    (error) => error,
  )
const write = (store: Store, work: (transaction: StoreTransaction) => unknown) =>
  store.transact('readwrite', async (transaction) => work(transaction))
const read = (store: Store, key: Key) =>
  store.transact('readonly', (transaction) => transaction.get('meta', key))

async function keysIn(store: Store, query: Query) {
  const records = await store.transact('readonly', (transaction) => transaction.range('meta', query))
  return records.map((record) => record.key)
}

async function filled(open: OpenStore, keys: Key[] = ['c', 'a', 'e', 'b', 'd']) {
  const store = open()
  await write(store, (transaction) => {
    for (const key of keys) transaction.put('meta', { key })
  })
  return store
}

const EVERYTHING = { from: -Infinity, to: [[[]]] }

/** What every `Store` promises. A case throws when the promise is broken. */
export const contract: Record<string, (open: OpenStore) => Promise<void>> = {
  async 'gives the result of the work, and undefined for a missing key'(open) {
    same(await open().transact('readonly', async () => 7), 7)
    same(await read(open(), 'missing'), undefined)
  },

  async 'keeps a record across connections, and a put replaces it whole'(open) {
    const first = open()
    await write(first, (transaction) => transaction.put('meta', { key: 'a', old: true }))
    await write(first, (transaction) => transaction.put('meta', { key: 'a', value: 2 }))
    first.close()
    same(await read(open(), 'a'), { key: 'a', value: 2 })
  },

  async 'keys each table by its own fields'(open) {
    const record = { key: 'k', entityId: 'e', operationId: 'o', localId: 'l', state: 0, dueAt: 0, turn: 0 }
    const keys = {
      meta: 'k',
      operations: ['e', 'o'],
      payloads: 'o',
      lanes: 'e',
      receipts: 'o',
      drafts: 'e',
      localIds: 'l',
    }
    await write(open(), async (transaction) => {
      for (const [table, key] of Object.entries(keys)) {
        same(await transaction.get(table, key), undefined)
        transaction.put(table, record)
        same(await transaction.get(table, key), record)
      }
    })
  },

  async 'applies requests in the order of the calls'(open) {
    const seen = await write(open(), (transaction) => {
      const before = transaction.get('meta', 'a')
      transaction.put('meta', { key: 'a' })
      const between = transaction.get('meta', 'a')
      const all = transaction.range('meta', EVERYTHING)
      const last = transaction.range('meta', { ...EVERYTHING, last: true, limit: 2 })
      transaction.delete('meta', 'a')
      return Promise.all([before, between, all, last, transaction.get('meta', 'a')])
    })
    same(seen, [undefined, { key: 'a' }, [{ key: 'a' }], [{ key: 'a' }], undefined])
  },

  async 'copies values both ways'(open) {
    const store = open()
    await write(store, async (transaction) => {
      const record = { key: 'a', list: [1] }
      transaction.put('meta', record)
      record.list.push(2)
      ;(await transaction.get('meta', 'a')).list.push(3)
      ;(await transaction.range('meta', EVERYTHING))[0].list.push(4)
    })
    same(await read(store, 'a'), { key: 'a', list: [1] })
  },

  async 'keeps bytes and any text as they are'(open) {
    const text = 'nul \0, astral 😀, lone \ud800'
    const bytes = new Uint8Array([0, 255, 128]).buffer
    await write(open(), (transaction) => transaction.put('meta', { key: 'a', text, bytes }))
    const record = await read(open(), 'a')
    same([record.text, ...new Uint8Array(record.bytes)], [text, 0, 255, 128])
  },

  async 'keeps what a draft may hold: dates, maps, sets and odd numbers'(open) {
    const value = [new Date(5), new Map([['a', new Set([1])]]), 2n, Number.NaN, { absent: undefined }]
    await write(open(), (transaction) => transaction.put('meta', { key: 'a', value }))
    const [date, map, big, nan, object] = (await read(open(), 'a')).value
    same([date.getTime(), [...map.get('a')], big === 2n, Number.isNaN(nan)], [5, [1], true, true])
    same(Object.keys(object), ['absent'])
  },

  async 'undoes every write when the work throws, and gives its error'(open) {
    const store = await filled(open, ['a', 'b'])
    const thrown = new Error('The work failed.')
    const failure = await failureOf(
      write(store, async (transaction) => {
        transaction.put('meta', { key: 'a', changed: true })
        transaction.delete('meta', 'b')
        transaction.put('meta', { key: 'c' })
        await transaction.get('meta', 'c')
        throw thrown
      }),
    )
    same(failure === thrown, true)
    same(await keysIn(store, EVERYTHING), ['a', 'b'])
    same(await read(store, 'a'), { key: 'a' })
  },

  async 'stores nothing when one value cannot be copied'(open) {
    const store = open()
    const failure = await failureOf(
      write(store, (transaction) => {
        transaction.put('meta', { key: 'a' })
        transaction.put('meta', { key: 'b', value: () => {} })
      }),
    )
    same(failure instanceof Error, true)
    same(await keysIn(store, EVERYTHING), [])
  },

  async 'runs writers one at a time, also across connections'(open) {
    const stores = [open(), open()]
    const increment = async (transaction: StoreTransaction) => {
      const count = (await transaction.get('meta', 'count'))?.count ?? 0
      await transaction.get('meta', 'other')
      transaction.put('meta', { key: 'count', count: count + 1 })
    }
    await Promise.all(Array.from({ length: 20 }, (_, index) => write(stores[index % 2], increment)))
    same((await read(stores[0], 'count')).count, 20)
  },

  async 'never shows a reader half of a transaction'(open) {
    const [writer, reader] = [await filled(open, []), await filled(open, [])]
    let reading: Promise<Key[]> | undefined
    await write(writer, async (transaction) => {
      transaction.put('meta', { key: 'a' })
      reading = keysIn(reader, EVERYTHING)
      for (let step = 0; step < 20; step++) await transaction.get('meta', 'a')
      transaction.put('meta', { key: 'b' })
    })
    same((await reading)?.length === 1, false)
  },

  async 'sorts numbers, then strings, then arrays'(open) {
    const sorted = [-1, 2, 10, '', '10', '2', 'Z', 'a', '😀', '\uffff', [], [2], [10], ['a'], ['a', 1], [[]]]
    same(await keysIn(await filled(open, sorted.toReversed()), EVERYTHING), sorted)
  },

  async 'includes both ends of a range'(open) {
    const store = await filled(open)
    same(await keysIn(store, { from: 'b', to: 'd' }), ['b', 'c', 'd'])
    same(await keysIn(store, { from: 'c', to: 'c' }), ['c'])
    same(await keysIn(store, { from: 'x', to: 'z' }), [])
  },

  async 'takes a limit from either end, and ascends'(open) {
    const store = await filled(open)
    same(await keysIn(store, { from: 'a', to: 'd', limit: 2 }), ['a', 'b'])
    same(await keysIn(store, { from: 'a', to: 'd', limit: 2, last: true }), ['c', 'd'])
    same(await keysIn(store, { from: 'b', to: 'c', limit: 9, last: true }), ['b', 'c'])
    same(await keysIn(store, { from: 'b', to: 'c', last: true }), ['b', 'c'])
  },

  async 'deletes one key, or a range with both ends'(open) {
    const store = await filled(open)
    await write(store, (transaction) => {
      transaction.delete('meta', 'missing')
      transaction.delete('meta', 'a')
      transaction.delete('meta', 'c', 'd')
    })
    same(await keysIn(store, EVERYTHING), ['b', 'e'])
  },

  async 'reads by a compound key and by an index'(open) {
    await write(open(), async (transaction) => {
      for (const [entityId, operationId] of ['b1', 'a3', 'b4', 'a2']) {
        transaction.put('operations', { entityId, operationId })
      }
      const ids = async (query: Query) =>
        (await transaction.range('operations', query)).map((record) => record.operationId).join('')
      same(await ids({ from: ['b'], to: ['b', []] }), '14')
      same(await ids({ from: '2', to: '4', byIndex: true }), '234')
      same(await ids({ from: '1', to: '3', byIndex: true, last: true, limit: 2 }), '23')
    })
  },

  async 'keeps an index in step, with ties in key order and without records that lack its fields'(open) {
    await write(open(), async (transaction) => {
      const lane = (entityId: string, dueAt?: number) => ({ entityId, state: 'ready', dueAt, turn: 0 })
      for (const record of [
        lane('d', 5),
        lane('a', 1),
        lane('b', 5),
        lane('c', 2),
        lane('e'),
        lane('a', 9),
      ]) {
        transaction.put('lanes', record)
      }
      transaction.delete('lanes', 'c')
      const lanes = await transaction.range('lanes', { ...EVERYTHING, byIndex: true })
      same(lanes.map((record) => record.entityId).join(''), 'bda')
    })
  },

  async 'gives the keys alone, also by an index'(open) {
    await write(open(), async (transaction) => {
      for (const [entityId, dirtyId] of [['c', 'x'], ['b'], ['a', 'y']])
        transaction.put('drafts', { entityId, dirtyId })
      same(await transaction.keys('drafts', { from: 'b', to: 'c' }), ['b', 'c'])
      same(await transaction.keys('drafts', { ...EVERYTHING, byIndex: true }), ['c', 'a'])
    })
  },

  async 'is empty after destroy'(open) {
    await (await filled(open)).destroy()
    same(await keysIn(open(), EVERYTHING), [])
  },
}
