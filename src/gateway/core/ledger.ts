import type { GatewaySettings } from './ports.js'
import { type KeyId, type KeyRecord, nameOf, type Step } from './store.js'

/** How soon a change by another process is noticed. */
const POLL_MS = 200
const RETRY_MS = 1000

/** The store, with ways to wait for it. */
export class Ledger {
  readonly #settings: GatewaySettings
  readonly #watchers = new Map<string, Set<() => void>>()
  readonly #work = new Set<Promise<unknown>>()

  constructor(settings: GatewaySettings) {
    this.#settings = settings
  }

  async update(steps: Step[], options?: { isLazy: boolean }): Promise<void> {
    const changed: KeyId[] = []
    const noting = steps.map(
      (step): Step => ({
        ...step,
        decide: (state) => {
          const change = step.decide(state)
          if (!change) return undefined
          change.record.touchedAt = Math.floor(this.#settings.now())
          changed.push(step.id)
          return change
        },
      }),
    )
    await this.#settings.store.update(noting, options)
    for (const id of changed) for (const wake of this.#watchers.get(nameOf(id)) ?? []) wake()
  }

  async read(id: KeyId): Promise<KeyRecord | undefined> {
    let found: KeyRecord | undefined
    const decide: Step['decide'] = ({ record }) => {
      found = record
      return undefined
    }
    await this.update([{ id, decide }])
    return found
  }

  /** Takes the step until the store has it. Other processes wait for it as long as this one lives. */
  insist(step: Step): Promise<void> {
    const { onEvent, setTimer } = this.#settings
    const repeat = async (): Promise<void> => {
      for (;;) {
        try {
          return await this.update([step])
        } catch (error) {
          onEvent({ type: 'warning', message: 'The database failed. The gateway keeps trying.', error })
          await new Promise<void>((resolve) => setTimer(resolve, RETRY_MS))
        }
      }
    }
    return this.track(repeat())
  }

  /** Resolves when the key may have changed. */
  nextChange(id: KeyId): Promise<void> {
    const name = nameOf(id)
    const watchers = this.#watchers.get(name) ?? new Set()
    return new Promise((resolve) => {
      const wake = (): void => {
        stop()
        watchers.delete(wake)
        if (watchers.size === 0) this.#watchers.delete(name)
        resolve()
      }
      const stop = this.#settings.setTimer(wake, POLL_MS)
      this.#watchers.set(name, watchers.add(wake))
    })
  }

  /** Notes work that must end before the store is closed. */
  track<Result>(work: Promise<Result>): Promise<Result> {
    const forget = () => this.#work.delete(work)
    this.#work.add(work)
    work.then(forget, forget)
    return work
  }

  async idle(): Promise<void> {
    while (this.#work.size > 0) await Promise.allSettled(this.#work)
  }
}
