import { LAST_ID } from '../../core/ids.js'
import type { DraftRecord, ReceiptRecord, Tables } from '../../core/records.js'
import { holdsOldSecret } from '../../core/secrets.js'
import type { StoreTransaction } from './schema.js'

type Named = 'drafts' | 'localIds' | 'receipts'

/** A table whose records each have one name. */
export function tableIn<Name extends Named>(store: StoreTransaction, name: Name) {
  return {
    get(key: string): Promise<Tables[Name] | undefined> {
      return store.get(name, key)
    },

    page(from: string, limit: number): Promise<Tables[Name][]> {
      return store.range(name, { from, to: LAST_ID, limit })
    },

    put(record: Tables[Name]): void {
      store.put(name, record)
    },

    delete(key: string): void {
      store.delete(name, key)
    },
  }
}

/** Only dirty drafts are in the index, since an app may have opened any number of others. */
export function draftsIn(store: StoreTransaction) {
  return {
    ...tableIn(store, 'drafts'),

    put(draft: DraftRecord): void {
      store.put('drafts', { ...draft, dirtyId: draft.clean ? undefined : draft.entityId })
    },

    dirty(prefix: string): Promise<DraftRecord[]> {
      return store.range('drafts', { byIndex: true, from: prefix, to: prefix + LAST_ID })
    },

    dirtyIds(from: string, to = from + LAST_ID): Promise<string[]> {
      return store.keys('drafts', { byIndex: true, from, to }) as Promise<string[]>
    },
  }
}

export function receiptsIn(store: StoreTransaction) {
  return {
    ...tableIn(store, 'receipts'),

    put(receipt: ReceiptRecord): void {
      // A sign-in that format 1 stored loses its bodies. It loses its `effect` too, so that views do not look for them.
      const { body, response, conflictReason, effect, ...rest } = receipt
      store.put(
        'receipts',
        holdsOldSecret(receipt) ? { ...rest, url: rest.url.replace(/\?.*/, '') } : receipt,
      )
    },

    /** The last receipts of one entity, or of all, in the order of submission. */
    latest(entityId?: string, limit?: number): Promise<ReceiptRecord[]> {
      const range = entityId
        ? { byIndex: true, from: [entityId, ''], to: [entityId, LAST_ID] }
        : { from: '', to: LAST_ID }
      return store.range('receipts', { ...range, limit, last: true })
    },

    ofEntities(prefix: string, limit?: number): Promise<ReceiptRecord[]> {
      return store.range('receipts', { byIndex: true, from: [prefix], to: [prefix + LAST_ID], limit })
    },

    /** The receipts whose `operationId` begins with `prefix`. */
    withPrefix(prefix: string): Promise<ReceiptRecord[]> {
      return store.range('receipts', { from: prefix, to: prefix + LAST_ID })
    },
  }
}
