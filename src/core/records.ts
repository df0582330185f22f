/** What is stored. A new field must be optional, and a writer keeps the fields that it does not know. */
import type {
  ConflictPolicy,
  Dialect,
  FailureCause,
  Labels,
  Receipt,
  Reply,
  Review,
  ReviewCause,
} from './types.js'

/** Totals and counters, so that no step has to count records. */
export interface Meta {
  key: 'meta'
  clientId: string
  /** Rises with every change, so that a tab can tell that it missed one. */
  version: number
  /** How many operations were ever submitted, first sent, and settled. */
  submits: number
  sends: number
  settles: number
  settledBytes: number
  counts: Counts
  /** How many lanes wait in each hold. */
  held: Partial<Record<Hold, number>>
  /** Queued operations with `dependsOn`. */
  dependants: number
  ledger: { receipts: number; bytes: number; prunedAt: number }
  /** The position of the last edit whose receipt was pruned. The stored reads have all up to it. */
  foldedUpTo?: number
  lastReceipt?: ReceiptLink
  /** The size of the kept reads. */
  readBytes?: number
  /** How many reads from the server have begun. */
  reads?: number
  /** The streamed replies that are being read, by operation. `reader`, an outbox, must be heard again by the store time `until`. */
  streams?: Record<string, { entityId: string; size: number; until: number; reader?: string }>
  epoch: number
  lease?: { owner: string; expiresAt: number }
  /** The outboxes that have paused. */
  pausedBy: string[]
  oldest?: Pick<OperationRecord, 'operationId' | 'createdAt'>
  /** By URL and by origin, where requests have failed lately. */
  paces: Record<string, Pace>
  /** The origins of the queued operations. Only older tabs read the numbers. */
  origins: Record<string, number>
  /** By origin, once a session there has lapsed or begun. */
  sessions?: Record<string, SessionState>
  /** The endpoint and the `probe` URL, once they have answered as they should. */
  trusted?: string[]
  /** In store time: when the link last came back. */
  liveSince?: number
  /** No receipt still holds a sign-in that format 1 stored. */
  hasNoOldSecrets?: boolean
  /** A lane waits for an operation that was submitted later, so a cycle is possible. */
  waitsAhead?: boolean
  /** Store time is wall time plus `clockShift`, which grows so that store time never steps back. */
  lastNow: number
  clockShift: number
}

/** Names a receipt, and in store time when it had settled. */
export type ReceiptLink = [operationId: string, endedAt: number]

export interface SessionState {
  count: number
  shows: 'lapsed' | 'signed_in' | 'alive'
}

export interface Pace {
  /** What has failed in a row: operations for a URL, and URLs for an origin. */
  failed: string[]
  /** In store time: the next turn, and the next for a write that is not safe to repeat. */
  nextAt: number
  nextUnsafeAt: number
  unsafeGaps: number
  /** When the first of them failed. */
  since?: number
  /** From `Retry-After`. */
  notBefore: number
}

export interface Counts {
  queued: number
  sending: number
  reviews: number
  stuck: number
  blockedLanes: number
}

/** The one record in the database that all users of a name share. */
export interface ActiveUser {
  key: 'user'
  /** `null` in an app without accounts, and empty once the user's outbox was destroyed. */
  user: string | null
  /** The outbox that stored this. */
  opening?: string
}

export type BodyFormat = 'json' | 'form' | 'text' | 'multipart' | 'bytes'

/** The parts of an operation that can be large. The strings but `body` are JSON. */
export interface Payload {
  body?: string | ArrayBuffer
  /** The body before `beforeSend` changed it. */
  submitted?: Pick<Payload, 'body'>
  baseValue?: string
  /** A typed mutation's input, or the value of a draft that wrapped it. */
  input?: string
  /** The input again, where JSON has changed it, as it does a Date. */
  typedInput?: unknown
  /** The snapshot that a typed mutation's view last had. */
  snapshot?: string
}

