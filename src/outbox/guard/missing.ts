import { answerInProblem, isStoredAnswer } from '../../core/answer.js'
import { HoldpostError, ignore } from '../../core/errors.js'
import { explain, isGone, isSuccess } from '../../core/replies.js'
import { isResult } from '../../core/tries.js'
import type { Reply } from '../../core/types.js'
import type { Prober } from './prober.js'

/** Something in front of the app may have answered in its place. Nothing ran, and nothing is known of the record. */
export class NotTheApp extends HoldpostError {
  constructor(reply: Reply, witness?: string) {
    super(
      'read_failed',
      `${reply.status}, ${explain(reply)}${witness ? ` (${witness} fails too)` : ''}`,
      reply,
    )
  }
}

/**
 * Sends a request, and gives a 404 or 410 only as the app's own word. `witnessOf` names a URL that must answer
 * before any other reply is believed. An outage may end just before the probe, so such a reply has to come
 * twice, unless it asks for a wait. A try's result would only be replayed, so the next try repeats that.
 */
export async function sendToApp(
  prober: Prober,
  url: string,
  send: (isRepeat: boolean) => Promise<Reply>,
  witnessOf?: (reply: Reply) => string | undefined,
): Promise<Reply> {
  for (let isRepeat = false; ; isRepeat = true) {
    const reply = await send(isRepeat)
    if (isSuccess(reply)) prober.tryOnce(url).catch(ignore)
    if (reply.redirected || isStoredAnswer(reply)) return reply
    // A proxy gives no 410 in the name of a Holdpost server or a gateway.
    const witness =
      isGone(reply) && !answerInProblem(reply) ? await prober.witnessFor(url) : witnessOf?.(reply)
    if (!witness) return reply
    if (!(await prober.isServed(witness))) throw new NotTheApp(reply, witness)
    if (isRepeat || reply.headers['retry-after'] || isResult(reply)) return reply
  }
}
