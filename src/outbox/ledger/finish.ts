import { draftAfterReceipt } from '../../core/draft-receipts.js'
import { headingOf } from '../../core/heading.js'
import { mapText, mapUrl, type ServerId } from '../../core/ids.js'
import { isMergePatch } from '../../core/json.js'
import type { OperationRecord, ReceiptRecord } from '../../core/records.js'
import { sizeOf } from '../../core/replies.js'
import type { Review } from '../../core/types.js'
import type { Transaction } from '../store/transaction.js'
import { needsOf, wakeDependants } from './dependencies.js'
import { settleLocalId, storedName } from './local-ids.js'
import { openStream } from './streams.js'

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
  tx.operations.remove(operation)
  const receipt = await enterReceipt(tx, operation, ending, review)
  const lane = await tx.lanes.get(operation.entityId)
  tx.lanes.reopen(lane, ending.outcome === 'committed' || review ? 0 : lane.dueAt)
  return receipt
}

/** `finish` for operations that are neighbours in one lane. One request deletes them all, at a sixth of the cost. */
export async function finishRun(tx: Transaction, run: [OperationRecord, Ending][]): Promise<void> {
  tx.operations.remove(run[0]?.[0] as OperationRecord, run.at(-1)?.[0])
  const enter = async (from: number): Promise<void> => {
    for (const [operation, ending] of run.slice(from, from + RECEIPTS_PER_TASK))
      await enterReceipt(tx, operation, ending)
  }
  for (let from = 0; from < run.length; from += RECEIPTS_PER_TASK) {
    const hasMore = from + RECEIPTS_PER_TASK < run.length
    await Promise.all([hasMore && tx.yieldToPage(), enter(from)])
  }
}

async function enterReceipt(
  tx: Transaction,
  operation: OperationRecord,
  ending: Ending,
  review?: Review,
): Promise<ReceiptRecord> {
  const { operationId, entityId, format, effect, creates } = operation
  const { meta } = tx
  const lane = await tx.lanes.get(entityId)
  const attempt = lane.attempts[operationId]
  const isDamaged = attempt?.review?.reason === 'unreadable'
  const { body, input, typedInput, snapshot } =
    operation.payload ?? (isDamaged ? {} : await tx.operations.textPayloadOf(operation))
  const receipt: ReceiptRecord = {
    ...headingOf(operation),
    proposal: operation.proposal,
    settledAt: tx.time.wall,
    endedAt: tx.time.now,
    position: ++meta.settles,
    offset: 0,
    bytes: 0,
    format,
    body: typeof body === 'string' && !operation.unlogged ? body : undefined,
    unlogged: operation.unlogged,
    wrapped: operation.wrapped,
    input,
    typedInput,
    snapshot,
    effect,
    isMergePatch: (effect === 'patch' && isMergePatch(operation)) || undefined,
    follows: operation.follows,
    sent: attempt?.first,
    ...ending,
  }
  if (ending.outcome === 'committed' && (operation.uses || creates)) {
    const ids: Record<string, ServerId | undefined> = (await needsOf(tx, operation)).ids
    receipt.url = mapUrl(receipt.url, (localId) => ids[localId])
    if (creates) ids[creates] = ending.createdId
    receipt.body &&= mapText(format, receipt.body, (localId) => ids[localId])
  }

  tx.operations.removePayload(operation)
  if (operation.file && !ending.replacedBy) tx.extras.delete(['file', operation.file.id])
  if (operation.dependsOn) meta.dependants--
  delete lane.attempts[operationId]
  lane.size--
  lane.turn = operationId
  tx.lanes.changed(lane)
  if (creates) {
    await settleLocalId(tx, creates, receipt)
    receipt.entityId = await storedName(tx, entityId)
  }
  if (meta.dependants) await wakeDependants(tx, operationId)
  const draft = operation.draft && (await tx.drafts.get(receipt.entityId))
  const advanced = draft && draftAfterReceipt(draft, receipt, review, meta)
  if (advanced) tx.drafts.put(advanced)
  if (receipt.response?.stream === 'open') openStream(tx, receipt)
  addToLedger(tx, receipt)
  return receipt
}

/** Stores a receipt that has its position, and counts its size. */
export function addToLedger(tx: Transaction, receipt: ReceiptRecord): void {
  const { meta } = tx
  receipt.bytes = RECEIPT_OVERHEAD_BYTES
  for (const part of [receipt.body, receipt.input, receipt.snapshot, receipt.response?.body])
    receipt.bytes += sizeOf(part)
  receipt.offset = meta.settledBytes += receipt.bytes
  receipt.previous = meta.lastReceipt
  meta.lastReceipt = [receipt.operationId, tx.time.now]
  meta.ledger.receipts++
  meta.ledger.bytes += receipt.bytes
  tx.receipts.put(receipt)
  tx.news.receipts.push(receipt)
}
