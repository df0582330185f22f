import type { Chains } from './chains.js'
import type { Database } from './database.js'
import type { Guard } from './guard.js'
import type { Notifier } from './notifier.js'
import type { Ports } from './ports.js'
import type { Queue } from './queue.js'
import type { Session } from './session.js'
import type { Settings } from './settings.js'

/** The parts that one open outbox is wired from. */
export interface Context {
  instanceId: string
  settings: Settings
  ports: Ports
  database: Database
  chains: Chains
  queue: Queue
  notifier: Notifier
  session: Session
  guard: Guard
  /** Operations whose `outbox.fetch` call still waits, each with the response headers that only it may have. */
  awaitedByCaller: Map<string, { headers?: Record<string, string> }>
}