/** Written once, unless `beforeSend` changes it. Whatever changes between attempts is in the lane. */
export interface OperationRecord extends Labels {
  operationId: string
  entityId: string
  method: string
  url: string
  headers: Record<string, string>
  /** Headers that may be credentials, and that the `headers` option gives again. */
  omittedHeaders?: string[]
  credentials?: RequestInit['credentials']
  /** It came through `outbox.fetch`: from a plain HTML form, and from this page, if a worker took it. */
  hasCaller?: boolean
  isForm?: boolean
  referrer?: string
  format?: BodyFormat
  size: number
  payloadHash: string
  /** Absent when it is large, and so in `payloads`. */
  payload?: Payload
  createdAt: number
  /** In store time. */
  editedAt: number
  baseRevision?: string | null
  /** The operation whose result this one was made on top of. */
  follows?: string
  beside?: Base['beside']
  creates?: string
  /** Local ids in its entity, URL or body, other than the one it creates. */
  uses?: string[]
  dependsOn?: string[]
  onConflict?: ConflictPolicy
  safeToRepeat?: boolean
  coalesce?: boolean
  acceptPage?: boolean
  effect?: Effect
  /** The draft that it came from. */
  draft?: Pick<DraftRecord, 'line' | 'revision' | 'corrects'>
  /** The body is not the value: it holds that under this key, or else `input` does. */
  wrapped?: string | true
  merges?: number
  /** By the wall clock. */
  expiresAt?: number
  dialect?: Dialect
  stream?: boolean
  /** The outbox that submitted a `stream` write. That one sends it, so that no other tab's closing cuts the answer. */
  askedBy?: string
  /** The body and the streamed answer stay out of the ledger, since a subpath keeps them. */
  unlogged?: boolean
  task?: boolean
  /** A file that is kept in chunks, in `extras` under `['file', id]`, for as long as the operation is. */
  file?: { id: string; size: number; chunkBytes: number }
  /** The request before `beforeSend` changed it. */
  submitted?: Pick<OperationRecord, 'url' | 'headers' | 'format'>
  /** The idempotency key, where that is not the id. */
  key?: string
  /** What a sender must be able to do. One that lacks any of these leaves the lane alone. */
  capabilities?: string[]
}

/** What an operation does to a view. */
export type Effect = 'replace' | 'create' | 'patch' | 'delete' | { mutation: string }

/** What protects an operation from a second effect. */
export type Guarantee = 'holdpost' | 'gateway' | 'key' | 'plain'

/** One forwarding by a gateway. */
export interface Try {
  /** The id of the store that it has been sent to. No other knows its result. */
  store?: string
  number: number
}

/** How an operation was turned away as if the session had lapsed. */
export interface Lapse {
  answer: 'unauthenticated' | 'forbidden' | 'redirect'
  /** The session's count just after it. */
  count?: number
  times?: number
}

export interface Attempt {
  /** Set before the first attempt, and cleared only if that surely did not leave: it may have been sent. */
  first?: { sendNumber: number; at: number; clockShift: number; editedAt?: number }
  /** The weakest that held for any attempt that is still in doubt. */
  guarantee?: Guarantee
  /** The try that goes next through a gateway. It belongs to the key, and only its result raises it. */
  try?: Try
  inFlight?: boolean
  /** An attempt may have taken effect without our hearing of it. */
  inDoubt?: boolean
  doubt?: ReviewCause
  /** A redirect or a page answered, and it has to be read back before it goes again. */
  owesRead?: boolean
  retryCount: number
  /** Odd answers in a row. A few of them end in a review. */
  strikes?: number
  lastError?: string
  /** The same for monitoring, without the server's words. */
  failure?: { cause: FailureCause; status?: number }
  /** In store time. */
  failingSince?: number
  stuck?: boolean
  /** It uses a local id that no operation creates. */
  lacksCreator?: boolean
  lapse?: Lapse
  /** The server has accepted it as a task, which is followed at this URL. */
  task?: { url: string; polls: number }
  /** Where its file is being uploaded, how much of it the server is known to have, and how it refused the next chunk. */
  progress?: { url: string; sentBytes: number; refusal?: string }
  /** Its revision goes without what a compressing proxy added. */
  plainRevision?: boolean
  /** The last answer, where a `fetch` caller should get it though it settled nothing. */
  answer?: Reply
  /** In store time: until when other outboxes leave the operation to the one in `askedBy`. */
  reservedUntil?: number
  cancel?: boolean
  review?: Review
}

/**
 * A reason to wait that many lanes can share: a sign-in, a free upload slot, a slow probe, a
 * capability, or the pace of a URL or origin, which has a hold of its own for what is not safe to repeat.
 * They wait apart from the `ready` lanes, and are taken in the same order once the reason has ended.
 */
export type Hold = 'sign-in' | 'upload' | 'probe' | `${'needs' | 'paced' | 'unsafe'} ${string}`

/** `ready` lanes are taken in the order of `dueAt`. */
export type LaneState = 'ready' | 'sending' | 'review' | 'blocked' | Hold

export interface Lane {
  entityId: string
  size: number
  /** The newest operation's id. */
  last: string
  state: LaneState
  /** In store time. `notBefore` is the part that the server asked for. */
  dueAt: number
  notBefore: number
  /** Orders lanes that are due together. When `blocked`: the operation or local id that it awaits. */
  turn: string
  attempts: Record<string, Attempt>
  /** Another lane has joined it, so operations that left as neighbours may no longer be. */
  mixed?: boolean
  /** The operations that its reviews are shown on, if it has not changed since the runner parked it. */
  shownOn?: string[]
}

