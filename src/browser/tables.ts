import type { Key, Query, StoreTransaction, TableName } from '../outbox/store/schema.js'

export const INDEX = 'index'

export function resultOf<Result>(request: IDBRequest<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })
}

export function requestsOn(transaction: IDBTransaction): StoreTransaction {
  const sourceOf = (table: TableName, byIndex?: boolean) => {
    const store = transaction.objectStore(table)
    return byIndex ? store.index(INDEX) : store
  }
  const range = async (table: TableName, { from, to, byIndex, limit, last }: Query) => {
    if (limit === 0 || indexedDB.cmp(from, to) > 0) return []
    const source = sourceOf(table, byIndex)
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
    endsWhenIdle: true,
    get: (table, key) => resultOf(transaction.objectStore(table).get(key)),
    range,
    keys: (table, { from, to, byIndex }) =>
      resultOf(sourceOf(table, byIndex).getAllKeys(IDBKeyRange.bound(from, to))) as Promise<Key[]>,
    put: (table, record) => void transaction.objectStore(table).put(record),
    delete: (table, from, to) =>
      void transaction.objectStore(table).delete(to ? IDBKeyRange.bound(from, to) : from),
  }
}
