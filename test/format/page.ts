import { createOutbox } from 'holdpost'
import { openDB } from 'idb'

// Operations hold absolute URLs, and each run has another port.
const ORIGIN = 'http://fixture.test'

export const globals = {
  openOutbox: () =>
    createOutbox({
      name: 'fixture',
      user: 'ann',
      currentUser: () => 'ann',
      idempotencyWindowMs: Infinity,
      ledger: { maxAgeMs: Infinity },
    }),

  /** Every database of this origin, with its schema, as JSON. */
  async dump() {
    const databases = []
    for (const { name, version } of await indexedDB.databases()) {
      const database = await openDB(name)
      const tables = []
      for (const table of database.objectStoreNames) {
        const { store } = database.transaction(table)
        const indexes = [...store.indexNames].map((index) => [index, store.index(index).keyPath])
        tables.push({ table, keyPath: store.keyPath, indexes, records: await store.getAll() })
      }
      database.close()
      databases.push({ name, version, tables })
    }
    const encode = (_, value) =>
      value instanceof ArrayBuffer ? { base64: new Uint8Array(value).toBase64() } : value
    return JSON.stringify(databases, encode, 1).replaceAll(location.origin, ORIGIN)
  },

  async restore(text: string) {
    const decode = (_, value) => (value?.base64 ? Uint8Array.fromBase64(value.base64).buffer : value)
    for (const { name, version, tables } of JSON.parse(text.replaceAll(ORIGIN, location.origin), decode)) {
      const database = await openDB(name, version, {
        upgrade(created) {
          for (const { table, keyPath, indexes, records } of tables) {
            const store = created.createObjectStore(table, { keyPath })
            for (const [index, path] of indexes) store.createIndex(index, path)
            for (const record of records) store.put(record)
          }
        },
      })
      database.close()
    }
  },
}

Object.assign(window, globals)
