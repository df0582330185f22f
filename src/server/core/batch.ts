import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { type BatchOperation, findRoute } from '../../protocol/endpoint.js'
import { RECEIPT } from '../../protocol/headers.js'
import { type Answer, asksForSignIn, isSuccess, isWholeSuccess } from './answer.js'
import type { Reservation } from './body-memory.js'
import { within } from './deadline.js'
import { onLeadersRevision, parseOperation, parseTarget, type RawOperation } from './envelope.js'
import type { OperationEvent, Settings } from './options.js'
import { eventOf, type Outcome, outcomeOfError } from './outcome.js'
import { busy, problem, Refusal } from './problems.js'
import type { InBatch } from './receipts.js'
import { type EntryRequest, type EntryRouter, inheritedHeaders } from './router.js'
import type { Route } from './routes.js'
import type { Flush } from './store.js'
import { drainStream } from './stream.js'

/**
 * Leads a wrapped handler to its place in a batch. A header survives middleware that rebuilds the request,
 * and its value is random and lives only as long as the operation, so that no caller can claim one.
 */
export const BATCH_TOKEN = 'holdpost-batch'

/** Enough that one lane's slow middleware holds up no other. The store decides when each gets the database. */
const LANES_AT_ONCE = 4
/** What an operation still gets when its batch is already behind time. */
const MIN_WAIT_MS = 1000

interface BatchSource {
  user: string
  origin: string
  receivedAt: number
  /** When the envelope had been read, which on a slow link is long after `receivedAt`. */
  readAt: number
  routes: readonly Route[]
  router: EntryRouter
  reservation: Reservation
}

/** An operation of a batch, as the wrapped handler that it reaches sees it. */
export interface BatchEntry extends InBatch {
  source: BatchSource
  state: 'sent' | 'reached' | 'started' | 'left'
  record(event: OperationEvent, outcome: Outcome): void
}

/** One pass over an envelope's operations. */
export class Batch {
  readonly #settings: Settings<unknown>
  readonly #entries: Map<string, BatchEntry>
  readonly #source: BatchSource
  readonly #operations: RawOperation[]
  readonly #answers: (Answer | null)[]
  readonly #inherited: Record<string, string>
  readonly #flushes = new Set<Flush>()
  /** Held back until the commit is on disk. */
  readonly #reports: [OperationEvent, Outcome][] = []
  #hasStarted = false
  #hasSessionLapsed = false
  #answerBytes = 0

  constructor(
    { settings, entries }: { settings: Settings<unknown>; entries: Map<string, BatchEntry> },
    source: BatchSource,
    operations: RawOperation[],
  ) {
    this.#settings = settings
    this.#entries = entries
    this.#source = source
    this.#operations = operations
    this.#answers = operations.map(() => null)
    this.#inherited = inheritedHeaders(source.router.callerHeaders)
  }

  /** Rejects if a shared commit is lost or late. The client then sends the envelope again. */
  async run(): Promise<(Answer | null)[]> {
    const lanes = new Map<number, number[]>()
    for (const [index, { lane }] of this.#operations.entries()) {
      if (!lanes.get(lane)?.push(index)) lanes.set(lane, [index])
    }
    const waiting = lanes.values()
    const work = async (): Promise<void> => {
      for (const lane of waiting) await this.#runLane(lane)
    }
    await Promise.all(Array.from({ length: LANES_AT_ONCE }, work))
    await this.#flushAndReport()
    return this.#answers
  }

  async #flushAndReport(): Promise<void> {
    const settings = this.#settings
    const failures = new Map<Flush | undefined, unknown>()
    const settle = (flush: Flush) =>
      within(settings, 2 * settings.timeoutMs, 'The commit', flush()).catch((error) =>
        failures.set(flush, error),
      )
    await Promise.all([...this.#flushes].map(settle))
    for (const [event, { flush, answer }] of this.#reports) {
      if (failures.has(flush)) {
        const error = failures.get(flush)
        settings.onEvent({ ...event, type: 'failed', status: outcomeOfError(error).answer.status, error })
        continue
      }
      settings.onEvent(event)
      if (answer.startStream)
        void drainStream(answer, (error) => settings.onEvent({ ...event, type: 'stream-failed', error }))
    }
    for (const error of failures.values()) throw error
  }

  /** The time left in which operations may start. Below 0 once it is over. */
  #timeLeftMs(): number {
    return this.#source.readAt + this.#settings.limits.batchMs - this.#settings.now()
  }

  #waitMs(): number {
    return Math.max(MIN_WAIT_MS, this.#timeLeftMs() + this.#settings.timeoutMs)
  }

