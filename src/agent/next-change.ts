import { closedError } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'

/** Resolves when the entity changes, the link may be back, the time is up, the signal fires or the outbox closes. */
export async function nextChange(
  outbox: Outbox,
  entityId: string,
  maxMs: number,
  signal?: AbortSignal,
): Promise<void> {
  const { ports, closing } = extensionOf(outbox)
  const waiting = new AbortController()
  const wasOffline = outbox.status.link === 'offline'
  await new Promise<unknown>((resolve) => {
    const stops = [
      ports.clock.after(maxMs, () => resolve(true)),
      outbox.subscribe(({ status, entityIds }) => {
        if (entityIds?.includes(entityId) !== false || (wasOffline && status.link !== 'offline'))
          resolve(true)
      }),
    ]
    for (const stop of stops) waiting.signal.addEventListener('abort', stop)
    for (const end of [closing, signal]) end?.addEventListener('abort', resolve, { signal: waiting.signal })
    if (signal?.aborted) resolve(true)
  })
  waiting.abort()
  if (closing.aborted) throw closedError()
}
