import type { World } from '../world/world.js'
import type { Account, Operation } from './facts.js'

// The longest freeze, delay, time-out and backoff, one after the other.
const BOUND_MS = 90_000 + 100_000 + 30_000 + 60_000

/** Operations that are unsettled, though no review holds them back. */
function stuckIn({ operations }: Account): Operation[] {
  const queued = operations.filter(({ receipt }) => !receipt)
  const held = new Set(queued.filter(({ review }) => review))
  const heirOf = (id?: string): string | undefined => {
    const replacedBy = operations.find((operation) => operation.id === id)?.receipt?.replacedBy
    return replacedBy ? heirOf(replacedBy) : id
  }
  // The loop also visits what it adds.
  for (const { id, record, position } of held) {
    for (const other of queued) {
      const { entityId, uses, dependsOn } = other.record
      const isBehind = entityId === record.entityId && other.position > position
      if (isBehind || uses?.includes(record.creates as string) || (dependsOn && heirOf(dependsOn[0]) === id))
        held.add(other)
    }
  }
  return queued.filter((operation) => !held.has(operation))
}

/** Waits for the condition, but no longer than the bound. `meanwhile` is what the person does. */
export async function inBoundedTime(
  world: World,
  isDone: () => boolean,
  meanwhile?: () => void,
): Promise<boolean> {
  const { scheduler } = world
  const deadline = scheduler.now + BOUND_MS
  for (let pauseMs = 250; !isDone(); pauseMs = Math.min(2 * pauseMs, 10_000)) {
    if (scheduler.now > deadline) return false
    meanwhile?.()
    await scheduler.sleep(pauseMs)
  }
  return true
}

/** 8. With no more faults, every lane drains or rests at a review. */
export async function expectRest(world: World, account: Account, meanwhile: () => void): Promise<void> {
  if (stuckIn(account).length) world.count('checked: progress')
  if (await inBoundedTime(world, () => !stuckIn(account).length, meanwhile)) return
  world.fail('progress', `${stuckIn(account).map(({ name }) => name)} of ${account.name} never went`)
}
