import {
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai'
import type { Random } from '../../simulation/world/random.js'
import { Chat } from '../chat-rig.js'

export const callsOf = (messages) => messages.flatMap(({ parts }) => parts.filter(isToolUIPart))
export const openCallsOf = (messages) =>
  callsOf(messages).filter(({ state }) => state === 'approval-requested' || state === 'input-available')

/** The open calls that the person can answer. */
export const questionsOf = (messages) =>
  openCallsOf(messages).filter(({ type, approval }) => approval || type === 'tool-ask')

/** A chat as the SDK's guide sets it up. `place` does the work of the page's tool. */
export function openChat(
  transport,
  messages,
  place: (toolCallId: string) => Promise<void>,
  awaitsTools: boolean,
) {
  const chat = new Chat({
    ...{ transport, messages },
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== 'place') return
      const done = place(toolCallId).then(() => {
        void chat.addToolOutput({ tool: 'place', toolCallId, output: 'Hanoi' })
      })
      return awaitsTools ? done : undefined
    },
    sendAutomaticallyWhen: (options) =>
      lastAssistantMessageIsCompleteWithToolCalls(options) ||
      lastAssistantMessageIsCompleteWithApprovalResponses(options),
  })
  return chat
}

export type Deed = 'type' | 'edit' | 'regenerate' | 'remove' | 'answer' | 'stop'

/** Does something that the screen allows, as far as it does. `name` is new, and serves as id and text. */
export function act(chat, deed: Deed, random: Random, name: string) {
  const { messages } = chat
  if (deed === 'type') {
    void chat.sendMessage({ id: name, parts: [{ type: 'text', text: name }] })
    return { deed, id: name, text: name }
  }
  if (deed === 'stop') {
    void chat.stop()
    return { deed }
  }
  if (deed === 'answer') {
    const call = random.pick(questionsOf(messages))
    if (!call) return
    const { toolCallId, approval } = call
    const approved = random.chance(0.6)
    if (approval) void chat.addToolApprovalResponse({ id: approval.id, approved })
    else void chat.addToolOutput({ tool: 'ask', toolCallId, output: name })
    return { deed, toolCallId, approved: approval && approved }
  }
  // An app's first `[]` may be its load of an empty history, so this app has set its messages before.
  if (deed === 'remove') chat.messages = [...messages]
  const choices = deed === 'edit' ? messages.filter(({ role }) => role === 'user') : messages
  const { id } = (random.chance(0.6) ? choices.at(-1) : random.pick(choices)) ?? {}
  if (!id) return
  if (deed === 'edit') void chat.sendMessage({ messageId: id, parts: [{ type: 'text', text: name }] })
  else if (deed === 'remove')
    chat.messages = random.chance(0.15) ? [] : messages.filter((message) => message.id !== id)
  else if (messages[0].id === id && messages[0].role === 'assistant') return
  else void chat.regenerate({ messageId: id })
  return { deed, id, text: deed === 'edit' ? name : undefined }
}
