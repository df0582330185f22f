/** Puts a chat's messages and answers in order: in the chat, and in the history that a turn sends. */
import { isToolUIPart, type UIMessage } from 'ai'
import { parseJson } from '../core/json.js'
import { isSuccess } from '../core/replies.js'
import type { Carrier } from '../outbox/runner/sending/capabilities.js'
import {
  answerIn,
  answerLocation,
  continuedIn,
  finalReceipt,
  labelOf,
  messagesIn,
  type StoredTurn,
} from './ai-sdk-turns.js'

export function isAnswered(messages: UIMessage[], messageId: string): boolean {
  const at = messages.findIndex(({ id }) => id === messageId)
  return messages[at]?.role === 'user' && messages[at + 1]?.role === 'assistant'
}

/** Puts an answer right after its question. What the app has added to its tool calls stays. */
export function withAnswer(messages: UIMessage[], messageId: string, answer: UIMessage): UIMessage[] {
  const shown = messages.find(({ id }) => id === answer.id)
  if (!shown) {
    // The app's own store may know the answer by another id.
    if (isAnswered(messages, messageId)) return messages
    return messages.flatMap((message) => (message.id === messageId ? [message, answer] : message))
  }
  const ended = shown.parts
    .filter(isToolUIPart)
    .filter(({ state }) => /^(output|approval-responded)/.test(state))
  const parts = answer.parts.map((part) => {
    const isOpen = isToolUIPart(part) && ['input-available', 'approval-requested'].includes(part.state)
    return (isOpen && ended.find(({ toolCallId }) => toolCallId === part.toolCallId)) || part
  })
  return messages.map((message) => (message === shown ? { ...answer, parts } : message))
}

/** Adds what a stored turn holds beyond the chat's own messages, which the app may have loaded from its server. */
export function withHistory(own: UIMessage[], { messages, isOver }: StoredTurn): UIMessage[] {
  if (!own.length) return messages
  const ids = new Set(own.map(({ id }) => id))
  const shared = messages.findLastIndex(({ id }) => ids.has(id))
  const ownRest = own.slice(own.findIndex(({ id }) => id === messages[shared]?.id) + 1)
  // The chat has gone another way since, as on another device.
  if (isOver && ownRest.some(({ role }) => role === 'user')) return own
  const rest = messages.slice(
    (shared < 0 ? messages.findLastIndex(({ role }) => role !== 'user') : shared) + 1,
  )
  const isKnownByAnotherId = rest[0]?.role === 'assistant' && ownRest[0]?.role === 'assistant'
  return [...own, ...rest.slice(+isKnownByAnotherId)]
}

/**
 * Completes a turn's history with the answers that it waited for. The result is stored, and is from
 * then on an ordinary write, which goes unchanged however often it is tried.
 */
export const historyCompleter: Carrier = {
  name: 'chat',
  async attempt(step) {
    let messages = messagesIn(step.body)
    for (const operationId of labelOf(step.operation)?.awaits ?? []) {
      const receipt = await step.read((tx) => finalReceipt(tx, operationId))
      const label = labelOf(receipt)
      if (receipt?.outcome !== 'committed' || !label) continue
      const url = answerLocation(receipt)
      const heard = url
        ? await step.send({ method: 'GET', url, headers: { accept: 'text/event-stream' } })
        : undefined
      if (heard && ['no_reply', 'server_error', 'later', 'unauthenticated'].includes(heard.answer))
        return {
          error: 'The answer before it could not be read.',
          failure: 'no_reply',
          unsent: true,
          doubt: false,
        }
      const reply = heard ? heard.reply : receipt.response
      const answer =
        reply && isSuccess(reply) && (await answerIn(reply, receipt.operationId, continuedIn(receipt)))
      if (answer) messages = withAnswer(messages, label.messageId, answer)
    }
    const body = messages.length
      ? JSON.stringify({ ...(parseJson(step.body as string) as object), messages })
      : undefined
    const capabilities = step.operation.capabilities?.filter((name) => name !== this.name)
    return { rewritten: { ...(await step.refreeze({ body })), capabilities }, unsent: true, doubt: false }
  },
}
