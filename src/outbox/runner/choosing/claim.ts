import { attemptOf, hold, park } from '../../../core/lanes.js'
import { isPaced, scopesOf } from '../../../core/pace.js'
import type { Lane, OperationRecord } from '../../../core/records.js'
import { heldBack } from '../../../core/reviews.js'
import { closesCycle } from '../../ledger/dependencies.js'
import { endAbandonedStreams, isReservedForAsker } from '../../ledger/streams.js'
import { parkInReview } from '../../queue/shown-reviews.js'
import type { Transaction } from '../../store/transaction.js'
import { noteFailure, noteHanging, noteRetry, noteRetryAfter, type Pacer } from '../failures.js'
import type { Flight, Outgoing } from '../flights.js'
import { holdForSignIn, noteLapse, releaseSignInHold } from '../lapses.js'
import { endLease, holdLease, leaseIdOf, RENEW_MS } from '../lease.js'
import { gatherBatch } from './batches.js'
import { cancelIn, nextLane, nextOperation, type Turn } from './next-lane.js'
import { type Preparer, prepare, type Readiness } from './prepare.js'

// From these sizes a text or a file is an upload. Uploads and streams leave one slot to everything else.
const TEXT_UPLOAD_BYTES = 2 ** 18
const FILE_UPLOAD_BYTES = 2 ** 14
// A write that hangs keeps uploads waiting for no longer than this.
const RIGHT_OF_WAY_MS = 10_000
// Bounds one transaction when many lanes turn out unable to go.
const MAX_LANES_LOOKED_AT = 50

export type Claimant = Preparer & Pacer & { instanceId: string }

/** What the runner can take on. */
export interface Capacity {
  /** Its flights, for which it needs the lease. */
  flights: Flight[]
  slots: number
  uploadSlots: number
  batchSize: number
  /** Outboxes that have surely ended. */
  gone: Set<string>
}

export interface Plan {
  flights: Flight[]
  /** The URL of a write that needs a probe first. */
  probe?: string
  /** The origins that queued writes go to. */
  origins: string[]
  /** When to look again, in store time. */
  wakeAt?: number
  /** Another outbox that has the lease or has paused. */
  waitsFor?: string
  isLeased?: boolean
  /** There may be more to take at once. */
  more?: boolean
}

/** Marks what may go now as sent, under the lease, which an idle sender never holds. */
export async function claim(tx: Transaction, claimant: Claimant, capacity: Capacity): Promise<Plan> {
  const { meta } = tx
  const { instanceId } = claimant
  const plan: Plan = { flights: [], origins: Object.keys(meta.origins) }
  meta.pausedBy = meta.pausedBy.filter((owner) => !capacity.gone.has(owner))
  const { lease } = meta
  if (lease && lease.owner !== instanceId) {
    if (lease.expiresAt > tx.time.now && !capacity.gone.has(lease.owner)) {
      return { ...plan, waitsFor: lease.owner, isLeased: true, wakeAt: lease.expiresAt }
    }
    await endLease(tx)
  }
  tx.lanes.save()
  // Attempts in flight that this runner knows nothing of come from a write that failed.
  if (!capacity.flights.length && meta.counts.sending) await endLease(tx)
  for (const flight of capacity.flights) await noteHanging(tx, flight)
  if (meta.streams) await endAbandonedStreams(tx)
  if (!meta.pausedBy.length) await fill(tx, claimant, capacity, plan)
  else if (!meta.pausedBy.includes(instanceId)) plan.waitsFor = meta.pausedBy[0]
  tx.lanes.save()
  // The end of a hold comes for all tabs at once, so one probes for them all.
  const isAsking = Object.keys(meta.held).length && (plan.probe || (meta.lease && claimant.guard.probing))
  if (meta.counts.sending || isAsking) holdLease(tx, instanceId)
  else await endLease(tx)
  tx.news.runnable = false
  return plan
}

