import type { OperationRecord } from '../core/records.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { finish } from '../outbox/ledger/finish.js'
import { endStream } from '../outbox/ledger/streams.js'
import { leavingReview } from '../outbox/queue/chains.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { nextChange } from './next-change.js'
import type { AnswerReceipt } from './refetch.js'

const LOOK_AGAIN_MS = 1000

export const STOPPED_IN_DOUBT = 'It was stopped, and may have reached the server.'

/** Answers the operation's review with 'theirs', if it has one. */
export async function discardInReview(
  tx: Transaction,
  operation: OperationRecord,
  reason?: string,
): Promise<boolean> {
  const review = (await tx.lanes.get(operation.entityId)).attempts[operation.operationId]?.review
  if (!review) return false
  const { explanation, response, inDoubt } = review
  const ending = { outcome: 'discarded', conflictReason: reason ?? explanation, response, inDoubt } as const
  await leavingReview(tx, [operation], review, () => finish(tx, operation, ending, review))
  return true
}

/** Ends an answer where it is, in every tab, and keeps it from being fetched again. */
export async function markStopped(tx: Transaction, operationId: string): Promise<void> {
  await endStream(tx, operationId, 'stopped')
  const receipt: AnswerReceipt | undefined = await tx.receipts.get(operationId)
  if (!receipt?.response || receipt.isFinal) return
  const { response } = receipt
  const stream = response.stream === 'cut' ? 'stopped' : response.stream
  tx.receipts.put({ ...receipt, response: { ...response, stream }, isFinal: true } as AnswerReceipt)
  tx.news.entityIds.add(receipt.entityId)
}

/**
 * For a Stop button: takes back a message that waits, or ends its answer where it is. Unlike `cancel`, it
 * leaves no review in the way of the next message. It resolves once the message has a receipt.
 */
export async function stopReply(outbox: Outbox, operationId: string): Promise<void> {
  await outbox.cancel(operationId)
  const { queue } = extensionOf(outbox)
  const endReview = async (tx: Transaction): Promise<OperationRecord | undefined> => {
    const operation = await tx.operations.get(operationId)
    return operation && !(await discardInReview(tx, operation, STOPPED_IN_DOUBT)) ? operation : undefined
  }
  for (let left = await queue.afterEarlier(endReview); left; left = await queue.afterEarlier(endReview))
    await nextChange(outbox, left.entityId, LOOK_AGAIN_MS)
  const { replacedBy } = await outbox.settled(operationId)
  if (replacedBy) return stopReply(outbox, replacedBy)
  await queue.afterEarlier((tx) => markStopped(tx, operationId))
  // The answer may have begun just as the request was cut short.
  await outbox.cancel(operationId)
}
