import { isStoredAnswer } from '../../core/answer.js'
import { HoldpostError, ignore } from '../../core/errors.js'
import { explain, isGone, isSuccess } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import type { Prober } from './prober.js'

/** Something in front of the app may have answered in its place. Nothing ran, and nothing is known of the record. */
export class NotTheApp extends HoldpostError {
  constructor(reply: Reply, why: string) {
    super('read_failed', `${reply.status}, ${why}`, reply)
  }
}

/**
 * Sends a request, and gives a 404 or 410 only as the app's own word. With `isKeptRead`, a 403 too. An outage may
 * end just before the probe, so such an answer has to come twice, unless it asks for a wait.
 */
export async function sendToApp(
  prober: Prober,
  url: string,
  send: () => Promise<Reply>,
  isKeptRead?: boolean,
): Promise<Reply> {
  for (let isRepeat = false; ; isRepeat = true) {
    const reply = await send()
    if (isSuccess(reply)) prober.tryOnce(url).catch(ignore)
    if (reply.redirected || isStoredAnswer(reply)) return reply
    const isForbidden = isKeptRead && reply.status === 403
    const witness = isForbidden ? prober.probeAt(url) : isGone(reply) && (await prober.witnessFor(url))
    if (!witness && !isForbidden) return reply
    if (!witness || !(await prober.isServed(witness)))
      throw new NotTheApp(reply, isForbidden ? explain(reply) : `and ${witness} fails too`)
    if (isRepeat || reply.headers['retry-after']) return reply
  }
}
