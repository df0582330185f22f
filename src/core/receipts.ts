import { bodyValue, parseJson } from './json.js'
import type { ReceiptRecord } from './records.js'
import type { Receipt } from './types.js'

/** A receipt as apps see it. Fields that only the store needs, or that a later version added, stay out. */
export function toReceipt(record: ReceiptRecord): Receipt {
  const shown = Object.entries(record).filter(([name]) => SHOWN.has(name))
  const { response: reply } = record
  // Most receipts are never looked into, so the body is parsed on demand.
  const response = reply && {
    ...reply,
    get json(): unknown {
      return parseJson(reply.body)
    },
  }
  return { ...Object.fromEntries(shown), value: bodyValue(record.format, record.body), response } as Receipt
}

const SHOWN = new Set<string>([
  'operationId',
  'entityId',
  'method',
  'url',
  'outcome',
  'settledAt',
  'committedAt',
  'byPerson',
  'committedRevision',
  'conflictReason',
  'inDoubt',
  'replacedBy',
  'createdId',
  'version',
  'meta',
  'proposal',
] satisfies (keyof Receipt)[])
