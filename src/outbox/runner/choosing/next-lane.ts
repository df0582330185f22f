import { isSignedOut, isStuck, NEVER, wasTurnedAway } from '../../../core/lanes.js'
import { paceHolding } from '../../../core/pace.js'
import { type AddedCapabilities, isCapableOf } from '../../../core/readiness.js'
import type { Hold, Lane, LaneState, OperationRecord } from '../../../core/records.js'
import type { Transaction } from '../../store/transaction.js'

// A lapse marks only the requests that were in flight.
const MAX_TURNED_AWAY = 50

export interface Turn {
  uploadSlots: number
  /** The URLs and origins with a request in flight. */
  busy: Set<string>
  isProbing: boolean
  /** A write that is no upload is in flight. */
  isSending?: boolean
  /** Such a write has left lately, and what depends on it may be about to follow. */
  holdsUploads?: boolean
  capabilities: AddedCapabilities
}

/** From when a hold's lanes may go. `Infinity` where an event ends it, and no time. */
function liftsAt(tx: Transaction, hold: Hold, turn: Turn): number {
  const [kind, scope = ''] = hold.split(' ')
  if (kind === 'paced' || kind === 'unsafe')
    return paceHolding(tx.meta.paces, scope, kind === 'unsafe', tx.time.now, turn.busy)?.until ?? 0
  const isLifted =
    kind === 'upload'
      ? turn.uploadSlots > 0 && !turn.holdsUploads
      : // A lane that was turned away would else leave its hold to wait for the probe, and so let the others go.
        kind === 'probe' || kind === 'sign-in'
        ? !turn.isProbing
        : isCapableOf(hold, turn.capabilities)
  return isLifted ? 0 : Infinity
}

/** The lane whose turn it is; or else the store time at which one may be due. */
export async function nextLane(tx: Transaction, turn: Turn): Promise<Lane | number> {
  tx.lanes.save()
  const { held } = tx.meta
  // A turn for what is not safe to repeat comes seldom, and must not be lost to the others. Uploads go last.
  const rankOf = (state: string): number => +(state === 'upload') - +state.startsWith('unsafe')
  const waiting = [...Object.keys(held), 'ready'].sort((a, b) => rankOf(a) - rankOf(b))
  const states = (isSignedOut(held) ? ['sign-in'] : waiting) as LaneState[]
  let wakeAt = Infinity
  // A lane that was turned away goes last and alone, so that the others show first whether the session lives.
  let turnedAway: Lane | undefined
  for (const state of states) {
    const liftAt = state === 'ready' ? 0 : liftsAt(tx, state as Hold, turn)
    let lanes = liftAt ? [] : await tx.lanes.inState(state, 1)
    if (lanes.some(wasTurnedAway)) lanes = await tx.lanes.inState(state, MAX_TURNED_AWAY)
    wakeAt = Math.min(wakeAt, liftAt || Infinity)
    for (const lane of lanes) {
      if (lane.dueAt > tx.time.now) wakeAt = Math.min(wakeAt, lane.dueAt)
      // A stuck write shows nothing of the session, and at a slow pace would take every turn.
      else if (!wasTurnedAway(lane)) return (Object.values(lane.attempts).some(isStuck) && turnedAway) || lane
      else if (!turn.isSending && lane.dueAt < (turnedAway?.dueAt ?? Infinity)) turnedAway = lane
    }
  }
  return turnedAway ?? (wakeAt < NEVER ? wakeAt : Infinity)
}

/** The lane's first operation; or, while that is in review, a later one that is being cancelled. */
export async function nextOperation(tx: Transaction, lane: Lane): Promise<OperationRecord | undefined> {
  const [head] = await tx.operations.ofLane(lane.entityId, 1)
  if (!head || !lane.attempts[head.operationId]?.review) return head
  const cancelled = cancelIn(lane)
  return cancelled ? tx.operations.get(cancelled) : head
}

export function cancelIn({ attempts }: Lane): string | undefined {
  return Object.keys(attempts).find(
    (operationId) => attempts[operationId]?.cancel && !attempts[operationId].review,
  )
}
