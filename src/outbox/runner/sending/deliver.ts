import { answerInProblem } from '../../../core/answer.js'
import { type DialectRules, readBackOf } from '../../../core/dialects.js'
import { type HoldpostError, ignore } from '../../../core/errors.js'
import { isBody } from '../../../core/readiness.js'
import type { Payload } from '../../../core/records.js'
import { UNREADABLE } from '../../../core/reviews.js'
import type { Reply } from '../../../core/types.js'
import type { Monitor } from '../../events/monitor.js'
import { NoReply } from '../../guard/exchange.js'
import { NotTheApp } from '../../guard/missing.js'
import { HeldBack } from '../../guard/session.js'
import type { TransportReply } from '../../ports.js'
import type { Database } from '../../store/database.js'
import type { Flight, Outgoing, Verdict } from '../flights.js'
import { type Delivery, judgeEnvelope } from '../judging/envelopes.js'
import { judge } from '../judging/judge.js'
import { judgeFailure, judgeReply } from '../judging/replies.js'
import { pollTask } from '../judging/tasks.js'
import { carrierOf } from './capabilities.js'
import { envelopeRequest, repliesIn, singleRequest } from './requests.js'
import type { Rewriter } from './rewrite.js'
import { senderFor, writeTermsOf } from './sender.js'
import type { Courier, Sending } from './sending.js'
import type { SharedLink } from './shared-link.js'

// Less than this fits in one packet anyway.
const GZIP_FROM_BYTES = 1024
const LONG_TEXT_BYTES = 8192

/** Carries out a flight. It never rejects: whatever happens is a verdict. */
export async function deliver(
  courier: Courier & { rewriter: Rewriter; monitor: Monitor; link: SharedLink },
  flight: Flight,
  signal: AbortSignal,
  mayGzip: boolean,
): Promise<Delivery> {
  const { settings, ports, database, routes, callers } = courier
  const [first] = flight.items as [Outgoing]
  const { manifest } = routes
  const canGzip = mayGzip && manifest?.gzip

  const send = senderFor(courier, flight, signal)
  const writeTerms = writeTermsOf(courier, flight)
  // To look into a doubt takes proof of the user, which an app behind a gateway may have no other way to give.
  const asksGateway =
    first.purpose === 'verify' && settings.user && routes.find(first.operation.method, first.url).store
  const sendingOf = (item: Outgoing, payload = item.operation.payload ?? {}): Sending => {
    const { headers, credentials, dialect } = item.operation
    const rules = settings.capabilities.get(dialect as string) as DialectRules | undefined
    const { url } = item
    // On a listed route, the write has just passed the server's check of the user.
    const isChecked = item.try || asksGateway || (item.wrapped && item.purpose !== 'poll')
    const proof = isChecked ? undefined : 'client'
    const read = (target = readBackOf(rules, { url, headers })): Promise<Reply> =>
      send({ method: 'GET', ...target, credentials }, 0, {
        proof: routes.checksUser(url) ? 'server' : proof,
      })
    return { courier, flight, item, payload, rules, signal, proof, read }
  }

  /** Gives verdicts where the request must not leave as it is. */
  const begin = async (sendings: Sending[]): Promise<Verdict[] | undefined> => {
    const rewritten =
      settings.beforeSend && first.purpose === 'send' ? await courier.rewriter.rewrite(sendings) : undefined
    if (!rewritten)
      for (const { operation, attempt } of flight.items)
        courier.monitor.attempt(operation, attempt.retryCount)
    return rewritten
  }

  const sendEnvelope = async (sendings: Sending[]): Promise<Delivery> => {
    const rewritten = await begin(sendings)
    if (rewritten) return { verdicts: rewritten }
    const make = () => envelopeRequest(sendings, flight, courier)
    const request = make()
    request.gzip = canGzip && request.body.length > GZIP_FROM_BYTES
    const isBatch = sendings.length > 1
    const leftAt = ports.clock.now()
    return send(request, request.body.length, writeTerms, make).then(
      async (reply) => {
        const tookMs = ports.clock.now() - leftAt
        const delivery = await judgeEnvelope(sendings, reply)
        const isUnread =
          delivery.envelope === 'refused' ? reply.status !== 413 || !isBatch : reply.status === 500
        return { ...delivery, tookMs, blamesGzip: request.gzip && isUnread }
      },
      async (error) => {
        const verdicts = await Promise.all(sendings.map((sending) => judgeFailure(sending, error)))
        // A batch that is cut halves the next, down to single writes. Only their failures set a slower pace.
        if (isBatch && error instanceof NoReply) for (const verdict of verdicts) verdict.health = undefined
        return {
          verdicts,
          envelope: error instanceof NoReply || error instanceof HeldBack ? 'failed' : undefined,
        }
      },
    )
  }

  if (flight.items.length > 1 || first.purpose === 'cancel')
    return sendEnvelope(flight.items.map((item) => sendingOf(item)))

  let sending = sendingOf(first)
  try {
    const payload = first.operation.payload ?? (await readPayload(database, first))
    if (!payload) return { verdicts: [{ review: UNREADABLE }] }
    sending = sendingOf(first, payload)
    const carried = await carrierOf(sending)?.attempt(
      sending,
      (request, bytes) =>
        send(request, bytes, {
          ...writeTerms,
          proof: routes.checksUser(request.url) ? 'server' : 'client',
        }),
      async () => (await begin([sending]))?.[0],
    )
    if (carried) return { verdicts: [carried] }
    // A long text goes in an envelope of its own, to be gzipped. A caller's answer may be a stream, which none holds.
    const { size, hasCaller } = first.operation
    const isLongText = typeof payload.body === 'string' && size > LONG_TEXT_BYTES
    if (isLongText && canGzip && first.batchable && !hasCaller && size < manifest.limits.bytes / 2)
      return await sendEnvelope([sending])
    const rewritten = await begin([sending])
    if (rewritten) return { verdicts: rewritten }
    if (first.purpose === 'poll') return { verdicts: [await pollTask(sending)] }
    if (asksGateway) {
      const reply = await send(envelopeRequest([], flight, courier), 0, { proof: 'server' })
      const answer = answerInProblem(reply)
      if (answer === 'wrong_user' || answer === 'unauthenticated')
        return { verdicts: [await judge(sending, { answer, reply })] }
      if (!repliesIn(reply, [])) throw new NotTheApp(reply)
    }
    if (first.purpose === 'verify') return { verdicts: [await judge(sending, { answer: 'none' })] }
    const make = () => singleRequest(first, payload, flight, courier)
    const request = make()
    // The browser of a person who waits follows the redirect itself.
    if (first.operation.isForm && callers.get(first.operation.operationId)?.isLive)
      request.redirect = 'manual'
    const reply = await send(request, first.operation.size, writeTerms, make)
    const verdict = await judgeReply(sending, reply)
    if (!('ending' in verdict) || verdict.ending.outcome !== 'committed')
      (reply as TransportReply).live?.cancel().catch(ignore)
    return { verdicts: [verdict] }
  } catch (error) {
    return { verdicts: [await judgeFailure(sending, error)] }
  }
}

async function readPayload(database: Database, { operation }: Outgoing): Promise<Payload | undefined> {
  try {
    const payload = await database.read((tx) => tx.operations.payloadOf(operation))
    return !operation.size || isBody(payload?.body) ? payload : undefined
  } catch (error) {
    // Chromium keeps a large value in a file of its own, and says this when the file is gone.
    const isDamaged = ((error as HoldpostError).cause as Error | undefined)?.name === 'NotReadableError'
    if (!isDamaged) throw error
  }
}
