import type { UIMessage } from 'ai'
import { equal } from '../../core/json.js'
import { emptyAnswer } from './conversation.js'
import { withUniqueIds } from './edits.js'

interface Row {
  /** The message as this tab last knew it. The chat has its own copy, `held`, which a framework may wrap or change. */
  message: UIMessage
  held: UIMessage
}

export function plain<Value>(value: Value): Value {
  return value === undefined ? value : JSON.parse(JSON.stringify(value))
}

/** A `Chat`'s list of messages: it shows the conversation there, and notices what the app has changed. */
export class Screen {
  /** The ids of the messages that the SDK is writing. They are no edits, and are not drawn over. */
  readonly writing = new Set<string>()
  /** An id that the app has given to two messages. */
  repeated?: string
  readonly #chat: { messages: UIMessage[] }
  /** What the SDK has written of each message so far, in case a history takes it off the screen for a moment. */
  readonly #written = new Map<string, UIMessage>()
  #rows: Row[] = []
  #isDrawing = false

  constructor(chat: { messages: UIMessage[] }, onSet: () => void) {
    this.#chat = chat
    const inherited = Object.getPrototypeOf(chat)
    Object.defineProperty(chat, 'messages', {
      configurable: true,
      get: () => Reflect.get(inherited, 'messages', chat),
      set: (messages) => {
        const isOwn = this.#isDrawing
        this.#isDrawing = false
        this.#noteWritten()
        Reflect.set(inherited, 'messages', messages, chat)
        if (!isOwn) onSet()
      },
    })
  }

  get messages(): UIMessage[] {
    return this.#rows.map(({ message }) => message)
  }

  /** What the person sees, which includes what the SDK is writing. */
  get seen(): UIMessage[] {
    return this.#rows.map(({ message, held }) => (this.writing.has(message.id) ? plain(held) : message))
  }

  /** True if the chat keeps none of the objects that it had, as after a load, and unlike after a removal. */
  get isReplaced(): boolean {
    const held = new Set(this.#rows.map((row) => row.held))
    return !this.#chat.messages.some((message) => held.has(message))
  }

  /** What the app has changed since the last look. `isThorough` also finds changes inside a message's object. */
  edits(isThorough = false): { before: UIMessage[]; after: UIMessage[] } | undefined {
    this.#noteWritten()
    const { messages, repeated } = withUniqueIds(this.#chat.messages)
    const before = this.messages
    const byId = new Map(this.#rows.map((row) => [row.message.id, row]))
    this.#rows = messages.flatMap((held) => {
      const row = byId.get(held.id)
      // The SDK puts back an answer that the app has removed in mid-stream.
      if (this.writing.has(held.id)) return row ? { ...row, held } : []
      if (row && row.held === held && !isThorough) return row
      const message = row && equal(row.message, held) ? row.message : plain(held)
      return { held, message: row && equal(row.message, message) ? row.message : message }
    })
    if (repeated !== undefined) {
      this.repeated = repeated
      this.#draw()
    }
    const after = this.messages
    const isSame = before.length === after.length && before.every((message, at) => message === after[at])
    return isSame ? undefined : { before, after }
  }

  /** Draws these messages, except over those that the SDK is writing. Call `edits` first. */
  show(messages: UIMessage[], isForced: boolean): void {
    const byId = new Map(this.#rows.map((row) => [row.message.id, row]))
    this.#rows = messages.flatMap((message) => {
      const row = byId.get(message.id)
      if (row && this.writing.has(message.id)) return row
      const written = this.#written.get(message.id)
      if (written && this.writing.has(message.id)) return { message, held: written }
      return { message, held: row && equal(row.message, message) ? row.held : structuredClone(message) }
    })
    const shown = this.#chat.messages
    if (
      isForced ||
      shown.length !== this.#rows.length ||
      this.#rows.some(({ held }, at) => held !== shown[at])
    )
      this.#draw()
  }

  /** Gives an answer its row, since the SDK would put it behind the messages that wait. Call `edits` first. */
  place(id: string, earlierId: string | undefined, questionId: string | undefined): void {
    const placeOf = (wanted: string | undefined): number =>
      this.#rows.findIndex(({ message }) => message.id === wanted)
    const at = placeOf(earlierId ?? id)
    const row = this.#rows[at]
    if (row) this.#rows[at] = { message: { ...row.message, id }, held: { ...row.held, id } }
    else
      this.#rows.splice(placeOf(questionId) + 1 || this.#rows.length, 0, {
        message: emptyAnswer(id),
        held: emptyAnswer(id),
      })
    if (earlierId) this.writing.delete(earlierId)
    this.writing.add(id)
    this.#draw()
  }

  /** Takes a message back from the SDK, and gives it as the SDK has left it. Call `edits` first. */
  release(id: string): UIMessage | undefined {
    this.writing.delete(id)
    const row = this.#rows.find(({ message }) => message.id === id)
    if (row) row.message = plain(row.held)
    else this.#draw()
    return row?.message
  }

  #noteWritten(): void {
    for (const id of this.#written.keys()) if (!this.writing.has(id)) this.#written.delete(id)
    for (const held of this.#chat.messages) if (this.writing.has(held.id)) this.#written.set(held.id, held)
  }

  #draw(): void {
    this.#isDrawing = true
    this.#chat.messages = this.#rows.map(({ held }) => held)
    // Vue and Svelte hand back proxies.
    const drawn = this.#chat.messages
    for (const [at, row] of this.#rows.entries())
      if (drawn[at]?.id === row.held.id) row.held = drawn[at] as UIMessage
  }
}
