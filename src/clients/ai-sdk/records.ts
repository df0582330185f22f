/** A conversation in `extras`: one record for its outline and one for each message, so a photo is written once. */
import type { UIMessage } from 'ai'
import { equal } from '../../core/json.js'
import type { Transaction } from '../../outbox/store/transaction.js'
import { type Conversation, EMPTY, type Entry, historyOf, type Turn } from './conversation.js'

/** A stamp names one version of one message. */
type Outline = Omit<Conversation, 'entries'> & { entries: (Omit<Entry, 'message'> & { stamp: string })[] }

export class ChatRecords {
  #key: string[] = []
  readonly #uuid: () => string
  readonly #stamps = new WeakMap<UIMessage, string>()
  /** The messages of the last outline, which need not be read again. */
  #messages = new Map<string, UIMessage>()

  constructor(uuid: () => string) {
    this.#uuid = uuid
  }

  /** Names the versions of the messages that a turn would send. */
  versionOf(conversation: Conversation, turn: Turn): string {
    return historyOf(conversation, turn)
      .map((message) => this.#stampOf(message))
      .join()
  }

  #stampOf(message: UIMessage): string {
    const stamp = this.#stamps.get(message) ?? this.#uuid()
    this.#stamps.set(message, stamp)
    return stamp
  }

  async load(tx: Transaction, chatId: string): Promise<{ conversation: Conversation; outline?: Outline }> {
    this.#key = ['chat', chatId]
    const outline = await tx.extras.get<Outline>(this.#key)
    if (!outline) return { conversation: EMPTY }
    const entries = await Promise.all(
      outline.entries.map(async ({ stamp, ...entry }) => {
        const message = this.#messages.get(stamp) ?? (await tx.extras.get<UIMessage>([...this.#key, stamp]))
        if (message) this.#stamps.set(message, stamp)
        return message ? [{ ...entry, message }] : []
      }),
    )
    return { conversation: { ...outline, entries: entries.flat() }, outline }
  }

  /** Stores what differs from `before`, and tells whether anything did. */
  save(tx: Transaction, conversation: Conversation, before: Outline | undefined): boolean {
    const entries = conversation.entries.map(({ message, ...entry }) => ({
      ...entry,
      stamp: this.#stampOf(message),
    }))
    const outline: Outline = { ...conversation, entries }
    this.#messages = new Map(conversation.entries.map(({ message }) => [this.#stampOf(message), message]))
    if (equal(outline, before)) return false
    const stored = new Set(before?.entries.map(({ stamp }) => stamp))
    for (const stamp of stored) if (!this.#messages.has(stamp)) tx.extras.delete([...this.#key, stamp])
    for (const [stamp, message] of this.#messages)
      if (!stored.has(stamp)) tx.extras.put([...this.#key, stamp], message)
    tx.extras.put(this.#key, outline)
    return true
  }

  /** Moves a chat that was stored under a local id to the id that the server has given it. */
  async rename(tx: Transaction, localId: string, chatId: string): Promise<void> {
    const { conversation, outline } = await this.load(tx, localId)
    if (!outline) return
    this.delete(tx)
    this.#key = ['chat', chatId]
    this.save(tx, conversation, undefined)
  }

  /** Deletes the chat that was last loaded. */
  delete(tx: Transaction): void {
    tx.extras.delete(this.#key)
  }
}
