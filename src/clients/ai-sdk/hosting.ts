import { type ChatRequestOptions, getToolName, type UIMessage } from 'ai'
import { ignore } from '../../core/errors.js'
import { type Call, callsIn, isOpen, resultsBetween } from './calls.js'
import { blockerOf, type ChatHost, emptyAnswer, entryAt, type Turn } from './conversation.js'
import { withResult } from './edits.js'
import { Feed, type FeedOwner, type Release } from './feed.js'
import type { Screen } from './screen.js'
import type { SdkChat } from './sdk-chat.js'
import type { StoredChat } from './stored-chat.js'
import { withCallHanded, withoutTurn, withStop } from './turns.js'
import type { Updates } from './updates.js'

interface HostingParts {
  chat: SdkChat
  host: ChatHost
  stored: StoredChat
  screen: Screen
  updates: Updates
}

/** The turns that one `Chat` hosts. Each is a request of the SDK's, so its callbacks and status work as ever. */
export class Hosting implements FeedOwner {
  readonly stored: StoredChat
  /** Set where this tab has added a result, or opened the chat, and so may have to send the results on. */
  mayGoOn?: ChatRequestOptions
  readonly #parts: HostingParts
  #feeds: Feed[] = []
  /** The feeds whose requests are about to end well. The SDK then sends their results on, with the same body. */
  readonly #ending = new Set<Feed>()
  /** The feed for the request that the SDK is about to make at Holdpost's call. */
  #offered?: Feed
  /** The answer that was last asked to go on. If that has failed, only the person asks again. */
  #askedOn?: UIMessage

  constructor(parts: HostingParts) {
    this.#parts = parts
    this.stored = parts.stored
  }

  get isBusy(): boolean {
    return this.#feeds.length > 0 || this.stored.conversation.turns.some((turn) => this.hosts(turn))
  }

  /** The stored messages, with a stand-in for each that the SDK is writing. */
  get messages(): UIMessage[] {
    const byId = new Map(this.stored.messages.map((message) => [message.id, message]))
    return this.stored.conversation.entries.flatMap(({ key, message }) => {
      const feed = this.#feeds.find((feed) => feed.key === key && feed.isWriting)
      if (!feed) return byId.get(message.id) ?? []
      return feed.messageId === undefined ? [] : emptyAnswer(feed.messageId)
    })
  }

  hosts(turn: Turn): boolean {
    return turn.host?.chat === this.#parts.host.chat
  }

  takeOffered(): Feed | undefined {
    const offered = this.#offered
    this.#offered = undefined
    return offered
  }

  wake(): void {
    for (const feed of this.#feeds) feed.wake()
  }

  withdraw(error?: unknown): void {
    for (const feed of this.#feeds) feed.withdraw(error)
  }

  feed(turn: Turn, isLate: boolean): Feed {
    const { screen, updates } = this.#parts
    const feed = new Feed(this, turn, isLate)
    this.#feeds.push(feed)
    updates.keepEdits()
    const id = entryAt(this.stored.conversation, turn.answer)?.message.id
    if (!isLate && id !== undefined && screen.messages.some((message) => message.id === id)) {
      feed.messageId = id
      screen.writing.add(id)
    }
    return feed
  }

  place(id: string, earlierId: string | undefined, questionId: string | undefined): void {
    this.#parts.updates.keepEdits()
    this.#parts.screen.place(id, earlierId, questionId)
  }

  async release(feed: Feed, how: Release): Promise<void> {
    const { screen, updates } = this.#parts
    updates.keepEdits()
    this.#feeds = this.#feeds.filter((other) => other !== feed)
    const written = feed.messageId === undefined ? undefined : screen.release(feed.messageId)
    if (how === 'given') this.#ending.add(feed)
    await updates.store((conversation, now) => {
      if (how !== 'given') return how === 'refused' ? withStop(conversation, feed.turnId) : conversation
      // The app may have added a result through a method that it took from the chat before `connect`.
      const stored = entryAt(conversation, feed.key)?.message
      const results = written && stored ? resultsBetween(stored, written) : []
      const answered = results.reduce((next, result) => withResult(next, feed.key, result), conversation)
      return withoutTurn(answered, feed.turnId, now)
    })
    await updates.idle()
    this.#ending.delete(feed)
  }

  async runTool(call: Call): Promise<void> {
    const { toolCallId, input, type } = call
    const toolCall = {
      toolCallId,
      input,
      toolName: getToolName(call),
      dynamic: type === 'dynamic-tool' || undefined,
    }
    await this.#parts.chat.onToolCall?.({ toolCall: toolCall as never })
  }

  /** Stores that this page runs a call, before it does. Gives false if it must not. */
  async claim(toolCallId: string): Promise<boolean> {
    const { updates, host } = this.#parts
    const feed = this.#feeds.find((feed) => feed.hasGiven(toolCallId))
    let isOurs = false
    await updates.inOrder(updates.edits(), (update) =>
      update((conversation) => {
        const next = feed && withCallHanded(conversation, feed.turnId, toolCallId, host.outbox)
        isOurs = !!next
        return next ?? conversation
      }),
    )
    return isOurs
  }

  /** Has the SDK make a request for a turn that an earlier page or another tab has asked. */
  takeUpNext(): void {
    const { chat, screen } = this.#parts
    const { conversation } = this.stored
    const turn = conversation.turns.find((turn) => this.hosts(turn) && !turn.isStopped)
    if (!turn || this.#offered || this.#feeds.some(({ key }) => key === turn.answer)) return
    const base = entryAt(conversation, turn.answer)?.message
    const adds = base && (turn.end || turn.subject === turn.answer)
    // The SDK adds to the message that it finds, so that must lack what the feed will give.
    if (adds)
      screen.show(
        screen.messages.map((message) => (message.id === base.id ? base : message)),
        false,
      )
    this.#offered = this.feed(turn, !!turn.end)
    const { body, headers, metadata } = turn.request
    const trigger = adds ? 'submit-message' : 'regenerate-message'
    chat.makeRequest({ trigger, messageId: base?.id, body, headers, metadata }).catch(ignore)
  }

  /** Sends results on where the SDK will not: messages wait behind them, or it has not seen them all come. */
  async goOn(): Promise<void> {
    const { chat, updates } = this.#parts
    const { conversation } = this.stored
    const options = this.mayGoOn
    const blocker = blockerOf(conversation)
    const entry = blocker?.entry ?? conversation.entries.at(-1)
    if (!entry || this.#feeds.some(({ key }) => key === entry.key)) return
    this.mayGoOn = undefined
    const request = { trigger: 'submit-message', messageId: entry.message.id } as const
    if (blocker) {
      const isOurs = options || (this.hosts(blocker.turn) && this.#askedOn !== entry.message)
      if (!blocker.mustGoOn || !isOurs) return
      this.#askedOn = entry.message
      const { body, headers, metadata } = blocker.turn.request
      await chat.makeRequest({ ...request, body, headers, metadata, ...options })
    } else if (options && entry.hasNewResults && !callsIn(entry.message).some(isOpen)) {
      if ([...this.#ending].some(({ key }) => key === entry.key)) return
      if (!(await chat.sendAutomaticallyWhen?.({ messages: chat.messages }))) return
      if (updates.isIdle && this.stored.conversation === conversation)
        await chat.makeRequest({ ...request, ...options })
      else this.mayGoOn ??= options
    }
  }
}
