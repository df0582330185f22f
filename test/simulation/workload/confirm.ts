import type { SentOperation } from '../../../src/outbox/options.js'
import type { Operation } from '../checks/facts.js'
import type { World } from '../world/world.js'

/** An app's `confirm` hook that never lies: it says no only when no request is under way. */
export function confirmHook(world: World, { operationId, method }: SentOperation): boolean | undefined {
  const operation = world.history.operations.get(operationId) as Operation
  // A bare yes would leave a create without its id, and a chain without its revision.
  if (operation.effects.length) return method === 'POST' && !operation.record.creates ? true : undefined
  if (world.network.underWay) return
  world.count('confirmed as not sent')
  operation.doubts.clear()
  return false
}
