import { conditionOf } from '../../core/bases.js'
import { Emitter } from '../../core/emitter.js'
import { closedError, ignore, unknownOperation } from '../../core/errors.js'
import { idEndOf, LOCAL_PREFIX, operationIdAt } from '../../core/ids.js'
import type { Lane } from '../../core/records.js'
import { finish } from '../ledger/finish.js'
import { checkCreates, markIssued, ownLocalIds, setCreator, storedName } from '../ledger/local-ids.js'
import type { Ports } from '../ports.js'
import type { Settings } from '../settings.js'
import type { Database, Work } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import { LastSaves } from './chains.js'
import { type Captured, type Frozen, freeze, isText } from './freeze.js'
import { insert, type WholeOperation } from './insert.js'
import { correctRejected, dropRejectedIfDeleted } from './rejections.js'

type Place<Result> = (tx: Transaction, frozen: Frozen) => Promise<Result>

interface QueueParts {
  instanceId: string
  database: Database
  settings: Settings
  ports: Pick<Ports, 'uuid' | 'hash'>
  /** Throws if it is known that these headers would not be supplied again. */
  checkOmitted(url: string, names: string[]): Promise<void>
}

/** Takes submissions in, in the order of the calls, however long each takes to read and hash. */
export class Queue {
  /** The URL of each submission, as it is called. */
  readonly called = new Emitter<string>()
  readonly #lastSaves = new LastSaves()
  readonly #parts: QueueParts
  /** Ids from `newId` that the store has yet to know of. */
  readonly #unstoredIds = new Set<string>()
  /** Resolves once every submission so far has been handed to the database. */
  #lastPlaced?: Promise<unknown>
  #lastFileStored?: Promise<unknown>
  #randomPart = ''
  #lastOrder = Infinity
  #closed = false

  constructor(parts: QueueParts) {
    this.#parts = parts
  }

  newId(): string {
    const localId = LOCAL_PREFIX + this.#parts.ports.uuid()
    this.#unstoredIds.add(localId)
    this.#parts.database
      .write((tx) => markIssued(tx, localId))
      .then(() => this.#unstoredIds.delete(localId), ignore)
    return localId
  }

  submit(captured: Captured | Promise<Captured>): Promise<{ operationId: string }> {
    return this.inOrder(captured, async (tx, frozen) => ({ operationId: await this.append(tx, frozen) }))
  }

  inOrder<Result>(captured: Captured | Promise<Captured>, place: Place<Result>): Promise<Result> {
    if (this.#closed) throw closedError()
    const { settings, ports, database, checkOmitted } = this.#parts
    const { body, operation } = captured as Partial<Captured>
    // Files are read one after another, so that choosing 200 photos does not load them all.
    const isFile = typeof body === 'object' && !isText(operation?.headers['content-type'])
    const freezing = Promise.all([captured, isFile && this.#lastFileStored]).then(async ([ready]) => {
      const frozen = await freeze(ready, settings, ports)
      ready.inspect?.(frozen)
      if (frozen.omittedHeaders) await checkOmitted(frozen.url, frozen.omittedHeaders)
      return frozen
    })
    const before = this.#lastPlaced
    const placed = Promise.all([freezing, before]).then(([frozen]) => ({
      stored: database.write((tx) => place(tx, frozen), frozen.entityId),
    }))
    const stored = placed.then(({ stored }) => stored)
    this.#lastPlaced = placed.then(ignore, () => before)
    if (operation) this.called.emit(operation.url)
    if (isFile) this.#lastFileStored = stored.catch(ignore)
    return stored
  }

  /** Runs work that adds to the queue behind all submissions so far. */
  async afterEarlier<Result>(work: Work<Result>): Promise<Result> {
    await this.#lastPlaced
    return this.#parts.database.write(work)
  }

  async append(tx: Transaction, frozen: Frozen): Promise<string> {
    const operationId = this.#idAt(++tx.meta.submits)
    tx.page.idEnd = idEndOf(operationId)
    const entityId = await storedName(tx, frozen.entityId, true)
    const operation = { ...frozen, operationId, entityId, createdAt: tx.time.wall, editedAt: tx.time.now }
    if (operation.stream) operation.askedBy = this.#parts.instanceId
    operation.uses &&= await ownLocalIds(tx, operation.uses, this.#unstoredIds)
    for (const parent of operation.dependsOn ?? []) {
      if (!(await tx.operations.get(parent)) && !(await tx.receipts.get(parent)))
        throw unknownOperation(parent)
    }
    const lane = await tx.lanes.get(entityId)
    const corrected = operation.draft && (await correctRejected(tx, this.#parts.ports, lane, operation))
    if (corrected) return corrected
    if (operation.creates) await setCreator(tx, operation.creates, operation)
    else if (operation.uses) await checkCreates(tx, operation)
    await this.#lastSaves.place(tx, operation)
    if (operation.coalesce && lane.size) await coalesce(tx, lane, operation)
    insert(tx, lane, operation)
    if (operation.effect === 'delete') await dropRejectedIfDeleted(tx, lane)
    return operationId
  }

  /**
   * One outbox's ids share their random part, which then costs a gzipped batch nothing. A place comes again after
   * a rollback or a cleared database, and gets a new random part, so that no two writes share a key.
   */
  #idAt(order: number): string {
    if (order <= this.#lastOrder) this.#randomPart = this.#parts.ports.uuid()
    this.#lastOrder = order
    return operationIdAt(order, this.#randomPart)
  }

  async caughtUp(): Promise<void> {
    await this.#lastPlaced
  }

  close(): Promise<void> {
    this.#closed = true
    return this.caughtUp()
  }
}

async function coalesce(tx: Transaction, lane: Lane, next: WholeOperation): Promise<void> {
  const last = await tx.operations.lastOf(lane)
  if (!last?.coalesce || lane.attempts[last.operationId] || last.url !== next.url) return
  if ([last, next].some(({ creates, dependsOn }) => creates || dependsOn)) return
  // What depends on the last one would then wait for all that the next one waits for, itself perhaps.
  if (next.uses?.some((localId) => !last.uses?.includes(localId))) return
  const unconditional = last.baseRevision === undefined && next.baseRevision === undefined
  if (next.follows !== last.operationId && !unconditional) return
  Object.assign(next, conditionOf(last))
  next.payload = { ...next.payload, baseValue: (await tx.operations.textPayloadOf(last)).baseValue }
  await finish(tx, last, { outcome: 'replaced', replacedBy: next.operationId, body: undefined })
}
