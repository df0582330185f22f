import { hasKeys } from '../world/scenario.js'
import type { World } from '../world/world.js'
import type { Operation } from './facts.js'

export function guaranteeOfApp({ backend }: World, method: string): 'key' | 'plain' {
  return backend.keys.honours(method) ? 'key' : 'plain'
}

/**
 * Whether the server honours this operation's key now. Past its window, a key server is a plain one. A gateway
 * is as good as a Holdpost server until the app itself leaves a doubt.
 */
export function isKeyHonoured(world: World, operation: Operation): boolean {
  const { scheduler, scenario } = world
  const { firstSentAt = scheduler.now, wentAsAnother, isDoubtedAtApp, record } = operation
  if (operation.guarantee === 'gateway' && !isDoubtedAtApp) return true
  const guarantee =
    operation.guarantee === 'gateway' ? guaranteeOfApp(world, record.method) : operation.guarantee
  if (guarantee !== 'key') return guarantee === 'holdpost'
  // Keys are scoped by user. A copy that went out as another is the user check's to judge.
  return !wentAsAnother && scheduler.now - firstSentAt <= scenario.retentionMs
}

/** Whether the client may send it again in doubt. It cannot know that a server honours keys on POST alone. */
export function isSafeToRepeat(world: World, operation: Operation): boolean {
  const { method } = operation.record
  if (method === 'PUT' || method === 'DELETE') return true
  if (hasKeys(world.scenario)) return isKeyHonoured(world, { ...operation, guarantee: 'key' })
  return operation.guarantee === 'holdpost'
}

/** Whether the client can know that too. With a clock that has jumped, it cannot tell how old a used key is. */
export function isKnownSafeToRepeat(world: World, operation: Operation): boolean {
  const { record, claimedAt, account } = operation
  const restsOnWindow = hasKeys(world.scenario) && !['PUT', 'DELETE'].includes(record.method)
  const isAgeUnknown = claimedAt !== undefined && account.device.jumps.length > 0
  return isSafeToRepeat(world, operation) && !(restsOnWindow && isAgeUnknown)
}
