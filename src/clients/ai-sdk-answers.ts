/** Waits for a turn's answer, and reads it from the outbox. */
import type { UIMessageChunk } from 'ai'
import { replyOf } from '../agent/reply-of.js'
import { HoldpostError, ignore } from '../core/errors.js'
import { orderOf } from '../core/ids.js'
import { explain, isSuccess } from '../core/replies.js'
import type { Receipt } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { answerLocation, chunksIn } from './ai-sdk-turns.js'

export interface Awaited {
  entityId: string
  operationId: string
  /** The person waits in the chat, which shows a failure as its error. So a review need not hold the lane. */
  endsReviews: boolean
  signal?: AbortSignal
}

async function receiptOf(outbox: Outbox, awaited: Awaited): Promise<Receipt> {
  const { entityId, operationId, endsReviews, signal } = awaited
  const endReviews = async (): Promise<void> => {
    for (const asked of await outbox.list({ entityId, needsReview: true }))
      if (orderOf(asked.operationId) <= orderOf(operationId))
        await outbox.resolve(asked.operationId, 'theirs')
  }
  // Another tab may end the same review first.
  const look = (): void => void (endsReviews && endReviews().catch(ignore))
  const unsubscribe = outbox.subscribe(
    ({ status, entityIds }) => status.needsReview && entityIds?.includes(entityId) !== false && look(),
  )
  look()
  try {
    let receipt = await outbox.settled(operationId, { signal })
    while (receipt.replacedBy) receipt = await outbox.settled(receipt.replacedBy, { signal })
    return receipt
  } finally {
    unsubscribe()
  }
}

/** Takes back a message that waits, or stops its answer. */
export async function stopTurn(outbox: Outbox, entityId: string, operationId: string): Promise<void> {
  await outbox.cancel(operationId)
  // The answer may have begun just as the request was cut short.
  const receipt = await receiptOf(outbox, { entityId, operationId, endsReviews: true })
  if (receipt.response?.stream === 'open') await outbox.cancel(receipt.operationId)
}

async function bodyOf(outbox: Outbox, receipt: Receipt): Promise<ReadableStream<Uint8Array>> {
  const location = answerLocation(receipt)
  if (!location) return (await replyOf(outbox, receipt.operationId)).body ?? new Blob().stream()
  const reply = await extensionOf(outbox).get(location)
  if (isSuccess(reply)) return new Blob([reply.body]).stream()
  throw new HoldpostError(
    'read_failed',
    `The server took the message, but its answer cannot be read. ${explain(reply)}`,
  )
}

/** The answer as it comes. One that was cancelled or stopped just ends. One that fails gives what came, and throws. */
export async function* answerOf(
  outbox: Outbox,
  awaited: Awaited & { signal: AbortSignal },
  idFor: (operationId: string) => string,
): AsyncGenerator<UIMessageChunk, void> {
  const { signal } = awaited
  const receipt = await receiptOf(outbox, awaited).catch((error) => {
    if (!signal.aborted) throw error
  })
  if (!receipt || receipt.outcome === 'cancelled') return
  const { operationId, outcome, conflictReason, inDoubt } = receipt
  if (outcome !== 'committed')
    throw new HoldpostError(
      inDoubt ? 'in_doubt' : 'not_delivered',
      conflictReason ?? `The message was ${outcome}`,
    )

  // An error would empty the parser's queues, so it is held back until they have been read.
  const bytes = new TransformStream<Uint8Array, Uint8Array>()
  const failure = (await bodyOf(outbox, receipt))
    .pipeTo(bytes.writable, { signal, preventAbort: true })
    .then(ignore, (error: Error) => {
      bytes.writable.close().catch(ignore)
      return error
    })
  const chunks = chunksIn(bytes.readable, idFor(operationId)).getReader()
  let unreadable: unknown
  try {
    for (let next = await chunks.read(); !next.done && !signal.aborted; next = await chunks.read())
      yield next.value
  } catch (error) {
    unreadable = error
  } finally {
    chunks.cancel().catch(ignore)
  }
  if (signal.aborted) return
  const error = (await failure) ?? unreadable
  if (error && (await outbox.receipt(operationId))?.response?.stream !== 'stopped') throw error
}
