import { orderOf } from '../../../src/core/ids.js'
import type { OperationRecord, ReceiptRecord } from '../../../src/core/records.js'
import type { Reply, Review } from '../../../src/core/types.js'
import { KEY } from '../../../src/protocol/headers.js'
import type { Entity } from '../servers/app.js'
import { ENDPOINT, type ServerRequest, tryOf, writesIn } from '../servers/http.js'
import type { Device } from '../world/device.js'
import type { Disk } from '../world/disk.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import { DraftsCheck } from './drafts.js'
import type { Account, Check, Effect, Exchange, Operation, Version, Write } from './facts.js'
import { KeptCheck } from './kept.js'
import { guaranteeOfApp } from './keys.js'
import { LastKnownCheck } from './last-known.js'
import { LastWriteCheck } from './last-write.js'
import { OnceCheck } from './once.js'
import { OrderCheck } from './order.js'
import { PaceCheck } from './pace.js'
import { PauseCheck } from './pause.js'
import { isOfProposal } from './proposals.js'
import { RefusalsCheck } from './refusals.js'
import { RevisionsCheck } from './revisions.js'
import { UserCheck } from './user.js'
import { VerdictsCheck } from './verdicts.js'

const ACCEPT = 'application/json;write='
const LONG_BODY = 16_000
const LOCAL_IDS = /local-[\w-]+/g

/** Gathers what the workload asked for, what the disks hold and what the server did, and tells the checks. */
export class History {
  readonly operations = new Map<string, Operation>()
  /** Every state that each path has had on the server, with when it began. */
  readonly versions = new Map<string, Version[]>()
  /** For an edit that removed a mark: its own mark, and that one. */
  readonly removals = new Map<string, string>()
  /** Local ids that were pasted into a write on another device, where they are only text. */
  readonly pastedIds = new Set<string>()
  readonly drafts: DraftsCheck
  readonly lastKnown: LastKnownCheck
  readonly pauses: PauseCheck
  readonly refusals: RefusalsCheck
  readonly #world: World
  readonly #writes = new Map<string, Write>()
  readonly #checks: Check[]
  #marks = 0
  #changes = 0

