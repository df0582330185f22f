import type { Tables } from '../../core/records.js'

export type Key = string | number | Key[]
export type TableName = keyof Tables

/**
 * The fields that make each table's key, and its one index if it has any. This is final: a change
 * would raise IndexedDB's version, which a frozen tab blocks. New kinds of record go into `extras`.
 */
export const SCHEMA: Record<TableName, { key: string | string[]; index?: string | string[] }> = {
  meta: { key: 'key' },
  operations: { key: ['entityId', 'operationId'], index: 'operationId' },
  payloads: { key: 'operationId' },
  lanes: { key: 'entityId', index: ['state', 'dueAt', 'turn'] },
  receipts: { key: 'operationId', index: ['entityId', 'operationId'] },
  drafts: { key: 'entityId', index: 'dirtyId' },
  localIds: { key: 'localId' },
  reads: { key: 'key', index: ['settles', 'at'] },
  extras: { key: 'key', index: 'order' },
}

/** Both ends are included. Keys sort as in IndexedDB: numbers, then strings, then arrays. */
export interface Query {
  from: Key
  to: Key
  byIndex?: boolean
  limit?: number
  /** Takes `limit` from the end of the range. The result still ascends. */
  last?: boolean
}

/** Requests take effect in the order of the calls. Values are copied both ways. */
export interface StoreTransaction {
  /** It commits by itself once no request is pending, as IndexedDB's does. Any other can wait for a file to be read. */
  endsWhenIdle?: boolean
  get<Name extends TableName>(table: Name, key: Key): Promise<Tables[Name] | undefined>
  range<Name extends TableName>(table: Name, query: Query): Promise<Tables[Name][]>
  /** The keys of the records in a range, without their content. */
  keys(table: TableName, query: Pick<Query, 'from' | 'to' | 'byIndex'>): Promise<Key[]>
  put<Name extends TableName>(table: Name, record: Tables[Name]): void
  delete(table: TableName, from: Key, to?: Key): void
}

export interface Store {
  /**
   * Runs `work` alone among writers, all or nothing, and resolves once its writes are on disk.
   * `work` awaits nothing but this transaction, and may be run again if it was interrupted.
   * A failure of the storage is a `HoldpostError`.
   */
  transact<Result>(
    mode: 'readonly' | 'readwrite',
    work: (transaction: StoreTransaction) => Promise<Result>,
  ): Promise<Result>
  close(): void
  destroy(): Promise<void>
}
