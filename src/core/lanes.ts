import type { Attempt, Counts, Hold, Lane, LaneState, Meta } from './records.js'

/** The `dueAt` of a held lane that only an event can let go. */
export const NEVER = Number.MAX_SAFE_INTEGER

export function emptyLane(entityId: string): Lane {
  return { entityId, size: 0, last: '', state: 'ready', dueAt: 0, notBefore: 0, turn: '', attempts: {} }
}

export function attemptOf(lane: Lane, operationId: string): Attempt {
  lane.attempts[operationId] ??= { retryCount: 0 }
  return lane.attempts[operationId]
}

/** A lane's share of the totals. */
export function countsOf({ size, state, attempts }: Lane): Counts {
  const all = Object.values(attempts)
  return {
    queued: size,
    sending: all.filter((attempt) => attempt.inFlight).length,
    reviews: all.filter((attempt) => attempt.review).length,
    stuck: all.filter(isStuck).length,
    blockedLanes: +(size > 0 && state === 'blocked'),
  }
}

export function holdOf({ size, state }: Lane): Hold | undefined {
  return size && !['ready', 'sending', 'review', 'blocked'].includes(state) ? (state as Hold) : undefined
}

/** Offers the lane to the runner again. That is always safe: the runner parks a lane that cannot go. */
export function reopen(lane: Lane, dueAt = 0): void {
  lane.state = Object.values(lane.attempts).some((attempt) => attempt.inFlight) ? 'sending' : 'ready'
  lane.dueAt = Math.max(dueAt === NEVER ? 0 : dueAt, lane.notBefore)
  for (const attempt of Object.values(lane.attempts)) attempt.lacksCreator &&= undefined
}

export function park(lane: Lane, state: LaneState, turn = lane.turn): void {
  Object.assign(lane, { state, turn, dueAt: 0 })
}

/** Unlike parking, it keeps the lane's place among those that are due. */
export function hold(lane: Lane, reason: Hold, dueAt = lane.dueAt): void {
  Object.assign(lane, { state: reason, dueAt })
}

/** One lane that is turned away may be alone in that, so another gets to try. Two stop them all. */
export function isSignedOut(held: Meta['held']): boolean {
  return (held['sign-in'] ?? 0) > 1
}

export function wasTurnedAway({ attempts }: Lane): boolean {
  return Object.values(attempts).some(({ lapse }) => lapse)
}

export function isStuck(attempt: Attempt | undefined): boolean {
  return !!(attempt?.stuck || attempt?.lacksCreator) && !attempt.review
}
