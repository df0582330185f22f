import { answerOf } from '../../../core/answer.js'
import { CANCEL_UNCONFIRMED } from '../../../core/reviews.js'
import type { Reply } from '../../../core/types.js'
import type { Passage } from '../choosing/batch-size.js'
import type { Verdict } from '../flights.js'
import { repliesIn } from '../sending/requests.js'
import type { Sending } from '../sending/sending.js'
import { forbidsAll, judge } from './judge.js'
import { judgeReply } from './replies.js'

export interface Delivery extends Passage {
  /** One for each of the flight's operations. */
  verdicts: Verdict[]
}

export async function judgeEnvelope(sendings: Sending[], reply: Reply): Promise<Delivery> {
  const first = sendings[0] as Sending
  const { courier } = first
  const replies = repliesIn(reply, sendings)
  if (replies) return { verdicts: await judgeEntries(sendings, replies), envelope: 'passed' }

  const heard = answerOf(reply, { method: 'POST', url: courier.settings.endpoint as string })
  const isAboutUser =
    heard === 'unauthenticated' || heard === 'wrong_user' || (await forbidsAll(first, heard))
  if (
    !isAboutUser &&
    reply.status >= 400 &&
    heard !== 'later' &&
    heard !== 'server_error' &&
    !reply.redirected
  ) {
    // A 403 may be a firewall's word on all requests, so it slows the pace as a single write's does.
    const health = heard === 'forbidden' ? 'failed' : undefined
    const verdicts = sendings.map(
      ({ item }): Verdict => (item.purpose === 'cancel' ? { review: CANCEL_UNCONFIRMED } : { health }),
    )
    return { verdicts, envelope: 'refused' }
  }
  // Some of it may have run, whatever any other answer says.
  const answer = isAboutUser || reply.status === 429 ? heard : 'server_error'
  if (answer === 'server_error') courier.guard.doubt()
  const verdicts = await Promise.all(sendings.map((sending) => judge(sending, { answer, reply })))
  for (const verdict of verdicts) verdict.endpoint = courier.settings.endpoint
  return { verdicts, envelope: isAboutUser ? undefined : 'failed' }
}

function judgeEntries(sendings: Sending[], replies: (Reply | null)[]): Promise<Verdict[]> {
  const revisions = new Map<string | undefined, string | undefined>()
  const verdicts = sendings.map((sending, index) => {
    const own = replies[index]
    const { base, operation } = sending.item
    base.revision = revisions.get(base.awaits) ?? base.revision
    revisions.set(operation.operationId, own?.headers.etag)
    // A conflict needs the receipt of the operation that it followed, so it is asked about again.
    const isEarly = own && revisions.has(base.awaits) && (own.status === 409 || own.status === 412)
    if (!own && !index) return { error: 'The server did not run it.' }
    return own && !isEarly ? judgeReply(sending, own) : {}
  })
  return Promise.all(verdicts)
}
