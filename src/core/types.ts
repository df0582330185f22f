/** The data that apps see. */
export type ConflictPolicy = 'review' | 'merge' | 'last-write-wins'

/** A server's answer, read to its end. */
export interface Reply {
  status: number
  /** Names are in lower case. */
  headers: Record<string, string>
  /** Text, or bytes when it is not UTF-8. */
  body: string | ArrayBuffer
  redirected?: boolean
  /** Where the redirect led, if it was followed. */
  redirectedTo?: string
  /** The body was too large to be stored, and `body` is empty. */
  bodyOmitted?: boolean
  /** For a streamed reply: how far it is. `body` is empty while it is `open`. */
  stream?: StreamState
}

export type StreamState = 'open' | 'done' | 'cut' | 'stopped' | 'too_long'
export type TaskState = 'running' | 'done' | 'failed'
export type ProposalAnswer = 'approved' | 'edited' | 'declined'

/** A reply with its body parsed, where that is JSON. */
// biome-ignore lint/suspicious/noExplicitAny: apps read their own API's shape, as from Response.json()
export type ParsedReply = Reply & { json?: any }

/**
 * A kind of API whose replies are read by rules of their own. An operation names its dialect, and a
 * page sends it once that dialect's adapter has been given the outbox. A service worker needs no adapter.
 */
export type Dialect = 'graphql' | 'trpc' | 'postgrest'

/** What the app keeps on an operation and its receipt. */
export interface Labels {
  /** The `version` option of the outbox that made the request. */
  version?: string | number
  meta?: unknown
  /** For a write that began as a proposal: which one, and the person's answer. */
  proposal?: { proposalId: string; proposedAt: number; answer: ProposalAnswer }
}

/** Why an attempt settled nothing. */
export type FailureCause =
  'no_reply' | 'server_error' | 'later' | 'unreachable' | 'sign_in' | 'odd_answer' | 'app_error'

export type ReviewReason = 'conflict' | 'rejected' | 'outcome_unknown' | 'unreadable'

/** Why a person is asked, as a code that an app can put into its own words. */
export type ReviewCause =
  | 'changed'
  | 'no_revision'
  | 'refused'
  | 'unauthenticated'
  | 'origin_not_listed'
  | 'no_last_write_wins'
  | 'parent_failed'
  | 'no_created_id'
  | 'cycle'
  | 'expired'
  | 'task_failed'
  | 'no_task_location'
  | 'task_unclear'
  | 'unusable_url'
  | 'no_reply'
  | 'server_error'
  | 'redirect'
  | 'page'
  | 'partial'
  | 'refused_in_doubt'
  | 'forgotten'
  | 'cancel_unconfirmed'
  | 'app_error'
  | 'damaged'

export interface Review {
  reason: ReviewReason
  cause: ReviewCause
  /** An attempt may have taken effect. */
  inDoubt: boolean
  /** The server's own words where it gave any, else Holdpost's. Show it as text. */
  explanation: string
  /** The value that the edit began from. */
  base?: unknown
  /** The body, when it is JSON or text. For a merge patch: the value that it gives. */
  mine?: unknown
  /** The server's value: `null` when it is gone, absent when it could not be read. */
  theirs?: unknown
  /** What a save of `theirs` has to name as its `baseRevision`. */
  theirsRevision?: string | null
  /** The server's own fields, as far as this write left them alone. A comparison skips them. */
  serverFields?: string[]
  response?: Reply
}

/** Why an operation is not being sent now. Every `pending` operation has one. */
export interface WaitingFor {
  cause:
    | 'parent'
    | 'no_creator'
    | 'newer_version'
    | 'tool'
    | 'review'
    | 'sign_in'
    | 'pace'
    | 'task'
    | 'stream'
    | 'earlier'
    | 'paused'
    | 'link'
    | 'retry'
    | 'turn'
  /** The parent, the operation to review, or the first of the earlier ones in its lane. */
  operationId?: string
  explanation: string
}

