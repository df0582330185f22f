import {
  parseJsonEventStream,
  readUIMessageStream,
  type UIMessage,
  type UIMessageChunk,
  uiMessageChunkSchema,
} from 'ai'
import { messageOf } from '../../core/errors.js'
import type { Failure } from './conversation.js'

/**
 * A comment that Holdpost puts into a stored stream where it was fetched again, from its start. The copy at a
 * `Location` is that answer, however it is worded. The one at the chat's URL may be a later answer.
 */
export const REFETCHED = { location: '\n: holdpost location\n', resumed: '\n: holdpost resumed\n' }
const AT_REFETCH = /(\n: holdpost (?:location|resumed)\n)/

export const CUT: Failure = {
  code: 'stream_cut',
  message: 'The answer was cut off, and the server has no copy of the rest. The message is not sent again',
}

export function notTheSdks(why: string): Failure {
  return {
    code: 'read_failed',
    message: `The server took the message, but its reply is no UI message stream: ${why}`,
  }
}

export function streamOf<Item>(items: Item[]): ReadableStream<Item> {
  return new ReadableStream({
    start(controller) {
      for (const item of items) controller.enqueue(item)
      controller.close()
    },
  })
}

/** What this tab has read of one turn's stored stream. */
export class Answer {
  size = 0
  /**
   * The answer's chunks, each once however often it was fetched. The array is replaced where the server's
   * copy differs.
   */
  chunks: UIMessageChunk[] = []
  message?: UIMessage
  serverId?: string
  failure?: Failure
  isComplete = false
  isAborted = false
  readonly #decoder = new TextDecoder()
  #unparsed = ''
  #replay?: { at: number; mayDiffer: boolean }

  /** `base` is the message that the answer adds to. Without it, only the chunks are read. */
  async add(bytes: ArrayBuffer, base: UIMessage | undefined): Promise<void> {
    this.size += bytes.byteLength
    for (const text of this.#decoder.decode(bytes, { stream: true }).split(AT_REFETCH)) {
      if (!AT_REFETCH.test(text)) await this.#parse(text)
      else {
        this.#unparsed = ''
        this.#replay = { at: 0, mayDiffer: text === REFETCHED.location }
      }
    }
    if (!base) return
    const onError = (error: unknown): void => {
      this.failure ??= notTheSdks(messageOf(error))
    }
    const stream = streamOf(structuredClone(joined(this.chunks)))
    for await (this.message of readUIMessageStream({ stream, message: structuredClone(base), onError }));
  }

  async #parse(text: string): Promise<void> {
    const all = this.#unparsed + text
    const end = Math.max(
      ...['\n\n', '\r\n\r\n'].map((gap) =>
        text && all.includes(gap) ? all.lastIndexOf(gap) + gap.length : 0,
      ),
    )
    this.#unparsed = all.slice(end)
    if (!end) return
    const events = all.slice(0, end)
    const stream = streamOf([new TextEncoder().encode(events)])
    const reader = parseJsonEventStream({ stream, schema: uiMessageChunkSchema }).getReader()
    for (let { value } = await reader.read(); value && !this.failure; { value } = await reader.read()) {
      if (value.success) this.#take(value.value)
      else
        this.failure = notTheSdks(
          `it holds ${JSON.stringify(value.rawValue)?.slice(0, 200) ?? 'an event that is not JSON'}`,
        )
    }
    const isBehind = this.#replay && this.#replay.at < this.chunks.length
    if (/^data: ?\[DONE]/m.test(events) && !isBehind) this.isComplete = true
  }

  #take(chunk: UIMessageChunk): void {
    const replay = this.#replay
    if (replay && replay.at < this.chunks.length) {
      if (JSON.stringify(chunk) === JSON.stringify(this.chunks[replay.at])) {
        replay.at++
        return
      }
      if (!replay.mayDiffer) {
        this.failure = CUT
        return
      }
      this.chunks = this.chunks.slice(0, replay.at)
    }
    this.#replay = undefined
    if (chunk.type === 'error') this.failure = { message: chunk.errorText }
    else this.chunks.push(chunk)
    if (chunk.type === 'start') this.serverId = chunk.messageId || this.serverId
    if (chunk.type === 'finish') this.isComplete = true
    if (chunk.type === 'abort') this.isAborted = true
  }
}

/** The SDK copies the message at each chunk, so a run of deltas goes as one. The entry has the id. */
function joined(chunks: UIMessageChunk[]): UIMessageChunk[] {
  const result: UIMessageChunk[] = []
  for (const chunk of chunks) {
    const last = result.at(-1)
    if ('delta' in chunk && last && 'delta' in last && last.type === chunk.type && last.id === chunk.id)
      result[result.length - 1] = { ...last, ...chunk, delta: last.delta + chunk.delta }
    else if (
      chunk.type === 'tool-input-delta' &&
      last?.type === chunk.type &&
      last.toolCallId === chunk.toolCallId
    )
      result[result.length - 1] = { ...chunk, inputTextDelta: last.inputTextDelta + chunk.inputTextDelta }
    else result.push(chunk.type === 'start' ? { ...chunk, messageId: undefined } : chunk)
  }
  return result
}
