import { LAST_ID, mapText, mapUrl, type ServerId } from '../core/ids.js'
import { bodyValue } from '../core/json.js'
import type { OperationRecord, ReceiptRecord } from '../core/records.js'
import type { Receipt, Review } from '../core/types.js'
import { needsOf, wakeDependants } from './dependencies.js'
import { advanceDraft } from './draft-receipts.js'
import { settleLocalId, storedName } from './local-ids.js'
import type { Transaction } from './transaction.js'

/** How an operation ended. */
export type Ending = Pick<ReceiptRecord, 'outcome'> & Partial<ReceiptRecord>

const RECEIPT_OVERHEAD_BYTES = 500
const RECEIPTS_PER_TASK = 100

/** The way out of the queue: the operation becomes a receipt, in one transaction. */
export async function finish(
  tx: Transaction,
  operation: OperationRecord,
  ending: Ending,
  review?: Review,
): Promise<ReceiptRecord> {
  const { entityId, operationId } = operation
  tx.store.delete('operations', [entityId, operationId])
  const receipt = await enterReceipt(tx, operation, ending, review)
  const lane = await tx.lane(entityId)
  tx.reopen(lane, ending.outcome === 'committed' || review ? 0 : lane.dueAt)
  return receipt
}

/** `finish` for neighbours in one lane, whose records one request deletes at a sixth of the cost. */
export async function finishRun(tx: Transaction, run: [OperationRecord, Ending][]): Promise<void> {
  const keys = run.map(([{ entityId, operationId }]) => [entityId, operationId])
  tx.store.delete('operations', keys[0] as string[], keys.at(-1))
  const enter = async (from: number): Promise<void> => {
    for (const [operation, ending] of run.slice(from, from + RECEIPTS_PER_TASK))
      await enterReceipt(tx, operation, ending)
  }
  for (let from = 0; from < run.length; from += RECEIPTS_PER_TASK) {
    // Inside a transaction, only waiting for a read lets the page's other tasks run.
    const hasMore = from + RECEIPTS_PER_TASK < run.length
    await Promise.all([hasMore && tx.store.get('meta', 'meta'), enter(from)])
  }
}

async function enterReceipt(
  tx: Transaction,
  operation: OperationRecord,
  ending: Ending,
  review?: Review,
): Promise<ReceiptRecord> {
  const { operationId, entityId, method, url, format, effect, creates, follows } = operation
  const { meta, store } = tx
  const lane = await tx.lane(entityId)
  const isDamaged = lane.attempts[operationId]?.review?.reason === 'unreadable'
  const { body, input, snapshot } = operation.payload ?? (isDamaged ? {} : await tx.textPayload(operation))
  const receipt: ReceiptRecord = {
    operationId,
    entityId,
    method,
    url,
    settledAt: tx.wallNow,
    position: ++meta.settles,
    offset: 0,
    bytes: 0,
    format,
    body: typeof body === 'string' ? body : undefined,
    input,
    snapshot,
    effect,
    follows,
    sent: lane.attempts[operationId]?.first,
    ...ending,
  }
  if (ending.outcome === 'committed' && (operation.uses || creates)) {
    const ids: Record<string, ServerId | undefined> = (await needsOf(tx, operation)).ids
    receipt.url = mapUrl(url, (localId) => ids[localId])
    if (creates) ids[creates] = ending.createdId
    receipt.body &&= mapText(format, receipt.body, (localId) => ids[localId])
  }

  if (!operation.payload) store.delete('payloads', operationId)
  if (operation.dependsOn) meta.dependants--
  delete lane.attempts[operationId]
  lane.size--
  lane.turn = operationId
  tx.changed(lane)
  if (creates) {
    await settleLocalId(tx, creates, receipt)
    receipt.entityId = await storedName(tx, entityId)
  }
  if (meta.dependants) await wakeDependants(tx, operationId)
  if (operation.draft) await advanceDraft(tx, operation, receipt, review)

  const response = receipt.response?.body ?? ''
  const responseBytes = typeof response === 'string' ? response.length : response.byteLength
  receipt.bytes =
    RECEIPT_OVERHEAD_BYTES + (receipt.body?.length ?? 0) + (snapshot?.length ?? 0) + responseBytes
  receipt.offset = meta.settledBytes += receipt.bytes
  meta.ledger.receipts++
  meta.ledger.bytes += receipt.bytes
  store.put('receipts', receipt)
  tx.receipts.push(receipt)
  return receipt
}

export function toReceipt(record: ReceiptRecord): Receipt {
  const {
    position,
    offset,
    bytes,
    format,
    body,
    input,
    snapshot,
    effect,
    sent,
    sentRevision,
    follows,
    edited,
    ...receipt
  } = record
  return { ...receipt, value: bodyValue(format, body) }
}

export function readReceipts(tx: Transaction, entityId?: string, limit?: number): Promise<ReceiptRecord[]> {
  const range = entityId
    ? { byIndex: true, from: [entityId, ''], to: [entityId, LAST_ID] }
    : { from: '', to: LAST_ID }
  return tx.store.range('receipts', { ...range, limit, last: true })
}
