/** A key, with the host and user that scope it. */
export interface KeyId {
  host: string
  user: string
  key: string
}

export interface SendNumber {
  clientId: string
  number: number
}

export interface TryRecord {
  number: number
  fingerprint: string
  /** The process that forwards it or stores its stream, and that process's count of forwardings. */
  runner?: { process: string; run: number }
  /** The stored parts of its result: the head, then the body. With none, the try is only "begun". */
  parts: number
  stream?: 'open' | 'ended' | 'cut'
}

/** What is known of a key. Stores keep it as JSON, and read only `send` and `touchedAt`. */
export interface KeyRecord {
  /** The name in the `Host` header that the key first came with. */
  via: string
  send?: SendNumber | undefined
  /** Milliseconds since 1970. */
  touchedAt: number
  /** The highest try that was ever begun. */
  highest: number
  isClosed: boolean
  tries: TryRecord[]
}

export interface Part {
  try: number
  index: number
  bytes: Uint8Array
}

export interface KeyState {
  record: KeyRecord | undefined
  /** The highest send number that was pruned for this host, user and client, or -1. */
  floor: number
}

export interface Change {
  record: KeyRecord
  parts?: Part[]
}

export interface Step {
  id: KeyId
  /** Whose floor to read. */
  clientId?: string | undefined
  /** Called once, with the key's state. The record is the caller's own copy. */
  decide(state: KeyState): Change | undefined
}

/** One process's hold on the gateway's tables. */
export interface GatewayStore {
  /** Made with the tables, and the same for every process that shares them. */
  readonly id: string
  /** New each time the store is opened. */
  readonly process: string
  /**
   * Takes the steps in order in one transaction, while no other transaction touches their keys. It resolves
   * once the changes are on disk. With `isLazy`, a power cut may lose them until the next commit without it.
   * After a rejection, either all of the changes are stored or none.
   */
  update(steps: Step[], options?: { isLazy: boolean }): Promise<void>
  /** A try's parts from this index on, in order. */
  readParts(id: KeyId, tryNumber: number, fromIndex: number): Promise<Uint8Array[]>
  /** True while that process may still store a result, and false soon after it has ended. */
  isAlive(process: string): Promise<boolean>
  /**
   * Deletes at most `limit` keys that were last touched before the given time, with their parts, and raises
   * their floors in the same transaction. Gives the number deleted.
   */
  prune(touchedBefore: number, limit: number): Promise<number>
}

export interface OpenStore extends GatewayStore {
  close(): Promise<void>
}

export function findTry(record: KeyRecord | undefined, number: number): TryRecord | undefined {
  return record?.tries.find((entry) => entry.number === number)
}

export function nameOf({ host, user, key }: KeyId): string {
  return JSON.stringify([host, user, key])
}
