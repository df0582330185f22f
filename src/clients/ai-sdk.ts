import { type ChatTransport, DefaultChatTransport, type UIMessage } from 'ai'
import { demand, demandKnown } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { Capability } from '../outbox/options.js'
import { type ChatTransportOptions, type ConnectedChat, Conversation } from './ai-sdk-conversation.js'
import { historyCompleter } from './ai-sdk-history.js'

export type { ChatTransportOptions, ConnectedChat }

/** For the `capabilities` option: lets a service worker, or a page that shows no chat, send the messages that wait. */
export const chats: Capability = historyCompleter

export interface OutboxChatTransport<Message extends UIMessage = UIMessage> extends ChatTransport<Message> {
  /**
   * Gives the chat what the outbox holds for its id, and keeps each answer after its question. Call it
   * once the chat is made. The function that it gives stops the following of other tabs.
   */
  connect(chat: ConnectedChat<Message>): () => void
}

/** Takes the place of the AI SDK's `DefaultChatTransport`: each message is stored, and sent in its turn. */
export function createChatTransport<Message extends UIMessage = UIMessage>(
  outbox: Outbox,
  options: ChatTransportOptions = {},
): OutboxChatTransport<Message> {
  // The SDK exports no version. This field came with the releases that are named.
  demand(
    'resumeStreamIsReplay' in new DefaultChatTransport(),
    'The ai package is too old for holdpost/ai-sdk. It needs 6.0.304 or a later 6, or 7.0.138 or a later 7',
  )
  demandKnown(options, ['api', 'body', 'headers'], 'createChatTransport')
  const { addCapability, settings } = extensionOf(outbox)
  if (!settings.capabilities.has(chats.name)) addCapability(historyCompleter)
  // React connects a chat, disconnects it and connects it again.
  const byChat = new WeakMap<object, Conversation>()
  // A chat that is off the screen may still send, as after a tool call.
  const connected = new Map<string, WeakRef<Conversation>>()
  return {
    resumeStreamIsReplay: true,
    connect(chat) {
      demand(
        typeof chat?.resumeStream === 'function' && !('setMessages' in chat),
        'connect takes a Chat. Make one with new Chat({ id, transport }), and give it to useChat({ chat })',
      )
      const conversation = byChat.get(chat) ?? new Conversation(outbox, chat as ConnectedChat, options)
      byChat.set(chat, conversation)
      connected.set(chat.id, new WeakRef(conversation))
      return conversation.watch()
    },
    async sendMessages(request) {
      const conversation = connected.get(request.chatId)?.deref()
      demand(
        conversation,
        'Call transport.connect(chat) first, so that each answer finds its place in the chat',
      )
      return conversation.send(request)
    },
    reconnectToStream: async ({ chatId, abortSignal }) =>
      connected.get(chatId)?.deref()?.resume(abortSignal) ?? null,
  }
}
