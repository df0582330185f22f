import type { World } from '../world/world.js'
import type { Account, Operation } from './facts.js'

// The longest freeze, delay, time-out and backoff, one after the other.
const BOUND_MS = 90_000 + 100_000 + 30_000 + 60_000

/** Operations that are unsettled, though no review holds them back. */
function stuckIn({ operations }: Account): Operation[] {
  const queued = operations.filter(({ receipt }) => !receipt).sort((a, b) => a.position - b.position)
  const held: Operation[] = []
  return queued.filter((operation) => {
    const { review, record, write } = operation
    const isBehind = (other: Operation) =>
      other.record.entityId === record.entityId ||
      other.write === write.parent ||
      record.uses?.includes(other.record.creates as string) ||
      (write.parent?.operations[0]?.receipt?.replacedBy &&
        other.record.entityId === write.parent.operations[0].record.entityId)
    if (!review && !held.some(isBehind)) return true
    held.push(operation)
    return false
  })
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
