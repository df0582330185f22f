import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { type Clock, MAX_TIMER_MS } from '../outbox/ports.js'
import { onProcess } from './process-events.js'

/**
 * Decides when an outbox lets its process end. Whatever can go on by itself has a request or a timer, and those
 * keep the process. Once Node has nothing left to run, unsent writes need a person, and a warning says so.
 */
export class Lifetime {
  readonly clock: Clock = { now: () => Date.now(), after: (...given) => this.#after(...given) }
  /** Each running timer, and whether it is of use only to unsent writes. */
  readonly #timers = new Map<NodeJS.Timeout, boolean>()
  #outbox?: Outbox
  #awaited = 0
  #hold?: NodeJS.Timeout
  #lastWarning?: string

  watch(outbox: Outbox): void {
    this.#outbox = outbox
    outbox.subscribe(() => {
      for (const timer of this.#timers.keys()) this.#weigh(timer)
    })
    // These two may wait for another process, with no timer of their own.
    const { settled, fetch } = outbox
    outbox.settled = (...given) => this.#await(settled(...given))
    outbox.fetch = (...given) => this.#await(fetch(...given))
    const stop = onProcess('beforeExit', () => this.#beforeExit(outbox))
    extensionOf(outbox).closing.addEventListener('abort', stop)
  }

  #after(delayMs: number, callback: () => void, isBackground = false): () => void {
    const stop = (): void => {
      clearTimeout(timer)
      this.#timers.delete(timer)
    }
    const fire = (): void => {
      stop()
      callback()
    }
    // Node warns of a delay below zero.
    const timer = setTimeout(fire, Math.max(0, Math.min(delayMs, MAX_TIMER_MS)))
    this.#timers.set(timer, isBackground)
    this.#weigh(timer)
    return stop
  }

  #weigh(timer: NodeJS.Timeout): void {
    const { ready, pending, sending, problem } = this.#outbox?.status ?? {}
    // A database that has never opened is tried again and again, which must not keep a script from ending.
    const keeps = this.#timers.get(timer) ? pending || sending : ready || !problem
    if (keeps) timer.ref()
    else timer.unref()
  }

  async #await<Result>(call: Promise<Result>): Promise<Result> {
    this.#awaited++
    try {
      return await call
    } finally {
      if (!--this.#awaited) {
        clearInterval(this.#hold)
        this.#hold = undefined
      }
    }
  }

  #beforeExit(outbox: Outbox): void {
    if (this.#awaited) this.#hold ??= setInterval(() => {}, MAX_TIMER_MS)
    const warning = warningOf(outbox, this.#awaited > 0)
    if (warning && warning !== this.#lastWarning) process.emitWarning(warning, 'HoldpostWarning')
    this.#lastWarning = warning
  }
}

function warningOf(outbox: Outbox, isAwaited: boolean): string | undefined {
  const { ready, pending, sending, needsReview, paused, needsSignIn, problem } = outbox.status
  const subject = `The outbox '${extensionOf(outbox).settings.name}'`
  if (!ready) return problem && `${subject} could not open. ${problem}`
  const unsent = pending + sending + needsReview
  if (!unsent) return
  const reasons = [
    needsReview && `${needsReview} in review`,
    paused && 'it is paused',
    needsSignIn && 'it needs a sign-in',
    problem,
  ].filter(Boolean)
  const writes = `${unsent} unsent ${unsent === 1 ? 'write' : 'writes'}`
  const why = reasons.join('; ') || 'see waitingFor in outbox.list()'
  const outcome = isAwaited
    ? 'A call waits for that, so the process stays'
    : 'Nothing is lost: the next run goes on'
  return `${subject} cannot go on with ${writes} (${why}). ${outcome}`
}
