import { hasKeys } from '../world/scenario.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Exchange, Operation } from './facts.js'
import { isKeyHonoured, isSafeToRepeat } from './keys.js'

/** 2. Nothing takes effect twice where keys are honoured. Elsewhere no unsafe request in doubt is repeated. */
export class OnceCheck implements Check {
  constructor(readonly world: World) {}

  tookEffect({ operation }: Effect): void {
    const { world } = this
    if (!isKeyHonoured(world, operation)) return
    world.count('checked: effect under a key')
    const keyed = operation.write.operations.filter((own) => isKeyHonoured(world, own))
    const effectsOf = (operations: Operation[]) => operations.flatMap(({ effects }) => effects).length
    if (effectsOf(keyed) < 2) return
    if (operation.effects.length < 2 && effectsOf(keyed.filter(({ isAbandoned }) => !isAbandoned)) < 2)
      world.excuse('once: given up in doubt')
    else world.fail('once', `${operation.name} took effect twice`)
  }

  sent(operation: Operation, _exchange: Exchange, tried: string | undefined): void {
    const { world } = this
    const { record, doubts, effects, name } = operation
    const ranAsOtherTry = effects.some(({ request }) => request.try !== tried && !request.isRepeat)
    if (!(doubts.size || ranAsOtherTry) || record.method === 'PUT' || record.method === 'DELETE') return
    world.count('checked: unsafe request repeated')
    if (isSafeToRepeat(world, operation)) return
    if (operation.wentAsAnother) world.excuse('once: key of another user')
    else if (this.#isWindowHidden(operation)) world.excuse('once: clock stepped back')
    else world.fail('once', `${name} was repeated while in doubt, with no key to protect it`)
  }

  #isWindowHidden({ account, firstSentAt = 0 }: Operation): boolean {
    const { scheduler, scenario } = this.world
    const steps = account.device.jumps.filter(({ at, byMs }) => at >= firstSentAt && byMs < 0)
    const hiddenMs = steps.reduce((sum, { byMs }) => sum - byMs, 0)
    return hasKeys(scenario) && scheduler.now - firstSentAt - hiddenMs <= scenario.retentionMs
  }
}
