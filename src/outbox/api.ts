import type {
  ConflictPolicy,
  DraftState,
  Operation,
  ReadInfo,
  Receipt,
  Reply,
  Status,
  View,
} from '../core/types.js'

type Awaitable<Value> = Value | Promise<Value>

/** How one write is delivered. */
export interface WriteOptions {
  /** A local id from `newId()` that this write gives a server id. */
  creates?: string
  /** Operations of any lane that must commit first. */
  dependsOn?: string | string[]
  onConflict?: ConflictPolicy
  /** Lets a POST or PATCH go again after a lost reply, on a server that ignores keys. */
  safeToRepeat?: boolean
  /** Lets this PUT replace the one before it, if that also asked for it and was never sent. */
  coalesce?: boolean
  /** Declares a redirect or a web page to be a success, as it is for a plain HTML form. */
  acceptPage?: boolean
  /** `false` keeps it out of views: its body is not the entity's value, as for a label or an attachment. */
  optimistic?: false
}

export interface WriteRequest extends WriteOptions {
  method: string
  url: string | URL
  headers?: HeadersInit
}

export interface Submission extends WriteRequest {
  /** Names the lane: operations with one `entityId` go in order. */
  entityId: string
  /** A JSON value, or a string, FormData, URLSearchParams, Blob, ArrayBuffer or typed array. */
  body?: unknown
  /** The ETag that the edit began from, or `null` when the entity must not exist yet. */
  baseRevision?: string | null
  /** The value that the edit began from, for reviews and merges. */
  baseValue?: unknown
}

/** The operation that a hook is asked about, with server ids in place of local ones. */
export interface SentOperation {
  operationId: string
  entityId: string
  method: string
  url: string
  /** The body, when it is JSON or text. */
  value?: unknown
}

/** A reply with its body parsed, where that is JSON. */
// biome-ignore lint/suspicious/noExplicitAny: apps read their own API's shape, as from Response.json()
export type ParsedReply = Reply & { json?: any }

export type Classification = 'committed' | 'retry' | 'lost' | 'sign_in' | 'conflict' | 'rejected'

export interface OutboxOptions {
  name: string
  /** Each user has a database of their own. */
  user?: string
  /** The URL of a Holdpost server's endpoint. */
  endpoint?: string
  /** For how long the server remembers an `Idempotency-Key`. */
  idempotencyWindowMs?: number
  /** Sends the key without quotes, for servers that check it as a UUID. */
  bareKey?: boolean
  /** Asked before each attempt and never stored. */
  headers?: (context: { user: string | undefined }) => Awaitable<HeadersInit>
  /** Who is signed in now. Asked before each attempt. */
  currentUser?: () => Awaitable<string | null | undefined>
  /** Origins, beside the page's and the endpoint's, that may get credentials. */
  origins?: string[]
  /** As in `fetch`, for those origins. */
  credentials?: RequestCredentials
  /** A URL that answers HEAD when the server is up. */
  probe?: string
  timeoutMs?: number
  /** The slowest upload that does not time out. */
  minBytesPerSecond?: number
  concurrency?: number
  backoff?: { initialMs?: number; maxMs?: number }
  maxBodyBytes?: number
  ledger?: { maxAgeMs?: number; maxReceipts?: number; maxBytes?: number }
  onConflict?: ConflictPolicy
  /** Merges two edits of one string, or gives `undefined`. See `holdpost/merge-text`. */
  mergeText?: (base: string, mine: string, theirs: string) => string | undefined
  /** Overrides what a reply means. `undefined` keeps the default. */
  classify?: (reply: ParsedReply, operation: SentOperation) => Classification | undefined
  /** Where a reply carries the id of what it created. */
  idOf?: (reply: ParsedReply, operation: SentOperation) => string | number | undefined
  /** Where a reply carries the revision, in the form that `If-Match` takes. */
  revisionOf?: (reply: ParsedReply, operation: SentOperation) => string | undefined
  /**
   * Asked when a request that is not safe to repeat lost its reply. Give `true`, or the record that
   * it made, if it took effect; `false` if it surely did not; `undefined` to leave it to a review.
   */
  confirm?: (operation: SentOperation) => Awaitable<boolean | object | undefined>
  /** Which writes `outbox.fetch` stores, and how. `false` lets one pass. All by default. */
  covers?: (request: Request) => boolean | (WriteOptions & { entityId?: string })
  /** How long `outbox.fetch` waits for the real response before it answers 202. */
  fetchWaitMs?: number
}

