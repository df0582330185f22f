import { demandKnown, HoldpostError } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { responseFrom } from '../outbox/fetch/responses.js'

/** Waits for an operation's answer, in any tab or after a reload. A streamed one is streamed while it lasts. */
export async function replyOf(
  outbox: Outbox,
  operationId: string,
  options: { signal?: AbortSignal } = {},
): Promise<Response> {
  demandKnown(options, ['signal'], 'replyOf')
  let receipt = await outbox.settled(operationId, options)
  while (receipt.replacedBy) receipt = await outbox.settled(receipt.replacedBy, options)
  const { response, outcome, url } = receipt
  if (!response)
    throw new HoldpostError('not_delivered', `The write ended as ${outcome}, with no answer from the server`)
  if (response.bodyOmitted) throw new HoldpostError('too_large', 'The answer was too large to be kept')
  return responseFrom(extensionOf(outbox).withStoredStream(receipt.operationId, response), url)
}
