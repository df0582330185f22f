/**
 * Each turn is an operation in the chat's lane. This file reads how far the operations are, and keeps them in
 * step with the turns.
 */

import type { UIMessage } from 'ai'
import { type AnswerReceipt, locationOf, mayRefetch } from '../../agent/refetch.js'
import { discardInReview, markStopped } from '../../agent/stop-reply.js'
import { orderOf, orderPrefixOf } from '../../core/ids.js'
import { equal } from '../../core/json.js'
import type { OperationRecord } from '../../core/records.js'
import type { StreamState } from '../../core/types.js'
import type { OutboxExtension } from '../../outbox/extension.js'
import { finish } from '../../outbox/ledger/finish.js'
import { requestCancel } from '../../outbox/queue/cancel.js'
import type { Transaction } from '../../outbox/store/transaction.js'
import { type Answer, CUT, notTheSdks } from './answer.js'
import {
  blockerOf,
  type Conversation,
  historyOf,
  isInMidPart,
  isWanted,
  type Turn,
  withTurns,
} from './conversation.js'
import type { ChatRecords } from './records.js'
import { type TurnOutcome, withHistoryClosed } from './turns.js'

/** The capability of building a turn's request from the stored conversation. */
export const CARRIER = 'chat-copy'
/** No sender has this capability, so an operation that lists it waits. */
const HELD = 'tool-result'

/** `builtFrom` names the versions of the messages that the operation's body holds. */
export type TurnOperation = OperationRecord & { builtFrom?: string }

/** Whether an operation was stored with its whole history, so that any sender can send it. */
export function needsNoCarrier({ capabilities = [] }: OperationRecord): boolean {
  return capabilities.every((name) => name === 'stream')
}

export function laneOf(chatId: string): string {
  return `chat/${chatId}`
}

export function chatIdOf(entityId: string): string {
  return entityId.slice(laneOf('').length)
}

export interface Progress {
  operation?: OperationRecord
  receipt?: AnswerReceipt
}

/** A review's answer may have replaced the operation. Its replacement has the same place in the queue. */
export async function progressOf(
  tx: Transaction,
  queued: OperationRecord[],
  operationId: string,
): Promise<Progress> {
  const operation = queued.find((other) => orderOf(other.operationId) === orderOf(operationId))
  if (operation) return { operation }
  const receipts = await tx.receipts.withPrefix(orderPrefixOf(operationId))
  return { receipt: receipts.find(({ replacedBy }) => !replacedBy) }
}

/** How a turn has ended, once all of its stored stream is read. Gives nothing while more may come. */
export function outcomeOf(
  turn: Turn,
  receipt: AnswerReceipt | undefined,
  state: StreamState,
  answer: Answer,
): TurnOutcome | 'refetch' | undefined {
  if (receipt ? receipt.outcome !== 'committed' : !answer.size) {
    // The ledger has pruned a missing receipt, and only a commit would have left a stream.
    const { outcome = 'discarded', inDoubt = !receipt, conflictReason } = receipt ?? {}
    const message = conflictReason ?? `The message was ${outcome}`
    return {
      delivery: inDoubt && turn.hasLeft ? 'in_doubt' : 'none',
      failure: { code: inDoubt ? 'in_doubt' : 'not_delivered', message },
      isStopped: outcome === 'cancelled',
    }
  }
  const came = { answer: answer.message, delivery: 'committed' } as const
  if (answer.failure) return { ...came, failure: answer.failure }
  if (state === 'open') return
  if (state === 'stopped' || turn.isStopped || answer.isAborted) return { ...came, isStopped: true }
  // A proxy can end a cut body as if it were whole.
  const isCutShort = answer.message && isInMidPart(answer.message)
  const hasEnded = state === 'done' || (!!receipt?.response && !receipt.response.stream)
  const isBlank = hasEnded && !answer.chunks.length
  if (!isBlank && (answer.isComplete || (hasEnded && !receipt?.refetches && !isCutShort))) return came
  const mayAsk = receipt && mayRefetch(receipt) && turn.shownEarlier !== 'whole' && state !== 'too_long'
  if (mayAsk && (!isBlank || (locationOf(receipt) && !receipt.refetches))) return 'refetch'
  const type = receipt?.response?.headers['content-type'] ?? 'a body of no type'
  return {
    ...came,
    failure: isBlank ? notTheSdks(`it is ${type}. Answer with toUIMessageStreamResponse()`) : CUT,
  }
}

