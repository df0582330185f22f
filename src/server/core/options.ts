import type { Reply } from './answer.js'
import type { ReceiptStore } from './store.js'

export interface Limits {
  /** The body of one request, unless its route says otherwise. Default 16 MiB. */
  bodyBytes: number
  /** Nesting in a JSON body. Default 64. */
  jsonDepth: number
  /** The values in a JSON body, or the fields of a form. Default 500,000. */
  jsonValues: number
  /**
   * All the bodies over 64 KiB that are in memory at once. Smaller ones get a quarter of this on top. Past
   * it, a request gets 503 with `Retry-After`. Default 64 MiB.
   */
  totalBodyBytes: number
  /** Operations in one envelope. Default 500. */
  batchOperations: number
  /** The size of one envelope. Default 4 MiB. */
  batchBytes: number
  /** A batch starts no operation after this long, and answers with what it has done. Default 5 seconds. */
  batchMs: number
}

/** What became of one request, or of one operation in a batch. */
export interface OperationEvent {
  /**
   * - `ran`: the handler's writes were committed.
   * - `replayed`: the stored answer was given again.
   * - `conflicted`: 409 or 412, including a loss under last write wins.
   * - `refused`: any other 4xx, a handler that called `rollback`, and a copy that met its running original.
   * - `cancelled`: a cancel reached the key first.
   * - `failed`: 5xx, an exception or a time-out.
   * - `stream-failed`: the reply's `stream` failed, after `ran`.
   */
  type: 'ran' | 'replayed' | 'conflicted' | 'refused' | 'cancelled' | 'failed' | 'stream-failed'
  /** As given to `wrap`, or `endpoint` or `checkUser`. */
  route: string
  status: number
  durationMs: number
  batched: boolean
  user?: string | undefined
  key?: string | undefined
  error?: unknown
}

export type ServerEvent =
  | OperationEvent
  | { type: 'pruned'; receipts: number; durationMs: number }
  | { type: 'prune-failed'; error: unknown; durationMs: number }

/** The signed-in user's id, or nothing when nobody is signed in. */
export type UserId = string | null | undefined

export interface ServerOptions<Tx> {
  store: ReceiptStore<Tx>
  /** How long receipts are kept. Default 30 days; `Infinity` turns pruning off. */
  retentionMs?: number
  /** How long a handler may hold its transaction before it is rolled back. Default 10 seconds. */
  timeoutMs?: number
  limits?: Partial<Limits>
  /** For logs and metrics. The default prints exceptions with `console.error`. */
  onEvent?: (event: ServerEvent) => void
  /**
   * Turns an exception that means "no", such as a validation error, into a final answer. Without one, a
   * database error that the input caused gives a 4xx. Any other gives 500, and the client tries again.
   */
  answerError?: (error: unknown) => Reply | undefined | Promise<Reply | undefined>
  /** Milliseconds since 1970. Default `Date.now`. */
  now?: () => number
  /** Starts a timer and gives the function that stops it. Default: `setTimeout`. */
  setTimer?: (callback: () => void, delayMs: number) => () => void
}

export interface Settings<Tx> extends Required<ServerOptions<Tx>> {
  limits: Limits
}

const MIB = 1024 * 1024
const DAY_MS = 24 * 60 * 60 * 1000
/** `setTimeout` fires at once past 2^31 ms, and some waits are a multiple of the time-out. */
const MAX_TIMEOUT_MS = DAY_MS
export const DEFAULT_LIMITS: Limits = {
  bodyBytes: 16 * MIB,
  jsonDepth: 64,
  jsonValues: 500_000,
  totalBodyBytes: 64 * MIB,
  batchOperations: 500,
  batchBytes: 4 * MIB,
  batchMs: 5000,
}

export function resolveSettings<Tx>(options: ServerOptions<Tx> & { user: unknown }): Settings<Tx> {
  if (typeof options.store?.begin !== 'function') {
    throw new TypeError('Holdpost needs a `store`, from holdpost/server/sqlite or holdpost/server/postgres.')
  }
  if (typeof options.user !== 'function') {
    throw new TypeError('Holdpost needs a `user` function, because keys are scoped by user.')
  }
  const { retentionMs = 30 * DAY_MS, timeoutMs = 10_000, onEvent = printError } = options
  requireKnown('limit', options.limits ?? {}, Object.keys(DEFAULT_LIMITS))
  const limits = { ...DEFAULT_LIMITS, ...options.limits }
  for (const [name, value] of Object.entries({ retentionMs, timeoutMs, ...limits })) {
    requirePositive(name, value)
  }
  if (Math.max(timeoutMs, limits.batchMs) > MAX_TIMEOUT_MS)
    throw new RangeError(`timeoutMs and batchMs must be at most ${MAX_TIMEOUT_MS}.`)
  return {
    store: options.store,
    retentionMs,
    timeoutMs,
    limits,
    onEvent: (event) => void notify(onEvent, event),
    answerError: options.answerError ?? (() => undefined),
    now: options.now ?? (() => Date.now()),
    setTimer: options.setTimer ?? setRealTimer,
  }
}

export function requirePositive(name: string, value: unknown): void {
  if (typeof value !== 'number' || !(value > 0)) {
    throw new RangeError(`${name} must be a positive number, but is ${String(value)}.`)
  }
}

/** A misspelt name would silently leave its default in force. */
export function requireKnown(what: string, given: object, known: string[]): void {
  const unknown = Object.keys(given).find((name) => !known.includes(name))
  if (unknown !== undefined) throw new TypeError(`"${unknown}" is no ${what}. Use ${known.join(', ')}.`)
}

/** A broken logger must not change an answer that is already committed. */
async function notify(onEvent: (event: ServerEvent) => void, event: ServerEvent): Promise<void> {
  try {
    await onEvent(event)
  } catch (error) {
    console.error('Holdpost: onEvent threw.', error)
  }
}

function printError(event: ServerEvent): void {
  if (!('error' in event) || event.error === undefined) return
  console.error('Holdpost: %s failed.', 'route' in event ? event.route : 'pruning', event.error)
}

export function setRealTimer(callback: () => void, delayMs: number): () => void {
  const timer = setTimeout(callback, delayMs)
  return () => clearTimeout(timer)
}
