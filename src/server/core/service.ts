import { findRoute } from '../../protocol/endpoint.js'
import { KEY, SEND } from '../../protocol/headers.js'
import { type Answer, NO_BYTES } from './answer.js'
import { BATCH_TOKEN, type Batch } from './batch.js'
import { requireDeclaredSize } from './body.js'
import { callHandler, type Handle } from './context.js'
import type { Incoming } from './incoming.js'
import { resolveSettings, type ServerOptions, type Settings } from './options.js'
import { type Caller, eventOf, type Outcome, outcomeOfError } from './outcome.js'
import { Refusal } from './problems.js'
import { Pruner } from './pruner.js'
import { fingerprintOf, runOnce } from './receipts.js'
import { parseClaim, parseConditions, requireUser } from './request-headers.js'
import { parseRoute, type Route, type RouteOptions, readParams, withRoute } from './routes.js'

/** What the framework adapters share: the wrapped routes, and how a request to one is served. */
export class Service<Tx> {
  readonly settings: Settings<Tx>
  readonly pruner: Pruner
  /** The batches in progress, by token. */
  readonly batches = new Map<string, Batch>()
  routes: readonly Route[] = []

  constructor(options: ServerOptions<Tx> & { user: unknown }) {
    this.settings = resolveSettings(options)
    this.pruner = new Pruner(this.settings)
  }

  addRoute(pattern: string, options: RouteOptions = {}): Route {
    const route = parseRoute(pattern, options, this.settings.limits.bodyBytes)
    this.routes = withRoute(this.routes, route)
    return route
  }

  /** Never rejects: an exception becomes a 500 and an event. */
  async serve(route: Route, incoming: Incoming, handle: Handle<Tx>): Promise<Answer> {
    const { now, onEvent } = this.settings
    const startedAt = now()
    const batch = this.batches.get(incoming.header(BATCH_TOKEN) ?? '')
    const caller: Caller = {}
    const outcome = await this.#run(route, incoming, handle, batch, caller).catch(outcomeOfError)
    const event = eventOf(outcome, route.pattern, caller, now() - startedAt, batch !== undefined)
    if (batch) {
      batch.record(event, outcome)
    } else {
      onEvent(event)
      if (caller.key !== undefined) void this.pruner.stepIfDue()
    }
    return outcome.answer
  }

  async #run(
    route: Route,
    incoming: Incoming,
    handle: Handle<Tx>,
    batch: Batch | undefined,
    caller: Caller,
  ): Promise<Outcome> {
    const { settings } = this
    const { method, url, header } = incoming
    const receivedAt = batch?.source.receivedAt ?? settings.now()
    if (!findRoute([route], method, url.pathname)) {
      throw new Refusal(
        'wrong-route',
        `This handler is wrapped as ${route.pattern}, which must be the full path and match ${method} ${url.pathname}.`,
      )
    }
    if (batch && !route.batch) throw new Refusal('not-batchable', `${route.pattern} takes no batches.`)
    const user = requireUser(await incoming.user(), header)
    if (batch && batch.source.user !== user) {
      throw new Refusal('wrong-user', 'The route and the endpoint see different users.')
    }
    caller.user = user

    const keyHeader = header(KEY)
    const claim = keyHeader === undefined ? undefined : parseClaim(user, keyHeader, header(SEND))
    if (claim) claim.mayShareCommit = batch?.shareCommit ?? route.batch
    const key = claim?.key
    caller.key = key
    const conditions = parseConditions(header)
    const params = readParams(route, url.pathname)
    const editedAt = Math.max(0, Math.floor(receivedAt) - (conditions.ageMs ?? 0))

    // Read before the transaction begins, so that a slow upload holds no lock.
    const limits = { bytes: route.bodyBytes, jsonDepth: settings.limits.jsonDepth }
    requireDeclaredSize(header, limits)
    const body = await incoming.readBody(limits)
    return runOnce(settings, {
      claim,
      fingerprint: claim ? fingerprintOf(method, url.pathname + url.search, body) : NO_BYTES,
      shareCommit: batch?.shareCommit ?? false,
      run: (tx) => callHandler(settings, route, conditions, { tx, user, params, key, editedAt }, handle),
    })
  }
}
