/** What is left of a record that was altered. Nothing in its row can be trusted, so nothing is sent on its word. */
import { isObject, parseJson } from '../core/json.js'
import type { LocalIdRecord, OperationRecord, ReceiptRecord } from '../core/records.js'
import type { TableName } from '../outbox/store/schema.js'
import type { Fields } from './keys.js'

/** Ids, counts and times that other records count on. A row repeats them in the clear, in case it does not open. */
const SPARE_FIELDS: Partial<Record<TableName, string[]>> = {
  operations: ['createdAt', 'creates', 'dependsOn', 'file'],
  meta: 'clientId version submits sends settles settledBytes dependants foldedUpTo lastReceipt reads streams epoch oldest lastNow clockShift'.split(
    ' ',
  ),
}

export function spareOf(table: TableName, record: object): string | undefined {
  const names = SPARE_FIELDS[table]
  return names && JSON.stringify(names.map((name) => (record as Fields)[name]))
}

export function spareIn(table: TableName, row: Fields): Fields {
  const values = parseJson(row.spare)
  const entries = (SPARE_FIELDS[table] ?? []).map((name, at) => [
    name,
    Array.isArray(values) ? values[at] : null,
  ])
  return Object.fromEntries(entries.filter(([, value]) => value != null))
}

/** By table, for those whose records others refer to. Any other table's damage needs a repair. */
export const STAND_INS: Partial<Record<TableName, (row: Fields) => object | undefined>> = {
  // Without a URL, the runner puts it in review as `unreadable`.
  operations(row): OperationRecord {
    const { createdAt, creates, dependsOn, file } = spareIn('operations', row) as Partial<OperationRecord>
    return {
      ...idsIn(row),
      ...{ method: '', url: '', headers: {}, size: 0, payloadHash: '', editedAt: 0 },
      createdAt: Number(createdAt) || 0,
      creates: typeof creates === 'string' ? creates : undefined,
      dependsOn: Array.isArray(dependsOn) ? dependsOn.map(String) : undefined,
      file: isObject(file) && typeof file.id === 'string' ? file : undefined,
    }
  },
  payloads: () => undefined,
  // A receipt that is missing counts as committed, and would let its dependants go.
  receipts: (row): ReceiptRecord => ({
    ...idsIn(row),
    ...{ method: '', url: '', settledAt: 0, position: 0, offset: 0, bytes: 0 },
    outcome: 'discarded',
    inDoubt: true,
    conflictReason: 'The stored receipt is damaged, so it is not known how this change ended.',
  }),
  localIds: ({ localId }): LocalIdRecord => ({
    localId: localId as string,
    isIssued: true,
    entityIds: [],
    failure: 'The stored id of a record that this change uses is damaged.',
  }),
}

function idsIn({ entityId, operationId }: Fields): { entityId: string; operationId: string } {
  return { entityId: `${entityId}`, operationId: `${operationId}` }
}
