import { createHash, randomUUID } from 'node:crypto'
import { readReply } from '../../browser/transport.js'
import type { Outbox } from '../../outbox/api.js'
import { withEveryDialect } from '../../outbox/extension.js'
import type { OutboxOptions } from '../../outbox/options.js'
import { openOutbox } from '../../outbox/outbox.js'
import { ManualClock } from './clock.js'
import { MemoryDatabase, openMemoryStore } from './store.js'
import { MemoryTabs } from './tabs.js'

interface MemoryDeviceOptions {
  /** Answers every request, probes included. Throwing loses the reply. */
  server(request: Request): Response | Promise<Response>
  /** What relative URLs resolve against. */
  baseUrl?: string
  /** Where the clock starts. */
  now?: number
}

export interface MemoryDevice {
  readonly clock: ManualClock
  /** Opens the real outbox, as a tab would. Opening it again after `close()` is a reload. */
  createOutbox(options: OutboxOptions): Outbox
  setOnline(online: boolean): void
  /** Empties every database, as a browser that clears the site's data does. */
  clearStorage(): void
}

/** A device for unit tests: storage in memory, a manual clock, and a function for a server. */
export function createMemoryDevice({
  server,
  baseUrl = 'http://localhost/',
  now,
}: MemoryDeviceOptions): MemoryDevice {
  const clock = new ManualClock(now)
  const tabs = new MemoryTabs()
  const databases = new Map<string, MemoryDatabase>()
  const send = async (request: Request): Promise<Response> => {
    if (!tabs.online) throw new TypeError('The device is offline')
    return server(request)
  }
  return {
    clock,
    setOnline: (online) => tabs.setOnline(online),
    clearStorage() {
      for (const database of databases.values()) database.clear()
    },
    createOutbox: (options) =>
      withEveryDialect(
        openOutbox(options, {
          baseUrl,
          clock,
          host: tabs.hostFor(options?.name),
          openStore(name, onLost) {
            const database = databases.get(name) ?? new MemoryDatabase()
            databases.set(name, database)
            return openMemoryStore(database, onLost)
          },
          hasStore: async (name) => !!databases.get(name)?.tables.size,
          transport: async ({ url, method, headers, body, redirect, streams }, signal) =>
            readReply(await send(new Request(url, { method, headers, body, redirect, signal })), streams),
          passThrough: send,
          // No jitter: each wait is its full length.
          random: () => 1 - Number.EPSILON,
          uuid: randomUUID,
          hash: async (bytes) => createHash('sha256').update(bytes).digest('hex'),
        }),
      ),
  }
}
