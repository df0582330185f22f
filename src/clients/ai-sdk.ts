import { type ChatTransport, DefaultChatTransport, type PrepareSendMessagesRequest, type UIMessage } from 'ai'
import { demand, demandKnown } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import type { Awaitable, Capability } from '../outbox/options.js'
import type { Carrier } from '../outbox/runner/sending/capabilities.js'
import { isName } from '../outbox/settings.js'
import { addCarrier, addCarriers, bodyOf, captureTurn, type Prepare } from './ai-sdk/carrier.js'
import { Connection, type Sender } from './ai-sdk/connection.js'
import { forget } from './ai-sdk/forget.js'
import { CARRIER } from './ai-sdk/lane.js'
import { plain } from './ai-sdk/screen.js'
import { type ConnectedChat, checkChat } from './ai-sdk/sdk-chat.js'

export type { ConnectedChat }

export interface ChatTransportOptions<Message extends UIMessage = UIMessage> {
  /** By default `/api/chat`. */
  api?: string | URL
  /** More fields for the request's JSON, and its headers. Credentials come from the outbox's `headers` option. */
  body?: object | (() => Awaitable<object>)
  headers?: HeadersInit | (() => Awaitable<HeadersInit>)
  /** Works as the SDK's option does, but is called when the message leaves, with the history as it is then. */
  prepareSendMessagesRequest?: PrepareSendMessagesRequest<Message>
}

export interface OutboxChatTransport<Message extends UIMessage = UIMessage> extends ChatTransport<Message> {
  /**
   * Shows in the chat what the outbox holds for its id, and keeps each answer after its question. Call it
   * once the chat is made. `fetchedAt` is `Date.now()` from when the app began to read the chat's messages.
   * The function that it gives stops the following of other tabs.
   */
  connect(chat: ConnectedChat<Message>, options?: { fetchedAt?: number }): () => void
  /** Deletes all of a chat from the device, and takes back the messages that wait. */
  forget(chatId: string): Promise<void>
}

/** A carrier needs its outbox, so this one only adds those that do the work. No operation names it. */
const opener: Carrier = { name: 'chats', opened: addCarriers, attempt: async () => undefined }

/** For the `capabilities` option: lets a service worker, or a page that shows no chat, send the messages that wait. */
export const chats: Capability = opener

/** By outbox and chat id: the function of the transport that the chat was last connected to. */
const preparers = new WeakMap<Outbox, Map<string, Prepare>>()
/** React connects a chat, disconnects it and connects it again. */
const connections = new WeakMap<object, Connection>()
/** By outbox and chat id, the newest last. A chat that is off the screen may still send, as after a tool call. */
const byId = new WeakMap<Outbox, Map<string, WeakRef<Connection>[]>>()

function tableOf<Value>(tables: WeakMap<Outbox, Map<string, Value>>, outbox: Outbox): Map<string, Value> {
  const table = tables.get(outbox) ?? new Map()
  tables.set(outbox, table)
  return table
}

function senderFor(outbox: Outbox, options: ChatTransportOptions): Sender {
  const { api = '/api/chat', body, headers: givenHeaders, prepareSendMessagesRequest: prepare } = options
  // A function cannot be stored, so only a page that has made such a transport may send these messages.
  const carrier = prepare ? `${CARRIER} prepared for ${api}` : CARRIER
  addCarriers(outbox)
  if (prepare) addCarrier(outbox, carrier, (chatId) => tableOf(preparers, outbox).get(chatId) ?? prepare)
  return {
    carrier,
    async capture({ chatId, trigger, messageId, ...sent }, messages) {
      const headers = new Headers(typeof givenHeaders === 'function' ? await givenHeaders() : givenHeaders)
      for (const [name, value] of new Headers(sent.headers)) headers.set(name, value)
      const fields = { ...(typeof body === 'function' ? await body() : body), ...sent.body }
      const request = plain({
        api: `${api}`,
        trigger,
        messageId,
        body: fields,
        metadata: sent.metadata,
        headers: {},
      })
      const captured = captureTurn(outbox, chatId, request.api, headers, bodyOf(chatId, request, messages))
      const { url, headers: storable, capabilities } = captured.operation
      capabilities?.push(carrier)
      const own = Object.entries(storable).filter(([name]) => headers.has(name))
      return { captured, request: { ...request, api: url, headers: Object.fromEntries(own) } }
    },
  }
}

/** Takes the place of the AI SDK's `DefaultChatTransport`: each message is stored, and sent in its turn. */
export function createChatTransport<Message extends UIMessage = UIMessage>(
  outbox: Outbox,
  options: ChatTransportOptions<Message> = {},
): OutboxChatTransport<Message> {
  // The SDK exports no version. This field came with the releases that are named.
  demand(
    'resumeStreamIsReplay' in new DefaultChatTransport(),
    'The ai package is too old for holdpost/ai-sdk. It needs 6.0.304 or a later 6, or 7.0.138 or a later 7',
  )
  demandKnown(options, ['api', 'body', 'headers', 'prepareSendMessagesRequest'], 'createChatTransport')
  const prepare = options.prepareSendMessagesRequest as Prepare | undefined
  demand(
    prepare === undefined || typeof prepare === 'function',
    'prepareSendMessagesRequest must be a function',
  )
  const sender = senderFor(outbox, options as ChatTransportOptions)
  const connectionsOf = (chatId: string): Connection[] =>
    (tableOf(byId, outbox).get(chatId) ?? []).flatMap((held) => held.deref() ?? [])
  return {
    connect(given, connectOptions = {}) {
      const chat = given as ConnectedChat
      checkChat(chat)
      demandKnown(connectOptions, ['fetchedAt'], 'connect')
      const { fetchedAt } = connectOptions
      demand(
        fetchedAt === undefined || Number.isFinite(fetchedAt),
        'fetchedAt must be a time, as from Date.now()',
      )
      const connection = connections.get(chat) ?? new Connection(outbox, chat, sender)
      connections.set(chat, connection)
      const others = connectionsOf(chat.id).filter((other) => other !== connection)
      for (const other of others) other.retire()
      tableOf(byId, outbox).set(
        chat.id,
        [...others, connection].map((held) => new WeakRef(held)),
      )
      if (prepare) tableOf(preparers, outbox).set(chat.id, prepare)
      return connection.connect(fetchedAt)
    },
    async sendMessages(request) {
      const all = connectionsOf(request.chatId)
      const connection = all.findLast(({ chat }) => chat.messages === request.messages) ?? all.at(-1)
      demand(
        connection,
        'Call transport.connect(chat) first, so that each answer finds its place in the chat',
      )
      return connection.send(request)
    },
    /** A connected chat takes up its turns by itself. */
    async reconnectToStream({ chatId }) {
      for (const connection of connectionsOf(chatId)) connection.throwProblem()
      return null
    },
    async forget(chatId) {
      demand(isName(chatId), 'chatId must be a string')
      await forget(outbox, chatId)
    },
  }
}
