import type { World } from '../world/world.js'
import type { Check, Effect, Operation } from './facts.js'
import { isKeyHonoured } from './keys.js'

/** 2. Nothing takes effect twice where keys are honoured. Elsewhere no unsafe request in doubt is repeated. */
export class OnceCheck implements Check {
  constructor(readonly world: World) {}

  tookEffect({ operation }: Effect): void {
    if (!isKeyHonoured(this.world, operation) || operation.isAbandoned) return
    this.world.count('checked: effect under a key')
    // A person who sends it again after `outcome_unknown` has accepted that it may happen twice.
    const counted = operation.write.operations.filter(
      (own) => isKeyHonoured(this.world, own) && !own.isAbandoned,
    )
    if (counted.flatMap(({ effects }) => effects).length > 1) {
      this.world.fail('once', `${operation.name} took effect twice`)
    }
  }

  sent(operation: Operation): void {
    const { record, doubts, name } = operation
    if (!doubts.size || operation.wentAsAnother || record.method === 'PUT' || record.method === 'DELETE')
      return
    this.world.count('checked: unsafe request repeated')
    if (!isKeyHonoured(this.world, operation) && !this.#isWindowHidden(operation)) {
      this.world.fail('once', `${name} was repeated while in doubt, with no key to protect it`)
    }
  }

  /** A clock that steps back while no tab looks hides that much time from any client. */
  #isWindowHidden({ guarantee, account, firstSentAt = 0 }: Operation): boolean {
    const { scheduler, scenario } = this.world
    const steps = account.device.jumps.filter(({ at, byMs }) => at >= firstSentAt && byMs < 0)
    const hiddenMs = steps.reduce((sum, { byMs }) => sum - byMs, 0)
    return guarantee === 'key' && scheduler.now - firstSentAt - hiddenMs <= scenario.retentionMs
  }
}
