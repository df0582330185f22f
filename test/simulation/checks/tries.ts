import type { Reply, Review } from '../../../src/core/types.js'
import { KEY } from '../../../src/protocol/headers.js'
import { ENDPOINT, type ServerRequest, tryOf, writesIn } from '../servers/http.js'
import type { Tab } from '../world/tab.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Exchange, Operation } from './facts.js'

/** 12. A gateway forwards each try once, and the link alone never makes a person decide. */
export class TriesCheck implements Check {
  readonly #forwarded = new Set<string>()
  readonly #byKey = new Map<string, Operation>()
  /** Those that the proxy itself turned away, or whose results the gateway no longer has. */
  readonly #unanswerable = new Set<Operation>()
  /** Tabs that may believe that there is no gateway. */
  readonly #untold = new Set<Tab>()

  constructor(readonly world: World) {}

  left(exchange: Exchange): void {
    for (const write of writesIn(exchange.request))
      this.#byKey.set(`${write.headers[KEY]}`.replaceAll('"', ''), this.world.history.operationIn(write))
  }

  sent({ name, record }: Operation, { tab, request }: Exchange, tried: string | undefined): void {
    const { world } = this
    if (tried) return
    world.count('checked: write that names no try')
    if (this.#knowsGateway(tab) && world.backend.gateway?.isAlwaysListed(record.method, request.target))
      this.#fail(`${name} names no try, though the gateway lists its route`)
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
    if (this.#forwarded.has(name)) this.#fail(`${name} was forwarded twice`)
    this.#forwarded.add(name)
    return operation
  }

  /** A 409 may come from the app's own keys, about a copy that still runs. */
  appAnswered(operation: Operation, { status, headers }: Reply): void {
    this.world.log?.(`app answers ${operation.name} with ${status}`)
    const isRefusal = status >= 400 && status < 500 && status !== 409
    const isSuccess = status < 207 && headers['content-type'] !== 'text/html'
    if (!isRefusal && !isSuccess) this.appLeftDoubt(operation)
  }

  appLeftDoubt(operation: Operation): void {
    operation.isDoubtedAtApp = true
  }

  /** A gateway died between a try's "begun" and its result. */
  cutOff(key: string): void {
    this.appLeftDoubt(this.#byKey.get(key) as Operation)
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

  reviewed(operation: Operation, { reason }: Review, tab: Tab): void {
    const { guarantee, isDoubtedAtApp, name } = operation
    if (reason !== 'outcome_unknown' || guarantee !== 'gateway' || !this.#knowsGateway(tab)) return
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
    const operation = this.#byKey.get(cancel.key.replaceAll('"', ''))
    return operation ? [{ operation, tried: cancel.try }] : []
  }

  #knowsGateway(tab: Tab): boolean {
    return !tab.isOld && !this.#untold.has(tab)
  }

  #fail(message: string): void {
    this.world.fail('tries', message)
  }
}
