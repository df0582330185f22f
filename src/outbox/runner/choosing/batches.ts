import { wasTurnedAway } from '../../../core/lanes.js'
import type { Lane, LaneState } from '../../../core/records.js'
import type { Transaction } from '../../store/transaction.js'
import type { Outgoing } from '../flights.js'
import { type Preparer, prepare } from './prepare.js'

const MAX_BATCH_BYTES = 2 ** 19
// The first batch takes no further lane once it has this many: it leaves sooner, and gets through a
// link that is too slow or too brief for the full ones behind it.
const FIRST_BATCH_OPERATIONS = 50
// Settling costs a few requests for each lane, and must stay a short task.
const MAX_BATCH_LANES = 100
// What an entry adds to its body: its URL, headers and punctuation.
const ENTRY_BYTES = 400

export interface BatchRoom {
  /** Where the lanes are taken from. */
  state: LaneState
  size: number
  isFirst: boolean
  busy: ReadonlySet<string>
}

/** The leading operations of the lanes that are due, as far as each lane's may join a batch. */
export async function gatherBatch(
  tx: Transaction,
  preparer: Preparer,
  batch: BatchRoom,
): Promise<Outgoing[]> {
  const limits = preparer.routes.manifest?.limits
  let room = Math.min(batch.size, limits?.operations ?? 0)
  const reads: Promise<Outgoing[]>[] = []
  const wanted = batch.isFirst ? Math.min(room, FIRST_BATCH_OPERATIONS) : room
  const spare = room - wanted
  for (const lane of await tx.lanes.inState(batch.state, Math.min(wanted, MAX_BATCH_LANES))) {
    if (room <= spare || lane.dueAt > tx.time.now) break
    if (wasTurnedAway(lane)) continue
    // The rest of a lane that is split waits a round trip, so a short one goes whole in the next batch.
    if (reads.length && lane.size > room && lane.size <= batch.size / 2) break
    reads.push(batchableRun(tx, preparer, lane, Math.min(room, lane.size), batch.busy))
    room -= lane.size
  }
  let bytesLeft = Math.min(MAX_BATCH_BYTES, (limits?.bytes ?? 0) / 2)
  return (await Promise.all(reads)).flat().filter(({ operation }) => {
    bytesLeft -= operation.size + ENTRY_BYTES
    return bytesLeft >= 0
  })
}

async function batchableRun(
  tx: Transaction,
  preparer: Preparer,
  lane: Lane,
  limit: number,
  busy: ReadonlySet<string>,
): Promise<Outgoing[]> {
  const run: Outgoing[] = []
  const ahead = new Set<string>()
  for (const operation of await tx.operations.ofLane(lane.entityId, limit)) {
    const next = await prepare(tx, preparer, lane, operation, busy, ahead)
    if (!('batchable' in next && next.batchable && operation.payload)) break
    run.push(next)
    // A gateway goes on in a lane by status and ETag alone, which is not how these judge an answer.
    if (next.try && (operation.dialect || preparer.settings.classify || preparer.settings.revisionOf)) break
    ahead.add(operation.operationId)
  }
  return run
}
