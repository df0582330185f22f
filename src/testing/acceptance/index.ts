import type { FaultProxy } from '../proxy/index.js'
import type { AppDriver } from './driver.js'
import { Observer } from './observer.js'

export type { AppDriver }

interface AcceptanceOptions {
  /** Stands between the page and its server, with `only` set so that the page loads while offline. */
  proxy: FaultProxy
  app: AppDriver
  /** How long each step may take. A minute by default. */
  timeoutMs?: number
}

/**
 * Takes one operation through submit, reload, reconnect, resubmit and cancel in your app, then cancels
 * a second one in time. Rejects at the first step where the queue, the receipts, the screen and the
 * server do not agree. The server must honour `Idempotency-Key`.
 */
export async function runAcceptance(options: AcceptanceOptions): Promise<{ operationId: string }> {
  const { proxy, app, timeoutMs = 60_000 } = options
  const observer = await Observer.start(app, timeoutMs)
  try {
    proxy.set({ offline: true })
    const operationId = await observer.save('submit', 'Saved offline')
    await observer.expectQueued('submit', operationId, { effects: 0 })

    await app.reload()
    await observer.expectQueued('reload', operationId, { effects: 0 })

    // The server commits, but the page cannot know, so it must not say that it did.
    proxy.set({ loseReplies: true })
    await observer.expectQueued('reconnect', operationId, { effects: 1 })

    proxy.set({ repeatRequests: true })
    await observer.expectSettled('resubmit', operationId, 'committed')

    proxy.heal()
    await observer.cancel('late cancel', operationId, 'too_late')
    await observer.expectSettled('late cancel', operationId, 'committed')

    // Paused, because only an operation that was never sent can be cancelled on every kind of server.
    await app.callOutbox('pause')
    const secondId = await observer.save('cancel', 'Cancelled in time')
    await observer.expectQueued('cancel', secondId, { effects: 1 })
    await observer.cancel('cancel', secondId, 'cancelled')
    await app.callOutbox('resume')
    await app.callOutbox('flush')
    await observer.expectSettled('cancel', secondId, 'cancelled')
    return { operationId }
  } finally {
    proxy.heal()
  }
}
