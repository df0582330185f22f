import type { TransportReply } from '../../ports.js'
import type { Callers } from '../callers.js'
import type { Verdict } from '../flights.js'
import { type Streamed, StreamKeeper } from './stream-keeper.js'

type StreamParts = ConstructorParameters<typeof StreamKeeper>[0] & { callers: Callers }

/** The streamed replies that this outbox is reading. */
export class Streams {
  readonly #parts: StreamParts
  readonly #keepers = new Map<string, StreamKeeper>()

  constructor(parts: StreamParts) {
    this.#parts = parts
  }

  /** Takes the body out of a verdict on a streamed reply. A caller gets it at once, before the receipt is stored. */
  takeOver(write: Streamed, verdict: Verdict): void {
    // A stream cannot be stored. `deliver` has cancelled any that is not a commit's.
    if ('answer' in verdict && verdict.answer)
      verdict.answer = { ...verdict.answer, live: undefined } as TransportReply
    const holder = 'ending' in verdict ? verdict.ending : 'review' in verdict ? verdict.review : undefined
    const { live: source, ...response } = (holder?.response ?? {}) as TransportReply
    if (!holder || !source) return
    holder.response = response
    if (!('outcome' in holder) || holder.outcome !== 'committed') return
    holder.response = { ...response, stream: 'open' }
    const caller = this.#parts.callers.get(write.operationId)
    const { live } = this.keep(write, source, !!caller)
    caller?.onStream?.({ ...response, live })
  }

  keep(write: Streamed, source: ReadableStream<Uint8Array>, hasCaller = false): StreamKeeper {
    const keeper = new StreamKeeper(this.#parts, write, source, hasCaller)
    this.#keepers.set(write.operationId, keeper)
    void keeper.ended.then(() => this.#keepers.delete(write.operationId))
    return keeper
  }

  stop(operationId: string): void {
    this.#keepers.get(operationId)?.stop('stopped')
  }

  /** Resolves once none is left. */
  async ended(): Promise<void> {
    await Promise.all([...this.#keepers.values()].map(({ ended }) => ended))
  }

  close(): Promise<void> {
    for (const keeper of this.#keepers.values()) keeper.stop('cut')
    return this.ended()
  }
}
