import { browserPorts } from '../browser/ports.js'
import type { Outbox, OutboxOptions } from '../index.js'
import { insideOf } from '../outbox/inside.js'
import { openOutbox } from '../outbox/outbox.js'
import type { Store } from '../outbox/ports.js'
import { openUserStore, readActiveUser } from '../outbox/session.js'
import { settingsFrom } from '../outbox/settings.js'
import { whileSending } from './drain.js'
import type { LastingEvent } from './events.js'

/** A worker's outboxes, one for each user. They send only while an event keeps the worker alive. */
export class Outboxes {
  readonly #options: OutboxOptions
  readonly #users: Store
  readonly #open = new Map<string | undefined, { outbox: Outbox; events: number }>()

  constructor(options: OutboxOptions) {
    const ports = browserPorts(options.name)
    // A mistake shows now, and not at the first request.
    settingsFrom(options, ports)
    this.#options = options
    this.#users = openUserStore(ports, options.name)
  }

  /** Runs `work` with the active user's outbox, or with none after a sign-out that destroyed it. */
  async during<Result>(
    event: LastingEvent,
    work: (outbox: Outbox | undefined) => Promise<Result>,
  ): Promise<Result> {
    const user = await readActiveUser(this.#users)
    if (user === '') return work(undefined)
    const entry = this.#open.get(user) ?? {
      outbox: openOutbox({ ...this.#options, user }, browserPorts(this.#options.name), 'follower'),
      events: 0,
    }
    this.#open.set(user, entry)
    const { runner } = insideOf(entry.outbox)
    entry.events++
    runner.dormant = false
    runner.wake()
    try {
      return await work(entry.outbox)
    } finally {
      const end = (): void => {
        runner.dormant = --entry.events === 0
      }
      event.waitUntil(whileSending(entry.outbox).then(end))
    }
  }
}
