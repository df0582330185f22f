import type { Reply } from '../core/types.js'
import type { Store } from './store/schema.js'

export interface Clock {
  /** Wall time, which may jump. */
  now(): number
  /**
   * Calls back after a real delay, and gives a function that calls it off. No caller waits for a
   * background timer, so a process that has nothing to send may end before it.
   */
  after(delayMs: number, callback: () => void, isBackground?: boolean): () => void
}

/** A longer delay overflows `setTimeout`, which then fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1

/** Marks an outbox's own requests, so that no other stores them again. A fragment never goes on the wire. */
export const OWN_REQUEST = '#holdpost'

export interface HttpRequest {
  method: string
  url: string
  headers: Record<string, string>
  body?: string | ArrayBuffer | Blob
  /** For an envelope: the server takes it gzipped, so the transport may send it so. */
  gzip?: boolean
  /** Set when the request carries credentials, which no redirect may take to another origin. */
  confidential?: boolean
  credentials?: RequestInit['credentials']
  referrer?: string
  /** For a write: whether a success is given as it comes, if it is an event stream or of any type. */
  streams?: 'events' | 'any'
  redirect?: 'manual'
  /** For a write whose reply must not rest in the browser's cache. */
  cache?: 'no-store'
  /** For a probe that needs only to know that something answered. */
  mode?: 'no-cors'
}

export interface TransportReply extends Reply {
  /** A redirect that was not followed. Only the browser can see where it leads. */
  original?: Response
  /** The body of a streamed reply, as it comes. */
  live?: ReadableStream<Uint8Array>
}

/** Rejects unless a whole reply came from the network. */
export type Transport = (request: HttpRequest, signal: AbortSignal) => Promise<TransportReply>

/** What the surroundings tell an outbox. */
export interface HostListener {
  /** Another outbox of the same name posted this. */
  message(message: unknown): void
  /** Another outbox has come, and may have missed the latest routine messages. */
  joined(): void
  /** `online` and `offline` are hints. After `restored`, messages may have been missed. */
  hint(hint: 'online' | 'offline' | 'visible' | 'restored'): void
  persistent(granted: boolean): void
}

/** The tabs and workers that share an outbox's name. */
export interface Host {
  /** Resolves once others can tell that the outbox `instanceId` lives. */
  join(instanceId: string, listener: HostListener): Promise<void>
  leave(): void
  /** A host that knows of no other outbox may drop routine messages, and calls `joined` when one comes. */
  post(message: unknown, isRoutine?: boolean): void
  /** Calls back once that outbox has surely ended; never for a frozen one. Gives a way to stop. */
  whenGone(instanceId: string, callback: () => void): () => void
  /** False means "probe first". */
  seemsOnline(): boolean
  /** Tells that unsent operations are stored, so that the host can protect and deliver them. */
  holdsWork(): void
  /** Short texts that may outlast the database, where the surroundings can keep any. */
  notes?: { get(key: string): string | undefined; set(key: string, text: string | undefined): void }
}

export interface Ports {
  /** What relative URLs resolve against now. */
  readonly baseUrl: string
  /** The page's origin, where a `<base>` may have made that of `baseUrl` another. */
  origin?: string
  /**
   * Opens lazily. `onLost` tells that the database was closed from outside, and may be gone.
   * `onBlocked` tells that the opening waits for another tab, and later that it no longer does.
   */
  openStore(databaseName: string, onLost: () => void, onBlocked?: (isBlocked: boolean) => void): Store
  /** Whether a database is there, without making it. */
  hasStore?(databaseName: string): Promise<boolean>
  /** Why an outbox cannot work here, for `status.problem`. */
  problem?: string
  host: Host
  clock: Clock
  transport: Transport
  /** For the requests that `outbox.fetch` lets pass. */
  passThrough(request: Request): Promise<Response>
  /** From 0 up to 1, for jitter. */
  random(): number
  uuid(): string
  /** SHA-256 in hex. */
  hash(bytes: Uint8Array<ArrayBuffer>): Promise<string>
}
