import type { UIMessage } from 'ai'
import { ignore } from '../../core/errors.js'
import { equal } from '../../core/json.js'
import type { Captured } from '../../outbox/queue/freeze.js'
import type { Conversation } from './conversation.js'
import { withEdits } from './edits.js'
import { withGreeting, withHistory } from './history.js'
import type { Screen } from './screen.js'
import type { Change, StoredChat } from './stored-chat.js'

export type Edit = (conversation: Conversation, now: number) => Conversation

interface Listener {
  /** The last step of every update. */
  finish(conversation: Conversation): Conversation
  stored(): void
  failed(error: unknown): void
}

/** Carries what happens in one `Chat` to the store, in the order in which it happened. */
export class Updates {
  readonly #stored: StoredChat
  readonly #screen: Screen
  readonly #listener: Listener
  /** The app's history, which each update takes in until the chat is stored. */
  #history?: { messages: UIMessage[]; fetchedAt: number; isTruth: boolean }
  /** Edits stay here until an update has stored them. */
  #unstored: Edit[] = []
  #last: Promise<unknown> = Promise.resolve()
  #count = 0
  #isRefreshDue = false

  constructor(stored: StoredChat, screen: Screen, listener: Listener) {
    this.#stored = stored
    this.#screen = screen
    this.#listener = listener
  }

  get isIdle(): boolean {
    return !this.#count
  }

  async idle(): Promise<void> {
    do await this.#last
    while (this.#count)
  }

  /** Takes the chat's messages for a history, and not for edits. */
  takeHistory(now: number): void {
    this.#screen.edits(true)
    const { messages } = this.#screen
    this.#history = { messages, fetchedAt: now, isTruth: messages.some(({ role }) => role === 'user') }
  }

  dateHistory(fetchedAt: number): void {
    this.#history &&= { ...this.#history, fetchedAt, isTruth: true }
  }

  /** What the app has changed in the chat since the last look. */
  edits(isThorough?: boolean): Edit[] {
    const edits = this.#screen.edits(isThorough)
    return edits ? [(conversation, now) => withEdits(conversation, edits.before, edits.after, now)] : []
  }

  /** Stores the app's edits so far, and then these. After a failure, the next update stores them. */
  store(...edits: Edit[]): Promise<void> {
    return this.inOrder([...this.edits(), ...edits], (update) => update()).catch(ignore)
  }

  /** Stores the app's edits. Call it before any change to the screen. */
  keepEdits(): void {
    const edits = this.edits()
    if (edits.length) void this.store(...edits)
  }

  refresh(): void {
    if (this.#isRefreshDue) return
    this.#isRefreshDue = true
    this.inOrder([], (update) => {
      this.#isRefreshDue = false
      return update()
    }).catch(ignore)
  }

  /** Runs `step` after all earlier ones. Its `update` stores `edits` and its change in one transaction. */
  inOrder(edits: Edit[], step: (update: StoredChat['update']) => Promise<void>): Promise<void> {
    this.#count++
    const done = this.#last
      .then(() => {
        this.#unstored.push(...edits)
        return step((change, captured) => this.#update(change, captured))
      })
      .finally(() => this.#count--)
    this.#last = done.then(() => this.#listener.stored()).catch(ignore)
    return done
  }

  async #update(change: Change = (same) => same, captured?: Captured): Promise<void> {
    const history = this.#history
    const all: Change = async (stored, tx, frozen) => {
      const now = tx.time.wall
      let known = stored
      if (history?.isTruth) known = withHistory(stored, history.messages, history.fetchedAt, now)
      else if (history) known = withGreeting(stored, history.messages)
      const edited = this.#unstored.reduce((next, edit) => edit(next, now), known)
      const isEdited = edited.isEdited || !equal(edited.entries, known.entries)
      return this.#listener.finish(await change({ ...edited, isEdited }, tx, frozen))
    }
    await this.#stored.update(all, captured).catch((error) => {
      // A request's own failure is told to its caller.
      if (!captured) this.#listener.failed(error)
      throw error
    })
    this.#unstored = []
    if (this.#stored.latest.isStored && this.#history === history) this.#history = undefined
  }
}
