import { isStoredAnswer } from '../../core/answer.js'
import { HoldpostError, ignore } from '../../core/errors.js'
import { explain, isGone, isSuccess } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import type { HttpRequest } from '../ports.js'
import type { Prober } from './prober.js'

/** Something in front of the app may have answered in its place. Nothing ran, and nothing is known of the record. */
export class NotTheApp extends HoldpostError {
  constructor(reply: Reply, why: string) {
    super('read_failed', `${reply.status}, ${why}`, reply)
  }
}

/** Sends a request, and gives a 404 or 410 only as the app's own word. With `isKeptRead`, a 403 too. */
export async function sendToApp(
  prober: Prober,
  { method, url }: HttpRequest,
  send: () => Promise<Reply>,
  isKeptRead?: boolean,
): Promise<Reply> {
  const reply = await send()
  if (isSuccess(reply)) prober.tryOnce(url).catch(ignore)
  if (reply.redirected || isStoredAnswer(reply)) return reply
  if (isKeptRead && reply.status === 403) {
    if (!(await prober.isSignedIn(url))) throw new NotTheApp(reply, explain(reply))
  } else {
    const witness = isGone(reply) && (await prober.witnessFor(url))
    if (!witness) return reply
    if (!(await prober.isServed(witness)))
      throw new NotTheApp(reply, `and ${witness} fails too, so the app seems to be away`)
  }
  // The outage may have ended just before the probe. What nobody would be asked about is therefore asked again.
  return ['GET', 'HEAD', 'DELETE'].includes(method) ? send() : reply
}
