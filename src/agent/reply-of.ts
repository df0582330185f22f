import { demandKnown, HoldpostError, ignore } from '../core/errors.js'
import type { Reply } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { responseFrom } from '../outbox/fetch/responses.js'
import { readStream } from '../outbox/ledger/streams.js'
import {
  type AnswerReceipt,
  giveUp,
  locationOf,
  mayRefetch,
  mediaTypeOf,
  refetchPatiently,
} from './refetch.js'

/** Waits for an operation's answer, in any tab or after a reload. A streamed one is streamed while it lasts. */
export async function replyOf(
  outbox: Outbox,
  operationId: string,
  options: { signal?: AbortSignal } = {},
): Promise<Response> {
  demandKnown(options, ['signal'], 'replyOf')
  let receipt = await outbox.settled(operationId, options)
  while (receipt.replacedBy) receipt = await outbox.settled(receipt.replacedBy, options)
  const { outcome, url } = receipt
  let { response } = receipt
  if (!response)
    throw new HoldpostError('not_delivered', `The write ended as ${outcome}, with no answer from the server`)
  if (response.bodyOmitted) throw new HoldpostError('too_large', 'The answer was too large to be kept')
  if (!response.stream) return responseFrom(response, url)
  if (pointsToAnswer(response)) {
    await refetchReply(outbox, receipt.operationId, options.signal ?? new AbortController().signal)
    response = (await outbox.receipt(receipt.operationId))?.response ?? response
  }
  return responseFrom({ ...response, live: streamOf(outbox, receipt.operationId, response) }, url)
}

/** Whether a replayed reply only says where the answer is, as a server's does once the first stream was lost. */
function pointsToAnswer(reply: Reply | undefined): boolean {
  return reply?.headers['idempotent-replayed'] === 'true' && /^application\/json$|^$/.test(mediaTypeOf(reply))
}

/** The stored stream, which goes on across each cut that the server's copy can mend. */
function streamOf(outbox: Outbox, operationId: string, reply: Reply): ReadableStream<Uint8Array> {
  const leaving = new AbortController()
  let offset = 0
  const open = (): ReadableStreamDefaultReader<Uint8Array> =>
    (extensionOf(outbox).withStoredStream(operationId, reply, offset).live as ReadableStream).getReader()
  let reader = open()
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    for (let isLastTry = false; ; reader = open()) {
      try {
        const { value } = await reader.read()
        offset += value?.byteLength ?? 0
        return value ? controller.enqueue(value) : controller.close()
      } catch (error) {
        if (isLastTry || (error as HoldpostError).code !== 'stream_cut') throw error
        // Another tab may have fetched the rest meanwhile, so the stream is read once more in any case.
        isLastTry = !(await refetchReply(outbox, operationId, leaving.signal))
      }
    }
  }
  const cancel = (): void => {
    leaving.abort()
    reader.cancel().catch(ignore)
  }
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 })
}

/** Asks the reply's `Location` for what the receipt lacks. Tells whether the receipt has changed. */
async function refetchReply(outbox: Outbox, operationId: string, signal: AbortSignal): Promise<boolean> {
  const [receipt, { bytes, state }] = await extensionOf(outbox).read((tx) =>
    Promise.all([tx.receipts.get(operationId), readStream(tx, operationId, 0)]),
  )
  const url = receipt && mayRefetch(receipt) && locationOf(receipt)
  const isPointer = pointsToAnswer(receipt?.response)
  if (!url || !(isPointer || state === 'cut')) return false
  const kept = new Uint8Array(isPointer ? new ArrayBuffer(0) : bytes)
  const type = mediaTypeOf(receipt.response)
  const reopened: AnswerReceipt = { ...receipt, refetches: ((receipt as AnswerReceipt).refetches ?? 0) + 1 }
  // A `Location` may as well name the record that the write made, which is no answer.
  const isAnswer = (reply: Reply): boolean =>
    isPointer ? !/^application\/json$|html|^$/.test(mediaTypeOf(reply)) : mediaTypeOf(reply) === type
  return refetchPatiently(
    outbox,
    {
      receipt,
      urls: [url],
      headers: { accept: isPointer ? '*/*' : type || '*/*' },
      size: kept.length,
      restOf: (body, reply) =>
        isAnswer(reply) ? body.pipeThrough(after(kept, () => giveUp(outbox, reopened))) : undefined,
    },
    signal,
  )
}

/** Passes on what follows `kept`, and fails if the bytes do not begin with it. */
function after(kept: Uint8Array, onOther: () => Promise<void>): TransformStream<Uint8Array, Uint8Array> {
  let matched = 0
  const refuse = async (): Promise<never> => {
    await onOther()
    throw new Error('The server has another answer')
  }
  return new TransformStream({
    async transform(bytes, controller) {
      const known = bytes.subarray(0, kept.length - matched)
      if (known.some((byte, at) => byte !== kept[matched + at])) await refuse()
      matched += known.length
      if (known.length < bytes.length) controller.enqueue(bytes.subarray(known.length))
    },
    flush: () => (matched < kept.length ? refuse() : undefined),
  })
}
