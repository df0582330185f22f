/** A turn that waits behind another is stored with its own message alone. Its request is built as it is about to leave. */
import type { PrepareSendMessagesRequest, UIMessage } from 'ai'
import { giveUp, MAX_FAILURES, refetchOnce } from '../../agent/refetch.js'
import { messageOf } from '../../core/errors.js'
import type { OperationRecord } from '../../core/records.js'
import type { Outbox } from '../../outbox/api.js'
import { extensionOf } from '../../outbox/extension.js'
import type { Captured, Frozen } from '../../outbox/queue/freeze.js'
import type { Verdict } from '../../outbox/runner/flights.js'
import type { Carrier } from '../../outbox/runner/sending/capabilities.js'
import { inSteps, type Step } from '../../outbox/runner/sending/steps.js'
import {
  blockerOf,
  type Conversation,
  historyOf,
  type Turn,
  type TurnRequest,
  withTurns,
} from './conversation.js'
import { EARLIER_CARRIER } from './earlier-format.js'
import { CARRIER, chatIdOf, laneOf, type TurnOperation } from './lane.js'
import { StoredChat } from './stored-chat.js'
import { withHistoryClosed } from './turns.js'

export type Prepare = PrepareSendMessagesRequest<UIMessage>

const NOT_YET: Verdict = { unsent: true, doubt: false }

export function addCarriers(outbox: Outbox): void {
  for (const name of [EARLIER_CARRIER, CARRIER]) addCarrier(outbox, name)
}

export function addCarrier(outbox: Outbox, name: string, prepareFor?: (chatId: string) => Prepare): void {
  const carrier: Carrier = { name, attempt: inSteps((step) => attempt(outbox, step, prepareFor)) }
  const { settings, addCapability } = extensionOf(outbox)
  // An app may make a transport at each render, and adding a capability refreshes every live query.
  if (!settings.capabilities.has(name)) addCapability(carrier)
}

export function captureTurn(
  outbox: Outbox,
  chatId: string,
  url: string,
  given: HeadersInit,
  body: object,
): Captured {
  const headers = new Headers(given)
  headers.set('content-type', 'application/json')
  if (!headers.has('accept')) headers.set('accept', 'text/event-stream, application/json')
  const captured = extensionOf(outbox).capture({
    ...{ entityId: laneOf(chatId), method: 'POST', url, headers, stream: true, optimistic: false },
    body: JSON.stringify(body),
    // The lane of a chat with a local id is renamed, and this then says where the chat is stored.
    meta: { chatId },
  })
  captured.operation.unlogged = true
  return captured
}

export function bodyOf(id: string, { body, trigger, messageId }: TurnRequest, messages: UIMessage[]): object {
  return { ...body, id, messages, trigger, messageId }
}

/** Gives no verdict once the stored request is the right one, and the runner then sends it. */
async function attempt(
  outbox: Outbox,
  step: Step,
  prepareFor?: (chatId: string) => Prepare,
): Promise<Verdict | undefined> {
  const operation: TurnOperation = step.operation
  const { operationId } = operation
  const chatId = chatIdOf(operation.entityId)
  const chat = new StoredChat(outbox, chatId)
  const ownIn = ({ turns }: Conversation): Turn | undefined =>
    turns.find((turn) => turn.operationId === operationId)
  const mayLeave = (conversation: Conversation, turn: Turn): boolean =>
    conversation.turns.find(({ end }) => !end) === turn && !turn.isStopped && !blockerOf(conversation)
  // The request is checked and marked as gone in one transaction, so that a Stop or a removal comes before or after.
  let mayLeaveAsStored = false
  await chat.update((conversation) => {
    const turn = ownIn(conversation)
    mayLeaveAsStored = false
    if (!turn || step.attempt.inDoubt || !mayLeave(conversation, turn)) return conversation
    const closed = withHistoryClosed(conversation, turn)
    mayLeaveAsStored = chat.records.versionOf(closed, turn) === operation.builtFrom
    return mayLeaveAsStored ? withTurns(closed, ({ id }) => id === turn.id && { hasLeft: true }) : closed
  })
  const { conversation } = chat
  const turn = ownIn(conversation)
  // What may have arrived can only go again unchanged. A tab that died while it built the request left no doubt.
  if (mayLeaveAsStored || (step.attempt.inDoubt && (turn?.hasLeft ?? operation.builtFrom))) return
  if (!turn)
    return { ending: { outcome: 'cancelled', conflictReason: 'Its chat is no longer on this device' } }
  if (step.attempt.inDoubt) return NOT_YET
  const first = conversation.turns.find(({ end }) => !end)
  if (first && first !== turn) return awaitAnswer(outbox, step, chat, first)
  if (!mayLeave(conversation, turn)) return NOT_YET
  try {
    const built = await build(
      outbox,
      operation,
      chatId,
      turn,
      historyOf(conversation, turn),
      prepareFor?.(chatId),
    )
    return {
      ...NOT_YET,
      rewritten: { ...built, builtFrom: chat.records.versionOf(conversation, turn) } as Frozen,
    }
  } catch (error) {
    return { ending: { outcome: 'rejected', conflictReason: messageOf(error) } }
  }
}

/** The answer before this turn is cut, and belongs in its history. No page need show the chat for that. */
async function awaitAnswer(outbox: Outbox, step: Step, chat: StoredChat, earlier: Turn): Promise<Verdict> {
  const refetch = chat.refetchOf(earlier)
  if (!refetch) return NOT_YET
  const setback = await refetchOnce(outbox, refetch)
  if (!setback) return NOT_YET
  if (setback.cause === 'failing' && step.attempt.retryCount >= MAX_FAILURES)
    await giveUp(outbox, refetch.receipt)
  return { ...NOT_YET, error: 'The answer before it could not be read.', failure: 'no_reply' }
}

async function build(
  outbox: Outbox,
  operation: OperationRecord,
  id: string,
  { request }: Turn,
  messages: UIMessage[],
  prepare: Prepare | undefined,
): Promise<Frozen> {
  const { api, body, headers, metadata: requestMetadata, trigger, messageId } = request
  const given = {
    id,
    messages,
    api,
    body,
    headers,
    requestMetadata,
    trigger,
    messageId,
    credentials: undefined,
  }
  const prepared = await prepare?.(structuredClone(given))
  const sent = prepared?.body ?? bodyOf(id, request, messages)
  const captured = captureTurn(outbox, id, prepared?.api ?? api, prepared?.headers ?? headers, sent)
  const omitted = new Set(
    [operation, captured.operation].flatMap(({ omittedHeaders }) => omittedHeaders ?? []),
  )
  const frozen = await extensionOf(outbox).refreeze(
    {
      ...{ ...operation, payload: {}, unlogged: true, credentials: prepared?.credentials },
      headers: captured.operation.headers,
      omittedHeaders: omitted.size ? [...omitted] : undefined,
    },
    { url: captured.operation.url, body: captured.body },
  )
  return { ...frozen, payload: { ...frozen.payload, submitted: undefined } }
}
