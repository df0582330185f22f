import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { type BatchOperation, findRoute } from '../../protocol/endpoint.js'
import { RECEIPT } from '../../protocol/headers.js'
import { type Answer, asksForSignIn, isSuccess, isWholeSuccess } from './answer.js'
import type { Reservation } from './body-memory.js'
import { within } from './deadline.js'
import { parseOperation, parseTarget, type RawOperation } from './envelope.js'
import type { OperationEvent, Settings } from './options.js'
import { eventOf, type Outcome, outcomeOfError } from './outcome.js'
import { Permits } from './permits.js'
import { busy, problem, Refusal } from './problems.js'
import type { InBatch } from './receipts.js'
import { type EntryRequest, type EntryRouter, inheritedHeaders } from './router.js'
import type { Route } from './routes.js'
import type { Flush } from './store.js'

/**
 * Leads a wrapped handler to its place in a batch. A header survives middleware that rebuilds the request,
 * and its value is random and lives only as long as the operation, so that no caller can claim one.
 */
export const BATCH_TOKEN = 'holdpost-batch'

/** Enough to overlap database round trips. The store decides how many get a connection. */
const LANES_AT_ONCE = 4
/** Middleware may use the app's pool, where nothing makes users take turns. */
const IN_MIDDLEWARE_AT_ONCE = 4
/** What an operation still gets when its batch is already behind time. */
const MIN_WAIT_MS = 1000

export interface BatchSource {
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
  state: 'sent' | 'reached' | 'started' | 'left' | 'undone'
  record(event: OperationEvent, outcome: Outcome): void
}

/** One pass over an envelope's operations. */
export class Batch {
  /** Held back until the commit is on disk. */
  readonly events: OperationEvent[] = []
  readonly #settings: Settings<unknown>
  readonly #entries: Map<string, BatchEntry>
  readonly #source: BatchSource
  readonly #operations: RawOperation[]
  readonly #shareCommit: boolean
  readonly #answers: (Answer | null)[]
  readonly #inherited: Record<string, string>
  readonly #flushes = new Set<Flush>()
  readonly #middleware = new Permits(IN_MIDDLEWARE_AT_ONCE)
  #hasStarted = false
  #hasSessionLapsed = false
  #answerBytes = 0

  constructor(
    { settings, entries }: { settings: Settings<unknown>; entries: Map<string, BatchEntry> },
    source: BatchSource,
    operations: RawOperation[],
    shareCommit: boolean,
  ) {
    this.#settings = settings
    this.#entries = entries
    this.#source = source
    this.#operations = operations
    this.#shareCommit = shareCommit
    this.#answers = operations.map(() => null)
    this.#inherited = inheritedHeaders(source.router.callerHeaders)
  }

  async run(): Promise<(Answer | null)[]> {
    const lanes = new Map<number, number[]>()
    for (const [index, { lane }] of this.#operations.entries()) {
      if (!lanes.get(lane)?.push(index)) lanes.set(lane, [index])
    }
    const waiting = lanes.values()
    const work = async (): Promise<void> => {
      for (const lane of waiting) await this.#runLane(lane)
    }
    const length = Math.min(lanes.size, this.#settings.store.lanesAtOnce ?? LANES_AT_ONCE)
    await Promise.all(Array.from({ length }, work))
    return this.#answers
  }

  async flush(): Promise<void> {
    for (const flush of this.#flushes) await flush()
  }

  /** The time left in which operations may start. Below 0 once it is over. */
  #timeLeftMs(): number {
    return this.#source.readAt + this.#settings.limits.batchMs - this.#settings.now()
  }

  #waitMs(): number {
    return Math.max(MIN_WAIT_MS, this.#timeLeftMs() + this.#settings.timeoutMs)
  }

  /** A batch always gets one operation done, however late. */
  #isOver(): boolean {
    if (this.#hasSessionLapsed) return true
    return (
      this.#hasStarted && (this.#timeLeftMs() <= 0 || this.#answerBytes > this.#settings.limits.batchBytes)
    )
  }

  #hear(answer: Answer): void {
    this.#hasSessionLapsed ||= asksForSignIn(answer)
  }

  async #runLane(indexes: number[]): Promise<void> {
    for (const index of indexes) {
      const answer = await this.#runEntry(index, this.#shareCommit)
      this.#answers[index] = answer
      this.#hasStarted ||= answer !== null
      this.#answerBytes += answer?.body.length ?? 0
      if (!answer || !isWholeSuccess(answer)) return
    }
  }

  async #runEntry(index: number, shareCommit: boolean): Promise<Answer | null> {
    const leaveMiddleware = await this.#middleware.take()
    const entry = this.#newEntry(shareCommit, leaveMiddleware)
    const answer = this.#isOver() ? null : await this.#dispatch(index, entry)
    if (answer) this.#hear(answer)
    leaveMiddleware()
    return entry.state === 'undone' ? this.#runEntry(index, false) : answer
  }

  async #dispatch(index: number, entry: BatchEntry): Promise<Answer | null> {
    const startedAt = this.#settings.now()
    const token = randomUUID()
    this.#entries.set(token, entry)
    try {
      const operation = parseOperation(this.#operations[index] as RawOperation)
      const headers = this.#headersOf(operation, index)
      if (!headers) return null
      const request = this.#admit(operation, headers, token)
      // A wrapped handler has its own, shorter limits. This one is for middleware that hangs.
      const limitMs = this.#waitMs() + this.#settings.timeoutMs + MIN_WAIT_MS
      const dispatched = this.#source.router.dispatch(request).catch((error) => outcomeOfError(error))
      const result = await within(this.#settings, limitMs, 'The route', dispatched)
      if (isDropped(entry)) return null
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

  #newEntry(shareCommit: boolean, leaveMiddleware: () => void): BatchEntry {
    const entry: BatchEntry = {
      source: this.#source,
      shareCommit,
      state: 'sent',
      wait: () => {
        leaveMiddleware()
        return this.#waitMs()
      },
      start: () => {
        // After a lost commit, an operation would overtake the ones that were in it.
        const isLost = [...this.#flushes].some((flush) => flush.isLost?.())
        entry.state = isLost || (entry.state !== 'started' && this.#isOver()) ? 'left' : 'started'
        if (entry.state === 'left') throw busy('The batch has ended.')
        this.#hasStarted = true
      },
      hear: (answer) => this.#hear(answer),
      runAgain: () => {
        entry.state = 'undone'
        throw busy('It could not share a transaction.')
      },
      record: (event, { flush }) => {
        if (!isDropped(entry)) this.events.push(event)
        if (flush) this.#flushes.add(flush)
      },
    }
    return entry
  }

  /** Gives nothing when the operation follows one that left no revision to build on. */
  #headersOf({ headers, follows, lane }: BatchOperation, index: number): Record<string, string> | undefined {
    if (follows === undefined) return headers
    if (follows >= index || this.#operations[follows]?.lane !== lane) {
      throw new Refusal('malformed-body', '"follows" must be the index of an earlier operation of the lane.')
    }
    const etag = this.#answers[follows]?.headers.etag
    const { 'if-none-match': _replaced, ...others } = headers
    return etag === undefined ? undefined : { ...others, 'if-match': etag }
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
    this.events.push(eventOf(outcome, 'endpoint', { user: this.#source.user }, durationMs, true))
  }
}

function isDropped({ state }: BatchEntry): boolean {
  return state === 'left' || state === 'undone'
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
