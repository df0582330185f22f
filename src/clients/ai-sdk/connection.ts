import type { ChatTransport, UIMessage, UIMessageChunk } from 'ai'
import { closedError, demand, HoldpostError, ignore } from '../../core/errors.js'
import type { Outbox } from '../../outbox/api.js'
import { extensionOf } from '../../outbox/extension.js'
import type { Captured } from '../../outbox/queue/freeze.js'
import {
  type ChatHost,
  isWanted,
  type Turn,
  type TurnRequest,
  turnOf,
  withEntry,
  withTurns,
} from './conversation.js'
import { withResult } from './edits.js'
import { aborted, type Feed } from './feed.js'
import { Hosting } from './hosting.js'
import { CARRIER, markIfBuilt, requeueBehind } from './lane.js'
import { Screen } from './screen.js'
import { listenTo, type SdkChat } from './sdk-chat.js'
import { StoredChat } from './stored-chat.js'
import { type Asked, isDue, withStop, withTurn } from './turns.js'
import { Updates } from './updates.js'
import { Watcher } from './watcher.js'

type SendRequest = Parameters<ChatTransport<UIMessage>['sendMessages']>[0]

/** A transport's part: it makes the operation that stands for a request. */
export interface Sender {
  carrier: string
  capture(request: SendRequest, messages: UIMessage[]): Promise<{ request: TurnRequest; captured: Captured }>
}

/** Ties one `Chat` to the stored conversation: what the app does is stored, and what is stored is shown. */
export class Connection {
  readonly chat: SdkChat
  readonly #outbox: Outbox
  readonly #sender: Sender
  readonly #host: ChatHost
  readonly #stored: StoredChat
  readonly #screen: Screen
  readonly #updates: Updates
  readonly #hosting: Hosting
  #watcher?: Watcher
  #connections = 0
  #hasDrawn = false
  /** The app has set the chat's messages, so it has loaded any history that it has. */
  #wasSet = false

