import type { Operation as Listed } from '../../../src/core/types.js'
import type { Tab } from '../world/tab.js'
import type { World } from '../world/world.js'
import type { Account, Operation } from './facts.js'
import { isKnownSafeToRepeat } from './keys.js'
import { canTellLapse } from './verdicts.js'

// The longest freeze, delay, time-out and backoff, one after the other.
const BOUND_MS = 90_000 + 100_000 + 30_000 + 60_000
const STUCK_AFTER_MS = 300_000
const LONGEST_GAP_MS = 900_000
/** A server that redirects every write keeps the pace slow, and each takes a few tries to reach its review. */
const MOST_REDIRECTS = 6

/** Those that wait behind one of `heads`, in its lane, for its id or for its commit. */
function behind({ operations }: Account, heads: Operation[]): Set<Operation> {
  const queued = operations.filter(({ receipt }) => !receipt)
  const latestOf = (id?: string): string | undefined => {
    const replacedBy = operations.find((operation) => operation.id === id)?.receipt?.replacedBy
    return replacedBy ? latestOf(replacedBy) : id
  }
  const waiting = new Set<Operation>()
  const visited = new Set(heads)
  // The loop also visits what it adds.
  for (const { id, record, position } of visited) {
    for (const other of queued) {
      const { entityId, uses, dependsOn } = other.record
      const isInLane = entityId === record.entityId && other.position > position
      if (
        isInLane ||
        uses?.includes(record.creates as string) ||
        (dependsOn && latestOf(dependsOn[0]) === id)
      ) {
        waiting.add(other)
        visited.add(other)
      }
    }
  }
  return waiting
}

/** The unsettled operations that no review holds back: those with an obstacle before them, and the free ones. */
function unsettledIn(world: World, account: Account): { obstructed: Operation[]; free: Operation[] } {
  const queued = account.operations.filter(({ receipt }) => !receipt)
  const heads = queued.filter((operation) => operation.review || world.obstacle.before(operation))
  const waiting = behind(account, heads)
  return {
    obstructed: heads.filter((operation) => !operation.review && !waiting.has(operation)),
    free: queued.filter((operation) => !waiting.has(operation) && !heads.includes(operation)),
  }
}

/** What the page fails to show of the obstacles before these operations, if anything. */
async function unshown(tab: Tab, obstructed: Operation[]): Promise<string | undefined> {
  const { world, outbox, device } = tab
  const listed = await outbox.list()
  checkStuck(tab, listed)
  const { status } = outbox
  const statuses = device.pages().map((page) => page.outbox.status)
  const needsSignIn = statuses.some((shown) => shown.needsSignIn)
  for (const operation of obstructed) {
    const obstacle = world.obstacle.before(operation)
    // Writes that fail alike take turns that are far apart, and the stuck ones show what the others wait behind.
    const alike = obstructed.filter((other) => world.obstacle.before(other) === obstacle).map(({ id }) => id)
    const isStuck = listed.some(({ operationId, stuck }) => stuck && alike.includes(operationId))
    const shows = {
      'no proof of the user': statuses.some(({ problem }) => problem) || (needsSignIn && !device.isSignedIn),
      'lapsed session':
        needsSignIn || (!canTellLapse(world, operation) && (isStuck || status.link === 'offline')),
      'unauthorised URL': needsSignIn || isStuck,
      'blocked URL': isStuck && operation.account.lastSender?.outbox.status.link !== 'offline',
      'failing URL': isStuck,
      'spoilt key': isStuck,
    }
    if (obstacle && !shows[obstacle]) return `${operation.name} meets a ${obstacle}, and is not shown so`
    if (isStuck && !(status.stuck > 0 && status.oldestAt))
      return `${operation.name} is stuck, but not counted`
  }
}

/** Nothing is called stuck before its time. */
function checkStuck({ world, device, name }: Tab, listed: Listed[]): void {
  for (const { operationId, stuck } of listed) {
    const { storedAt } = (world.history.operations.get(operationId) as Operation).write
      .operations[0] as Operation
    const ageMs = world.scheduler.now - storedAt
    if (stuck && ageMs < STUCK_AFTER_MS - 1000 && !device.jumps.length)
      world.fail('stalls', `${name} shows an operation as stuck that is ${ageMs} ms old`)
  }
}

/** Waits for the condition, but no longer than the bound. `meanwhile` is what the person does. */
export async function inBoundedTime(
  world: World,
  isDone: () => boolean,
  meanwhile: () => void,
): Promise<boolean> {
  const { scheduler } = world
  const deadline = scheduler.now + BOUND_MS
  for (let pauseMs = 250; !isDone(); pauseMs = Math.min(2 * pauseMs, 10_000)) {
    if (scheduler.now > deadline) return false
    meanwhile()
    await scheduler.sleep(pauseMs)
  }
  return true
}

/**
 * 8. With no more passing faults, every operation ends, rests at a review, or is shown with what keeps it.
 * An obstacle holds up only what waits behind it. Gives the operations that have one before them.
 */
export async function expectRest(tab: Tab, meanwhile: () => void): Promise<Operation[]> {
  const { world, account } = tab
  const { scheduler } = world
  let movedAt = scheduler.now
  let before = ''
  let boundMs = BOUND_MS
  let mayWaitForGap = false
  for (let pauseMs = 250; ; pauseMs = Math.min(2 * pauseMs, 20_000)) {
    const { obstructed, free } = unsettledIn(world, account)
    const waiting = [...obstructed, ...free]
    const names = `${waiting.map(({ name, redirects }) => `${name}:${Math.min(redirects, MOST_REDIRECTS)}`)}`
    if (!before && waiting.length) world.count('checked: progress')
    const waitedMs = scheduler.now - movedAt
    if (names !== before) {
      if (waitedMs > boundMs + pauseMs) world.excuse('progress: gap between unsafe writes')
      before = names
      movedAt = scheduler.now
    }
    if (obstructed.length) boundMs = BOUND_MS + STUCK_AFTER_MS
    mayWaitForGap ||= waiting.some((operation) => !isKnownSafeToRepeat(world, operation))
    const complaint = free.length
      ? `${free.map(({ name }) => name)} of ${account.name} never went`
      : obstructed.length && (await unshown(tab, obstructed))
    if (!complaint) {
      for (const operation of obstructed)
        world.count(`checked: shown with a ${world.obstacle.before(operation)}`)
      return obstructed
    }
    if (scheduler.now - movedAt > boundMs + (mayWaitForGap ? LONGEST_GAP_MS : 0)) {
      const check = obstructed.length ? 'stalls' : 'progress'
      world.fail(check, `${complaint}. ${tab.name} shows ${JSON.stringify(tab.outbox.status)}`)
      return []
    }
    meanwhile()
    await scheduler.sleep(pauseMs)
  }
}
