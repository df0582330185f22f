import type { OperationRecord, ReceiptRecord } from '../../../src/core/records.js'
import type { Reply, Review } from '../../../src/core/types.js'
import { KEY } from '../../../src/protocol/headers.js'
import type { Entity } from '../servers/app.js'
import { ENDPOINT, type ServerRequest } from '../servers/http.js'
import type { Device } from '../world/device.js'
import type { Disk } from '../world/disk.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import { DraftsCheck } from './drafts.js'
import type { Account, Check, Effect, Operation, Write } from './facts.js'
import { KeptCheck } from './kept.js'
import { LastWriteCheck } from './last-write.js'
import { OnceCheck } from './once.js'
import { OrderCheck } from './order.js'
import { RefusalsCheck } from './refusals.js'
import { RevisionsCheck } from './revisions.js'
import { UserCheck } from './user.js'

const ACCEPT = 'application/json;write='

/** Gathers what the workload asked for, what the disks hold and what the server did, and tells the checks. */
export class History {
  readonly operations = new Map<string, Operation>()
  readonly drafts: DraftsCheck
  readonly refusals: RefusalsCheck
  readonly #world: World
  readonly #writes = new Map<string, Write>()
  readonly #checks: Check[]
  #marks = 0

  constructor(world: World) {
    this.#world = world
    this.drafts = new DraftsCheck(world)
    this.refusals = new RefusalsCheck(world)
    const others = [KeptCheck, OnceCheck, OrderCheck, RevisionsCheck, LastWriteCheck, UserCheck].map(
      (Kind) => new Kind(world),
    )
    this.#checks = [this.drafts, this.refusals, ...others]
  }

  newMark(): number {
    return ++this.#marks
  }

  newWrite(tab: Tab): Write {
    const id = this.newMark()
    const write = { id, tab, headers: { accept: ACCEPT + id }, operations: [] }
    this.#writes.set(write.headers.accept, write)
    return write
  }

  acknowledged(write: Write, operationId: string): void {
    for (const check of this.#checks) check.acknowledged?.(write, operationId)
  }

  watch(device: Device, user: string, disk: Disk): Account {
    const account = { name: `${device.name}.${user}`, device, user, tables: disk.tables, operations: [] }
    disk.onCommit = (changes, tab) => this.#committed(account, changes, tab)
    return account
  }

  /** Gives the function that takes the reply, if the tab gets one. */
  sent(request: ServerRequest): (reply: Reply) => void {
    if (request.method === 'GET' || request.method === 'HEAD') return () => {}
    const entries =
      request.target === ENDPOINT ? (JSON.parse(request.body ?? '').operations ?? []) : [request]
    const operations: Operation[] = entries.map((entry: ServerRequest) => this.#operationIn(entry))
    for (const operation of operations) {
      operation.firstSentAt ??= this.#world.scheduler.now
      for (const check of this.#checks) check.sent?.(operation, request)
      operation.doubts.add(request)
      operation.wentAsAnother ||= !!request.user && request.user !== operation.account.user
    }
    return ({ status }) => {
      const isRefusal = status >= 400 && (status <= 500 || status === 503)
      if (isRefusal) for (const operation of operations) operation.doubts.delete(request)
    }
  }

  arrived({ target, body }: ServerRequest): void {
    if (`${target} ${body}`.includes('local-'))
      this.#world.fail('order', `A local id reached ${target}: ${body}`)
  }

  tookEffect(request: ServerRequest, path: string, before?: Entity, after?: Entity): void {
    const operation = this.#operationIn(request)
    const effect: Effect = { operation, request, at: this.#world.scheduler.now, before, after }
    this.#world.log?.(
      `server runs ${operation.name}: ${path} ${after?.revision} ${JSON.stringify(after?.value)}`,
    )
    operation.effects.push(effect)
    for (const check of this.#checks) check.tookEffect?.(effect)
  }

  /** The write's own header finds it, so that a request with a wrong key is still counted. */
  #operationIn({ headers }: Pick<ServerRequest, 'headers'>): Operation {
    const { operations } = this.#writes.get(headers.accept as string) as Write
    return operations.find(({ id }) => headers[KEY]?.includes(id)) ?? (operations.at(-1) as Operation)
  }

  #committed(account: Account, changes: Change[], tab: Tab): void {
    for (const { table, after } of changes) if (table === 'operations' && after) this.#stored(account, after)
    for (const { table, before, after } of changes) {
      if (table === 'receipts' && after) this.#settled(after)
      else if (table === 'receipts' && before) this.#find(before.operationId).isPruned = true
      else if (table === 'lanes' && after) {
        for (const id in after.attempts) this.#reviewed(this.#find(id), after.attempts[id]?.review)
      }
    }
    for (const check of this.#checks) check.committed?.(account, changes, tab)
  }

  #find(operationId: string): Operation {
    return this.operations.get(operationId) as Operation
  }

  #stored(account: Account, record: OperationRecord): void {
    const known = this.operations.get(record.operationId)
    if (known) {
      known.record = record
      return
    }
    const { server, forgetsRoute } = this.#world.scenario
    const write = this.#writes.get(record.headers.accept as string) as Write
    const [first] = write.operations
    const operation: Operation = {
      id: record.operationId,
      name: `w${write.id}${"'".repeat(write.operations.length)}`,
      write,
      account,
      record,
      position: first?.position ?? account.operations.length,
      storedAt: this.#world.scheduler.now,
      guarantee: forgetsRoute && record.url.endsWith('/events') ? 'plain' : server,
      isEdited:
        !!first &&
        (first.record.payloadHash !== record.payloadHash || !!record.merges || record.method === 'PATCH'),
      isAbandoned: false,
      isPruned: false,
      doubts: new Set(),
      effects: [],
    }
    this.operations.set(operation.id, operation)
    write.operations.push(operation)
    account.operations.push(operation)
    const { method, entityId, baseRevision, follows, payload } = record
    this.#world.log?.(
      `${account.name} stores ${operation.name} ${operation.id} ${method} ${entityId} base ${baseRevision} ` +
        `follows ${follows && this.#find(follows).name} ${payload?.body}`,
    )
    for (const check of this.#checks) check.stored?.(operation)
  }

  #reviewed(operation: Operation, review: Review | undefined): void {
    if (operation.receipt) return
    const isNew = review && review.reason !== operation.review?.reason
    operation.review = review
    if (!isNew) return
    this.#world.count(`review: ${review.reason}`)
    this.#world.log?.(
      `${operation.account.name} reviews ${operation.name}: ${review.reason} ${review.explanation}`,
    )
    for (const check of this.#checks) check.reviewed?.(operation, review)
  }

  #settled(receipt: ReceiptRecord): void {
    const operation = this.#find(receipt.operationId)
    operation.receipt = receipt
    operation.settledAt = this.#world.scheduler.now
    const isChoice = receipt.outcome === 'discarded' || receipt.outcome === 'replaced'
    operation.isAbandoned = isChoice && operation.review?.reason === 'outcome_unknown'
    this.#world.count(`receipt: ${receipt.outcome}`)
    this.#world.log?.(
      `${operation.account.name} settles ${operation.name}: ${receipt.outcome} ${receipt.committedRevision ?? ''}`,
    )
    for (const check of this.#checks) check.settled?.(operation, receipt)
  }
}
