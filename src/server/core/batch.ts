import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { type BatchOperation, findRoute } from '../../protocol/endpoint.js'
import { RECEIPT } from '../../protocol/headers.js'
import { type Answer, isSuccess } from './answer.js'
import { within } from './deadline.js'
import { parseOperation, parseTarget, type RawOperation } from './envelope.js'
import type { OperationEvent, Settings } from './options.js'
import { eventOf, type Outcome, outcomeOfError } from './outcome.js'
import { Refusal } from './problems.js'
import { type EntryRequest, type EntryRouter, inheritedHeaders } from './router.js'
import type { Route } from './routes.js'
import type { Flush } from './store.js'

/**
 * Leads a wrapped handler to its batch. A header survives middleware that rebuilds the request, and its
 * value is random and lives only as long as the batch, so that no caller can claim one.
 */
export const BATCH_TOKEN = 'holdpost-batch'

/** Enough to overlap database round trips, and few enough to leave a connection pool to others. */
const LANES_AT_ONCE = 4

export interface BatchSource {
  user: string
  origin: string
  receivedAt: number
  routes: readonly Route[]
  router: EntryRouter
}

/** One pass over an envelope's operations. */
export class Batch {
  readonly token = randomUUID()
  readonly source: BatchSource
  readonly shareCommit: boolean
  /** Held back until the commit is on disk. */
  readonly events: OperationEvent[] = []
  readonly #settings: Settings<unknown>
  readonly #operations: RawOperation[]
  readonly #answers: (Answer | null)[]
  readonly #inherited: Record<string, string>
  readonly #flushes = new Set<Flush>()

  constructor(
    settings: Settings<unknown>,
    source: BatchSource,
    operations: RawOperation[],
    shareCommit: boolean,
  ) {
    this.#settings = settings
    this.source = source
    this.shareCommit = shareCommit
    this.#operations = operations
    this.#answers = operations.map(() => null)
    this.#inherited = { ...inheritedHeaders(source.router.callerHeaders), [BATCH_TOKEN]: this.token }
  }

  async run(): Promise<(Answer | null)[]> {
    const lanes = new Map<number, number[]>()
    for (const [index, { lane }] of this.#operations.entries()) {
      if (!lanes.get(lane)?.push(index)) lanes.set(lane, [index])
    }
    const waiting = lanes.values()
    const startBefore = this.#settings.now() + 2 * this.#settings.timeoutMs
    const work = async (): Promise<void> => {
      for (const lane of waiting) await this.#runLane(lane, startBefore)
    }
    await Promise.all(Array.from({ length: LANES_AT_ONCE }, work))
    return this.#answers
  }

  /** Called by the wrapped handler that an entry reached. */
  record(event: OperationEvent, { flush }: Outcome): void {
    this.events.push(event)
    if (flush) this.#flushes.add(flush)
  }

  async flush(): Promise<void> {
    for (const flush of this.#flushes) await flush()
  }

  async #runLane(indexes: number[], startBefore: number): Promise<void> {
    for (const index of indexes) {
      if (this.#settings.now() >= startBefore) return
      const answer = await this.#runEntry(index)
      this.#answers[index] = answer
      if (!answer || !isSuccess(answer.status)) return
    }
  }

  async #runEntry(index: number): Promise<Answer | null> {
    const { now, timeoutMs } = this.#settings
    const startedAt = now()
    try {
      const operation = parseOperation(this.#operations[index] as RawOperation)
      const headers = this.#headersOf(operation, index)
      if (!headers) return null
      const request = this.#admit(operation, headers)
      // A wrapped handler has its own, shorter limits. This one is for middleware that hangs.
      const answer = await within(
        this.#settings,
        4 * timeoutMs,
        'The route',
        this.source.router.dispatch(request),
      )
      if (isSuccess(answer.status) && !(RECEIPT in answer.headers)) {
        const error = new Error(
          `${request.method} ${request.url.pathname} was answered by an unwrapped handler.`,
        )
        this.#report({ type: 'failed', answer, error }, startedAt)
      }
      return answer
    } catch (error) {
      const outcome = outcomeOfError(error)
      this.#report(outcome, startedAt)
      return outcome.answer
    }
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

  #admit({ method, url: target, body: text }: BatchOperation, own: Record<string, string>): EntryRequest {
    const { origin, routes, router } = this.source
    const url = parseTarget(target, origin)
    const route = findRoute(routes, method, url.pathname)
    if (!route?.batch || router.isShadowed(route, url)) {
      throw new Refusal('not-batchable', 'No route that takes batches has this method and path.')
    }
    const body = text ? Buffer.from(text) : undefined
    const headers = Object.assign({}, this.#inherited, own, { 'content-length': String(body?.length ?? 0) })
    return { method, url, headers, body }
  }

  #report(outcome: Outcome, startedAt: number): void {
    const durationMs = this.#settings.now() - startedAt
    this.events.push(eventOf(outcome, 'endpoint', { user: this.source.user }, durationMs, true))
  }
}