  constructor(world: World) {
    this.#world = world
    this.drafts = new DraftsCheck(world)
    this.refusals = new RefusalsCheck(world)
    this.lastKnown = new LastKnownCheck(world)
    this.pauses = new PauseCheck(world)
    const others = [
      KeptCheck,
      OnceCheck,
      OrderCheck,
      RevisionsCheck,
      LastWriteCheck,
      UserCheck,
      PaceCheck,
      VerdictsCheck,
    ]
    this.#checks = [
      this.drafts,
      this.lastKnown,
      this.refusals,
      this.pauses,
      ...others.map((Kind) => new Kind(world)),
    ]
  }

  add(...checks: Check[]): void {
    this.#checks.push(...checks)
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
    this.#tell((check) => check.acknowledged?.(write, operationId))
  }

  watch(device: Device, user: string, disk: Disk): Account {
    const name = `${device.name}.${user}`
    const account: Account = {
      name,
      device,
      user,
      tables: disk.tables,
      operations: [],
      waived: new Set(),
      reviewed: new Set(),
    }
    disk.onCommit = (changes, tab) => this.#committed(account, changes, tab)
    return account
  }

  left(exchange: Exchange): void {
    const { request, tab } = exchange
    tab.account.lastSender = tab
    for (const entry of writesIn(request)) {
      const operation = this.operationIn(entry)
      const tried = tryOf(entry)
      if (operation.guarantee === 'gateway' && !tried)
        operation.guarantee = guaranteeOfApp(this.#world, operation.record.method)
      exchange.operations.push(operation)
      operation.firstSentAt ??= exchange.at
      operation.lastKey = entry.headers[KEY]
      operation.lastCondition = entry.headers['if-match']
      // In a batch, the server gives a save the revision that the one before it got.
      operation.isConditional =
        !!(operation.lastCondition ?? entry.headers['if-none-match']) || 'follows' in entry
      this.#tell((check) => check.sent?.(operation, exchange, tried))
      if (tried) continue
      operation.doubts.add(request)
      operation.wentAsAnother ||= !!request.user && request.user !== operation.account.user
    }
    if (request.body && request.body.length > LONG_BODY && exchange.operations.length === 1)
      this.#world.count(`long body: ${request.target === ENDPOINT ? 'in an envelope' : 'on its own URL'}`)
    this.#tell((check) => check.left?.(exchange))
  }

  heard(exchange: Exchange, reply: Reply): void {
    // Every 5xx is doubt, and so is a redirect, unless it leads to the sign-in.
    const isRefusal = (reply.status >= 400 && reply.status < 500) || exchange.isSentToSignIn
    if (isRefusal) for (const operation of exchange.operations) operation.doubts.delete(exchange.request)
    if (reply.redirected) for (const operation of exchange.operations) operation.redirects++
    this.#tell((check) => check.heard?.(exchange, reply))
  }

  arrived({ target, body }: ServerRequest): void {
    const leaked = `${target} ${body}`.match(LOCAL_IDS)?.some((localId) => !this.pastedIds.has(localId))
    if (leaked) this.#world.fail('order', `A local id reached ${target}: ${body}`)
  }

  changed(path: string, entity: Entity | undefined, effect?: Effect): void {
    const version = { at: this.#world.scheduler.now, serial: ++this.#changes, entity, effect }
    if (!this.versions.get(path)?.push(version)) this.versions.set(path, [version])
  }

  tookEffect(request: ServerRequest, path: string, before?: Entity, after?: Entity): void {
    const operation = this.operationIn(request)
    const effect: Effect = { operation, request, path, serial: this.#changes + 1, before, after }
    this.#world.log?.(
      `server runs ${operation.name}: ${path} ${after?.revision} ${JSON.stringify(after?.value)}`,
    )
    operation.effects.push(effect)
    this.changed(path, after, effect)
    this.#tell((check) => check.tookEffect?.(effect))
  }

  /** The write's own header finds it, so that a request with a wrong key is still counted. */
  operationIn({ headers }: Pick<ServerRequest, 'headers'>): Operation {
    const { operations } = this.#writes.get(headers.accept as string) as Write
    return (
      operations.find(({ id }) => headers[KEY]?.includes(id.slice(0, -1))) ?? (operations.at(-1) as Operation)
    )
  }

  #committed(account: Account, changes: Change[], tab: Tab): void {
    for (const { table, after } of changes) if (table === 'operations' && after) this.#stored(account, after)
    for (const { table, before, after } of changes) {
      if (table === 'receipts' && isOfProposal(after ?? before)) continue
      if (table === 'receipts' && after && !before) this.#settled(after)
      else if (table === 'receipts' && before && !after) this.#find(before.operationId).isPruned = true
      else if (table === 'lanes' && after) {
        for (const id in after.attempts) {
          const operation = this.#find(id)
          operation.claimedAt ??= this.#world.scheduler.now
          this.#reviewed(operation, after.attempts[id]?.review, tab)
        }
      }
    }
    this.#tell((check) => check.committed?.(account, changes, tab))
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
    // A draft's newer save takes the place of its rejected one, as a resolution does.
    const inItsPlace = account.operations.find(({ id }) => orderOf(id) === orderOf(record.operationId))
    const isLeftToApp = server === 'key' || (forgetsRoute && record.url.endsWith('/events'))
    const operation: Operation = {
      id: record.operationId,
      name: `w${write.id}${"'".repeat(write.operations.length)}`,
      write,
      account,
      record,
      position: inItsPlace?.position ?? account.operations.length,
      storedAt: this.#world.scheduler.now,
      guarantee: isLeftToApp ? guaranteeOfApp(this.#world, record.method) : server,
      isAbandoned: false,
      isPruned: false,
      redirects: 0,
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
    this.#world.obstacle.stored(operation)
    this.#tell((check) => check.stored?.(operation))
  }

  #reviewed(operation: Operation, review: Review | undefined, tab: Tab): void {
    if (operation.receipt) return
    const isNew = review && review.reason !== operation.review?.reason
    operation.review = review
    if (!isNew) return
    this.#world.count(`review: ${review.reason}`)
    this.#world.log?.(
      `${operation.account.name} reviews ${operation.name}: ${review.reason} ${review.explanation}`,
    )
    this.#tell((check) => check.reviewed?.(operation, review, tab))
  }

  #settled(receipt: ReceiptRecord): void {
    const operation = this.#find(receipt.operationId)
    operation.receipt = receipt
    operation.settledAt = this.#world.scheduler.now
    const isSentAgain = receipt.outcome === 'replaced' && !!operation.review?.inDoubt
    operation.isAbandoned = receipt.outcome !== 'committed' && (isSentAgain || !!receipt.inDoubt)
    this.#world.count(`receipt: ${receipt.outcome}`)
    this.#world.log?.(
      `${operation.account.name} settles ${operation.name}: ${receipt.outcome} ${receipt.committedRevision ?? ''}`,
    )
    this.#tell((check) => check.settled?.(operation, receipt))
  }

  /** A check that throws fails the seed. The server or the disk that called it would take it for a fault of its own. */
  #tell(news: (check: Check) => void): void {
    try {
      for (const check of this.#checks) news(check)
    } catch (error) {
      this.#world.fail('errors', `A check threw: ${(error as Error).stack}`)
    }
  }
}
