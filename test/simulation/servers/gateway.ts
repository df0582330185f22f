import type { Reply } from '../../../src/core/types.js'
import { Gateway } from '../../../src/gateway/core/gateway.js'
import { storeIdAt } from '../../../src/gateway/core/headers.js'
import { DEFAULT_LIMITS } from '../../../src/gateway/core/ports.js'
import type { GatewayStore } from '../../../src/gateway/core/store.js'
import { findRoute, type WrappedRoute } from '../../../src/protocol/endpoint.js'
import { TRY } from '../../../src/protocol/tries.js'
import { asBuffer } from '../../../src/server/core/answer.js'
import { MemoryGatewayDatabase, type MemoryGatewayStore, spoolInMemory } from '../../gateway/memory-store.js'
import { TriesCheck } from '../checks/tries.js'
import { EPOCH_MS } from '../world/device.js'
import { bare } from '../world/proxy.js'
import type { GatewayScenario } from '../world/scenario.js'
import type { World } from '../world/world.js'
import { ROUTES } from './app.js'
import { ENDPOINT, PROBE, type ServerRequest } from './http.js'
import { JOB_ROUTE } from './jobs.js'
import { Upstream } from './upstream.js'

const LONGEST_RESTART_MS = 40_000
const never = () => new Promise<never>(() => {})

interface Process {
  core: Gateway
  store: MemoryGatewayStore
  isAlive: boolean
  /** Ends each open request as the proxy does when its connection breaks. */
  breakers: Set<() => void>
}

/** The real gateway's logic, in one or two processes that share a database and can die at any step. */
export class GatewayServer {
  readonly upstream: Upstream
  readonly check: TriesCheck
  readonly #world: World
  readonly #scenario: GatewayScenario
  readonly #allRoutes: WrappedRoute[]
  readonly #processes = new Set<Process>()
  #routes: WrappedRoute[]
  #alwaysListed: WrappedRoute[]
  #stores = 1
  #database = new MemoryGatewayDatabase('store1')

  constructor(world: World, scenario: GatewayScenario) {
    const { agents, forgetsRoute, batches } = world.scenario
    this.#world = world
    this.#scenario = scenario
    this.check = new TriesCheck(world)
    world.history.add(this.check)
    this.upstream = new Upstream(world, this.check)
    this.#allRoutes = (agents ? [...ROUTES, JOB_ROUTE] : ROUTES)
      .filter((pattern) => !(forgetsRoute && pattern.endsWith('/events')))
      .map((pattern) => pattern.split(' ') as [string, string])
      .map(([method, path]) => ({ method, path, batch: batches, lastWriteWins: false }))
    this.#routes = this.#alwaysListed = this.#allRoutes
    for (let count = 0; count < scenario.processes; count++) this.#start()
  }

  takes({ target, headers }: ServerRequest): boolean {
    return TRY in headers || target.startsWith(ENDPOINT)
  }

  /** Whether a request that only passes through would reach the app. */
  letsPass(): boolean {
    return this.#processes.size > 0 && this.upstream.isUp
  }

