import { RESULT } from '../../protocol/tries.js'
import type { Answer } from '../../server/core/answer.js'
import { within } from '../../server/core/deadline.js'
import { busy, problem } from '../../server/core/problems.js'
import type { Attempt, NamedTry } from './attempt.js'
import { forward, type Heard, isEventStream, noAnswer } from './forward.js'
import { storeIdAt } from './headers.js'
import type { Ledger } from './ledger.js'
import type { GatewayAnswer, GatewaySettings } from './ports.js'
import { FORGOTTEN, marked, outcomeUnknown, readResult, setResult } from './results.js'
import { recordFor, refusalOfKey, runningTry, type Standing, standingOf } from './standing.js'
import { findTry, type KeyId, type KeyRecord, type Step, type TryRecord } from './store.js'
import { followStream, isCut, storeStream } from './streams.js'

/** A try that this request had forwarded. Its answer may leave only through `Tries.keep`. */
export interface Forwarded extends Heard {
  attempt: Attempt
  /** Stores the result. It may be taken more than once. */
  step: Step
  /** What the step last found: the try as it now stands, and whether the result is this answer. */
  found?: { entry: TryRecord | undefined; isOwn: boolean }
  isCommitted?: boolean
}

export interface Cancelled {
  answer: Answer
  results: [number, Answer][]
}

/** Forwards each try once, and gives every copy that try's result. */
export class Tries {
  readonly #settings: GatewaySettings
  readonly #ledger: Ledger
  #runs = 0

  constructor(settings: GatewaySettings, ledger: Ledger) {
    this.#settings = settings
    this.#ledger = ledger
  }

