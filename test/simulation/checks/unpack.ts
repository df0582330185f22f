import { isDeepStrictEqual } from 'node:util'
import { receiptsIn } from '../../../src/core/receipt-blocks.js'
import type { Change } from '../world/tables.js'

type ReceiptChange = Extract<Change, { table: 'receipts' }>

/** A transaction's changes with one for each receipt. One that only moved to another block has none. */
export function unpackReceipts(changes: Change[]): Change[] {
  const unpacked: Change[] = []
  const removals = new Map<string, ReceiptChange>()
  for (const change of changes) {
    if (change.table !== 'receipts') {
      unpacked.push(change)
      continue
    }
    for (const before of change.before ? receiptsIn(change.before) : []) {
      const removal: ReceiptChange = { table: 'receipts', key: before.operationId, before }
      removals.set(before.operationId, removal)
      unpacked.push(removal)
    }
    for (const after of change.after ? receiptsIn(change.after) : []) {
      const removal = removals.get(after.operationId)
      if (removal) unpacked.splice(unpacked.indexOf(removal), 1)
      removals.delete(after.operationId)
      if (!isDeepStrictEqual(removal?.before, after))
        unpacked.push({ table: 'receipts', key: after.operationId, before: removal?.before, after })
    }
  }
  return unpacked
}
