import type { ExtraRecord } from '../../core/records.js'
import type { StoreTransaction } from './schema.js'

type ExtraKey = ExtraRecord['key']

/** Records of the kinds that have no table of their own. */
export function extrasIn(store: StoreTransaction) {
  return {
    async get<Value>(key: ExtraKey): Promise<Value | undefined> {
      return (await store.get('extras', key))?.value as Value | undefined
    },

    /** The values whose key begins with `prefix` and goes on with `from` or more, in order. */
    async under<Value>(prefix: ExtraKey, from: string | number = 0, limit?: number): Promise<Value[]> {
      const records = await store.range('extras', { from: [...prefix, from], to: [...prefix, []], limit })
      return records.map(({ value }) => value as Value)
    },

    put(key: ExtraKey, value: unknown): void {
      store.put('extras', { key, value })
    },

    /** Deletes the record with this key, and all whose key begins with it. */
    delete(key: ExtraKey): void {
      store.delete('extras', key, [...key, []])
    },
  }
}
