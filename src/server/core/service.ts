import { findRoute } from '../../protocol/endpoint.js'
import { KEY, SEND, USER } from '../../protocol/headers.js'
import type { Answer } from './answer.js'
import { BATCH_TOKEN, type BatchEntry } from './batch.js'
import { BodyMeter } from './body.js'
import { BodyMemory } from './body-memory.js'
import { callHandler, type Handle } from './context.js'
import { ANY_REQUEST, fingerprintOf } from './fingerprint.js'
import type { Head, Incoming } from './incoming.js'
import { resolveSettings, type ServerOptions, type Settings } from './options.js'
import { type Caller, eventOf, type Outcome, outcomeOfError } from './outcome.js'
import { Refusal } from './problems.js'
import { Pruner } from './pruner.js'
import { runOnce } from './receipts.js'
import { type HeaderReader, parseClaim, parseConditions, requireUser } from './request-headers.js'
import { isConditional } from './revision.js'
import { decodeSegment, parseRoute, type Route, type RouteOptions, readParams, withRoute } from './routes.js'
import { startStream } from './stream.js'

/** What the framework adapters share: the wrapped routes, and how a request to one is served. */
export class Service<Tx> {
  readonly settings: Settings<Tx>
  readonly pruner: Pruner
  readonly memory: BodyMemory
  /** The operations of batches that are on their way through the router, by token. */
  readonly entries = new Map<string, BatchEntry>()
  routes: readonly Route[] = []

  constructor(options: ServerOptions<Tx> & { user: unknown }) {
    this.settings = resolveSettings(options)
    this.pruner = new Pruner(this.settings)
    this.memory = new BodyMemory(this.settings.limits.totalBodyBytes)
  }

  addRoute(pattern: string, options: RouteOptions = {}): Route {
    const route = parseRoute(pattern, options, this.settings.limits.bodyBytes)
    this.routes = withRoute(this.routes, route)
    return route
  }

  /** Starts to count the body of a request to this route. Throws a problem if it cannot be taken. */
  meterFor(route: Route, header: HeaderReader, user: string): BodyMeter {
    const { jsonDepth, jsonValues } = this.settings.limits
    const reservation = this.#entryOf(header)?.source.reservation ?? this.memory.reserveFor(user)
    return new BodyMeter({ bytes: route.bodyBytes, jsonDepth, jsonValues }, header, reservation)
  }

  /** Never rejects: an exception becomes a 500 and an event. */
  async serve(route: Route, incoming: Incoming, handle: Handle<Tx>): Promise<Answer> {
    const { now, onEvent } = this.settings
    const startedAt = now()
    const entry = this.#entryOf(incoming.header)
    if (entry) entry.state = 'reached'
    const caller: Caller = {}
    const outcome = await this.#run(route, incoming, handle, entry, caller).catch(outcomeOfError)
    const event = eventOf(outcome, route.pattern, caller, now() - startedAt, entry !== undefined)
    if (entry) {
      entry.record(event, outcome)
      return outcome.answer
    }
    onEvent(event)
    if (caller.key !== undefined) void this.pruner.stepIfDue()
    return startStream(outcome.answer, (error) =>
      onEvent({ ...event, type: 'stream-failed', error, durationMs: now() - startedAt }),
    )
  }

  /** Guards a route that is not wrapped: gives a refusal if `Holdpost-User` is not who is signed in. */
  async checkUser({ header, user }: Head): Promise<Answer | undefined> {
    if (header(USER) === undefined) return undefined
    const startedAt = this.settings.now()
    try {
      requireUser(await user(), header)
      return undefined
    } catch (error) {
      return this.refuse('checkUser', error, startedAt)
    }
  }

  /** Answers and reports an error that came before any handler. */
  refuse(route: string, error: unknown, startedAt: number): Answer {
    const outcome = outcomeOfError(error)
    this.settings.onEvent(eventOf(outcome, route, {}, this.settings.now() - startedAt, false))
    return outcome.answer
  }

  #entryOf(header: HeaderReader): BatchEntry | undefined {
    return this.entries.get(header(BATCH_TOKEN) ?? '')
  }

  async #run(
    route: Route,
    incoming: Incoming,
    handle: Handle<Tx>,
    entry: BatchEntry | undefined,
    caller: Caller,
  ): Promise<Outcome> {
    const { settings } = this
    const { method, url, header } = incoming
    const receivedAt = entry?.source.receivedAt ?? settings.now()
    if (!findRoute([route], method, url.pathname)) {
      throw new Refusal(
        'wrong-route',
        `This handler is wrapped as ${route.pattern}, which must be the full path and match ${method} ${url.pathname}.`,
      )
    }
    if (entry && !route.batch) throw new Refusal('not-batchable', `${route.pattern} takes no batches.`)
    const user = requireUser(await incoming.user(), header)
    if (entry && entry.source.user !== user) {
      throw new Refusal('wrong-user', 'The route and the endpoint see different users.')
    }
    caller.user = user

    const keyHeader = header(KEY)
    const claim = keyHeader === undefined ? undefined : parseClaim(user, keyHeader, header(SEND))
    if (claim) claim.mayShareCommit = route.batch
    const key = claim?.key
    caller.key = key
    const conditions = parseConditions(header)
    const params = readParams(route, url.pathname)
    const editedAt = Math.max(0, Math.floor(receivedAt) - (conditions.ageMs ?? 0))
    const call = { route, conditions, user, params, key, editedAt }
    // Two spellings of one id, such as a UUID's, must get one lock.
    const path = route.revisions
      ? url.pathname.replace(/[^/]*%[^/]*/g, decodeSegment).toLowerCase()
      : undefined
    const lockedPath = isConditional(conditions) ? path : undefined
    // A POST's path names a collection, and no record whose revision it could change.
    const writtenPath = lockedPath === undefined && method !== 'POST' ? path : undefined

    const meter = incoming.meter ?? this.meterFor(route, header, user)
    try {
      // Read before the transaction begins, so that a slow upload holds no lock.
      const body = await incoming.readBody(meter)
      return await runOnce(settings, {
        claim,
        fingerprint: claim ? fingerprintOf(method, url, Array.isArray(body) ? body : [body]) : ANY_REQUEST,
        work: { user, batched: entry !== undefined, lockedPath, writtenPath, isolation: route.isolation },
        inBatch: entry,
        run: (transaction) => callHandler(settings, call, transaction, handle),
      })
    } finally {
      meter.release()
    }
  }
}
