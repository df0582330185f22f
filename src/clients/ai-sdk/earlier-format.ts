/** An earlier release kept no copy of a chat. Each operation and receipt held a whole history, and a label in `meta.chat`. */
import type { UIMessage } from 'ai'
import { orderOf } from '../../core/ids.js'
import { field, parseJson } from '../../core/json.js'
import type { OperationRecord } from '../../core/records.js'
import type { Transaction } from '../../outbox/store/transaction.js'
import {
  type Conversation,
  emptyAnswer,
  entryOf,
  placeOf,
  type Turn,
  type TurnRequest,
  withEntry,
  writerOf,
} from './conversation.js'
import { withUniqueIds } from './edits.js'
import { type Progress, progressOf } from './lane.js'

/** The capability of that release's messages whose history still lacked answers. */
export const EARLIER_CARRIER = 'chat'

interface Label {
  /** The message that is answered, or the answer that goes on. */
  messageId: string
  /** The earlier turns whose answers were not whole when this one was typed. */
  awaits: string[]
}

interface EarlierTurn extends Progress {
  operationId: string
  label: Label
  messages: UIMessage[]
  request: TurnRequest
}

function labelOf(record: { meta?: unknown } | undefined): Label | undefined {
  const label = field(record?.meta, 'chat')
  return Array.isArray(field(label, 'awaits')) ? (label as Label) : undefined
}

async function readTurn(
  tx: Transaction,
  queued: OperationRecord[],
  id: string,
): Promise<EarlierTurn | undefined> {
  const progress = await progressOf(tx, queued, id)
  const { operation, receipt } = progress
  const record = operation ?? receipt
  const label = labelOf(record)
  const text = operation ? (await tx.operations.textPayloadOf(operation)).body : receipt?.body
  const { id: _, messages, trigger, messageId, ...body } = Object(parseJson(text))
  if (!record || !label || !Array.isArray(messages)) return
  const request = { api: record.url, trigger, messageId, body, headers: operation?.headers ?? {} }
  return { ...progress, operationId: record.operationId, label, messages, request }
}

/** Takes over the turns that the earlier release has stored since the last look. Its tabs may still be open. */
export async function withEarlierTurns(
  tx: Transaction,
  conversation: Conversation,
  entityId: string,
  queued: OperationRecord[],
): Promise<Conversation> {
  const isNew = (operationId: string): boolean => orderOf(operationId) > (conversation.importedUpTo ?? 0)
  const records = [...(await tx.receipts.latest(entityId, 1)), ...queued].filter(labelOf)
  const ids = records
    .flatMap((record) => [...(labelOf(record)?.awaits ?? []), record.operationId])
    .filter(isNew)
  const byOrder = new Map(ids.sort().map((id) => [orderOf(id), id]))
  const turns = (await Promise.all([...byOrder.values()].map((id) => readTurn(tx, queued, id)))).filter(
    (turn) => !!turn,
  )
  const newest = turns.at(-1)
  if (!newest) return conversation
  // The earlier release cannot see the stored chat. So if that has messages, only the ones that its turns ask about are
  // added.
  const isAsked = ({ id }: UIMessage): boolean => turns.some(({ label }) => label.messageId === id)
  const added = withUniqueIds(newest.messages).messages.filter(
    (message) => !conversation.entries.length || (isAsked(message) && !entryOf(conversation, message.id)),
  )
  const entries = [
    ...conversation.entries,
    ...added.map((message) => ({ key: message.id, message, knownAt: 0 })),
  ]
  const imported = { ...conversation, entries, importedUpTo: Math.max(...byOrder.keys()) }
  // Of two turns that write one answer, the newer holds what the older gave.
  return turns.reduceRight<Conversation>(
    (next, turn) => withEarlierTurn(next, turn, conversation.turns.length),
    imported,
  )
}

function withEarlierTurn(conversation: Conversation, earlier: EarlierTurn, place: number): Conversation {
  const { operationId, operation, receipt, label, messages, request } = earlier
  const subject = entryOf(conversation, label.messageId)
  const sent = messages.find(({ id }) => id === label.messageId)
  if (!subject || !sent) return conversation
  const at = placeOf(conversation, subject.key)
  const follower = conversation.entries[at + 1]
  const shown =
    sent.role === 'assistant' ? subject : follower?.message.role === 'assistant' ? follower : undefined
  if (shown && writerOf(conversation, shown.key)) return conversation
  const answer = shown?.key ?? `answer-${operationId}`
  const entries = [...conversation.entries]
  const message = shown === subject ? sent : emptyAnswer(shown?.message.id ?? answer)
  entries.splice(shown === subject ? at : at + 1, shown ? 1 : 0, { key: answer, message, knownAt: 0 })
  const turn: Turn = {
    ...{ id: operationId, operationId, subject: subject.key, answer, request, results: [], handed: [] },
    hasLeft: !operation?.capabilities?.includes(EARLIER_CARRIER),
    shownEarlier: operation ? undefined : receipt?.response?.stream === 'open' ? 'begun' : 'whole',
  }
  const turns = [...conversation.turns]
  turns.splice(place, 0, turn)
  const next = { ...conversation, entries, turns }
  return receipt?.outcome === 'committed' ? next : withEntry(next, subject.key, { knownAt: undefined })
}
