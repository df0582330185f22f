import type { UIMessage, UIMessageChunk } from 'ai'
import { HoldpostError, ignore } from '../../core/errors.js'
import { awaitsOutput, type Call, callsIn } from './calls.js'
import { entryAt, type Turn, turnOf } from './conversation.js'
import type { StoredChat } from './stored-chat.js'

/** The SDK ends such a request with no error, and sends nothing automatically after it. */
export function aborted(): Error {
  return new DOMException('The request was stopped or overtaken', 'AbortError')
}

/** The chat has had all of the turn, has thrown it out, or is to be given it anew. */
export type Release = 'given' | 'refused' | 'withdrawn'

export interface FeedOwner {
  stored: StoredChat
  /** Gives the answer its row, or a new id. */
  place(id: string, earlierId: string | undefined, questionId: string | undefined): void
  runTool(call: Call): Promise<void>
  /** Resolves once the screen shows the stored answer. */
  release(feed: Feed, how: Release): Promise<void>
}

/** Gives one turn to one of the SDK's requests, chunk by chunk, which runs the chat's callbacks and sets its status. */
export class Feed {
  readonly turnId: string
  readonly key: string
  readonly stream: ReadableStream<UIMessageChunk>
  /** The id under which the SDK writes the answer. */
  messageId?: string
  readonly #owner: FeedOwner
  /** The answer had ended before this request began, so the chat shows it already. */
  readonly #isLate: boolean
  #chunks?: UIMessageChunk[]
  #given = 0
  #lastCallId?: string
  #hasStarted = false
  #isReleased = false
  #error?: unknown
  #wake: () => void = ignore

  constructor(owner: FeedOwner, turn: Turn, isLate: boolean) {
    this.#owner = owner
    this.#isLate = isLate
    this.turnId = turn.id
    this.key = turn.answer
    // With no queue, a pull means that the SDK has dealt with the chunk before.
    this.stream = new ReadableStream(
      {
        pull: async (controller) => {
          const chunk = await this.#next()
          if (chunk) controller.enqueue(chunk)
          else controller.close()
        },
        cancel: () => this.#release('refused'),
      },
      { highWaterMark: 0 },
    )
  }

  get isWriting(): boolean {
    return !this.#isLate
  }

  hasGiven(toolCallId: string): boolean {
    return this.#lastCallId === toolCallId
  }

  wake(): void {
    this.#wake()
  }

  /** Ends the request. The turn stays, for another request to take up. */
  withdraw(error: unknown = aborted()): void {
    this.#error ??= error
    this.#wake()
  }

  async #release(how: Release): Promise<void> {
    if (this.#isReleased) return
    this.#isReleased = true
    this.withdraw()
    await this.#owner.release(this, how).catch(ignore)
  }

  async #next(): Promise<UIMessageChunk | undefined> {
    const { stored } = this.#owner
    for (;;) {
      const turn = turnOf(stored.conversation, this.turnId)
      const chunks = turn && stored.answerOf(turn).chunks
      // What the SDK was given is not the answer after all.
      const isOutdated =
        !this.#isLate && ((this.#given && chunks !== this.#chunks) || turn?.end?.isFromHistory)
      if (this.#error || !turn || !chunks || turn.isStopped || isOutdated) {
        await this.#release('withdrawn')
        throw this.#error
      }
      const message = entryAt(stored.conversation, this.key)?.message
      const chunk = this.#isLate
        ? this.#lateChunk(turn, chunks)
        : message && this.#liveChunk(turn, message, chunks)
      if (chunk) return chunk
      if (turn.end) return this.#end(turn, message)
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    }
  }

  #liveChunk(turn: Turn, { id }: UIMessage, chunks: UIMessageChunk[]): UIMessageChunk | undefined {
    const chunk = chunks[this.#given]
    if (!chunk) return
    this.#chunks = chunks
    const isNamed = this.#hasStarted && this.messageId === id
    this.#hasStarted = true
    if (this.messageId !== id) {
      this.#owner.place(
        id,
        this.messageId,
        entryAt(this.#owner.stored.conversation, turn.subject)?.message.id,
      )
      this.messageId = id
    }
    if (!isNamed && chunk.type !== 'start') return { type: 'start', messageId: id }
    this.#given++
    if (chunk.type === 'tool-input-available') this.#lastCallId = chunk.toolCallId
    // The SDK keeps and changes some chunks.
    return structuredClone(chunk.type === 'start' ? { ...chunk, messageId: id } : chunk)
  }

  #lateChunk({ end }: Turn, chunks: UIMessageChunk[]): UIMessageChunk | undefined {
    if (end?.failure || this.#given++) return
    return { type: 'finish', finishReason: chunks.findLast((chunk) => chunk.type === 'finish')?.finishReason }
  }

  async #end({ end }: Turn, message: UIMessage | undefined): Promise<undefined> {
    try {
      for (const call of this.#isLate && message ? callsIn(message).filter(awaitsOutput) : []) {
        this.#lastCallId = call.toolCallId
        await this.#owner.runTool(call)
      }
    } catch (error) {
      await this.#release('refused')
      throw error
    }
    await this.#release('given')
    const failure = end?.failure
    if (failure)
      throw failure.code ? new HoldpostError(failure.code, failure.message) : new Error(failure.message)
  }
}
