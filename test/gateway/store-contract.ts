import { expect, test } from 'vitest'
import type {
  GatewayStore,
  KeyId,
  KeyRecord,
  KeyState,
  OpenStore,
  Part,
} from '../../src/gateway/core/store.js'

const id: KeyId = { host: 'a.test', user: 'ann', key: 'k1' }

function recordOf(changes: Partial<KeyRecord> = {}): KeyRecord {
  return { via: 'a.test', touchedAt: 1_900_000_000_000, highest: 1, isClosed: false, tries: [], ...changes }
}

function put(store: GatewayStore, key: KeyId, record: KeyRecord, parts?: Part[]) {
  return store.update([{ id: key, decide: () => ({ record, parts }) }])
}

async function read(store: GatewayStore, key: KeyId, clientId?: string) {
  const states: KeyState[] = []
  await store.update([{ id: key, clientId, decide: (state) => void states.push(state) }])
  expect(states).toHaveLength(1)
  return states[0]
}

const partOf = (tryNumber: number, index: number, ...bytes: number[]) => ({
  try: tryNumber,
  index,
  bytes: Uint8Array.from(bytes),
})
const partsOf = async (store: GatewayStore, key: KeyId, tryNumber: number, from = 0) =>
  (await store.readParts(key, tryNumber, from)).map((bytes) => [...bytes])

/** `makeDatabase` gives an empty database, as a function that opens it as one more process. */
export function storeContract(makeDatabase: () => Promise<() => Promise<OpenStore>>): void {
  test('two processes that start at once share one id and their records', async () => {
    const open = await makeDatabase()
    const [a, b] = await Promise.all([open(), open()])
    expect(a.id).toMatch(/^[\w.~-]{1,64}$/)
    expect(b.id).toBe(a.id)
    expect(b.process).not.toBe(a.process)
    await put(a, id, recordOf())
    expect(await read(b, id)).toEqual({ record: recordOf(), floor: -1 })
  })

  test('another database has another id', async () => {
    const [a, b] = [await (await makeDatabase())(), await (await makeDatabase())()]
    expect(a.id).not.toBe(b.id)
  })

  test('a key belongs to its host and user, whatever text they hold', async () => {
    const store = await (await makeDatabase())()
    const odd = { host: '', user: `Zoë'); --"\\`, key: `%_'"` }
    await put(store, odd, recordOf(), [partOf(1, 0, 1)])
    expect((await read(store, odd)).record).toEqual(recordOf())
    for (const other of [
      { ...odd, host: 'b' },
      { ...odd, user: odd.user.toLowerCase() },
      { ...odd, key: '%' },
    ]) {
      expect((await read(store, other)).record).toBeUndefined()
      expect(await partsOf(store, other, 1)).toEqual([])
    }
  })

  test("a try's parts come back in order, byte for byte", async () => {
    const store = await (await makeDatabase())()
    await put(store, id, recordOf(), [partOf(1, 0, 0, 255), partOf(2, 0, 9)])
    for (let index = 1; index <= 11; index++) {
      const decide = () => ({ record: recordOf(), parts: [partOf(1, index, index)] })
      await store.update([{ id, decide }], { isLazy: true })
    }
    expect((await partsOf(store, id, 1))[0]).toEqual([0, 255])
    expect(await partsOf(store, id, 1, 9)).toEqual([[9], [10], [11]])
  })

  test('a step sees the one before it, and a failure undoes both', async () => {
    const store = await (await makeDatabase())()
    const raise = {
      id,
      decide: ({ record }: KeyState) => ({ record: recordOf({ highest: (record?.highest ?? 0) + 1 }) }),
    }
    await store.update([raise, raise])
    const fail = () => {
      throw new Error('no')
    }
    await expect(store.update([raise, { id: { ...id, key: 'k2' }, decide: fail }])).rejects.toThrow('no')
    expect((await read(store, id)).record?.highest).toBe(2)
  })

  test('updates of the same keys take turns, in whatever order they name them', async () => {
    const open = await makeDatabase()
    const stores = [await open(), await open()]
    const raise = (key: string) => ({
      id: { ...id, key },
      decide: ({ record }: KeyState) => ({ record: recordOf({ highest: (record?.highest ?? 0) + 1 }) }),
    })
    const orders = [
      ['a', 'b'],
      ['b', 'a'],
    ]
    await Promise.all(Array.from({ length: 30 }, (_, n) => stores[n % 2].update(orders[n % 2].map(raise))))
    for (const key of ['a', 'b']) expect((await read(stores[0], { ...id, key })).record?.highest).toBe(30)
  })

  test('pruning takes the oldest keys with their parts, and only ever raises a floor', async () => {
    const store = await (await makeDatabase())()
    const sent = (key: string, touchedAt: number, number: number) =>
      put(store, { ...id, key }, recordOf({ touchedAt, send: { clientId: 'phone', number } }), [
        partOf(1, 0, 1),
      ])
    await sent('a', 10, 900_000_000_000_007)
    await sent('b', 20, 3)
    await sent('c', 30, 900_000_000_000_009)
    await put(store, { ...id, key: 'd' }, recordOf({ touchedAt: 25 }))
    expect(await store.prune(30, 1)).toBe(1)
    expect((await read(store, { ...id, key: 'b' })).record).toBeDefined()
    expect(await store.prune(30, 10)).toBe(2)
    expect(await read(store, { ...id, key: 'a' }, 'phone')).toEqual({
      record: undefined,
      floor: 900_000_000_000_007,
    })
    expect(await partsOf(store, { ...id, key: 'a' }, 1)).toEqual([])
    expect(await partsOf(store, { ...id, key: 'c' }, 1)).toEqual([[1]])
    expect((await read(store, id, 'tablet')).floor).toBe(-1)
    expect((await read(store, { ...id, user: 'bob' }, 'phone')).floor).toBe(-1)
    expect((await read(store, { ...id, host: 'b.test' }, 'phone')).floor).toBe(-1)
  })

  test('a process is alive until it ends', async () => {
    const open = await makeDatabase()
    const [a, b] = [await open(), await open()]
    expect([await a.isAlive(a.process), await a.isAlive(b.process)]).toEqual([true, true])
    await b.close()
    expect(await a.isAlive(b.process)).toBe(false)
  })
}
