import { CANCEL_UNCONFIRMED } from '../../../src/core/reviews.js'
import type { Reply, Review } from '../../../src/core/types.js'
import { ENDPOINT, ORIGIN, type ServerRequest, tryOf, writesIn } from '../servers/http.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import type { Account, Check, Effect, Exchange, Operation } from './facts.js'

/** 12. A gateway forwards each try once, and the link alone never makes a person decide. */
export class TriesCheck implements Check {
  readonly #forwarded = new Set<string>()
  /** Those that the proxy itself turned away, or whose results the gateway no longer has. */
  readonly #unanswerable = new Set<Operation>()
  /** Tabs that may believe that there is no gateway. */
  readonly #untold = new Set<Tab>()

  constructor(readonly world: World) {}

  /** A tab that takes a write up as on a plain server may die before it leaves, which no other tab can know. */
  committed(_account: Account, changes: Change[], tab: Tab): void {
    for (const { table, after } of changes) {
      if (table !== 'lanes' || !after) continue
      for (const [id, { inFlight, guarantee }] of Object.entries(after.attempts)) {
        if (!inFlight || guarantee === 'gateway') continue
        const operation = this.world.history.operations.get(id) as Operation
        if (!this.#knowsGateway(tab) || !this.#isAlwaysListed(operation)) this.#unanswerable.add(operation)
      }
    }
  }

  sent(operation: Operation, { tab }: Exchange, tried: string | undefined): void {
    const { world } = this
    if (tried) return
    world.count('checked: write that names no try')
    if (this.#knowsGateway(tab) && this.#isAlwaysListed(operation))
      this.#fail(`${operation.name} names no try, though the gateway lists its route`)
  }

  heard({ request, tab, isTurnedAway }: Exchange, { status }: Reply): void {
    if (request.target.startsWith(`${ENDPOINT}?`) && status === 404) this.#untold.add(tab)
    if (isTurnedAway) for (const { operation } of this.#namedIn(request)) this.#unanswerable.add(operation)
  }

  forwarded(request: ServerRequest): Operation {
    const operation = this.world.history.operationIn(request)
    const name = `try ${request.try} of ${operation.name}`
    this.world.log?.(`gateway forwards ${name}`)
    this.world.count(`checked: ${request.try?.endsWith('/1') ? 'first' : 'later'} try`)
    // A try belongs to its key, and a revision's other spelling goes under another key.
    const tried = `${name} ${request.headers['idempotency-key']}`
    if (this.#forwarded.has(tried)) this.#fail(`${name} was forwarded twice`)
    this.#forwarded.add(tried)
    return operation
  }

  /** A 202 is no outcome yet, and a 409 may come from the app's own keys, about a copy that still runs. */
  appAnswered(operation: Operation, { status, headers }: Reply): void {
    this.world.log?.(`app answers ${operation.name} with ${status}`)
    // The browser follows none of these, so no reply counts them.
    if (status >= 300 && status < 400) operation.redirects++
    const isRefusal = status >= 400 && status < 500 && status !== 409
    const isSuccess = status < 207 && status !== 202 && headers['content-type'] !== 'text/html'
    if (!isRefusal && !isSuccess) this.appLeftDoubt(operation)
  }

  appLeftDoubt(operation: Operation): void {
    operation.isDoubtedAtApp = true
  }

  /** A gateway died between a try's "begun" and its result. */
  cutOff(key: string): void {
    this.appLeftDoubt(this.#withKey(key))
  }

  /** A tab goes on naming a store that was replaced until it reads the manifest again. */
  reachedStore(request: ServerRequest, store: string): void {
    for (const { operation, tried } of this.#namedIn(request))
      if (tried && !tried.startsWith(`${store}/`)) this.#unanswerable.add(operation)
  }

  pruned(): void {
    const { history, scheduler, scenario } = this.world
    const before = scheduler.now - (scenario.gateway?.retentionMs as number)
    for (const operation of history.operations.values())
      if ((operation.claimedAt ?? Infinity) <= before) this.#unanswerable.add(operation)
  }

  /** On a plain server too, only a copy that the network made can run such a write again. */
  tookEffect({ operation: { effects, record, guarantee, name } }: Effect): void {
    if (record.method === 'PUT' || record.method === 'DELETE' || this.world.scenario.gateway?.appHasKeys)
      return
    const counted = effects.filter(({ request }) => guarantee === 'gateway' || !request.isRepeat)
    if (counted.length > 1) this.world.fail('once', `${name} took effect twice`)
  }

  reviewed(operation: Operation, { reason, cause }: Review, tab: Tab): void {
    const { guarantee, isDoubtedAtApp, name } = operation
    if (reason !== 'outcome_unknown' || guarantee !== 'gateway' || !this.#knowsGateway(tab)) return
    // On a route that is off the list, a cancel is a plain server's.
    if (cause === CANCEL_UNCONFIRMED.cause && !this.#isAlwaysListed(operation)) return
    this.world.count('checked: unknown outcome at a gateway')
    if (!isDoubtedAtApp && !this.#unanswerable.has(operation))
      this.world.fail('link', `${name} is in review, though the gateway can tell what became of it`)
  }

  /** The operations that a write, a batch or a cancel is about. */
  #namedIn(request: ServerRequest): { operation: Operation; tried?: string }[] {
    const cancel = request.target === ENDPOINT && JSON.parse(request.body ?? '').cancel
    const { history } = this.world
    if (!cancel)
      return writesIn(request).map((write) => ({
        operation: history.operationIn(write),
        tried: tryOf(write),
      }))
    return [{ operation: this.#withKey(cancel.key), tried: cancel.try }]
  }

  /** A key's last digit changes with the spelling of a revision. */
  #withKey(key: string): Operation {
    const operations = [...this.world.history.operations.values()]
    return operations.findLast(({ id, record }) => key.includes((record.key ?? id).slice(0, -1))) as Operation
  }

  #isAlwaysListed({ record: { method, url } }: Operation): boolean {
    return !!this.world.backend.gateway?.isAlwaysListed(method, url.slice(ORIGIN.length))
  }

  #knowsGateway(tab: Tab): boolean {
    return !tab.isOld && !this.#untold.has(tab)
  }

  #fail(message: string): void {
    this.world.fail('tries', message)
  }
}
