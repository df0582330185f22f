/** A final answer, kept under the user and key that asked for it. */
export interface StoredReceipt {
  /** Tells a copy of the operation from another use of its key. Empty for a cancel, which matches all. */
  fingerprint: Uint8Array
  status: number
  headers: Record<string, string>
  body: Uint8Array
  /** Milliseconds since 1970. */
  storedAt: number
}

/** The key that a transaction is about. */
export interface Claim {
  user: string
  key: string
  send?: { clientId: string; number: number }
  /** Wait for a transaction that holds the key, and never report it as `running`. */
  wait?: boolean
  /** The route takes batches, and so expects to see its neighbours' writes only through `tx`. */
  mayShareCommit?: boolean
}

/** From the weakest to the strongest. */
export const ISOLATION_LEVELS = ['read committed', 'repeatable read', 'serializable'] as const
export type IsolationLevel = (typeof ISOLATION_LEVELS)[number]

/** The request that a transaction serves. The app's own transactions have none. */
export interface Work {
  /** When transactions have to wait, users should take turns. */
  user: string
  /** The transaction is part of a batch, which should leave room for other work, and not contend with itself. */
  batched?: boolean
  /** Transactions with one path must run one at a time, in all processes. */
  lockedPath?: string | undefined
  /** The transaction may run beside others that write this path, but not beside one that has it as `lockedPath`. */
  writtenPath?: string | undefined
  /** The least that the transaction needs. */
  isolation?: IsolationLevel | undefined
}

/**
 * Why the database refused. `contention` may pass when it is tried again. The others are the input's: a value
 * that does not fit, a duplicate, a foreign key, another constraint, and row-level security.
 */
export type DatabaseFault = 'contention' | 'value' | 'duplicate' | 'reference' | 'rule' | 'policy'

/** What the store knows of a claimed key. `receipt` and `floor` come from one snapshot. */
export interface KeyState {
  receipt: StoredReceipt | undefined
  /** The highest send number that was pruned for this user and client, or -1. */
  floor: number
  /** Another transaction holds the key. A store may wait for that one instead of saying so. */
  running: boolean
}

/** Resolves once the commit is on disk, and rejects if it was lost. */
export interface Flush {
  (): Promise<void>
  /** Whether it is already certain to reject. */
  isLost?(): boolean
}

/** Ends with `commit`, `commitLater` or `rollback`. From then on every use of `tx` throws. */
export interface StoreTransaction<Tx> extends KeyState {
  readonly tx: Tx
  /** Whether `tx` has written. Asked only where `Work` has a `lockedPath`. Without it, the answer is yes. */
  hasWritten?(): boolean | Promise<boolean>
  /** Undoes the writes made through `tx`, even after a failed statement, and keeps the claim. */
  undo(): Promise<void>
  /** Stores the receipt under the claim together with the writes, and resolves once they are on disk. */
  commit(receipt?: StoredReceipt): Promise<void>
  /** Like `commit`, but lets later transactions share the disk write. They see this one's writes. */
  commitLater?(receipt?: StoredReceipt): Flush
  /** Does not wait long for a statement that still runs, never fails, and does nothing after the end. */
  rollback(): void | Promise<void>
}

/** Where receipts live: the database that also holds the app's data. */
export interface ReceiptStore<Tx> {
  /**
   * Starts a transaction. Of those that claim one key, only one at a time is told that it is free.
   * A database server should end it by itself once it has stalled for `stallMs`.
   */
  begin(claim?: Claim, stallMs?: number, work?: Work): Promise<StoreTransaction<Tx>>
  /** Names the fault, if this error of a handler or a commit is one. Without it, every error gives 500. */
  faultOf?(error: unknown): DatabaseFault | undefined
  /**
   * Deletes at most `limit` receipts stored before the given time and, in the same transaction, raises
   * each floor to the highest send number deleted. Gives the number deleted.
   */
  prune(storedBefore: number, limit: number): Promise<number>
}

export const NO_FLOOR = -1

/** Runs the app's own work in a transaction with no receipt. */
export async function inTransaction<Tx, Result>(
  store: ReceiptStore<Tx>,
  work: (tx: Tx) => Result | Promise<Result>,
): Promise<Result> {
  const transaction = await store.begin()
  try {
    const result = await work(transaction.tx)
    await transaction.commit()
    return result
  } finally {
    await transaction.rollback()
  }
}
