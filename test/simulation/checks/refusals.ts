import type { ReceiptRecord } from '../../../src/core/records.js'
import type { Review } from '../../../src/core/types.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Operation } from './facts.js'
import { isKeyHonoured } from './keys.js'

/** 4. What was reported as cancelled, conflicting or rejected takes no effect, before the report or after. */
export class RefusalsCheck implements Check {
  readonly #reports = new Map<Operation, string>()

  constructor(readonly world: World) {}

  reviewed(operation: Operation, { reason }: Review): void {
    if (reason === 'conflict' || reason === 'rejected') this.reported(operation, reason)
  }

  settled(operation: Operation, { outcome, inDoubt }: ReceiptRecord): void {
    const isUnknown = outcome === 'replaced' ? operation.isAbandoned : inDoubt
    if (outcome !== 'committed' && !isUnknown) this.reported(operation, outcome)
  }

  reported(operation: Operation, report: string): void {
    this.world.count('checked: report of no effect')
    this.#reports.set(operation, report)
    this.#judge(operation)
  }

  tookEffect({ operation }: Effect): void {
    this.#judge(operation)
  }

  #judge(operation: Operation): void {
    const report = this.#reports.get(operation)
    if (report && operation.effects.length && isKeyHonoured(this.world, operation)) {
      this.world.fail('refusals', `${operation.name} was reported as ${report}, but took effect`)
    }
  }
}
