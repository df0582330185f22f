import { LAST_ID } from '../core/ids.js'
import { countsOf, emptyLane, reopen } from '../core/lanes.js'
import type {
  Counts,
  Lane,
  LaneState,
  Meta,
  OperationRecord,
  Payload,
  ReceiptRecord,
} from '../core/records.js'
import type { StoreTransaction } from './ports.js'

// Tabs read the clock a moment apart, so a step this small is no jump.
const CLOCK_TOLERANCE_MS = 1000

export function emptyMeta(clientId: string): Meta {
  return {
    key: 'meta',
    clientId,
    version: 0,
    submits: 0,
    sends: 0,
    settles: 0,
    settledBytes: 0,
    counts: countsOf(emptyLane('')),
    dependants: 0,
    ledger: { receipts: 0, bytes: 0, prunedAt: 0 },
    epoch: 0,
    lastNow: 0,
    clockShift: 0,
  }
}

/** A store transaction that reads each lane and the totals once, and writes each once. */
export class Transaction {
  readonly store: StoreTransaction
  readonly meta: Meta
  readonly wallNow: number
  /** Store time. */
  now = 0
  /** What listeners hear of, once it has committed. */
  readonly entityIds = new Set<string>()
  readonly receipts: ReceiptRecord[] = []
  readonly renamed: [from: string, to: string][] = []
  /** A lane has become ready since the runner last looked. */
  runnable = false
  /** An operation has entered the queue. */
  inserted = false
  /** Takes back changes to memory if the transaction fails. */
  readonly undo: (() => void)[] = []
  readonly #metaBefore: string
  readonly #lanes = new Map<string, Lane>()
  readonly #counted = new Map<Lane, Counts>()
  readonly #unsaved = new Set<Lane>()

  constructor(store: StoreTransaction, meta: Meta, wallNow: number) {
    this.store = store
    this.meta = meta
    this.wallNow = wallNow
    this.#metaBefore = JSON.stringify(meta)
    this.notBefore(meta.lastNow)
  }

  /** Takes in that store time has reached `time`, whatever the wall clock says. */
  notBefore(time: number): void {
    const byClock = this.wallNow + this.meta.clockShift
    if (time - byClock > CLOCK_TOLERANCE_MS) this.meta.clockShift += time - byClock
    this.now = Math.max(this.now, byClock, time)
  }

  /** The one object for this lane in this transaction. */
  adopt(stored: Lane): Lane {
    const known = this.#lanes.get(stored.entityId)
    if (known) return known
    this.#lanes.set(stored.entityId, stored)
    this.#counted.set(stored, countsOf(stored))
    return stored
  }

  async lane(entityId: string): Promise<Lane> {
    return (
      this.#lanes.get(entityId) ??
      this.adopt((await this.store.get('lanes', entityId)) ?? emptyLane(entityId))
    )
  }

  /** Lanes in one state, the earliest due first. With `turn`, those that await that id. */
  async lanesIn(state: LaneState, limit?: number, turn?: string): Promise<Lane[]> {
    this.saveLanes()
    const lanes = await this.store.range('lanes', {
      byIndex: true,
      from: [state, 0, turn ?? ''],
      to: turn ? [state, 0, turn] : [state, Infinity],
      limit,
    })
    return lanes.map((lane) => this.adopt(lane))
  }

  changed(lane: Lane): void {
    this.#unsaved.add(lane)
    this.entityIds.add(lane.entityId)
  }

  reopen(lane: Lane, dueAt?: number): void {
    if (lane.notBefore <= this.now) lane.notBefore = 0
    reopen(lane, dueAt)
    this.changed(lane)
    this.runnable = true
  }

  operationsOf(entityId: string, limit?: number, from = ''): Promise<OperationRecord[]> {
    return this.store.range('operations', { from: [entityId, from], to: [entityId, LAST_ID], limit })
  }

  async operation(operationId: string): Promise<OperationRecord | undefined> {
    return (await this.store.range('operations', { byIndex: true, from: operationId, to: operationId }))[0]
  }

  /** The payload, but never a large one that holds bytes. */
  async textPayload({ payload, format, operationId }: OperationRecord): Promise<Payload> {
    if (payload || format === 'bytes' || format === 'multipart') return payload ?? {}
    return (await this.store.get('payloads', operationId)) ?? {}
  }

  /** Writes the changed lanes, and brings the totals up to date. */
  saveLanes(): void {
    for (const lane of this.#unsaved) {
      const before = this.#counted.get(lane) as Counts
      const after = countsOf(lane)
      for (const name of Object.keys(after) as (keyof Counts)[])
        this.meta.counts[name] += after[name] - before[name]
      this.#counted.set(lane, after)
      if (lane.size) this.store.put('lanes', lane)
      else this.store.delete('lanes', lane.entityId)
    }
    this.#unsaved.clear()
  }

  /** Writes what is left, and tells whether anything changed. */
  save(): boolean {
    this.saveLanes()
    if (!this.entityIds.size && JSON.stringify(this.meta) === this.#metaBefore) return false
    this.meta.version++
    this.meta.lastNow = this.now
    this.store.put('meta', this.meta)
    return true
  }
}
