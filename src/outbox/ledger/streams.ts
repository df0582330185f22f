/** A streamed reply is kept in pieces as it comes, and becomes its receipt's body at the end. */
import { HoldpostError, ignore } from '../../core/errors.js'
import { textOrBytes } from '../../core/json.js'
import { attemptOf } from '../../core/lanes.js'
import type { Lane, OperationRecord, ReceiptRecord } from '../../core/records.js'
import { sizeOf } from '../../core/replies.js'
import type { StreamState } from '../../core/types.js'
import type { Host } from '../ports.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'

/** A stream counts as cut once its reader has given no sign of life for this long. */
const STREAM_LEASE_MS = 10_000

/** Notes that `reader` is reading a receipt's stream. A cut stream that is taken up again has `size` bytes already. */
export function openStream(
  tx: Transaction,
  { operationId, entityId }: ReceiptRecord,
  reader = tx.meta.lease?.owner,
  size = 0,
): void {
  tx.meta.streams = {
    ...tx.meta.streams,
    [operationId]: { entityId, size, reader, until: tx.time.now + STREAM_LEASE_MS },
  }
}

export function appendToStream(tx: Transaction, operationId: string, bytes: ArrayBuffer): void {
  const stream = tx.meta.streams?.[operationId]
  if (!stream) return
  if (bytes.byteLength) tx.extras.put(['stream', operationId, stream.size], bytes)
  stream.size += bytes.byteLength
  stream.until = tx.time.now + STREAM_LEASE_MS
}

export function joined(pieces: (ArrayBuffer | Uint8Array)[]): ArrayBuffer {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.byteLength, 0))
  let at = 0
  for (const piece of pieces) {
    whole.set(new Uint8Array(piece), at)
    at += piece.byteLength
  }
  return whole.buffer
}

export async function endStream(tx: Transaction, operationId: string, end: StreamState): Promise<void> {
  const { meta } = tx
  const stream = meta.streams?.[operationId]
  if (!stream) return
  delete meta.streams?.[operationId]
  const receipt = await tx.receipts.get(operationId)
  if (receipt?.response) {
    const { response, unlogged } = receipt
    const body = unlogged ? response.body : textOrBytes((await readStream(tx, operationId, 0)).bytes)
    const size = sizeOf(body) - sizeOf(response.body)
    tx.receipts.put({ ...receipt, bytes: receipt.bytes + size, response: { ...response, body, stream: end } })
    meta.ledger.bytes += size
    meta.settledBytes += size
  }
  if (!receipt?.unlogged) tx.extras.delete(['stream', operationId])
  const lane = await tx.lanes.get(stream.entityId)
  if (lane.state === 'ready') tx.lanes.reopen(lane)
  // The stream's slot is now free for any lane.
  tx.news.runnable = true
}

/** Ends the streams whose tab has frozen, and those of the outbox `gone`. */
export async function endAbandonedStreams(tx: Transaction, gone = ''): Promise<void> {
  for (const [operationId, { until, reader }] of Object.entries(tx.meta.streams ?? {}))
    if (until <= tx.time.now || reader === gone) await endStream(tx, operationId, 'cut')
}

/** Ends a stream as soon as the tab that reads it has closed or reloaded. */
export function watchReaders(database: Database, host: Host, instanceId: string, closing: AbortSignal): void {
  const watched = new Set([instanceId, undefined])
  database.commits.listen(({ meta }) => {
    for (const { reader } of Object.values(meta.streams ?? {})) {
      if (watched.has(reader)) continue
      watched.add(reader)
      const end = (): unknown => database.write((tx) => endAbandonedStreams(tx, reader)).catch(ignore)
      closing.addEventListener('abort', host.whenGone(reader as string, end))
    }
  })
}

/**
 * A tab's closing cuts the streams that it reads, so a `stream` write is left to the tab that asked for it.
 * The asker may be frozen: it gets one lease's time from when this sender's short requests have ended.
 */
export function isReservedForAsker(
  { time }: Transaction,
  lane: Lane,
  { operationId, askedBy }: OperationRecord,
  instanceId: string,
  { gone, flights }: { gone: Set<string>; flights: { isUpload: boolean }[] },
): boolean {
  if (!askedBy || gone.has(askedBy)) return false
  const attempt = attemptOf(lane, operationId)
  if (askedBy === instanceId) attempt.reservedUntil = undefined
  else if (
    !attempt.reservedUntil ||
    (time.now < attempt.reservedUntil && flights.some(({ isUpload }) => !isUpload))
  )
    attempt.reservedUntil = time.now + STREAM_LEASE_MS
  return time.now < (attempt.reservedUntil ?? 0)
}

/** The store time until which a stream is known to hold this entity's lane. */
export function streamHolding({ meta }: Transaction, entityId: string): number | undefined {
  return meta.streams && Object.values(meta.streams).find((stream) => stream.entityId === entityId)?.until
}

/** What is kept of a stream from this byte on, and its state. */
export async function readStream(
  tx: Transaction,
  operationId: string,
  from: number,
): Promise<{ bytes: ArrayBuffer; state: StreamState }> {
  const { body = '', stream = 'cut' } = (await tx.receipts.get(operationId))?.response ?? {}
  const start = typeof body === 'string' ? new TextEncoder().encode(body) : body
  return {
    bytes: joined([
      start.slice(from),
      ...(await tx.extras.under<ArrayBuffer>(['stream', operationId], from)),
    ]),
    state: tx.meta.streams?.[operationId] ? 'open' : stream === 'open' ? 'cut' : stream,
  }
}

const WHY_UNFINISHED = {
  cut: 'The answer was cut off. The write has taken effect, and is not sent again',
  stopped: 'The answer was stopped',
  too_long: 'The answer is longer than what is kept of a stream',
}

export function unfinishedStream(state: keyof typeof WHY_UNFINISHED, cause?: unknown): HoldpostError {
  return new HoldpostError('stream_cut', WHY_UNFINISHED[state], cause)
}
