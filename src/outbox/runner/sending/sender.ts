import { isWithin } from '../../../core/backoff.js'
import type { Reply } from '../../../core/types.js'
import type { Deadline } from '../../guard/deadline.js'
import { exchange, NoReply } from '../../guard/exchange.js'
import { sendToApp } from '../../guard/missing.js'
import type { Demands } from '../../guard/session.js'
import { whileOriginLives } from '../../guard/silence.js'
import type { HttpRequest } from '../../ports.js'
import { keyStillHolds } from '../choosing/prepare.js'
import type { Flight, Outgoing } from '../flights.js'
import { StaleClaim } from '../judging/replies.js'
import { leaseIdOf, RENEW_MS } from '../lease.js'
import type { Courier } from './sending.js'
import type { SharedLink } from './shared-link.js'

type Terms = Demands & Pick<Deadline, 'isExtended'>

/** A request that tells an edit's age comes with `anew`, which makes it again if it has to go twice. */
export type Send = (
  request: HttpRequest,
  bytes: number,
  terms: Terms,
  anew?: () => HttpRequest,
) => Promise<Reply>

/** Sends a flight's requests, each with time for its size, for as long as the flight's claim holds. */
export function senderFor(
  courier: Courier & { link: SharedLink },
  flight: Flight,
  signal: AbortSignal,
): Send {
  const { settings, ports, database, guard, notifier } = courier
  const [first] = flight.items as [Outgoing]
  return async (request, bytes, terms, anew) => {
    // A tab that was frozen on its way here may have lost its lease, or outlived the window of its key.
    const lastCheck = async (): Promise<void> => {
      const isHeld = notifier.status.paused && request.method !== 'GET'
      if (!isHeld && isWithin(flight.claimedAtWall, RENEW_MS, ports.clock.now())) return
      const stillHolds = await database.read(
        (tx) =>
          leaseIdOf(tx) === flight.leaseId &&
          !(notifier.pausedHere || tx.meta.pausedBy.length) &&
          (first.guarantee !== 'key' || keyStillHolds(tx, first.attempt, settings)),
      )
      if (!stillHolds) throw new StaleClaim()
    }
    const timeoutMs = settings.timeoutMs + Math.floor(bytes / settings.minBytesPerSecond) * 1000
    const carry = async (mayGoOn?: () => boolean): Promise<Reply> => {
      const isExtended = (): boolean => !!(terms.isExtended?.() || mayGoOn?.())
      const reply = await exchange(courier, request, { ...terms, isExtended, signal, timeoutMs, lastCheck })
      guard.saw(request.url, reply)
      notifier.report('user')
      return reply
    }
    try {
      return await sendToApp(courier.prober, request.url, (isRepeat) => {
        if (isRepeat && anew) request = { ...request, ...anew() }
        return bytes < settings.minBytesPerSecond ? carry() : courier.link.carry(carry)
      })
    } catch (error) {
      if (error instanceof NoReply && !signal.aborted) guard.saw(first.url, undefined)
      throw error
    }
  }
}

/** What a flight's write needs before it leaves, and what lets it go on past its time. */
export function writeTermsOf(courier: Courier, flight: Flight): Terms {
  const [first] = flight.items as [Outgoing]
  const mayBeSilent = first.operation.stream ? whileOriginLives(courier, first.url) : undefined
  return {
    proof: first.wrapped || first.try || courier.routes.checksUser(first.url) ? 'server' : 'client',
    omittedHeaders: flight.items.flatMap(({ operation }) => operation.omittedHeaders ?? []),
    isExtended() {
      const { isAwaited, items } = flight
      flight.isAwaited = false
      return (
        isAwaited ||
        mayBeSilent?.() ||
        items.some(({ operation }) => courier.callers.get(operation.operationId)?.isLive)
      )
    },
  }
}
