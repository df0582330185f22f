import { contract, type OpenStore } from '../outbox/store/contract.js'

function demand(holds: unknown, what: string) {
  if (!holds) throw new Error(`Expected that ${what}`)
}

function patterned(size: number) {
  return Uint8Array.from({ length: size }, (_, at) => at % 251)
}

const isPatterned = (buffer: ArrayBuffer, size: number) =>
  buffer.byteLength === size && new Uint8Array(buffer).every((byte, at) => byte === at % 251)

/** The store's contract, and what the encrypted store does over several tasks. */
export const cases: Record<string, (open: OpenStore) => Promise<void>> = {
  ...contract,

  async 'keeps a payload of many pieces, and its place among other requests'(open) {
    const size = 3_000_001
    const seen = await open().transact('readwrite', (tx) => {
      tx.put('payloads', { operationId: 'a', body: patterned(size).buffer })
      tx.put('payloads', { operationId: 'b', body: patterned(size).buffer })
      const before = tx.get('payloads', 'b')
      tx.delete('payloads', 'b')
      return Promise.all([before, tx.get('payloads', 'b')])
    })
    demand(isPatterned(seen[0].body, size) && !seen[1], 'the delete came between the two reads')
    const { body } = await open().transact('readonly', (tx) => tx.get('payloads', 'a'))
    demand(isPatterned(body, size), 'the body is whole')
  },

  async 'stores nothing of a large value when the work throws'(open) {
    const store = open()
    const work = async (tx) => {
      tx.put('payloads', { operationId: 'a', body: new ArrayBuffer(3_000_000) })
      tx.put('payloads', { operationId: 'b', body: 'small' })
      throw new Error('The work failed.')
    }
    await store.transact('readwrite', work).catch(() => {})
    const left = await store.transact('readonly', (tx) => tx.keys('payloads', { from: '', to: [[]] }))
    demand(!left.length, 'no row is left')
  },

  async 'keeps a file in a draft, though reading it takes other tasks'(open) {
    const size = 700_000
    const photo = new File([patterned(size)], 'rash.jpg', { type: 'image/jpeg', lastModified: 5 })
    await open().transact('readwrite', async (tx) => {
      tx.put('drafts', { entityId: 'a', value: { photo, again: photo, empty: new Blob([]) } })
      tx.put('drafts', { entityId: 'b', value: 1 })
    })
    const [{ value }, second] = await open().transact('readonly', (tx) =>
      tx.range('drafts', { from: 'a', to: 'b' }),
    )
    const { name, type, lastModified } = value.photo
    demand(`${name} ${type} ${lastModified}` === 'rash.jpg image/jpeg 5', 'the file keeps its labels')
    demand(isPatterned(await value.photo.arrayBuffer(), size), 'the file keeps its bytes')
    demand(value.again === value.photo && value.empty.size === 0 && second.value === 1, 'the rest is there')
  },
}
