import type { ReceiptRecord } from '../../../src/core/records.js'
import type { Review } from '../../../src/core/types.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Operation } from './facts.js'
import { isKeyHonoured } from './keys.js'

/** 4. What was reported as cancelled, conflicting or rejected takes no effect, before the report or after. */
export class RefusalsCheck implements Check {
  readonly #reports = new Map<Operation, string>()

  constructor(readonly world: World) {}

  reviewed(operation: Operation, { reason, inDoubt }: Review): void {
    if (reason === 'rejected' || (reason === 'conflict' && !inDoubt)) this.reported(operation, reason)
  }

  settled(operation: Operation, { outcome }: ReceiptRecord): void {
    if (outcome !== 'committed' && !operation.isAbandoned) this.reported(operation, outcome)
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
    const { world } = this
    const { effects, name } = operation
    const report = this.#reports.get(operation)
    if (!report || !effects.length) return
    const isKeyed = isKeyHonoured(world, operation)
    if (!isKeyed && operation.guarantee !== 'gateway' && effects.every(({ request }) => request.isRepeat))
      world.excuse('refusals: copy made on the way')
    else if (operation.wentAsAnother && !isKeyed) world.excuse('once: key of another user')
    else world.fail('refusals', `${name} was reported as ${report}, but took effect`)
  }
}
