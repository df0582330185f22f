import { isFromGateway, meaningOf } from '../core/classify.js'
import { type HoldpostError, messageOf } from '../core/errors.js'
import { CANCEL_UNCONFIRMED, UNREADABLE } from '../core/lanes.js'
import type { Payload } from '../core/records.js'
import type { Reply } from '../core/types.js'
import { judgeConflict, verify } from './conflicts.js'
import type { Context } from './context.js'
import { exchange, NoReply } from './exchange.js'
import type { Flight, Outgoing, Verdict } from './flights.js'
import { type Case, hasStrikesLeft, judge, lost, meaningFor, unknownOutcome } from './judge.js'
import { RENEW_MS, tenureOf } from './lease.js'
import type { HttpRequest } from './ports.js'
import { isBody, isInWindow } from './prepare.js'
import { envelopeRequest, repliesIn, singleRequest } from './requests.js'
import { WrongUser } from './session.js'

class StaleClaim extends Error {}

export interface Delivery {
  /** One for each of the flight's operations. */
  verdicts: Verdict[]
  /** For a batch: whether the envelope got through, was refused (as with 413), or met a passing fault. */
  envelope?: 'passed' | 'refused' | 'failed'
}

/** Carries out a flight. It never rejects: whatever happens is a verdict. */
export async function deliver(context: Context, flight: Flight, signal: AbortSignal): Promise<Delivery> {
  const { settings, ports, database, guard } = context
  const [first] = flight.items as [Outgoing]

  // A tab that was frozen on its way here may have lost its lease, or outlived the window of its key.
  const lastCheck = async (): Promise<void> => {
    if (Math.abs(ports.clock.now() - flight.claimedAtWall) < RENEW_MS) return
    const stillHolds = await database.read(
      (tx) =>
        tenureOf(tx) === flight.tenure &&
        (first.guarantee !== 'key' || isInWindow(tx, first.attempt, settings)),
    )
    if (!stillHolds) throw new StaleClaim()
  }
  const send = async (request: HttpRequest, bytes: number): Promise<Reply> => {
    const timeoutMs = settings.timeoutMs + Math.floor(bytes / settings.minBytesPerSecond) * 1000
    try {
      const reply = await exchange(context, request, { signal, timeoutMs, lastCheck })
      if (isFromGateway(reply)) guard.doubt()
      else guard.reached(request.url)
      return reply
    } catch (error) {
      if (error instanceof NoReply && !signal.aborted) guard.doubt('offline')
      throw error
    }
  }
  const caseOf = (item: Outgoing, payload = item.operation.payload ?? {}): Case => {
    const { accept = 'application/json, */*;q=0.5' } = item.operation.headers
    const { credentials } = item.operation
    const read = (): Promise<Reply> =>
      send({ method: 'GET', url: item.url, headers: { accept }, credentials }, 0)
    return { context, item, payload, signal, read }
  }

  if (flight.items.length > 1 || first.purpose === 'cancel') {
    const cases = flight.items.map((item) => caseOf(item))
    try {
      const request = envelopeRequest(flight, settings)
      return await judgeEnvelope(cases, await send(request, request.body.length))
    } catch (error) {
      const envelope = error instanceof NoReply ? 'failed' : undefined
      return { verdicts: cases.map((matter) => judgeFailure(matter, error)), envelope }
    }
  }

  let matter = caseOf(first)
  try {
    const payload = first.operation.payload ?? (await readPayload(context, first))
    if (!payload) return { verdicts: [{ review: UNREADABLE }] }
    matter = caseOf(first, payload)
    if (first.purpose === 'verify') return { verdicts: [await verify(matter)] }
    const reply = await send(singleRequest(first, payload, flight, settings), first.operation.size)
    return { verdicts: [await judgeReply(matter, reply)] }
  } catch (error) {
    return { verdicts: [judgeFailure(matter, error)] }
  }
}

async function readPayload({ database }: Context, { operation }: Outgoing): Promise<Payload | undefined> {
  try {
    const payload = await database.read((tx) => tx.store.get('payloads', operation.operationId))
    return !operation.size || isBody(payload?.body) ? payload : undefined
  } catch (error) {
    // Chromium keeps a large value in a file of its own, and says this when the file is gone.
    const isDamaged = ((error as HoldpostError).cause as Error | undefined)?.name === 'NotReadableError'
    if (!isDamaged) throw error
  }
}

function judgeFailure(matter: Case, error: unknown): Verdict {
  if (error instanceof WrongUser || error instanceof StaleClaim) return {}
  if (error instanceof NoReply) return lost(matter, `No reply: ${error.message}`)
  if (matter.signal.aborted) return {}
  // A `confirm` hook that always throws must not keep the person from deciding.
  if (matter.item.purpose !== 'verify') return { error: messageOf(error) }
  return hasStrikesLeft(matter) ? { error: messageOf(error), strike: true } : unknownOutcome(messageOf(error))
}

async function judgeReply(matter: Case, reply: Reply): Promise<Verdict> {
  try {
    const meaning = meaningFor(matter, reply)
    return meaning === 'conflict' ? await judgeConflict(matter, reply) : judge(matter, reply, meaning)
  } catch (error) {
    return unknownOutcome(`Reading the reply failed: ${messageOf(error)}`, reply)
  }
}

async function judgeEnvelope(cases: Case[], reply: Reply): Promise<Delivery> {
  const replies = repliesIn(reply, cases.length)
  if (replies) {
    const revisions = new Map<string | undefined, string | undefined>()
    const verdicts = cases.map((matter, index) => {
      const own = replies[index]
      const { base, operation } = matter.item
      base.revision = revisions.get(base.awaits) ?? base.revision
      revisions.set(operation.operationId, own?.headers.etag)
      // A conflict needs the receipt of the operation that it followed, so it is asked about again.
      const isEarly = own && revisions.has(base.awaits) && meaningOf(own, false) === 'conflict'
      if (!own && !index) return { error: 'The server did not run it.' }
      return own && !isEarly ? judgeReply(matter, own) : {}
    })
    return { verdicts: await Promise.all(verdicts), envelope: 'passed' }
  }
  const meaning = meaningOf(reply, false)
  const isRefused = meaning === 'rejected' || meaning === 'conflict'
  const verdicts = cases.map((matter): Verdict => {
    if (meaning === 'sign_in' || reply.status === 429)
      return judge(matter, reply, meaning === 'sign_in' ? meaning : 'retry')
    if (!isRefused) {
      // Some of it may have run, whatever the answer says.
      matter.context.guard.doubt()
      return judge(matter, reply, 'lost')
    }
    return matter.item.purpose === 'cancel' ? { review: CANCEL_UNCONFIRMED } : {}
  })
  return { verdicts, envelope: meaning === 'sign_in' ? undefined : isRefused ? 'refused' : 'failed' }
}
