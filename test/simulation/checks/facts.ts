import type { OperationRecord, ReceiptRecord } from '../../../src/core/records.js'
import type { Reply, Review } from '../../../src/core/types.js'
import type { Entity } from '../servers/app.js'
import type { ServerRequest } from '../servers/http.js'
import type { Device } from '../world/device.js'
import type { Tab } from '../world/tab.js'
import type { Change, Tables } from '../world/tables.js'

export type Value = Record<string, unknown>

/** Every edit adds a field that no other edit has, so a value shows which edits it holds. */
export function mark(value: Value | undefined, id: number): Value {
  return { ...value, [`m${id}`]: true }
}

export function marksIn(value: unknown): string[] {
  return Object.keys(value ?? {}).filter((name) => name[0] === 'm')
}

export function bodyOf({ record }: Operation): Value {
  return JSON.parse((record.payload?.body as string | undefined) ?? '{}')
}

/** One user's database on one device. */
export interface Account {
  name: string
  device: Device
  user: string
  tables: Tables
  /** Marks that the person has removed, or chosen to overwrite in a review or a clash. */
  waived: Set<string>
  /** Marks of their own that they have decided on in a review. */
  reviewed: Set<string>
  /** The tab whose request left last. */
  lastSender?: Tab
  operations: Operation[]
}

/** What a person asked for once. A review or a merge gives it a further operation. */
export interface Write {
  id: number
  tab: Tab
  /** Names the write in a header that a batch and a replacement both keep. */
  headers: { accept: string }
  operations: Operation[]
  /** A call of `outbox.fetch` waits for its answer. */
  hasCaller?: boolean
  /** The write that has to take effect first. */
  parent?: Write
  /** For a note: its whole value as the editor had it. */
  value?: Value
  /** What made the save. A device's tabs share the editor of a draft. */
  editor?: unknown
  isDraft?: boolean
  /** It takes its place in the queue when it is approved. */
  isProposed?: boolean
  /** The `baseRevision` that the app gave. */
  base?: string
  /** For a write of an item: the write that creates it. */
  item?: Write
}

export interface Operation {
  id: string
  /** Short, for traces. */
  name: string
  write: Write
  account: Account
  record: OperationRecord
  /** Where its write stands in the order in which the account stored them. */
  position: number
  storedAt: number
  /** When a sender first took it up, which may be long before it left. */
  claimedAt?: number
  /** What the server offers its route. A gateway offers nothing once a copy has named no try. */
  guarantee: 'holdpost' | 'gateway' | 'key' | 'plain'
  /** A try that a gateway had begun ended with no clear word from the app. */
  isDoubtedAtApp?: boolean
  review?: Review
  /** It ended without a commit, and the person or the caller was told that its outcome is unknown. */
  isAbandoned: boolean
  /** Stays here when the ledger has pruned it. */
  receipt?: ReceiptRecord
  settledAt?: number
  isPruned: boolean
  firstSentAt?: number
  wentAsAnother?: boolean
  /** The `Idempotency-Key` and the `If-Match` of its latest copy. */
  lastKey?: string
  lastCondition?: string
  redirects: number
  isConditional?: boolean
  /** Copies that named no try and, for all that the client heard, may take effect. */
  doubts: Set<ServerRequest>
  effects: Effect[]
}

/** One request of a tab, from when it leaves. */
export interface Exchange {
  name: string
  tab: Tab
  request: ServerRequest
  at: number
  signal: AbortSignal
  followsRedirects: boolean
  /** What it carries: nothing for a probe, a read or a cancel. */
  operations: Operation[]
  /** When the lapse of the session that it met began. */
  lapsedAt?: number
  isSentToSignIn?: boolean
  /** The proxy itself asked for a sign-in, or forbade it. */
  isTurnedAway?: boolean
  isOver?: boolean
}

export interface Effect {
  operation: Operation
  request: ServerRequest
  path: string
  /** Its place among all changes on the server. */
  serial: number
  before: Entity | undefined
  after: Entity | undefined
}

/** One state of a path on the server. */
export interface Version {
  at: number
  serial: number
  entity: Entity | undefined
  /** Absent for the edit of somebody who has no outbox. */
  effect?: Effect
}

/** Each method is called when the thing has happened and the facts above include it. */
export interface Check {
  committed?(account: Account, changes: Change[], tab: Tab): void
  stored?(operation: Operation): void
  acknowledged?(write: Write, operationId: string): void
  /** Called before `doubts` counts this copy. `tried` is the try that it names. */
  sent?(operation: Operation, exchange: Exchange, tried: string | undefined): void
  left?(exchange: Exchange): void
  /** A reply has reached a tab that still waited for it. */
  heard?(exchange: Exchange, reply: Reply): void
  tookEffect?(effect: Effect): void
  reviewed?(operation: Operation, review: Review, tab: Tab): void
  settled?(operation: Operation, receipt: ReceiptRecord): void
}
