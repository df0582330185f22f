import type { DraftState, Operation, ReadInfo, Receipt, Status, View } from '../core/types.js'
import type { RequestEdit, WriteOptions } from './options.js'

export interface WriteRequest extends WriteOptions {
  method: string
  url: string | URL
  headers?: RequestInit['headers']
}

export interface Submission extends WriteRequest {
  /** Names the lane: operations with one `entityId` go in order. */
  entityId: string
  /** A JSON value, or a string, FormData, URLSearchParams, Blob, ArrayBuffer or typed array. */
  body?: unknown
  /** The `baseRevision` of the view or the ETag that the edit began from, or `null` when the entity must not exist yet. */
  baseRevision?: string | null
  /** The value that the edit began from, for reviews and merges. */
  baseValue?: unknown
}

export interface Change {
  status: Status
  /** Entities whose operations or draft changed. `undefined` means that any may have. */
  entityIds: string[] | undefined
  /** Only the content of their drafts changed, as by a keystroke. No view and no list of operations did. */
  draftsOnly: boolean
  /** Receipts that this change brought. */
  receipts: Receipt[]
}

export interface DraftRequest<Value> extends WriteRequest {
  /** Makes the body, where the API wants something around the value. */
  body?(value: Value): unknown
  /** For a composer: empties the draft, and its next submit owes nothing to this one. */
  clear?: boolean
}

export interface Draft<Value> {
  get(): Promise<DraftState<Value> | undefined>
  /**
   * Takes the server's value, or a view. Edits stay, on the base that they began from. `fetchedAt` is
   * `Date.now()` when the read began, and tells which saves the value may lack.
   */
  load(server: {
    value: Value
    baseRevision?: string | null
    fetchedAt?: number
    readAt?: number
  }): Promise<DraftState<Value>>
  set(value: Value): Promise<DraftState<Value>>
  /** Changes the stored value. Throws `draft_changed` if it is no longer at `ifRevision`. */
  update(
    change: Partial<Value> | ((value: Value) => Value),
    options?: { ifRevision?: number },
  ): Promise<DraftState<Value>>
  /** Queues the value as it is at this call, and fails if its `set` did. One revision gives one operation. */
  submit(request: DraftRequest<Value>): Promise<{ operationId: string }>
  /** Ends the first clash: keeps the current value, takes the other, or takes a new one. */
  resolveClash(choice: 'mine' | 'theirs' | { value: Value }): Promise<DraftState<Value>>
  /** Drops the edits, so that the draft shows the view. Queued operations stay. */
  discard(): Promise<void>
}

/** A person's word that a write whose outcome is unknown took effect. */
export interface Arrival {
  arrived: true
  /** The server's id for the write's `creates`. Without it, the writes that use the local id go to review. */
  id?: string | number
}

export type Resolution = 'mine' | 'theirs' | RequestEdit | Arrival

export interface ListOptions {
  /** Only this one. */
  operationId?: string
  entityId?: string
  /** Only the operations that need a review. */
  needsReview?: boolean
  /** Only the operations that are stuck. With `needsReview`, it has no effect. */
  stuck?: boolean
  /** Only operations after this `operationId`. */
  after?: string
  limit?: number
  /** Adds each operation's `headers`, `body` and `value`. This loads every file listed. */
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
  /** Ends a review, or edits a stuck write. Gives the operation that takes its place, if it is sent again. */
  resolve(operationId: string, resolution: Resolution): Promise<{ operationId?: string }>
  cancel(operationId: string): Promise<'cancelled' | 'too_late' | 'unknown'>
  draft<Value>(entityId: string): Draft<Value>
  /** The drafts that have edits which are not submitted. */
  drafts<Value>(options?: { prefix?: string }): Promise<DraftState<Value>[]>
  /** The server's data with the operations that it lacks. */
  view<Value>(entityId: string, serverData: Value | undefined, read?: ReadInfo): Promise<View<Value>>
  /** Stands in for `fetch`. A queued write answers 202 with a `Holdpost-Queued: <operationId>` header. */
  fetch(input: Request | URL | string, init?: RequestInit): Promise<Response>
  newId(): string
  /** The server's id for a local id, once its creator has committed. */
  serverId(localId: string): Promise<string | number | undefined>
  subscribe(listener: (change: Change) => void): () => void
  /** Tries now, and resolves when nothing more can be sent at the moment. */
  flush(): Promise<void>
  /** Stops new attempts in every tab, until `resume()` in any, or until each outbox that paused has closed. */
  pause(): void
  resume(): void
  /** Stops this outbox and keeps the queue. */
  close(): Promise<void>
  /** Closes this user's outbox in every tab, and deletes its queue, drafts and ledger. */
  destroy(): Promise<void>
}
