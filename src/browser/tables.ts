import { receiptsIn } from '../core/receipt-blocks.js'
import type { ReceiptBlock } from '../core/records.js'
import { type Query, SCHEMA, type StoreTransaction, type TableName } from '../outbox/ports.js'

export const INDEX = 'index'
export const ALIASES = 'aliases'

export function resultOf<Result>(request: IDBRequest<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })
}

export function requestsOn(transaction: IDBTransaction): StoreTransaction {
  // Format 1 has no index for aliases, and keeps each receipt by itself.
  const hasBlocks = transaction.db.version > 1
  const range = async (table: TableName, { from, to, byIndex, limit, last }: Query) => {
    if (limit === 0 || indexedDB.cmp(from, to) > 0) return []
    const store = transaction.objectStore(table)
    const source = byIndex ? store.index(INDEX) : store
    const keys = IDBKeyRange.bound(from, to)
    if (!last || !limit) return resultOf(source.getAll(keys, limit))
    const records = []
    const request = source.openCursor(keys, 'prev')
    for (
      let cursor = await resultOf(request);
      cursor && records.push(cursor.value) < limit;
      cursor = await resultOf(request)
    ) {
      cursor.continue()
    }
    return records.reverse()
  }
  return {
    get(table, key) {
      const store = transaction.objectStore(table)
      const found = resultOf(store.get(key))
      if (!hasBlocks || !SCHEMA[table].hasAliases) return found
      return Promise.all([found, resultOf(store.index(ALIASES).get(key))]).then(
        ([own, other]) => own ?? other,
      )
    },
    range,
    put(table, record) {
      const records = hasBlocks || table !== 'receipts' ? [record] : receiptsIn(record as ReceiptBlock)
      for (const each of records) transaction.objectStore(table).put(each)
    },
    delete: (table, from, to) =>
      void transaction.objectStore(table).delete(to ? IDBKeyRange.bound(from, to) : from),
  }
}