async function fill(tx: Transaction, claimant: Claimant, capacity: Capacity, plan: Plan): Promise<void> {
  if (capacity.flights.some(({ isForbidden }) => isForbidden)) return
  const { counts } = tx.meta
  // The streams of all tabs count, since they share the browser's connections.
  const streams = Object.keys(tx.meta.streams ?? {}).length
  if (streams && counts.queued) plan.wakeAt = tx.time.now + RENEW_MS
  const turn: Turn = {
    uploadSlots: capacity.uploadSlots - streams,
    busy: new Set(),
    isProbing: !!claimant.guard.probing,
    capabilities: claimant.settings.capabilities,
  }
  const occupy = ({ items, isUpload, claimedAt }: Flight): void => {
    turn.isSending ||= !isUpload
    turn.holdsUploads ||= !isUpload && tx.time.now - claimedAt < RIGHT_OF_WAY_MS
    if (Object.keys(tx.meta.paces).length)
      for (const scope of items.flatMap(({ url }) => scopesOf(url))) turn.busy.add(scope)
  }
  capacity.flights.forEach(occupy)
  for (let looked = 0; plan.flights.length + streams < capacity.slots; looked++) {
    tx.lanes.save()
    if (counts.queued === counts.sending) return
    plan.more = looked === MAX_LANES_LOOKED_AT
    if (plan.more) return
    const lane = await nextLane(tx, turn)
    if (typeof lane === 'number') {
      plan.wakeAt = Math.min(lane, plan.wakeAt ?? lane)
      return
    }
    const operation = await nextOperation(tx, lane)
    if (!operation) {
      // Its records are gone, as only damage to the database can cause.
      Object.assign(lane, { size: 0, attempts: {} })
      tx.lanes.changed(lane)
      continue
    }
    const next = await prepare(tx, claimant, lane, operation, turn.busy)
    if ('probe' in next && !turn.isProbing) {
      plan.probe = next.probe
      return
    }
    tx.lanes.changed(lane)
    const isUpload = operation.stream || isLargeBody(operation)
    if (!('purpose' in next)) await setAside(tx, claimant, lane, operation.operationId, next)
    // An upload first steps aside for the lanes that are ready, so that a form does not wait behind its photos.
    else if (isUpload && (turn.uploadSlots <= 0 || (!operation.stream && lane.state === 'ready')))
      hold(lane, 'upload')
    else if (isReservedForAsker(tx, lane, operation, claimant.instanceId, capacity)) {
      // Nothing more is taken, so that the lease comes free for the asker.
      Object.assign(plan, { waitsFor: operation.askedBy, isLeased: true, wakeAt: tx.time.now + RENEW_MS })
      return
    } else {
      const { state } = lane
      const isBacklog =
        next.batchable && operation.payload && capacity.batchSize > 1 && counts.queued - counts.sending > 1
      const room = { state, size: capacity.batchSize, isFirst: !capacity.flights.length, busy: turn.busy }
      const batch = isBacklog ? await gatherBatch(tx, claimant, room) : []
      const flight = await depart(tx, claimant, batch.length ? batch : [next], isUpload)
      plan.flights.push(flight)
      occupy(flight)
      if (isUpload) turn.uploadSlots--
      // The probe that let this lane go speaks for the others that were turned away.
      if (state === 'sign-in') await releaseSignInHold(tx)
      // A batch leaves at once, and travels while the next is gathered.
      plan.more = batch.length > 1
      if (plan.more) return
    }
  }
}

function isLargeBody({ file, size, format }: OperationRecord): boolean {
  const isFile = file || format === 'bytes' || format === 'multipart'
  return (file?.size ?? size) >= (isFile ? FILE_UPLOAD_BYTES : TEXT_UPLOAD_BYTES)
}

/** Puts a lane whose next operation cannot go where it waits for the reason to end. */
async function setAside(
  tx: Transaction,
  pacer: Pacer,
  lane: Lane,
  operationId: string,
  next: Exclude<Readiness, Outgoing>,
): Promise<void> {
  if ('probe' in next) hold(lane, 'probe')
  else if ('until' in next) tx.lanes.reopen(lane, next.until)
  else if ('hold' in next) hold(lane, next.hold)
  else if ('finding' in next) {
    const { finding, url } = next
    if (finding.shows === 'down') {
      const waitMs = noteRetry(tx, pacer, lane, operationId, { error: finding.error })
      noteFailure(tx, pacer, { url, operationId, tookUnsafeTurn: false })
      if (finding.retryAfterMs) noteRetryAfter(tx, url, finding.retryAfterMs)
      tx.lanes.reopen(lane, tx.time.now + waitMs)
    } else {
      const lapse = { answer: finding.shows }
      const retry = {
        error: 'The server asks for a sign-in.',
        ...noteLapse(tx, lane, operationId, url, lapse),
      }
      holdForSignIn(tx, lane, lapse, noteRetry(tx, pacer, lane, operationId, retry))
    }
  } else if ('awaits' in next && !(await closesCycle(tx, operationId, lane, next.awaits))) {
    if (!next.awaits.operationId) attemptOf(lane, operationId).lacksCreator = true
    park(lane, 'blocked', next.awaits.key)
  } else {
    const attempt = attemptOf(lane, operationId)
    attempt.review = 'review' in next ? next.review : heldBack(attempt, 'cycle')
    // A cancel further down the lane may still be waiting.
    if (!cancelIn(lane)) await parkInReview(tx, lane)
  }
}

async function depart(
  tx: Transaction,
  claimant: Claimant,
  items: Outgoing[],
  isUpload: boolean,
): Promise<Flight> {
  const { meta } = tx
  const { now } = tx.time
  holdLease(tx, claimant.instanceId)
  for (const { operation, attempt, guarantee, purpose, try: sent } of items) {
    const lane = await tx.lanes.get(operation.entityId)
    attempt.first ??= {
      sendNumber: ++meta.sends,
      at: now,
      clockShift: meta.clockShift,
      editedAt: operation.editedAt,
    }
    attempt.inFlight = true
    if (purpose === 'send') attempt.guarantee = guarantee
    if (sent) attempt.try = sent
    lane.attempts[operation.operationId] = attempt
    park(lane, 'sending')
    tx.lanes.changed(lane)
  }
  return {
    items,
    isUpload,
    isPaced: isPaced(meta.paces, (items[0] as Outgoing).url),
    leaseId: leaseIdOf(tx),
    clientId: meta.clientId,
    claimedAt: now,
    claimedAtWall: tx.time.wall,
  }
}
