import { isWithin } from '../../../core/backoff.js'
import { ignore } from '../../../core/errors.js'
import type { ReceiptRecord } from '../../../core/records.js'
import type { StreamState } from '../../../core/types.js'
import { withDeadline } from '../../guard/deadline.js'
import { type Listener, whileOriginLives } from '../../guard/silence.js'
import { appendToStream, endStream, joined, unfinishedStream } from '../../ledger/streams.js'
import type { Ports } from '../../ports.js'
import type { Settings } from '../../settings.js'
import type { Database } from '../../store/database.js'
import type { Transaction } from '../../store/transaction.js'
import { RENEW_MS } from '../lease.js'

/** Of a longer stream, only a caller who reads along gets the rest. */
const MAX_KEPT_BYTES = 4 * 2 ** 20
// Tokens come faster than they need be flushed to disk.
const STORE_GAP_MS = 50

export type Streamed = Pick<ReceiptRecord, 'operationId' | 'url' | 'unlogged'>

interface KeeperParts extends Listener {
  settings: Settings
  ports: Pick<Ports, 'clock'>
  database: Database
}

/** Reads one streamed reply to its end: into the store, and to the `fetch` caller if one waits here. */
export class StreamKeeper {
  /** For the caller. Cancelling it stops the stream. */
  readonly live?: ReadableStream<Uint8Array>
  /** Resolves once the end is stored, or cannot be. */
  readonly ended: Promise<void>
  readonly #parts: KeeperParts
  readonly #operationId: string
  readonly #stopping = new AbortController()
  readonly #unstored: Uint8Array[] = []
  #toCaller?: ReadableStreamDefaultController<Uint8Array>
  #end?: StreamState
  #wakeReader?: () => void
  #wakeWriter?: () => void

  constructor(parts: KeeperParts, write: Streamed, source: ReadableStream<Uint8Array>, hasCaller: boolean) {
    this.#parts = parts
    this.#operationId = write.operationId
    if (hasCaller) {
      this.live = new ReadableStream({
        start: (controller) => {
          this.#toCaller = controller
        },
        pull: () => this.#wakeReader?.(),
        cancel: () => {
          this.#toCaller = undefined
          this.stop('stopped')
        },
      })
    }
    void this.#read(source.getReader(), write)
    // The receipt is asked for first, in this very task.
    this.ended = Promise.resolve().then(() => this.#store())
  }

  stop(why: 'stopped' | 'cut'): void {
    this.#stopping.abort(why)
    this.#wakeReader?.()
  }

  async #read(reader: ReadableStreamDefaultReader<Uint8Array>, write: Streamed): Promise<void> {
    const { settings, ports } = this.#parts
    const maxKept = write.unlogged ? settings.maxBodyBytes : MAX_KEPT_BYTES
    const { signal } = this.#stopping
    let size = 0
    let end: StreamState = 'done'
    try {
      for (;;) {
        if (size > maxKept && !this.#toCaller) this.stop('cut')
        // What is not kept is read only as fast as the caller takes it.
        const isAhead = size > maxKept && (this.#toCaller?.desiredSize ?? 0) <= 0
        const deadline = { clock: ports.clock, timeoutMs: settings.timeoutMs, signal }
        if (isAhead) await withDeadline(deadline, () => this.#pulled())
        const isExtended = whileOriginLives(this.#parts, write.url)
        const { value } = await withDeadline({ ...deadline, isExtended }, () => reader.read())
        if (!value) break
        if (size < maxKept) this.#unstored.push(value.slice(0, maxKept - size))
        size += value.byteLength
        this.#toCaller?.enqueue(value)
        this.#wakeWriter?.()
      }
      this.#toCaller?.close()
    } catch (error) {
      end = signal.reason === 'stopped' ? 'stopped' : 'cut'
      reader.cancel().catch(ignore)
      void this.#failCaller(unfinishedStream(end, error), end === 'stopped')
    }
    this.#end = size > maxKept ? 'too_long' : end
    this.#wakeWriter?.()
  }

  /** An error empties a stream's queue, so the caller first takes what has come. */
  async #failCaller(error: Error, atOnce: boolean): Promise<void> {
    while (!atOnce && (this.#toCaller?.desiredSize ?? 1) < 1) await this.#pulled()
    this.#toCaller?.error(error)
  }

  #pulled(): Promise<void> {
    return new Promise((resolve) => {
      this.#wakeReader = resolve
    })
  }

  async #store(): Promise<void> {
    const operationId = this.#operationId
    for (;;) {
      const end = this.#end
      const pieces = [...this.#unstored]
      const write = async (tx: Transaction): Promise<'stored' | 'over' | undefined> => {
        // Its receipt may still be waiting for the disk, or another tab may have given it up.
        if (!tx.meta.streams?.[operationId])
          return (await tx.operations.get(operationId)) ? undefined : 'over'
        appendToStream(tx, operationId, joined(pieces))
        if (end) await endStream(tx, operationId, end)
        return 'stored'
      }
      const result = await this.#parts.database.write(write).catch(ignore)
      // Nothing more of it is kept, so only a caller has a use for the rest.
      if (result === 'over' && !this.#toCaller) this.stop('cut')
      if (result === 'over' || (end && (result || this.#stopping.signal.aborted))) return
      if (result) this.#unstored.splice(0, pieces.length)
      // A hidden tab's timers can be a minute late, so a token that comes after the gap ends it too.
      const { clock } = this.#parts.ports
      const storedAt = clock.now()
      const isDue = (): boolean => !!this.#end || !isWithin(storedAt, STORE_GAP_MS, clock.now())
      await this.#pause(result ? STORE_GAP_MS : RENEW_MS, () => !!result && isDue())
      await this.#pause(RENEW_MS, () => !!this.#end || this.#unstored.length > 0)
    }
  }

  #pause(delayMs: number, isOver: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const stopTimer = this.#parts.ports.clock.after(delayMs, resolve)
      this.#wakeWriter = (): void => {
        if (!isOver() && !this.#stopping.signal.aborted) return
        stopTimer()
        resolve()
      }
      if (isOver()) this.#wakeWriter()
    })
  }
}
