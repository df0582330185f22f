import type { Operation } from '../checks/facts.js'
import { ORIGIN } from '../servers/http.js'
import type { World } from './world.js'

export type ObstacleKind = 'blocked URL' | 'failing URL' | 'unauthorised URL' | 'lapsed session'

/** A fault that outlasts the others, so that the outbox has to show it, and to get the rest past it. */
export class Obstacle {
  isRemoved = false
  readonly #world: World
  /** For a fault of one URL: that of an early write. */
  #target?: string

  constructor(world: World) {
    this.#world = world
  }

  stored({ record, account: { device } }: Operation): void {
    const { scenario, random } = this.#world
    if (!scenario.obstacle || this.#target || this.#world.isHealed) return
    if (record.url.includes('local-') || random.chance(0.4)) return
    this.#target = record.url.slice(ORIGIN.length)
    this.#world.count(`obstacle: ${scenario.obstacle}`)
    this.#world.log?.(`OBSTACLE ${scenario.obstacle} ${this.#target}`)
    if (scenario.obstacle === 'lapsed session') device.lapse('for good')
  }

  isAt(kind: ObstacleKind, target: string): boolean {
    return target === this.#target && !this.isRemoved && kind === this.#world.scenario.obstacle
  }

  /** What lastingly keeps this operation from its answer, if anything does. */
  before(operation: Operation): ObstacleKind | 'no proof of the user' | 'spoilt key' | undefined {
    const { scenario, backend } = this.#world
    const { account, record, guarantee } = operation
    if (scenario.signIn === 'cookie' && (guarantee === 'key' || guarantee === 'plain') && !this.isRemoved)
      return 'no proof of the user'
    if (!account.device.isSignedIn) return 'lapsed session'
    const isHit = !this.isRemoved && record.url === ORIGIN + this.#target
    if (isHit && scenario.obstacle !== 'lapsed session') return scenario.obstacle
    if (operation.lastKey && backend.keys.isSpoilt(account.user, operation.lastKey)) return 'spoilt key'
  }
}