/** Ends what a stopped turn has under way. Tells whether that has changed anything. */
export async function stopOperation(tx: Transaction, { operation, receipt }: Progress): Promise<boolean> {
  if (receipt?.response?.stream === 'open') await markStopped(tx, receipt.operationId)
  else if (!operation) return false
  else if (!(await discardInReview(tx, operation))) {
    if ((await tx.lanes.get(operation.entityId)).attempts[operation.operationId]?.cancel) return false
    await requestCancel(tx, operation.operationId)
  }
  return true
}

/** Once an answer is in the conversation and its host has had it, the bytes that it came as can go. */
export async function dropStream(tx: Transaction, operationId: string): Promise<void> {
  await markStopped(tx, operationId)
  tx.extras.delete(['stream', operationId])
  const receipt = await tx.receipts.get(operationId)
  if (receipt?.unlogged && receipt.response?.stream && !receipt.response.body)
    tx.receipts.put({ ...receipt, response: { ...receipt.response, bodyOmitted: true } })
}

/** Moves the operations of the turns behind a new one to the end of the lane. */
export async function requeueBehind(
  tx: Transaction,
  queue: OutboxExtension['queue'],
  conversation: Conversation,
  turnId: string,
): Promise<Conversation> {
  const moved = new Map<string, string>()
  for (const turn of conversation.turns.slice(conversation.turns.findIndex(({ id }) => id === turnId) + 1)) {
    const operation = await tx.operations.get(turn.operationId)
    if (!operation) continue
    const payload = (await tx.operations.payloadOf(operation)) ?? {}
    const replacedBy = await queue.append(tx, { ...operation, payload })
    await finish(tx, operation, { outcome: 'replaced', replacedBy })
    moved.set(turn.id, replacedBy)
  }
  return withTurns(conversation, ({ id }) => moved.has(id) && { operationId: moved.get(id) })
}

/** Holds the waiting operations while a call is open, and gives each to its host's tab and transport. */
export async function steerOperations(
  tx: Transaction,
  conversation: Conversation,
  records: ChatRecords,
): Promise<void> {
  const isHeld = !!blockerOf(conversation)
  for (const [at, turn] of conversation.turns.filter(({ end }) => !end).entries()) {
    const operation: TurnOperation | undefined = await tx.operations.get(turn.operationId)
    if (!operation) continue
    const { host, hasLeft } = turn
    let needs = (operation.capabilities ?? []).filter((name) => name !== HELD)
    if (!needsNoCarrier(operation)) needs = host && !hasLeft ? ['stream', host.carrier] : needs
    else if (
      operation.builtFrom &&
      (at > 0 || isHeld || operation.builtFrom !== records.versionOf(conversation, turn))
    )
      needs = ['stream', CARRIER]
    const capabilities = isHeld && isWanted(turn) ? [HELD, ...needs] : needs
    const askedBy = host?.outbox ?? operation.askedBy
    if (equal(capabilities, operation.capabilities) && askedBy === operation.askedBy) continue
    tx.operations.move({ ...operation, capabilities, askedBy }, operation.entityId)
    const lane = await tx.lanes.get(operation.entityId)
    if (lane.state.startsWith('needs')) tx.lanes.reopen(lane)
    tx.news.entityIds.add(operation.entityId)
  }
}

/** Frees a new turn's operation of its carrier, if the messages that it was stored with are the ones to send. */
export async function markIfBuilt(
  tx: Transaction,
  conversation: Conversation,
  records: ChatRecords,
  turn: Turn,
  sent: UIMessage[],
): Promise<void> {
  const operation = await tx.operations.get(turn.operationId)
  if (!operation || !equal(historyOf(withHistoryClosed(conversation, turn), turn), sent)) return
  const built: TurnOperation = {
    ...operation,
    capabilities: ['stream'],
    builtFrom: records.versionOf(conversation, turn),
  }
  tx.operations.move(built, operation.entityId)
}
