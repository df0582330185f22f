import type { Outbox } from './api.js'
import type { Notifier } from './events/notifier.js'
import type { createFetch } from './fetch/fetch.js'
import type { ReadingParts } from './guard/reading.js'
import type { Ports } from './ports.js'
import type { Runner } from './runner/runner.js'
import type { Streams } from './runner/sending/streams.js'
import type { Settings } from './settings.js'
import type { Views } from './views/views.js'

export type Parts = ReadingParts &
  Parameters<typeof createFetch>[0] & {
    instanceId: string
    ports: Ports
    notifier: Notifier
    runner: Runner
    streams: Streams
    views: Views
  }

/** The `encryption` option, as the outbox sees it. */
export interface PortWrapper {
  wrap(ports: Ports, settings: Settings, notifier: Notifier, closing: AbortSignal): Ports
}

/** What each outbox is made of, for `extension.ts` alone. */
export const partsOf = new WeakMap<Outbox, Parts>()