export interface ReceiptRecord extends Omit<Receipt, 'value'> {
  /** `settles` and `settledBytes` just after this receipt, and its own share of the latter. */
  position: number
  offset: number
  bytes: number
  /** `settledAt` in store time. */
  endedAt?: number
  /** The one that settled before it. These links give the latest receipts without an index. */
  previous?: ReceiptLink
  format?: BodyFormat
  wrapped?: OperationRecord['wrapped']
  unlogged?: OperationRecord['unlogged']
  body?: string
  input?: string
  typedInput?: unknown
  snapshot?: string
  effect?: Effect
  isMergePatch?: boolean
  sent?: Attempt['first']
  /** The precondition that it went out with. */
  sentRevision?: string | null
  /** For an operation with no effect: the one that its followers now follow. */
  follows?: string
  /** Replaced by a body that its followers have not seen. */
  edited?: boolean
}

/** What a value was made on top of. */
export interface Base {
  baseRevision?: string | null
  baseValue?: unknown
  follows?: string
  /** Only older releases store it: patches that were shown on top, though they were made on something else. */
  beside?: string[]
}

export interface DraftVersion extends Base {
  value: unknown
}

/** The server's data for one entity. A `value` of `undefined` means that it is gone. */
export interface Known {
  value: unknown
  revision?: string | null
  /** Where the value is a view's: the operation that a save of it follows, and how many had been submitted by then. */
  shows?: string
  submits?: number
  beside?: Base['beside']
  /** Pruned receipts that the value lacks, since only the app's code can apply a typed mutation. */
  lacks?: ReceiptRecord[]
}

/** Server data, and how far the outbox had come around its read. */
export interface Snapshot {
  entities: [entityId: string, known: Known][]
  /** The receipts up to this count are in it. What first left after this count of sends is not. */
  settles: number
  sends: number
  /** When the read began, by the wall clock: as the app said, and as far as is known. */
  fetchedAt?: number
  readAt: number
  /** `readAt` in store time. */
  beganBy?: number
  /** In store time: by when a read that the app dated has presumably ended. */
  endedBy?: number
  /** The `idEnd` of the page that may have made that read. Absent for data from a cache that is older than the page. */
  readBy?: string
  /** The count of receipts when the app gave this data. Of those, it holds the ones from before `beganBy`. */
  givenAfter?: number
  /** The outbox made the read itself. */
  isCounted?: boolean
}

/** A draft's last save. */
export interface Submitted {
  revision: number
  payloadHash: string
  operationId: string
  /** Views show it, unlike a message or a form that is only posted. */
  isInView?: boolean
  /** The operation no longer holds the draft's value. */
  isEdited?: boolean
  /** The revision of the empty draft that it left. */
  clearedIn?: number
}

/** Which revisions of a draft a value continues, and so which saves it holds. */
export interface Lineage {
  revision: number
  /** The revision at which the value last began anew, as from a load, and not by an edit of the one before. */
  line: number
  /** The first and last revisions of the lines that it branched from, where an editor typed past another. */
  branchedFrom?: [number, number][]
  /** The number of the last save that its base takes into account. */
  saveNumber?: number
}

export interface DraftRecord extends DraftVersion, Lineage {
  entityId: string
  /** The editor that last changed the value. */
  writer?: string
  /** It has no edits of its own, and shows the view. */
  clean: boolean
  /** Its `entityId` while it is not clean, for the index. */
  dirtyId?: string
  /** The value that the edits began from, where that is still in the view. An undo returns to it. */
  shown?: unknown
  /** What it last loaded. */
  known?: Snapshot
  /** What stands in for that: while it is in doubt, or if it is a view of a save that has no effect after all. */
  knownBefore?: Snapshot
  submitted?: Submitted
  /** The last few saves by any of its editors, numbered in order. */
  saves?: (Submitted & { number: number })[]
  /** The rejected save that the edits are typed over. */
  corrects?: string
  clashes: Clash[]
}

/** A value that an editor had not seen when it typed: the draft as it then was, or the server's. */
export interface Clash extends DraftVersion, Partial<Lineage> {
  writer?: string
  isServers?: boolean
}

export interface LocalIdRecord {
  localId: string
  /** It came from this device's `newId()`. Other text of that shape is no local id here. */
  isIssued?: boolean
  creator?: string
  serverId?: string | number
  /** Why it will not get a server id. */
  failure?: string
  /** Its creator has committed all the same. */
  isUnnamed?: boolean
  /** Lanes and drafts whose name holds it, to be renamed. Beyond the first few they are in `extras`, under `['named', localId]`. */
  entityIds: string[]
}

/** The last known state of something that was read. */
export interface ReadRecord extends Snapshot {
  key: string
  /** What it is of: one entity, or a list. */
  entityId?: string
  prefix?: string
  /** Its number among the reads, in the order in which they began. */
  at: number
  bytes: number
}

/** A record of a kind that has no table of its own. Both keys begin with the name of the kind. */
export interface ExtraRecord {
  key: (string | number)[]
  order?: (string | number)[]
  value: unknown
}

export interface Tables {
  meta: Meta | ActiveUser
  operations: OperationRecord
  payloads: Payload & { operationId: string }
  lanes: Lane
  receipts: ReceiptRecord
  drafts: DraftRecord
  localIds: LocalIdRecord
  reads: ReadRecord
  extras: ExtraRecord
}
