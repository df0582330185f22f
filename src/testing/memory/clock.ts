import { setImmediate } from 'node:timers/promises'
import type { Clock } from '../../outbox/ports.js'

// Enough turns of the event loop for a handler to read a request and answer it.
const TURNS = 10

/** A clock that moves only when a test moves it. */
export class ManualClock implements Clock {
  #now: number
  readonly #timers = new Set<{ at: number; callback: () => void }>()

  constructor(now = Date.now()) {
    this.#now = now
  }

  now(): number {
    return this.#now
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer = { at: this.#now + Math.max(0, delayMs), callback }
    this.#timers.add(timer)
    return () => this.#timers.delete(timer)
  }

  /** Lets time pass, running each timer, and what follows from it, in turn. */
  async advance(durationMs: number): Promise<void> {
    const end = this.#now + durationMs
    for (;;) {
      for (let turn = 0; turn < TURNS; turn++) await setImmediate()
      const [timer] = [...this.#timers].sort((a, b) => a.at - b.at)
      if (!timer || timer.at > end) break
      this.#timers.delete(timer)
      this.#now = timer.at
      timer.callback()
    }
    this.#now = end
  }
}
