import { HoldpostError, ignore } from '../../core/errors.js'
import { isSignedOut } from '../../core/lanes.js'
import type { Reply } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import type { Change } from '../api.js'
import type { Post } from '../events/messages.js'
import type { Notifier } from '../events/notifier.js'
import type { Guard } from '../guard/guard.js'
import type { Ports, TransportReply } from '../ports.js'
import { type Caller, type Callers, endWithCaller } from '../runner/callers.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import { withStoredStream } from './responses.js'

export interface WaitParts {
  settings: Settings
  ports: Pick<Ports, 'clock'>
  database: Database
  notifier: Notifier
  guard: Pick<Guard, 'waiting' | 'ready' | 'heardAt' | 'ping'>
  callers: Callers
  post: Post
}

interface WaitingCall {
  operationId: string
  url: string
  signal: AbortSignal
  /** The call stays open while its write is queued. */
  waitsToTheEnd: boolean
}

// A silent server is asked for a sign of life after this part of `fetchWaitMs`.
const PING_AFTER = 1 / 3

/** What the store shows of a call: its reply, or whether one may come soon. `operationId` follows replacements. */
type Look = ({ reply: Reply } | { is: 'moving' | 'held' | 'over' }) & { operationId: string }

async function look(tx: Transaction, operationId: string): Promise<Look> {
  const operation = await tx.operations.get(operationId)
  if (!operation) {
    const receipt = await tx.receipts.get(operationId)
    if (receipt?.replacedBy) return look(tx, receipt.replacedBy)
    const reply =
      receipt?.response ??
      (receipt?.outcome === 'committed' ? { status: 204, headers: {}, body: '' } : undefined)
    return reply ? { reply, operationId } : { is: 'over', operationId }
  }
  const lane = await tx.lanes.get(operation.entityId)
  const attempt = lane.attempts[operationId]
  const reply = attempt && (await endWithCaller(tx, operation, attempt))?.response
  if (reply) return { reply, operationId }
  const isMoving = ['ready', 'sending', 'upload', 'probe'].includes(lane.state) && lane.dueAt <= tx.time.now
  return { is: isMoving && !isSignedOut(tx.meta.held) ? 'moving' : 'held', operationId }
}

/** Calls back once the origin has been silent for `fetchWaitMs`, though it was asked. Gives a way to stop. */
function watchForSilence(
  { settings, ports, guard, post }: WaitParts,
  { url, operationId }: WaitingCall,
  onSilence: () => void,
): () => void {
  const { fetchWaitMs } = settings
  let heardAt = guard.heardAt(url)
  let silentSteps = 0
  const step = (): void => {
    silentSteps = guard.heardAt(url) === heardAt ? silentSteps + 1 : 0
    heardAt = guard.heardAt(url)
    if (silentSteps * PING_AFTER >= 1 || !fetchWaitMs) onSilence()
    else {
      post({ awaited: operationId })
      if (silentSteps) void guard.ping(originOf(url))
      stop = ports.clock.after(fetchWaitMs * PING_AFTER, step)
    }
  }
  let stop = ports.clock.after(fetchWaitMs * PING_AFTER, step)
  return () => stop()
}

/** Waits for the server's reply. Gives nothing once the write counts as queued. */
export async function waitForReply(parts: WaitParts, call: WaitingCall): Promise<TransportReply | undefined> {
  const { database, notifier, guard, callers } = parts
  const { signal, waitsToTheEnd } = call
  const caller: Caller = callers.get(call.operationId) ?? { isLive: true }
  let { operationId } = call
  let notice: () => void = ignore
  let streamed: TransportReply | undefined
  caller.onStream = (reply) => {
    streamed = reply
    notice()
  }
  const stopWatching = watchForSilence(parts, call, () => {
    caller.isLive = false
    notice()
  })
  // Many callers may wait in one lane, so each looks only at news that can concern it.
  const onChange = ({ status, receipts, entityIds }: Change): void => {
    const isOwn = receipts.some((receipt) => receipt.operationId === operationId)
    const mayBeHeld = !status.sending || !receipts.length
    if (isOwn || !entityIds || (caller.isLive ? mayBeHeld : status.needsReview)) notice()
  }
  const onEnd = (): void => notice()
  const stops = [
    stopWatching,
    notifier.subscribe(onChange),
    notifier.closed.listen(onEnd),
    // A probe that fails on a link which is known to be down changes no status.
    guard.ready.listen(() => caller.isLive && guard.waiting && notice()),
  ]
  signal.addEventListener('abort', onEnd)

  try {
    while (!streamed) {
      const { link, paused } = notifier.status
      if (paused || notifier.isOtherUser || (link === 'offline' && guard.waiting)) caller.isLive = false
      const isLast = signal.aborted || (!caller.isLive && !waitsToTheEnd)
      // An answer that is stored after the last look finds no caller, and stays in review.
      if (isLast) callers.delete(operationId)
      const news = new Promise<void>((resolve) => {
        notice = resolve
      })
      const found = await database
        .write((tx) => look(tx, operationId))
        .catch((error: HoldpostError) => {
          // The write is stored, so a caller that was told of a failure would make it twice.
          if (waitsToTheEnd && error.code === 'closed') throw error
        })
      if (streamed) break
      if (found && 'reply' in found) {
        const isHanded = caller.reply?.status === found.reply.status && !found.reply.stream
        return isHanded ? caller.reply : withStoredStream(parts, found.operationId, found.reply)
      }
      if (found?.is === 'over' && waitsToTheEnd)
        throw new HoldpostError(
          'not_delivered',
          'The write ended without an answer: it was cancelled or discarded',
        )
      if (isLast) return
      if (found && found.operationId !== operationId) {
        callers.delete(operationId)
        operationId = found.operationId
        callers.set(operationId, caller)
      }
      if (found?.is !== 'moving' && caller.isLive) {
        caller.isLive = false
        stopWatching()
      } else await news
    }
    return streamed
  } finally {
    callers.delete(operationId)
    for (const stop of stops) stop()
    signal.removeEventListener('abort', onEnd)
  }
}