  /**
   * Forwards the try, or says why not. An `earlier` result shares the commit of this try's "begun". If that
   * one turns out not to be its try's result, this try is left alone and nothing is given.
   */
  async take(attempt: Attempt, earlier?: Forwarded): Promise<GatewayAnswer | Forwarded | undefined> {
    const { store, now, limits } = this.#settings
    if (attempt.store !== storeIdAt(attempt.id.host, store.id)) return otherStore()
    const giveUpAt = now() + limits.waitMs
    for (;;) {
      const run = ++this.#runs
      const standing = await this.#begin(attempt, run, earlier)
      switch (standing?.is) {
        case undefined:
          return undefined
        case 'free':
          return this.#forward(attempt, run)
        case 'refused':
          return standing.answer
        case 'stored':
          return this.#answerCopy(attempt, standing.entry)
        case 'running':
          if (!(await this.#awaitTry(attempt.id, standing.entry, giveUpAt))) return keyRunning()
      }
    }
  }

  /** Gives the try's result once it is on disk. Never rejects. */
  async keep(forwarded: Forwarded): Promise<GatewayAnswer> {
    const settings = this.#settings
    const { attempt, answer, stream, step } = forwarded
    const stored = forwarded.isCommitted ? Promise.resolve() : this.#ledger.insist(step)
    if (stream) {
      const pump = () => storeStream(settings, this.#ledger, attempt.id, attempt.number, stream)
      void this.#ledger.track(stored.then(pump))
    }
    try {
      await within(settings, settings.limits.waitMs, 'The commit', stored)
      const { entry, isOwn } = forwarded.found ?? {}
      if (!entry) return outcomeUnknown(FORGOTTEN)
      if (!isOwn) return await this.replay(attempt.id, entry, false)
      const chunks = stream && followStream(settings, this.#ledger, attempt.id, attempt.number)
      return { ...marked(answer, 'first'), chunks }
    } catch {
      // `busy` would say that nothing was forwarded.
      return keyRunning()
    }
  }

  async replay(id: KeyId, entry: TryRecord, mayStream: boolean): Promise<GatewayAnswer> {
    const answer = await readResult(this.#settings.store, id, entry)
    const isStream = mayStream && entry.stream && RESULT in answer.headers
    return isStream
      ? { ...answer, chunks: followStream(this.#settings, this.#ledger, id, entry.number) }
      : answer
  }

  /** Closes the key, and waits for a try that runs. */
  async cancel(named: NamedTry): Promise<Cancelled> {
    const { store, now, limits } = this.#settings
    if (named.store !== storeIdAt(named.id.host, store.id)) return { answer: otherStore(), results: [] }
    const giveUpAt = now() + limits.waitMs
    const { id } = named
    for (;;) {
      const { record, refusal } = await this.#close(named)
      if (!record) return { answer: refusal as Answer, results: [] }
      const running = runningTry(record)
      if (running && (await this.#awaitTry(id, running, giveUpAt))) continue
      const results: Cancelled['results'] = []
      for (const entry of record.tries) {
        if (entry !== running) results.push([entry.number, await readResult(store, id, entry)])
      }
      // `cancelled` beside a try that still runs, or whose result has just expired, would hide that try.
      if (results.some(([, { headers }]) => !(RESULT in headers)))
        return { answer: outcomeUnknown(FORGOTTEN), results: [] }
      if (running) return { answer: keyRunning(), results }
      const standing = standingOf({ record, floor: -1 }, named)
      const own = results.find(([number]) => number === named.number)?.[1]
      return { answer: standing.is === 'refused' ? standing.answer : (own as Answer), results }
    }
  }

  /** Only an event stream is of use in part. A client takes any other cut for the link's, and would ask for ever. */
  async #answerCopy({ id, isBatched }: Attempt, entry: TryRecord): Promise<GatewayAnswer> {
    const answer = await this.replay(id, entry, !isBatched)
    if (isEventStream(answer.headers) || !(await isCut(this.#settings, entry))) return answer
    return marked(noAnswer("The app's answer broke off, or passed a limit."), 'replayed')
  }

  async #close(named: NamedTry): Promise<{ record?: KeyRecord; refusal?: Answer }> {
    const found: { record?: KeyRecord; refusal?: Answer } = {}
    const decide: Step['decide'] = (state) => {
      found.refusal = refusalOfKey(state, named)
      if (found.refusal) return undefined
      found.record = { ...recordFor(state, named), isClosed: true }
      return state.record?.isClosed ? undefined : { record: found.record }
    }
    await this.#ledger.update([{ id: named.id, clientId: named.send?.clientId, decide }])
    return found
  }

  /** Stores "begun" if the try is free. Its route may have left the list since the client read that. */
  async #begin(attempt: Attempt, run: number, earlier?: Forwarded): Promise<Standing | undefined> {
    const { store } = this.#settings
    const { id, number, fingerprint } = attempt
    let standing: Standing | undefined
    const decide: Step['decide'] = (state) => {
      if (earlier && !earlier.found?.isOwn) return undefined
      standing = standingOf(state, attempt)
      if (standing.is !== 'free') return undefined
      const known = recordFor(state, attempt)
      const entry: TryRecord = { number, fingerprint, parts: 0, runner: { process: store.process, run } }
      return { record: { ...known, highest: number, tries: [...known.tries, entry] } }
    }
    const step = { id, clientId: attempt.send?.clientId, decide }
    try {
      await this.#ledger.update(earlier && !earlier.isCommitted ? [earlier.step, step] : [step])
    } catch (error) {
      // The commit may have gone through, and nobody would then end the try.
      if (standing?.is === 'free') void this.#withdraw(attempt, run)
      throw error
    }
    if (earlier) earlier.isCommitted = true
    return standing
  }

  async #forward(attempt: Attempt, run: number): Promise<Answer | Forwarded> {
    const settings = this.#settings
    const heard = await forward(settings, attempt)
    if (!heard) {
      await within(settings, settings.limits.waitMs, 'The commit', this.#withdraw(attempt, run)).catch(
        () => {},
      )
      return busy('The app is down.').answer
    }
    const decide: Step['decide'] = ({ record }) => {
      const entry = findTry(record, attempt.number)
      const isOwn = this.#isRunBy(entry, run)
      forwarded.found = { entry, isOwn }
      if (!record || !entry || !isOwn || entry.parts > 0) return undefined
      if (heard.stream) entry.stream = 'open'
      return { record, parts: setResult(entry, heard.answer) }
    }
    const forwarded: Forwarded = { ...heard, attempt, step: { id: attempt.id, decide } }
    return forwarded
  }

  /** Takes "begun" back from a try that the app cannot have seen, so that a copy may forward it. */
  #withdraw({ id, number }: Attempt, run: number): Promise<void> {
    return this.#ledger.insist({
      id,
      decide: ({ record }) => {
        const entry = findTry(record, number)
        if (!record || !this.#isRunBy(entry, run)) return undefined
        return { record: { ...record, tries: record.tries.filter((other) => other !== entry) } }
      },
    })
  }

  #isRunBy(entry: TryRecord | undefined, run: number): boolean {
    return entry?.runner?.process === this.#settings.store.process && entry.runner.run === run
  }

  /** Ends the try if its process has died, or else waits a little. Gives false once it is time to give up. */
  async #awaitTry(id: KeyId, { number, runner }: TryRecord, giveUpAt: number): Promise<boolean> {
    const { store, now } = this.#settings
    if (runner && (await store.isAlive(runner.process))) {
      if (now() >= giveUpAt) return false
      await this.#ledger.nextChange(id)
      return true
    }
    const decide: Step['decide'] = ({ record }) => {
      const entry = findTry(record, number)
      if (!record || entry?.parts !== 0 || entry.runner?.process !== runner?.process) return undefined
      entry.runner = undefined
      return { record, parts: setResult(entry, noAnswer('The gateway stopped before the app had answered.')) }
    }
    await this.#ledger.update([{ id, decide }])
    return true
  }
}

export function isForwarded(taken: GatewayAnswer | Forwarded): taken is Forwarded {
  return 'step' in taken
}

function keyRunning(): Answer {
  return problem('key-running', 'Send it again shortly.', { headers: { 'retry-after': '1' } })
}

function otherStore(): Answer {
  return outcomeUnknown(
    'It was first sent to a gateway with another database or host name, and may have run there.',
  )
}