  constructor(outbox: Outbox, chat: SdkChat, sender: Sender) {
    const { instanceId, uuid, ports } = extensionOf(outbox)
    const host = { outbox: instanceId, chat: uuid(), carrier: sender.carrier, runsTools: !!chat.onToolCall }
    const stored = new StoredChat(outbox, chat.id, () => this.#isActive)
    const screen: Screen = new Screen(chat, () => {
      // A server knows nothing of a chat whose first answer has yet to end, so loading that history gives `[]`.
      const isEmptyLoad =
        !this.#wasSet &&
        !chat.messages.length &&
        stored.conversation.entries.every(({ message }) => message.role === 'user' || !message.parts.length)
      this.#wasSet = true
      if (isEmptyLoad || (screen.isReplaced && chat.messages.some(({ role }) => role === 'user')))
        updates.takeHistory(ports.clock.now())
      void updates.store()
    })
    const updates = new Updates(stored, screen, {
      finish: (conversation) =>
        withTurns(conversation, (turn) => !turn.host && this.#connections > 0 && { host }),
      stored: () => this.#show(),
      failed: (error) => hosting.withdraw(error),
    })
    const hosting: Hosting = new Hosting({ chat, host, stored, screen, updates })
    this.chat = chat
    this.#outbox = outbox
    this.#sender = sender
    this.#host = host
    this.#stored = stored
    this.#screen = screen
    this.#updates = updates
    this.#hosting = hosting
    updates.takeHistory(ports.clock.now())
    listenTo(chat, {
      stop: () => this.#stop(),
      result(messageId, result, options = {}) {
        hosting.mayGoOn = options
        void updates.store((conversation) => withResult(conversation, messageId, result))
      },
      mayRun: (toolCallId) => hosting.claim(toolCallId),
    })
  }

  connect(fetchedAt: number | undefined): () => void {
    if (fetchedAt !== undefined)
      this.#updates.dateHistory(Math.min(fetchedAt, extensionOf(this.#outbox).ports.clock.now()))
    this.#connections++
    this.#hosting.mayGoOn = {}
    this.#watch()
    void this.#updates.store()
    let isConnected = true
    return () => {
      if (isConnected) this.#connections--
      isConnected = false
      this.#watch()
    }
  }

  /** A chat that is off the screen gives its turns up to a newer one. */
  retire(): void {
    if (this.#connections || (!this.#watcher && this.#updates.isIdle)) return
    this.#hosting.withdraw()
    void this.#updates.store((conversation) =>
      withTurns(conversation, (turn) => this.#hosting.hosts(turn) && { host: undefined }),
    )
  }

  async send(sent: SendRequest): Promise<ReadableStream<UIMessageChunk>> {
    // The SDK aborts only its newest request, and Stop is for all.
    sent.abortSignal?.addEventListener('abort', () => this.#stop())
    let feed: Feed | undefined = this.#hosting.takeOffered()
    if (feed) return feed.stream

    const known = this.#screen.messages
    const edits = this.#updates.edits(true)
    const shown = this.#screen.seen
    const subject =
      (sent.trigger === 'submit-message' && shown.find(({ id }) => id === sent.messageId)) || shown.at(-1)
    try {
      await this.#updates.inOrder(edits, async (update) => {
        this.throwProblem()
        demand(subject, 'The chat has no message to send')
        const turn = await this.#ask(update, sent, { shown, subject, isEdited: !known.includes(subject) })
        feed = turn && this.#hosting.feed(turn, false)
      })
    } catch (error) {
      // The message stays in the chat, as one that has failed.
      void this.#updates.store((conversation) =>
        withEntry(conversation, `${subject?.id}`, { knownAt: undefined }),
      )
      throw error
    }
    if (!feed) throw aborted()
    return (feed as Feed).stream
  }

  /** Throws what is wrong with the app's messages, once. */
  throwProblem(): void {
    const { repeated } = this.#screen
    this.#screen.repeated = undefined
    if (repeated !== undefined)
      throw new HoldpostError(
        'invalid_input',
        `Two messages of the chat have the id '${repeated}'. Each needs its own`,
      )
  }

  /** A chat that is off the screen goes on with the turns that it hosts, as it would with the SDK's transport. */
  get #isActive(): boolean {
    return (this.#connections > 0 || this.#hosting.isBusy) && !extensionOf(this.#outbox).closing.aborted
  }

  /** Stores the turn and its operation together. Gives nothing if the request has been overtaken. */
  async #ask(
    update: StoredChat['update'],
    sent: SendRequest,
    seen: Omit<Asked, 'request' | 'host'>,
  ): Promise<Turn | undefined> {
    const { queue } = extensionOf(this.#outbox)
    const { shown, subject } = seen
    // A request with no turn ahead of it is stored whole, so that a worker that knows no chats can send it.
    const isWhole = this.#host.carrier === CARRIER && !this.#stored.conversation.turns.some(isWanted)
    const messages = isWhole ? shown.slice(0, shown.indexOf(subject) + 1) : [subject]
    const { request, captured } = await this.#sender.capture(sent, messages)
    const asked = { ...seen, request, host: this.#host }
    let turn: Turn | undefined
    await update(async (conversation, tx, frozen) => {
      turn = undefined
      if (!frozen || !isDue(conversation, asked)) return conversation
      const operationId = await queue.append(tx, frozen)
      const next = withTurn(conversation, asked, operationId, tx.time.wall)
      turn = turnOf(next, operationId) as Turn
      if (isWhole) await markIfBuilt(tx, next, this.#stored.records, turn, messages)
      return requeueBehind(tx, queue, next, operationId)
    }, captured)
    return turn
  }

  #stop(): Promise<void> {
    this.#hosting.mayGoOn = undefined
    this.#hosting.withdraw()
    return this.#updates.store((conversation) => withStop(conversation))
  }

  /** The screen is drawn only when nothing is on its way to the store, so it never steps back. */
  #show(): void {
    const hosting = this.#hosting
    const isClosed = extensionOf(this.#outbox).closing.aborted
    this.#watch()
    if (isClosed) hosting.withdraw(closedError())
    hosting.wake()
    if (this.#updates.isIdle) this.#updates.keepEdits()
    if (isClosed || !this.#updates.isIdle) return
    // React's `useChat` picks up the methods that `listenTo` has set only when it renders again.
    this.#screen.show(hosting.messages, !this.#hasDrawn)
    this.#hasDrawn = true
    hosting.takeUpNext()
    hosting.goOn().catch(ignore)
    if (this.#screen.repeated !== undefined) this.chat.resumeStream().catch(ignore)
  }

  #watch(): void {
    if (this.#isActive) {
      // What has happened while nothing watched is read now.
      if (!this.#watcher) this.#updates.refresh()
      this.#watcher ??= new Watcher(this.#outbox, this.#stored, () => this.#updates.refresh())
      this.#watcher.follow(this.#host)
    } else {
      this.#watcher?.stop()
      this.#watcher = undefined
    }
  }
}
