import type {
  ConflictPolicy,
  Dialect,
  FailureCause,
  Labels,
  Outcome,
  ParsedReply,
  ReviewCause,
  ReviewReason,
  Status,
  TaskState,
} from '../core/types.js'

export type Awaitable<Value> = Value | Promise<Value>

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
  /** The app's own JSON, kept on the operation and its receipt. */
  meta?: unknown
  /** Past this time, a write that has not been sent goes to review. */
  expiresAt?: number | Date
  /** The kind of API, where its replies need rules of their own. The client adapters set it. */
  dialect?: Dialect
  /** Takes a success as a stream, whatever its type. An event stream is one anyway. */
  stream?: boolean
  /** After a 202, it stays unsettled until the task at its `Location` has ended. */
  task?: boolean
}

/** The operation that a hook is asked about, with server ids in place of local ones. */
export interface SentOperation extends Labels {
  operationId: string
  entityId: string
  method: string
  url: string
  /** The body, when it is JSON or text. */
  value?: unknown
}

/** What `beforeSend` is asked about. */
export interface OutgoingOperation extends SentOperation {
  headers: Record<string, string>
  body?: string | ArrayBuffer
}

/** A new URL, a new body, or both. The content type stays. */
export interface RequestEdit {
  url?: string | URL
  body?: unknown
}

/** What an attempt showed. */
export interface VerdictEvent {
  verdict: Outcome | 'review' | 'merged' | 'retry'
  cause?: ReviewCause | FailureCause
  status?: number
  durationMs: number
}

type AboutOperation = Omit<SentOperation, 'value'>

export type OutboxEvent = {
  at: number
  /** These three are there once the storage has been read. */
  deviceId?: string
  /** How many operations are unsettled, and how long the oldest has waited. */
  queueDepth?: number
  queueAgeMs?: number
} & (
  | ({ type: 'submit' } & AboutOperation)
  | ({ type: 'attempt'; retryCount: number } & AboutOperation)
  | ({ type: 'verdict' } & AboutOperation & VerdictEvent)
  | ({ type: 'review'; reason: ReviewReason; cause: ReviewCause } & AboutOperation)
  | ({
      type: 'stuck'
      cause: FailureCause | 'no_creator'
      status?: number
      retryCount: number
      createdAt: number
    } & AboutOperation)
  | ({ type: 'receipt'; outcome: Outcome; status?: number; inDoubt: boolean } & AboutOperation)
  | { type: 'link'; link: Status['link'] }
  | { type: 'sign_in'; needsSignIn: boolean }
  | { type: 'problem'; problem: string }
)

export type Classification = 'committed' | 'retry' | 'lost' | 'sign_in' | 'conflict' | 'rejected'

/** What `outbox.fetch` gives once a write counts as queued: a 202, the real answer in the end, or your own Response. */
export type WhenQueued =
  'accepted' | 'wait' | ((queued: { operationId: string; request: Request }) => Awaitable<Response>)

/** Whether `outbox.fetch` stores a write, and how. */
export type Coverage = boolean | (WriteOptions & { entityId?: string; whenQueued?: WhenQueued })

/** A kind of write that a subpath teaches an outbox to send, such as `uploads` from `holdpost/uploads`. */
export interface Capability {
  readonly name: string
}

/** What `encryptWith` from `holdpost/encryption` gives. */
export interface Encryption {
  readonly wrap: (...parts: never) => unknown
}

export interface OutboxOptions {
  name: string
  /** The signed-in user's id: each has a database of their own. `null` in an app without accounts. */
  user: string | null
  /** The URL of a Holdpost server's endpoint. */
  endpoint?: string
  /** For how long the server remembers an `Idempotency-Key`. */
  idempotencyWindowMs?: number
  /** Sends the key without quotes, for servers that check it as a UUID. */
  bareKey?: boolean
  /** Asked before each attempt and never stored. */
  headers?: (context: { user: string | undefined }) => Awaitable<NonNullable<RequestInit['headers']>>
  /** Headers that look like credentials and are none, so that they may be stored. */
  storeHeaders?: string[]
  /** Who is signed in now. Asked before each attempt. */
  currentUser?: () => Awaitable<string | null | undefined>
  /** Origins, beside the page's and the endpoint's, that may get credentials. */
  origins?: string[]
  /** As in `fetch`, for those origins. */
  credentials?: RequestInit['credentials']
  /** A URL that answers HEAD when the server is up. */
  probe?: string
  /** Lets every POST and PATCH go again after a lost reply: at least once, and perhaps twice. */
  safeToRepeat?: boolean
  /** Top-level fields that the server sets by itself. A read-back ignores them, and a review hides them. */
  serverFields?: string[]
  timeoutMs?: number
  /** How long a streamed answer may be silent while its origin lives. */
  silenceMs?: number
  /** The slowest upload that does not time out. */
  minBytesPerSecond?: number
  concurrency?: number
  backoff?: { initialMs?: number; maxMs?: number }
  maxBodyBytes?: number
  /** How much `readEntity` and `readList` keep for offline use, in characters of JSON. */
  maxReadBytes?: number
  ledger?: { maxAgeMs?: number; maxReceipts?: number; maxBytes?: number }
  onConflict?: ConflictPolicy
  /** Merges two edits of one string, or gives `undefined`. See `holdpost/merge-text`. */
  mergeText?: (base: string, mine: string, theirs: string) => Awaitable<string | undefined>
  /** Overrides what a reply means. `undefined` keeps the default. */
  classify?: (reply: ParsedReply, operation: SentOperation) => Awaitable<Classification | undefined>
  /** Where a reply carries the id of what it created. */
  idOf?: (reply: ParsedReply, operation: SentOperation) => Awaitable<string | number | undefined>
  /** Where a reply carries the revision, in the form that `If-Match` takes. */
  revisionOf?: (reply: ParsedReply, operation: SentOperation) => Awaitable<string | undefined>
  /**
   * Asked when a request that is not safe to repeat lost its reply. Give `true`, or the record that
   * it made, if it took effect; `false` if it surely did not; `undefined` to leave it to a review.
   */
  confirm?: (operation: SentOperation) => Awaitable<boolean | object | undefined>
  /** Which writes `outbox.fetch` stores: paths with all below them, patterns, or a function that may read the body. */
  covers?: readonly (string | RegExp)[] | ((request: Request) => Awaitable<Coverage>)
  /** How long the server may show no sign of life before an `outbox.fetch` counts as queued. */
  fetchWaitMs?: number
  whenQueued?: WhenQueued
  /** The app's version, kept on each operation and its receipt. */
  version?: string | number
  /** May give a new `url` or `body` just before an attempt: to migrate an old write, sign a URL or renew a token. */
  beforeSend?: (operation: OutgoingOperation) => Awaitable<RequestEdit | undefined>
  /** Reads the answer from a task's `Location`. `undefined` keeps the default. */
  taskState?: (reply: ParsedReply, operation: SentOperation) => Awaitable<TaskState | undefined>
  /** What it can send beyond plain requests. Give a service worker the same list. */
  capabilities?: readonly Capability[]
  /** Encrypts all that is stored, in a database of its own. See `holdpost/encryption`. */
  encryption?: Encryption
  /** Told of each submit, attempt, verdict and change of link, without bodies, for the app's monitoring. */
  onEvent?: (event: OutboxEvent) => unknown
}
