/** Takes a cut answer up again from the server's copy. It goes on as the same stored stream, which every tab follows. */
import { backoffMs, retryAfterMs } from '../core/backoff.js'
import { ignore } from '../core/errors.js'
import type { ReceiptRecord } from '../core/records.js'
import { isSuccess, sizeOf } from '../core/replies.js'
import type { Reply } from '../core/types.js'
import { originOf } from '../core/urls.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { getAsUser } from '../outbox/guard/reading.js'
import { openStream } from '../outbox/ledger/streams.js'
import { parseUrl } from '../outbox/settings.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { nextChange } from './next-change.js'

export interface AnswerReceipt extends ReceiptRecord {
  /** How often the stream was taken up again. */
  refetches?: number
  /** The server has no copy of the answer, or the person wants no more of it. */
  isFinal?: boolean
}

export interface Refetch {
  receipt: AnswerReceipt
  /** Where the server may have the answer, the likeliest URL first. */
  urls: string[]
  headers: Record<string, string>
  /** How many bytes of the stream are kept. With 0, the new stream replaces the receipt's body. */
  size: number
  /** What to add to the stream, or nothing if the reply is not the answer. */
  restOf(body: ReadableStream<Uint8Array>, reply: Reply, url: string): ReadableStream<Uint8Array> | undefined
}

/** Why a try must be repeated. */
interface Setback {
  cause: 'offline' | 'unfinished' | 'failing'
  waitMs?: number
}

export const MAX_FAILURES = 4
const MAX_REFETCHES = 20
// A person is waiting, so the gaps stay shorter than a write's.
const BACKOFF = { initialMs: 500, maxMs: 10_000 }

export function locationOf({ url, response }: ReceiptRecord): string | undefined {
  const location = response?.headers.location
  return location && parseUrl(location, url)?.href
}

export function mediaTypeOf(reply: Reply | undefined): string {
  return reply?.headers['content-type']?.split(';')[0]?.trim().toLowerCase() ?? ''
}

export function mayRefetch({ outcome, isFinal, refetches = 0 }: AnswerReceipt): boolean {
  return outcome === 'committed' && !isFinal && refetches < MAX_REFETCHES
}

/** The stored receipt, unless another tab or a Stop has come first. */
async function unchanged(tx: Transaction, seen: AnswerReceipt): Promise<AnswerReceipt | undefined> {
  const stored: AnswerReceipt | undefined = await tx.receipts.get(seen.operationId)
  return stored && !stored.isFinal && stored.refetches === seen.refetches ? stored : undefined
}

export function giveUp(outbox: Outbox, seen: AnswerReceipt): Promise<void> {
  return extensionOf(outbox).queue.afterEarlier(async (tx) => {
    const stored = await unchanged(tx, seen)
    if (!stored) return
    tx.receipts.put({ ...stored, isFinal: true } as AnswerReceipt)
    tx.news.entityIds.add(stored.entityId)
  })
}

async function reopen(
  tx: Transaction,
  { receipt, size }: Refetch,
  reply: Reply,
  reader: string,
): Promise<boolean> {
  const stored = await unchanged(tx, receipt)
  if (!stored?.response) return false
  const response: Reply = { ...stored.response, stream: 'open' }
  const next: AnswerReceipt = { ...stored, response, refetches: (stored.refetches ?? 0) + 1 }
  if (!size) {
    const { 'idempotent-replayed': _, ...headers } = response.headers
    next.bytes -= sizeOf(response.body)
    tx.meta.ledger.bytes -= sizeOf(response.body)
    response.body = ''
    response.headers = { ...headers, 'content-type': reply.headers['content-type'] ?? '' }
    tx.extras.delete(['stream', stored.operationId])
  }
  tx.receipts.put(next)
  openStream(tx, next, reader, size)
  tx.news.entityIds.add(stored.entityId)
  return true
}

/** Asks the server for the answer once. Without a setback, the receipt has changed: it streams again, or is final. */
export async function refetchOnce(outbox: Outbox, refetch: Refetch): Promise<Setback | undefined> {
  const { reading, queue, streams, instanceId, ports } = extensionOf(outbox)
  const { receipt, urls, headers } = refetch
  for (const url of urls) {
    const reply = await getAsUser(reading, url, { headers, streams: 'any' }).catch(() => undefined)
    if (!reply) return { cause: (await reading.guard.ping(originOf(receipt.url))) ? 'failing' : 'offline' }
    const { status } = reply
    const waitMs = retryAfterMs(reply.headers, ports.clock.now())
    if (status === 202) return { cause: 'unfinished', waitMs }
    if (status >= 500 || [401, 408, 419, 429].includes(status)) return { cause: 'failing', waitMs }
    const body = reply.live ?? new Blob([reply.body]).stream()
    const rest = isSuccess(reply) && status !== 204 ? refetch.restOf(body, reply, url) : undefined
    let isReopened = false
    try {
      isReopened = !!rest && (await queue.afterEarlier((tx) => reopen(tx, refetch, reply, instanceId)))
    } finally {
      if (rest && isReopened) streams.keep(receipt, rest)
      else (rest ?? body).cancel().catch(ignore)
    }
    if (rest) return
  }
  await giveUp(outbox, receipt)
}

/** Tries until the receipt has changed, for as long as the link is down. Gives false if the server keeps failing. */
export async function refetchPatiently(
  outbox: Outbox,
  refetch: Refetch,
  signal: AbortSignal,
): Promise<boolean> {
  const { read, ports, settings } = extensionOf(outbox)
  let failures = 0
  let unfinishedSince: number | undefined
  for (let tries = 1; ; tries++) {
    signal.throwIfAborted()
    if (!(await read((tx) => unchanged(tx, refetch.receipt)))) return true
    const setback = await refetchOnce(outbox, refetch)
    if (!setback) return true
    const now = ports.clock.now()
    if (setback.cause === 'unfinished') unfinishedSince ??= now
    if (setback.cause === 'failing' && ++failures >= MAX_FAILURES) return false
    if (setback.cause === 'unfinished' && now - (unfinishedSince ?? now) >= settings.silenceMs) return false
    const waitMs = Math.min(setback.waitMs || backoffMs(tries, BACKOFF, ports.random()), settings.silenceMs)
    await nextChange(outbox, refetch.receipt.entityId, waitMs, signal)
  }
}