  isAlwaysListed(method: string, target: string): boolean {
    return !!findRoute(this.#alwaysListed, method, target)
  }

  serve(request: ServerRequest): Promise<Reply> {
    const process = this.#world.random.pick([...this.#processes])
    if (!process) return Promise.resolve(bare(502))
    if (this.#stores > 1) this.check.reachedStore(request, storeIdAt('app.test', process.store.id))
    const { method, target, body } = request
    const headers = { ...request.headers, host: 'app.test', ...this.upstream.tag(request) }
    return new Promise((resolve) => {
      const breakOff = () => resolve(bare(502))
      process.breakers.add(breakOff)
      void process.core.serve({ method, target, headers, body: [Buffer.from(body ?? '')] }).then((answer) => {
        process.breakers.delete(breakOff)
        resolve({ status: answer.status, headers: answer.headers, body: asBuffer(answer.body).toString() })
      })
    })
  }

  mayBefall(): void {
    const world = this.#world
    const { random } = world
    const process = random.pick([...this.#processes])
    if (process && world.strikes('gateway crashes')) this.#crash(process)
    if (world.strikes('app goes down')) this.upstream.goDown()
    if (world.strikes('routes change')) {
      this.#crashAll()
      this.#routes = this.#allRoutes.filter(() => random.chance(0.6))
      this.#alwaysListed = this.#alwaysListed.filter((route) => this.#routes.includes(route))
    }
    if (world.strikes('store replaced')) {
      this.#crashAll()
      this.#database = new MemoryGatewayDatabase(`store${++this.#stores}`)
    }
  }

  #start(): void {
    const world = this.#world
    const { scheduler } = world
    const isMoved = world.scenario.redirects === 'moved'
    const store = this.#database.open()
    const process = { store, isAlive: true, breakers: new Set() } as Process
    const whileAlive = <Result>(work: Promise<Result>) =>
      work.finally(() => (process.isAlive ? undefined : never()))
    process.core = new Gateway({
      store: this.#withFaults(process),
      app: {
        send: (request, signal) => {
          if (!process.isAlive) return never()
          const sending = this.upstream.send(request, signal)
          if (request.method !== 'GET' && world.strikes('gateway crashes as it forwards'))
            this.#crash(process)
          return whileAlive(sending)
        },
        isUp: async () => this.upstream.isUp,
      },
      spool: spoolInMemory,
      now: () => EPOCH_MS + scheduler.now,
      setTimer: (callback, delayMs) => scheduler.after(delayMs, () => process.isAlive && callback()),
      onEvent: (event) => {
        if (event.type === 'pruned') this.check.pruned()
        if (event.type === 'warning') world.log?.(`gateway warns: ${event.message} ${event.error ?? ''}`)
        else if (!('status' in event)) world.count(`gateway: ${event.type}`)
        else world.count(`gateway: ${event.problem ?? event.result}${event.batched ? ' in a batch' : ''}`)
      },
      // A 308 is followed only to a route that is listed too.
      routes: this.#routes.flatMap((route) =>
        isMoved ? [route, { ...route, path: `${route.path}/` }] : route,
      ),
      endpoint: ENDPOINT,
      userUrl: this.#scenario.hasUsers ? PROBE : undefined,
      retentionMs: this.#scenario.retentionMs,
      limits: DEFAULT_LIMITS,
    })
    this.#processes.add(process)
  }

  #withFaults(process: Process): GatewayStore {
    const world = this.#world
    const { scheduler, random } = world
    const { store } = process
    const meetFaults = async (): Promise<void> => {
      if (process.isAlive && world.strikes('gateway crashes at a commit')) this.#crash(process)
      if (!process.isAlive) await never()
      if (world.strikes("gateway's store fails")) throw new Error('The database is locked')
    }
    return {
      ...store,
      async update(steps) {
        const isSlow = world.strikes("gateway's store is slow")
        await scheduler.sleep(isSlow ? random.duration(100, 15_000) : random.between(0, 3))
        await meetFaults()
        await store.update(steps)
        await meetFaults()
      },
    }
  }

  #crashAll(): void {
    for (const process of this.#processes) this.#crash(process)
  }

  #crash(process: Process): void {
    const { scheduler, random, log } = this.#world
    log?.(`gateway ${process.store.process} ends`)
    process.isAlive = false
    this.#processes.delete(process)
    void process.store.close()
    for (const { key, tries } of this.#database.records()) {
      const wasCut = tries.some(({ parts, runner }) => !parts && runner?.process === process.store.process)
      if (wasCut) this.check.cutOff(key)
    }
    for (const breakOff of process.breakers) breakOff()
    scheduler.after(random.duration(100, LONGEST_RESTART_MS), () => this.#start())
  }
}
