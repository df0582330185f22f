import { ignore } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { type Clock, MAX_TIMER_MS } from '../outbox/ports.js'
import { onProcess } from './process-events.js'

const TROUBLE_MS = 5000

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
  #troubleTimer?: NodeJS.Timeout

  watch(outbox: Outbox): void {
    this.#outbox = outbox
    outbox.subscribe(() => {
      for (const timer of this.#timers.keys()) this.#weigh(timer)
      this.#watchTrouble(outbox)
    })
    // These may wait for another process, with no timer of their own.
    const { settled, fetch, cancel } = outbox
    outbox.cancel = (...given) => this.#await(cancel(...given))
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

  /** Retries keep the process, which would seem to hang with no page to show `status`. */
  #watchTrouble(outbox: Outbox): void {
    const { problem, needsSignIn } = outbox.status
    if (problem || needsSignIn) {
      this.#troubleTimer ??= setTimeout(() => this.#warn(outbox, 'It keeps trying'), TROUBLE_MS).unref()
    } else {
      clearTimeout(this.#troubleTimer)
      this.#troubleTimer = undefined
    }
  }

  #beforeExit(outbox: Outbox): void {
    if (this.#awaited) this.#hold ??= setInterval(ignore, MAX_TIMER_MS)
    const isHeld = this.#awaited > 0
    this.#warn(
      outbox,
      isHeld ? 'A call waits, so the process stays' : 'The next run goes on with what is stored',
    )
  }

  #warn(outbox: Outbox, outcome: string): void {
    const warning = warningOf(outbox, outcome)
    if (warning && warning !== this.#lastWarning) process.emitWarning(warning, 'HoldpostWarning')
    this.#lastWarning = warning
  }
}

function warningOf(outbox: Outbox, outcome: string): string | undefined {
  const { settings, closing } = extensionOf(outbox)
  if (closing.aborted) return
  const { ready, pending, sending, needsReview, paused, needsSignIn, problem } = outbox.status
  const subject = `The outbox '${settings.name}'`
  if (!ready) return problem && `${subject} could not open. ${problem}`
  const unsent = pending + sending + needsReview
  if (!unsent) return problem && `${subject} needs attention. ${problem}`
  const reasons = [
    needsReview && `${needsReview} in review`,
    paused && 'it is paused',
    needsSignIn && 'it needs a sign-in',
    problem,
  ].filter(Boolean)
  const writes = `${unsent} unsent ${unsent === 1 ? 'write' : 'writes'}`
  return `${subject} holds ${writes} (${reasons.join('; ') || 'see waitingFor in outbox.list()'}). ${outcome}`
}