export interface Operation extends Labels {
  /** Ids sort in the order of submission. */
  operationId: string
  entityId: string
  method: string
  url: string
  baseRevision?: string | null
  /** SHA-256 of the method, URL and body, in hex. */
  payloadHash: string
  /** The body's size in bytes. */
  size: number
  /** For a file from `holdpost/uploads`: how much of it the server has. */
  progress?: { sentBytes: number; totalBytes: number }
  createdAt: number
  expiresAt?: number
  /** The local id of the record that it creates. */
  creates?: string
  /** The unsettled operations that it waits for: those that it names, and those that create the ids that it uses. */
  dependsOn?: string[]
  /** The operation uses a local id whose create has failed or gave no id, so it cannot go as it is. */
  lacksId?: boolean
  retryCount: number
  nextAttemptAt: number
  lastError?: string
  /** `lastError` as a code, without the server's words. */
  lastFailure?: { cause: FailureCause; status?: number }
  status: 'pending' | 'sending' | 'needs_review'
  /**
   * The operation has failed for five minutes on a live link, or waits for an id that nothing creates. It
   * goes on trying.
   */
  stuck: boolean
  mayHaveBeenSent: boolean
  /** A cancel is stored and awaits the server's answer. */
  cancelling: boolean
  waitingFor?: WaitingFor
  review?: Review
  /** `headers`, `body` and `value` come only from `list({ withBodies: true })`. */
  headers?: Record<string, string>
  body?: string | ArrayBuffer
  /** The body parsed, if it is JSON or text. */
  value?: unknown
}

export type Outcome = 'committed' | 'superseded' | 'rejected' | 'cancelled' | 'replaced' | 'discarded'

export interface Receipt extends Labels {
  operationId: string
  entityId: string
  method: string
  url: string
  outcome: Outcome
  /** When this device learned the outcome. */
  settledAt: number
  /** When the write committed: by a Holdpost server's clock, and else `settledAt`. Only on a commit. */
  committedAt?: number
  /** The commit is a person's word, from `resolve(id, { arrived: true })`. It has no revision and no response. */
  byPerson?: boolean
  /** The ETag as the server sent it. */
  committedRevision?: string
  /** Why the operation did not commit, where a server or a review said. */
  conflictReason?: string
  /**
   * The write may have taken effect: its outcome was unknown when it was discarded, or when a `fetch` caller
   * took its answer.
   */
  inDoubt?: boolean
  /** The operation that took this one's place. */
  replacedBy?: string
  /** The server's id for the operation's `creates`. */
  createdId?: string | number
  /** The operation's body, when it was JSON or text. */
  value?: unknown
  response?: ParsedReply
}

export interface Status {
  /** False until the counts have been read from storage. */
  ready: boolean
  pending: number
  sending: number
  needsReview: number
  /** How many of the pending and sending ones are stuck. */
  stuck: number
  /** When the oldest unsettled operation was submitted. */
  oldestAt?: number
  /** What real traffic or a probe last showed. */
  link: 'unknown' | 'online' | 'offline'
  paused: boolean
  /** The server asked for a sign-in, or another user has opened this outbox's name. */
  needsSignIn: boolean
  /** Whether the browser has promised not to evict the storage. */
  persistent: boolean
  /** What is wrong with the whole outbox or its set-up, in words for a developer. */
  problem?: string
}

export type SyncState = 'draft' | 'waiting' | 'sending' | 'needs_review' | 'committed'

export interface View<Value> {
  /** The entity's name, with the server's id in place of a local one once that is known. */
  entityId: string
  /** `undefined` when the entity is deleted or does not exist. */
  value: Value | undefined
  state: SyncState
  /**
   * What a save of `value` takes as its `baseRevision`: the data's ETag, or a token that names the last
   * operation shown. Pass it on as it is.
   */
  baseRevision?: string | null
}

/** What is known of a read. Each part helps to tell which operations the data includes. */
export interface ReadInfo {
  /** The ETag that came with the data. */
  revision?: string | null
  /** `Date.now()` when the read began. */
  fetchedAt?: number
}

export interface DraftState<Value> {
  /** The entity's name, with the server's id in place of a local one once that is known. */
  entityId: string
  value: Value
  /** Rises with every change of the value. */
  revision: number
  baseRevision?: string | null
  baseValue?: Value
  /** Whether the value differs from the view, by edits that are not submitted. */
  dirty: boolean
  /** Values that this editor had not seen when it typed: another's, or the server's. `resolveClash` chooses. */
  clashes: Value[]
  /** `clashes[0]` was typed through this outbox and `value` was not, as after another tab's keystroke. */
  isFirstClashOwn?: boolean
}
