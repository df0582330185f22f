import type { ReceiptRecord } from '../../../src/core/records.js'
import type { Reply, Review } from '../../../src/core/types.js'
import { SPREAD_MS } from '../world/device.js'
import type { World } from '../world/world.js'
import type { Account, Check, Exchange, Operation } from './facts.js'
import { isSafeToRepeat } from './keys.js'

/** So many operations that fail in a row are no accident. One that fails alone slows no other. */
const FAILURES_IN_A_ROW = 3
/** Writes that may leave while nothing gets done: at once, and for each second. */
const BURST = 20
const PER_SECOND = 2
/** Half of the longest gap between unsafe writes, which leaves room for jitter. */
const SHORTEST_LONG_GAP_S = 450

/** A `Retry-After` that was heard. It binds once every tab has had time to learn of it. */
interface Hold {
  target: string
  operations: Operation[]
  at: number
  until: number
  /** How many writes had got through before it. */
  successes: number
}

interface Pace {
  holds: Hold[]
  successes: number
  /** Writes that failed in a row, and those that have left since that became clear. */
  streak?: {
    since: number
    failed: Set<Operation>
    clearAt: number
    left: Exchange[]
    unsafe: Set<Operation>
  }
  /** Requests that decided nothing, since the last receipt or since the app last asked for a try. */
  futile: { since: number; requests: number }
}

function isFailure({ status }: Reply): boolean {
  return status >= 500 || status === 429 || status === 403
}

/** 9. An origin has one pace, whichever tab sends: no outage is answered with a flood, or by giving up. */
export class PaceCheck implements Check {
  readonly #paces = new Map<Account, Pace>()

  constructor(readonly world: World) {}

  left(exchange: Exchange): void {
    const pace = this.#paceOf(exchange.tab.account)
    const { operations } = exchange
    if (operations.length) this.#checkHolds(exchange, pace)
    // To a caller who waits for its first answer, `outbox.fetch` is `fetch`.
    if (operations.some(({ write, firstSentAt }) => write.hasCaller && firstSentAt === exchange.at)) return
    // Nor is a read that the app asks for the outbox's doing.
    if (exchange.request.method === 'GET' && exchange.tab.openReads) return
    this.#checkRate(exchange, pace)
    if (operations.length) this.#checkStreak(exchange, pace)
  }