  #isOver(): boolean {
    // After a lost commit, an operation would overtake the ones that were in it.
    if (this.#hasSessionLapsed || [...this.#flushes].some((flush) => flush.isLost?.())) return true
    // A batch always gets one operation done, however late.
    return (
      this.#hasStarted && (this.#timeLeftMs() <= 0 || this.#answerBytes > this.#settings.limits.batchBytes)
    )
  }

  #hear(answer: Answer): void {
    this.#hasSessionLapsed ||= asksForSignIn(answer)
  }

  async #runLane(indexes: number[]): Promise<void> {
    for (const index of indexes) {
      const answer = this.#isOver() ? null : await this.#dispatch(index)
      if (!answer) return
      this.#answers[index] = answer
      this.#hasStarted = true
      this.#answerBytes += answer.body.length
      this.#hear(answer)
      if (!isWholeSuccess(answer)) return
    }
  }

  async #dispatch(index: number): Promise<Answer | null> {
    const entry = this.#newEntry()
    const startedAt = this.#settings.now()
    const token = randomUUID()
    this.#entries.set(token, entry)
    try {
      const operation = parseOperation(this.#operations[index] as RawOperation)
      const headers = onLeadersRevision(operation, index, this.#operations, this.#answers)
      if (!headers) return null
      const request = this.#admit(operation, headers, token)
      // A wrapped handler has its own, shorter limits. This one is for middleware that hangs.
      const limitMs = this.#waitMs() + this.#settings.timeoutMs + MIN_WAIT_MS
      const dispatched = this.#source.router.dispatch(request).catch((error) => outcomeOfError(error))
      const result = await within(this.#settings, limitMs, 'The route', dispatched)
      if (entry.state === 'left') return null
      const { answer, error } = 'answer' in result ? result : { answer: result, error: undefined }
      const outcome = judgeAnswer(request, entry, answer, error)
      if (outcome) this.#report(outcome, startedAt)
      return outcome?.answer ?? answer
    } catch (error) {
      const outcome = outcomeOfError(error)
      this.#report(outcome, startedAt)
      return outcome.answer
    } finally {
      this.#entries.delete(token)
    }
  }

  #newEntry(): BatchEntry {
    const entry: BatchEntry = {
      source: this.#source,
      state: 'sent',
      wait: () => this.#waitMs(),
      start: () => {
        entry.state = entry.state !== 'started' && this.#isOver() ? 'left' : 'started'
        if (entry.state === 'left') throw busy('The batch has ended.')
        this.#hasStarted = true
      },
      hear: (answer) => this.#hear(answer),
      record: (event, outcome) => {
        if (entry.state !== 'left') this.#reports.push([event, outcome])
        if (outcome.flush) this.#flushes.add(outcome.flush)
      },
    }
    return entry
  }

  #admit(operation: BatchOperation, own: Record<string, string>, token: string): EntryRequest {
    const { origin, routes, router } = this.#source
    const { method } = operation
    const url = parseTarget(operation.url, origin)
    const route = findRoute(routes, method, url.pathname)
    if (!route?.batch) {
      throw new Refusal('not-batchable', 'No route that takes batches has this method and path.')
    }
    if (router.isShadowed(route, url)) {
      throw new Refusal('not-batchable', 'Another route than the wrapped one may take this path.')
    }
    const body = operation.body ? Buffer.from(operation.body) : undefined
    const added = { 'content-length': String(body?.length ?? 0), [BATCH_TOKEN]: token }
    return { method, url, headers: Object.assign({}, this.#inherited, own, added), body }
  }

  #report(outcome: Outcome, startedAt: number): void {
    const durationMs = this.#settings.now() - startedAt
    const event = eventOf(outcome, 'endpoint', { user: this.#source.user }, durationMs, true)
    this.#reports.push([event, outcome])
  }
}

/** Gives an outcome if something other than the wrapped handler went wrong. */
function judgeAnswer(
  { method, url }: EntryRequest,
  { state }: BatchEntry,
  answer: Answer,
  cause: unknown,
): Outcome | undefined {
  if (state === 'sent' && answer.status === 500) {
    // Middleware may need what only a real request has. Sent alone, the operation still gets through.
    const message =
      `${method} ${url.pathname} failed in a batch before it reached its handler, so the client will send ` +
      'it alone. On Hono, dispatch with app.fetch(request, c.env).'
    const refusal = problem('not-batchable', 'Middleware failed on the operation inside a batch.')
    return { type: 'failed', answer: refusal, error: new Error(message, { cause }) }
  }
  if (isSuccess(answer.status) && !(RECEIPT in answer.headers)) {
    const error = new Error(`${method} ${url.pathname} was answered by an unwrapped handler.`)
    return { type: 'failed', answer, error }
  }
  return cause === undefined ? undefined : { type: 'failed', answer, error: cause }
}
