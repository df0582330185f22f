/**
 * The stored copy of a chat. This file, `calls`, `history`, `edits` and `turns` are pure: each change is a
 * function from one conversation to the next, and every tab shows `messagesOf` the stored one.
 */
import type { UIMessage } from 'ai'
import type { ErrorCode } from '../../core/errors.js'
import { callsIn, isOpen, type Result, withResults } from './calls.js'

export interface Conversation {
  entries: Entry[]
  /** The turns, in the order of their operations. */
  turns: Turn[]
  /** A history that was read before `at` still has these messages. */
  removed: { id: string; at: number }[]
  /** Every answer to a request for approval, since a history may bring a removed message back. */
  approvals: { id: string; approved: boolean }[]
  /** The app has changed the messages, so the conversation holds more than the app's history. */
  isEdited?: boolean
  /** When the newest history that was taken in had been read. */
  fetchedAt: number
  /** The place in the queue of the last turn that was taken over from the earlier format. */
  importedUpTo?: number
}

export interface Entry {
  /** The message's first id. An answer's id changes when the server names it. */
  key: string
  /** While an answer comes: empty, or the message that it adds to. */
  message: UIMessage
  /** A history read from this time on overrides the message. Absent while the message is unsent or failed. */
  knownAt?: number
  /** The id that these words had until another tab's edit took it. */
  formerId?: string
  /** The message was edited or asked again, so what follows it in an older history is gone. */
  rewinds?: boolean
  /** The message's tool calls have results that no turn carries yet. */
  hasNewResults?: boolean
  /** The outboxes whose pages were handed the message's tool calls. */
  runners?: { toolCallId: string; outbox: string }[]
}

/** The one `Chat` that gets a turn's callbacks, status and error. */
export interface ChatHost {
  outbox: string
  chat: string
  /** The capability that builds the requests of the chat's transport. */
  carrier: string
  runsTools: boolean
}

export interface TurnRequest {
  api: string
  trigger: 'submit-message' | 'regenerate-message'
  messageId?: string
  body: object
  headers: Record<string, string>
  metadata?: unknown
}

export interface Failure {
  /** Absent where the words are the server's own. */
  code?: ErrorCode
  message: string
}

/** One request and its answer. A turn is kept until its host has been given the whole answer. */
export interface Turn {
  /** The id of the turn's first operation. */
  id: string
  operationId: string
  /** The keys of the last message that the turn sends, and of the answer. They are equal where an answer goes on. */
  subject: string
  answer: string
  request: TurnRequest
  host?: ChatHost
  hasLeft?: boolean
  isStopped?: boolean
  /** Results for the tool calls of an answer that is still coming. */
  results: Result[]
  /** The calls that must not be handed to `onToolCall` again. */
  handed: string[]
  /** The answer as the app's history has it, in case this device never gets its end. */
  saved?: UIMessage
  /** How much of the answer an earlier release has shown. That release has run the answer's tools. */
  shownEarlier?: 'begun' | 'whole'
  /** Set once the answer is in its entry. */
  end?: { failure?: Failure; isFromHistory?: boolean }
}

export const EMPTY: Conversation = { entries: [], turns: [], removed: [], approvals: [], fetchedAt: 0 }

export function emptyAnswer(id: string): UIMessage {
  return { id, role: 'assistant', parts: [] }
}

export function isEmptyAnswer({ role, parts }: UIMessage): boolean {
  return role === 'assistant' && !parts.length
}

/** Whether a part of the message has begun and not ended. */
export function isInMidPart({ parts }: UIMessage): boolean {
  return parts.some((part) => 'state' in part && /streaming$/.test(`${part.state}`))
}

export function entryAt({ entries }: Conversation, key: string): Entry | undefined {
  return entries.find((entry) => entry.key === key)
}

/** A tab may still know an answer by its first id. */
export function entryOf(conversation: Conversation, messageId: string): Entry | undefined {
  return (
    conversation.entries.find(({ message }) => message.id === messageId) ?? entryAt(conversation, messageId)
  )
}

export function placeOf({ entries }: Conversation, key: string): number {
  return entries.findIndex((entry) => entry.key === key)
}

export function turnOf({ turns }: Conversation, turnId: string): Turn | undefined {
  return turns.find(({ id }) => id === turnId)
}

/** The turn that is still to write this entry. */
export function writerOf({ turns }: Conversation, key: string): Turn | undefined {
  return turns.find(({ answer, end }) => answer === key && !end)
}

export function isWanted({ end, isStopped }: Turn): boolean {
  return !end && !isStopped
}

export function withEntry(conversation: Conversation, key: string, change: Partial<Entry>): Conversation {
  const entries = conversation.entries.map((entry) => (entry.key === key ? { ...entry, ...change } : entry))
  return { ...conversation, entries }
}

export function withTurns(
  conversation: Conversation,
  change: (turn: Turn) => Partial<Turn> | false,
): Conversation {
  return { ...conversation, turns: conversation.turns.map((turn) => ({ ...turn, ...change(turn) })) }
}

/** What the chat shows, given what has come of each turn's answer. */
export function messagesOf(
  conversation: Conversation,
  answerOf: (turn: Turn) => UIMessage | undefined,
): UIMessage[] {
  return conversation.entries.flatMap(({ key, message }) => {
    const turn = writerOf(conversation, key)
    if (!turn) return message
    const shown = withResults({ ...(answerOf(turn) ?? message), id: message.id }, turn.results)
    return isEmptyAnswer(shown) ? [] : shown
  })
}

/** What a turn sends. The SDK's check of a history refuses an answer with no parts. */
export function historyOf(conversation: Conversation, { subject }: Turn): UIMessage[] {
  const sent = conversation.entries.slice(0, placeOf(conversation, subject) + 1)
  return sent.map(({ message }) => message).filter((message) => !isEmptyAnswer(message))
}

/** The answer that keeps the next turn back: it lacks a result, or has all and must go on first. */
export function blockerOf(
  conversation: Conversation,
): { turn: Turn; entry: Entry; mustGoOn: boolean } | undefined {
  const turn = conversation.turns.find(({ end }) => !end)
  if (!turn || turn.hasLeft || turn.isStopped) return
  const entry = conversation.entries
    .slice(0, placeOf(conversation, turn.subject) + 1)
    .findLast(({ message }) => message.role === 'assistant')
  if (entry && callsIn(entry.message).some(isOpen)) return { turn, entry, mustGoOn: false }
  if (entry?.hasNewResults && entry.key !== turn.subject) return { turn, entry, mustGoOn: true }
}
