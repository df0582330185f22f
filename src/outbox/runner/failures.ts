import { attemptOf } from '../../core/lanes.js'
import { type Failure, pacesAfterFailure, pacesAfterRetryAfter, pacesHurried } from '../../core/pace.js'
import type { Lane } from '../../core/records.js'
import { afterRetry, type Retry, STUCK_AFTER_MS } from '../../core/retry.js'
import type { Ports } from '../ports.js'
import type { Settings } from '../settings.js'
import type { Transaction } from '../store/transaction.js'
import type { Flight } from './flights.js'

export interface Pacer {
  settings: Pick<Settings, 'backoff'>
  ports: Pick<Ports, 'random'>
}

/** Notes an attempt that settled nothing, and gives how long its lane waits. */
export function noteRetry(
  tx: Transaction,
  pacer: Pacer,
  lane: Lane,
  operationId: string,
  retry: Retry,
): number {
  const { attempt, waitMs } = afterRetry(attemptOf(lane, operationId), retry, {
    now: tx.time.now,
    liveSince: tx.meta.liveSince ?? 0,
    backoff: pacer.settings.backoff,
    random: pacer.ports.random(),
  })
  lane.attempts[operationId] = attempt
  return waitMs
}

export function noteFailure(tx: Transaction, { settings, ports }: Pacer, failure: Failure): void {
  tx.meta.paces = pacesAfterFailure(tx.meta.paces, failure, tx.time.now, settings.backoff, ports.random())
}

export function noteRetryAfter(tx: Transaction, url: string, delayMs: number): void {
  const { now } = tx.time
  tx.meta.paces = pacesAfterRetryAfter(tx.meta.paces, url, now + delayMs, now)
}

/** A `fetch` caller's request has no time-out while the server lives, so one that hangs has to be shown. */
export async function noteHanging(tx: Transaction, { items, claimedAt, isUpload }: Flight): Promise<void> {
  if (isUpload || tx.time.now - claimedAt < STUCK_AFTER_MS) return
  for (const { operation } of items) {
    const lane = await tx.lanes.get(operation.entityId)
    const attempt = lane.attempts[operation.operationId]
    if (!attempt?.inFlight || attempt.stuck) continue
    Object.assign(attempt, { stuck: true, lastError: 'No reply has come yet.' })
    tx.lanes.changed(lane)
  }
}

/** Failures on a link that was down say nothing of the server. */
export function noteRecovery({ meta, time }: Transaction): void {
  meta.paces = pacesHurried(meta.paces)
  if (meta.counts.queued) meta.liveSince = time.now
}

/** Ends every backoff and gap, but no wait that the server asked for. */
export async function endBackoff(tx: Transaction): Promise<void> {
  tx.meta.paces = pacesHurried(tx.meta.paces)
  for (const lane of await tx.lanes.inState('ready', undefined, tx.time.now))
    if (lane.dueAt > lane.notBefore) tx.lanes.reopen(lane, tx.time.now)
}