  heard({ tab, request, operations, at }: Exchange, reply: Reply): void {
    if (!operations.length) return
    const { scheduler } = this.world
    const { now } = scheduler
    const pace = this.#paceOf(tab.account)
    if (!isFailure(reply)) {
      pace.streak = undefined
      pace.successes++
      return
    }
    if (!this.#lasts(pace, tab.account)) pace.streak = undefined
    pace.streak ??= { since: at, failed: new Set(), clearAt: Infinity, left: [], unsafe: new Set() }
    if (pace.streak.failed.add(operations[0] as Operation).size >= FAILURES_IN_A_ROW)
      pace.streak.clearAt = Math.min(pace.streak.clearAt, now + SPREAD_MS)

    const waitMs = Number(reply.headers['retry-after']) * 1000
    if (!(waitMs > SPREAD_MS)) return
    const hold = {
      target: request.target,
      operations,
      at: now,
      until: now + waitMs,
      successes: pace.successes,
    }
    scheduler.after(SPREAD_MS, () => tab.device.isCalmSince(at - SPREAD_MS) && pace.holds.push(hold))
  }

  /** The server's last word on a write is no flood. Reviews that an outage causes are, and stay counted. */
  reviewed({ account }: Operation, { response }: Review): void {
    if (response && !isFailure(response)) this.#paceOf(account).futile.requests--
  }

  settled({ account }: Operation, { outcome }: ReceiptRecord): void {
    const pace = this.#paceOf(account)
    pace.futile = { since: this.world.scheduler.now, requests: 0 }
    if (
      ['committed', 'superseded', 'cancelled'].includes(outcome) ||
      account.operations.every(({ receipt }) => receipt)
    )
      pace.streak = undefined
  }

  #checkRate({ tab, at, operations }: Exchange, pace: Pace): void {
    const { nudgedAt } = tab.device
    if (nudgedAt > pace.futile.since) pace.futile = { since: nudgedAt, requests: 0 }
    const seconds = (at - pace.futile.since) / 1000
    // Each tab probes for itself, and an attempt can take three probes and reads.
    pace.futile.requests += operations.length ? 1 : 1 / 3
    const requests = Math.floor(pace.futile.requests)
    if (requests > BURST / 2) this.world.count('checked: request rate')
    if (requests > BURST + PER_SECOND * seconds) {
      this.#fail(
        `${tab.account.name} sent as much as ${requests} writes in ${seconds} s, and nothing came of them`,
      )
    }
  }

  #checkHolds(exchange: Exchange, pace: Pace): void {
    const { request, operations, at, tab, name } = exchange
    if (!pace.holds.length) return
    this.world.count('checked: write after a Retry-After')
    pace.holds = pace.holds.filter(({ until }) => until > at)
    const { holds } = pace
    const own = holds.find(
      (hold) => hold.target === request.target || hold.operations.some((held) => operations.includes(held)),
    )
    const ofOrigin = holds.find((hold) =>
      holds.some(({ target, successes }) => target !== hold.target && successes === hold.successes),
    )
    const hold = own ?? ofOrigin
    if (!hold) return
    if (tab.device.jumps.some((jump) => jump.at >= hold.at)) this.world.excuse('pace: clock jumped')
    else if (tab.wasHeldUp()) this.world.excuse('pace: tab held up')
    else
      this.#fail(`${name} left ${hold.until - at} ms before the Retry-After of its ${own ? 'URL' : 'origin'}`)
  }

  #checkStreak(exchange: Exchange, pace: Pace): void {
    const { tab, at, operations, name } = exchange
    const { streak } = pace
    if (!streak || at < streak.clearAt || !this.#lasts(pace, tab.account)) return
    // One URL that fails holds no other.
    const urls = new Set([...streak.failed].map(({ record }) => record.url))
    if (urls.size === 1 && !urls.has((operations[0] as Operation).record.url)) return
    this.world.count('checked: write while requests fail')
    const open = streak.left.filter(({ isOver, signal }) => !isOver && !signal.aborted)
    streak.left = [...open, exchange]
    if (open[0]) {
      if (tab.wasHeldUp()) this.world.excuse('pace: tab held up')
      else this.#fail(`${name} left beside ${open[0].name}, after ${streak.failed.size} failures in a row`)
    }
    const isTryAgain = ({ guarantee, firstSentAt }: Operation) =>
      guarantee === 'gateway' && firstSentAt !== at
    if (operations.every((operation) => isSafeToRepeat(this.world, operation) || isTryAgain(operation)))
      return
    // Each of these that fails costs a review. Their gaps must double, at least from half a second.
    const seconds = (at - streak.clearAt) / 1000
    const { size } = streak.unsafe.add(operations[0] as Operation)
    if (size > 3 + Math.log2(1 + seconds) + seconds / SHORTEST_LONG_GAP_S) {
      this.#fail(`${size} writes that must not be repeated left in ${seconds} s of failures`)
    }
  }

  /** A streak counts until the app asks for a try, or something may have made a tab miss a part of it. */
  #lasts({ streak }: Pace, { device }: Account): boolean {
    return !!streak && device.nudgedAt < streak.since && device.isCalmSince(streak.since)
  }

  #paceOf(account: Account): Pace {
    let pace = this.#paces.get(account)
    if (!pace) {
      pace = { holds: [], successes: 0, futile: { since: 0, requests: 0 } }
      this.#paces.set(account, pace)
    }
    return pace
  }

  #fail(message: string): void {
    this.world.fail('pace', message)
  }
}
