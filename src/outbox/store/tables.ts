import { LAST_ID } from '../../core/ids.js'
import type { DraftRecord, ReceiptRecord, Tables } from '../../core/records.js'
import { holdsOldSecret } from '../../core/secrets.js'
import type { StoreTransaction } from './schema.js'

type Named = 'drafts' | 'localIds' | 'receipts'

/** A table whose records each have one name. */
export class Table<Name extends Named> {
  protected readonly store: StoreTransaction
  readonly #name: Name

  constructor(store: StoreTransaction, name: Name) {
    this.store = store
    this.#name = name
  }

  get(key: string): Promise<Tables[Name] | undefined> {
    return this.store.get(this.#name, key)
  }

  page(from: string, limit: number): Promise<Tables[Name][]> {
    return this.store.range(this.#name, { from, to: LAST_ID, limit })
  }

  put(record: Tables[Name]): void {
    this.store.put(this.#name, record)
  }

  delete(key: string): void {
    this.store.delete(this.#name, key)
  }
}

/** Only dirty drafts are in the index, since an app may have opened any number of others. */
export class DraftTable extends Table<'drafts'> {
  override put(draft: DraftRecord): void {
    super.put({ ...draft, dirtyId: draft.clean ? undefined : draft.entityId })
  }

  dirty(prefix: string): Promise<DraftRecord[]> {
    return this.store.range('drafts', { byIndex: true, from: prefix, to: prefix + LAST_ID })
  }

  dirtyIds(from: string, to = from + LAST_ID): Promise<string[]> {
    return this.store.keys('drafts', { byIndex: true, from, to }) as Promise<string[]>
  }
}

export class Receipts extends Table<'receipts'> {
  override put(receipt: ReceiptRecord): void {
    // Without its `effect`, views do not look for its body.
    const { body, response, conflictReason, effect, ...rest } = receipt
    super.put(holdsOldSecret(receipt) ? { ...rest, url: rest.url.replace(/\?.*/, '') } : receipt)
  }

  /** The last ones of an entity or of all, in the order of submission. */
  latest(entityId?: string, limit?: number): Promise<ReceiptRecord[]> {
    const range = entityId
      ? { byIndex: true, from: [entityId, ''], to: [entityId, LAST_ID] }
      : { from: '', to: LAST_ID }
    return this.store.range('receipts', { ...range, limit, last: true })
  }

  ofEntities(prefix: string, limit?: number): Promise<ReceiptRecord[]> {
    return this.store.range('receipts', { byIndex: true, from: [prefix], to: [prefix + LAST_ID], limit })
  }

  /** Those whose `operationId` begins so. */
  withPrefix(prefix: string): Promise<ReceiptRecord[]> {
    return this.store.range('receipts', { from: prefix, to: prefix + LAST_ID })
  }
}
