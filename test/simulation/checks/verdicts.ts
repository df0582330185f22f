import type { ReceiptRecord } from '../../../src/core/records.js'
import type { Reply, Review } from '../../../src/core/types.js'
import { plainRevision, RECEIPT } from '../../../src/protocol/headers.js'
import { ENDPOINT } from '../servers/http.js'
import { SPREAD_MS } from '../world/device.js'
import { NO_BACK_END } from '../world/proxy.js'
import type { World } from '../world/world.js'
import type { Account, Check, Exchange, Operation } from './facts.js'

/** A probe that is shared may have left this long before the write. */
const PROBE_TIMEOUT_MS = 10_000

/** Whether an outbox has a URL to ask, to tell a lapsed session from the refusal of one write. */
export function canTellLapse({ scenario }: World, { guarantee, account }: Operation): boolean {
  const { lapse, hasProbe, server, gateway } = scenario
  // To a tab of an older release, a gateway is a plain server.
  if (guarantee === 'gateway' && gateway?.hasUsers && !account.lastSender?.isOld) return true
  return lapse === '401' || lapse === '419' || hasProbe || server === 'holdpost'
}

/** 11. No person is asked about what the client could find out: a lapse, a spelling, a record that is gone. */
export class VerdictsCheck implements Check {
  /** For each operation, the first and the latest of its requests that met a lapsed session: when that came back, and what it was. */
  readonly #lapses = new Map<Operation, { first: number; last: Exchange; status: number }>()
  /** When the latest request that succeeded had left. */
  readonly #succeededAt = new Map<Account, number>()
  /** Writes that were redirected, and whose URL has not been read since. */
  readonly #unread = new Map<Operation, Exchange>()

  constructor(readonly world: World) {}

  heard(exchange: Exchange, { status, redirected, headers, body }: Reply): void {
    const { operations, lapsedAt, tab, isSentToSignIn, request, at } = exchange
    if (!operations.length) return
    const isSuccess = status >= 200 && status < 300 && !isSentToSignIn
    if (isSuccess) this.#succeededAt.set(tab.account, Math.max(at, this.#succeededAt.get(tab.account) ?? 0))
    const results = isSuccess && request.target === ENDPOINT ? JSON.parse(body as string).results : undefined
    for (const [index, operation] of operations.entries()) {
      const own = results ? results[index]?.status : status
      if (lapsedAt !== undefined && (!results || [302, 401, 403, 419].includes(own))) {
        this.world.count(`checked: write that met a lapsed session${results ? ' in a batch' : ''}`)
        const first = this.#lapses.get(operation)?.first ?? this.world.scheduler.now
        this.#lapses.set(operation, { first, last: exchange, status: own })
      }
      const isOwnAnswer = !redirected || status === 201 || RECEIPT in headers
      if (isSuccess && !isOwnAnswer && operation.record.method !== 'POST')
        this.#unread.set(operation, exchange)
    }
  }

  left({ request, operations, tab, name }: Exchange): void {
    for (const [operation, redirected] of this.#unread) {
      if (request.method === 'GET' && request.target === redirected.request.target) {
        this.world.count('checked: read after a redirect')
        this.#unread.delete(operation)
      } else if (operations.includes(operation) && tab.device.isCalmSince(redirected.at - SPREAD_MS)) {
        // An upset between the claim and the request can cost the sender its lease too.
        this.#fail(`${name} sends ${operation.name} again after a redirect, with no read between`)
      }
    }
  }

  reviewed(operation: Operation, { reason, response, theirsRevision }: Review): void {
    const { name, record, lastCondition } = operation
    if (record.method === 'DELETE' && response?.status === 404 && !response.redirected) {
      this.#fail(`${name} is in review, though what it deletes is gone`)
    }
    this.#believed(operation, response)
    const isRespelt = lastCondition && lastCondition !== plainRevision(lastCondition)
    if (
      reason === 'conflict' &&
      response?.status === 412 &&
      isRespelt &&
      plainRevision(lastCondition) === plainRevision(theirsRevision ?? '')
    ) {
      this.#fail(`${name} on ${lastCondition} conflicts with ${theirsRevision}, which is the same revision`)
    }
    if (reason === 'rejected') this.#rejected(operation, response?.status)
  }

  settled(operation: Operation, { response }: ReceiptRecord): void {
    this.#believed(operation, response)
  }

  #believed({ name }: Operation, response: Reply | undefined): void {
    if (response?.body === NO_BACK_END.body) this.#fail(`${name} was judged by a proxy's 404`)
  }

  #rejected(operation: Operation, status: number | undefined): void {
    const { world } = this
    const { account, name } = operation
    const lapse = this.#lapses.get(operation)
    // Once the session is back, a probe can no longer show the lapse.
    if (!lapse || lapse.status !== status || lapse.last.lapsedAt !== account.device.lapsedAt) return
    const needsProbe = status !== 401 && status !== 419
    if (!canTellLapse(world, operation)) world.excuse('session: no probe')
    else if (needsProbe && account.device.lastFaultAt >= lapse.last.at - PROBE_TIMEOUT_MS)
      world.excuse('session: probe failed')
    else if (!needsProbe && (this.#succeededAt.get(account) ?? -1) >= lapse.first)
      world.excuse('session: others succeeded')
    else world.fail('session', `${name} was rejected with ${status}, though only the session had lapsed`)
  }

  #fail(message: string): void {
    this.world.fail('verdicts', message)
  }
}
