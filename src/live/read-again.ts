import { backoffMs } from '../core/backoff.js'
import { ignore } from '../core/errors.js'
import { REPLICA_LAG_MS } from '../core/snapshots.js'
import type { Status } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { oneAtATime } from './live.js'
import type { Subject } from './subject.js'

// The receipts of a drain share their reads.
const RECEIPT_DELAY_MS = 100
// An idle outbox does not probe, so this is also how long `status.link` may lag behind a recovery.
const MAX_RETRY_GAP_MS = 20_000

/** Decides when a live read goes to the server. `read` is told if only `more` called for it, and says whether it succeeded. */
export function readAgain(
  outbox: Outbox,
  read: (addsPage: boolean) => Promise<boolean>,
): { now(): Promise<void>; more(): Promise<void>; start(subject: Subject): () => void } {
  const { ports, settings, closing } = extensionOf(outbox)
  let subject: Subject | undefined
  /** Those that were open when the last read began. What they bring about may be missing from it. */
  let streams: Promise<string[]> | undefined
  let isReading = false
  let hasReconnected = false
  let failures = 0
  let needsAll = false
  let timer: { delayMs: number; stop(): void } | undefined

  function stopTimer(): void {
    timer?.stop()
    timer = undefined
  }

  function readIn(delayMs: number): void {
    if (!subject || closing.aborted || (timer && timer.delayMs <= delayMs)) return
    stopTimer()
    timer = { delayMs, stop: ports.clock.after(delayMs, () => void now(), true) }
  }

  function now(): Promise<void> {
    needsAll = true
    return more()
  }

  const more = oneAtATime(async () => {
    if (!subject) return
    const addsPage = !needsAll && !failures
    needsAll = false
    if (!addsPage) stopTimer()
    const lagEnds = subject.lagLeftMs().then(
      (leftMs) => leftMs && ports.clock.now() + leftMs,
      () => 0,
    )
    streams = subject.openStreams().catch(() => [])
    isReading = true
    hasReconnected = false
    failures = (await read(addsPage)) ? 0 : failures + 1
    isReading = false
    if (!failures) {
      // A replica may have answered, so it reads once more when that must have caught up.
      const endsAt = await lagEnds
      if (endsAt) readIn(Math.min(REPLICA_LAG_MS, Math.max(0, endsAt - ports.clock.now())))
      return
    }
    const backoff = { ...settings.backoff, maxMs: Math.min(settings.backoff.maxMs, MAX_RETRY_GAP_MS) }
    readIn(hasReconnected ? RECEIPT_DELAY_MS : backoffMs(failures, backoff, ports.random()))
  })

  async function readIfStreamEnded(): Promise<void> {
    const before = await streams
    if (!before?.length) return
    const open = await subject?.openStreams()
    if (before.some((id) => !open?.includes(id))) readIn(0)
  }

  function start(watched: Subject): () => void {
    subject = watched
    let before = outbox.status
    const unsubscribe = outbox.subscribe((change) => {
      if (watched.isSettledBy(change)) readIn(RECEIPT_DELAY_MS)
      else if (!change.draftsOnly && watched.isChangedBy(change)) readIfStreamEnded().catch(ignore)
      if (isBack(before, change.status)) {
        // The read under way may be what found the link, and then needs no second.
        if (isReading) hasReconnected = true
        else void now()
      }
      before = change.status
    })
    const page = globalThis.document as Document | undefined
    const onVisibility = (): void => void (page?.hidden || closing.aborted || now())
    page?.addEventListener('visibilitychange', onVisibility)
    closing.addEventListener('abort', stopTimer)
    void now()
    return () => {
      subject = undefined
      unsubscribe()
      page?.removeEventListener('visibilitychange', onVisibility)
      closing.removeEventListener('abort', stopTimer)
      stopTimer()
    }
  }

  return { now, more, start }
}

/** The browser's `online` event only makes the link `unknown`, and a read has to find out. */
function isBack(before: Status, after: Status): boolean {
  return (before.link === 'offline' && after.link !== 'offline') || (before.needsSignIn && !after.needsSignIn)
}