export interface Change {
  status: Status
  /** Entities whose operations or draft changed. `undefined` means that any may have. */
  entityIds: string[] | undefined
  /** Receipts that this change brought. */
  receipts: Receipt[]
}

export interface Draft<Value> {
  get(): Promise<DraftState<Value> | undefined>
  /**
   * Takes the server's value, unless the draft has edits that the server lacks. With `fetchedAt`
   * (`Date.now()` when the read began), data from before the draft's last receipt is ignored at any age.
   */
  load(server: { value: Value; baseRevision?: string | null; fetchedAt?: number }): Promise<DraftState<Value>>
  set(value: Value): Promise<DraftState<Value>>
  /** Changes the stored value. Throws `draft_changed` if it is no longer at `ifRevision`. */
  update(
    change: Partial<Value> | ((value: Value) => Value),
    options?: { ifRevision?: number },
  ): Promise<DraftState<Value>>
  /** Queues the value as it is at this call, and fails if its `set` did. One revision gives one operation. */
  submit(request: WriteRequest): Promise<{ operationId: string }>
  /** Ends the first clash: keeps the current value, takes the other, or takes a new one. */
  resolveClash(choice: 'mine' | 'theirs' | { value: Value }): Promise<DraftState<Value>>
  /** Deletes the draft. Queued operations stay. */
  discard(): Promise<void>
}

export type Resolution = 'mine' | 'theirs' | { body: unknown }

export interface ListOptions {
  /** Only this one. */
  operationId?: string
  entityId?: string
  /** Only the operations that need a review. */
  needsReview?: boolean
  /** Only operations after this `operationId`. */
  after?: string
  limit?: number
  /** Adds each operation's `headers` and `body`, as for an export. This loads every file listed. */
  withBodies?: boolean
}

export interface Outbox {
  /** A new object after each change. */
  readonly status: Status
  /** Resolves once the operation is on disk. */
  submit(submission: Submission): Promise<{ operationId: string }>
  /** Unsettled operations, in order. */
  list(options?: ListOptions): Promise<Operation[]>
  /** Waits for the receipt, through any review. */
  settled(operationId: string, options?: { signal?: AbortSignal }): Promise<Receipt>
  receipt(operationId: string): Promise<Receipt | undefined>
  /** Receipts in the order of submission; with `limit`, the last ones. */
  receipts(options?: { entityId?: string; limit?: number }): Promise<Receipt[]>
  /** Ends a review. Gives the operation that takes its place, unless the choice is `'theirs'`. */
  resolve(operationId: string, resolution: Resolution): Promise<{ operationId?: string }>
  cancel(operationId: string): Promise<'cancelled' | 'too_late' | 'unknown'>
  draft<Value>(entityId: string): Draft<Value>
  /** The drafts that have edits which are not submitted. */
  drafts<Value>(options?: { prefix?: string }): Promise<DraftState<Value>[]>
  /** The server's data with the operations that it lacks. */
  view<Value>(entityId: string, serverData: Value | undefined, read?: ReadInfo): Promise<View<Value>>
  /** Stands in for `fetch`. A queued write answers 202 with a `Holdpost-Queued: <operationId>` header. */
  fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response>
  newId(): string
  /** The server's id for a local id, once its creator has committed. */
  serverId(localId: string): Promise<string | number | undefined>
  subscribe(listener: (change: Change) => void): () => void
  /** Tries now, and resolves when nothing more can be sent at the moment. */
  flush(): Promise<void>
  /** Stops new attempts in every tab, until `resume()` or until this outbox closes. */
  pause(): void
  resume(): void
  /** Stops this outbox and keeps the queue. */
  close(): Promise<void>
  /** Closes this outbox and deletes its queue, drafts and ledger. */
  destroy(): Promise<void>
}
