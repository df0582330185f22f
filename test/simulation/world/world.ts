import type { Exemption } from '../checks/exemptions.js'
import { History } from '../checks/history.js'
import { Backend } from '../servers/backend.js'
import { Agents } from './agents.js'
import { Device } from './device.js'
import { Network } from './network.js'
import { Obstacle } from './obstacle.js'
import { FrontProxy } from './proxy.js'
import { Random } from './random.js'
import { type Fault, type Scenario, scenarioOf } from './scenario.js'
import { Scheduler } from './scheduler.js'

export interface Violation {
  check: string
  message: string
}

export interface RunOptions {
  /** Gets a line for everything that happens. */
  trace?: (line: string) => void
  /** Counts what the run reached. */
  reached?: Record<string, number>
  /** Ignores all checks but this one. */
  check?: string
  /** Overrides what the seed picks. */
  scenario?: Partial<Scenario>
}

const shortened = (text: string) => text.replace(/x{100,}/g, 'xxx…')

export class World {
  readonly scheduler = new Scheduler()
  readonly random: Random
  readonly scenario: Scenario
  readonly history: History
  readonly backend: Backend
  readonly network: Network
  readonly proxy = new FrontProxy(this)
  readonly obstacle = new Obstacle(this)
  readonly devices: Device[]
  readonly agents?: Agents
  /** Call it as `log?.()`, so that a run with no trace builds no text. */
  readonly log?: (text: string) => void
  isHealed = false
  violation?: Violation
  readonly #options: RunOptions

  constructor(seed: number, options: RunOptions) {
    const { trace } = options
    this.#options = options
    this.log =
      trace && ((text) => trace(`${(this.scheduler.now / 1000).toFixed(3).padStart(8)} ${shortened(text)}`))
    this.random = new Random(seed)
    this.scenario = scenarioOf(seed, this.random, options.scenario)
    this.log?.(JSON.stringify(this.scenario))
    this.history = new History(this)
    if (this.scenario.agents) this.agents = new Agents(this)
    this.backend = new Backend(this)
    this.network = new Network(this)
    this.devices = Array.from(
      { length: this.scenario.devices },
      (_, at) => new Device(this, 'ABC'.charAt(at)),
    )
  }

  /** Decides whether a fault happens now. */
  strikes(fault: Fault, victim?: { name: string }): boolean {
    const rate = this.scenario.faults[fault]
    if (!rate || this.isHealed || !this.random.chance(rate)) return false
    this.count(`fault: ${fault}`)
    this.log?.(`${victim?.name ?? 'server'} FAULT ${fault}`)
    return true
  }

  count(name: string): void {
    const { reached } = this.#options
    if (reached) reached[name] = (reached[name] ?? 0) + 1
  }

  /** Notes that a check lets a broken rule pass. */
  excuse(exemption: Exemption): void {
    this.count(`exemption: ${exemption}`)
    this.log?.(`EXEMPTION ${exemption}`)
  }

  fail(check: string, message: string): void {
    if (this.violation || check !== (this.#options.check ?? check)) return
    this.violation = { check, message }
    this.log?.(`VIOLATION ${check}: ${message}`)
  }
}
