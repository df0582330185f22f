import type { Outbox } from '../index.js'

// A sender that has just died, or a pause that ended with its tab, shows a moment after the start.
const SETTLING_MS = 1000
// Chromium ends a sync event after about three minutes.
const BUDGET_MS = 150_000
// A backoff longer than this is left to the browser's own next try.
const MAX_WAIT_MS = 10_000

/** Sends for as long as that gets anywhere, and tells whether nothing is left to send. */
export async function drain(outbox: Outbox): Promise<boolean> {
  const deadline = Date.now() + BUDGET_MS
  await outbox.flush()
  for (let wait = SETTLING_MS; Date.now() < deadline; wait = MAX_WAIT_MS) {
    if (!hasWork(outbox)) return true
    if (
      !(await progress(outbox, wait)) &&
      (wait === MAX_WAIT_MS || isHalted(outbox)) &&
      !outbox.status.sending
    )
      break
  }
  return !hasWork(outbox)
}

export async function whileSending(outbox: Outbox): Promise<void> {
  while (outbox.status.sending) await progress(outbox, SETTLING_MS)
}

function hasWork({ status }: Outbox): boolean {
  return status.pending + status.sending > 0
}

function isHalted({ status }: Outbox): boolean {
  return status.paused || status.needsSignIn || status.link === 'offline'
}

function progress(outbox: Outbox, withinMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (moved: boolean): void => {
      clearTimeout(timer)
      unsubscribe()
      resolve(moved)
    }
    const timer = setTimeout(end, withinMs, false)
    const unsubscribe = outbox.subscribe(({ receipts }) => (receipts.length || !hasWork(outbox)) && end(true))
  })
}
