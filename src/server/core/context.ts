import { type Answer, type Reply, readReply } from './answer.js'
import type { Settings } from './options.js'
import { problem, Refusal } from './problems.js'
import type { Conditions } from './request-headers.js'
import { type Current, judgeRevision } from './revision.js'
import type { Route } from './routes.js'

/** What a wrapped handler is given beside the request. */
export interface HandlerContext<Tx, Params = Record<string, string>> {
  /** The transaction that also stores the receipt. Make every write through it, and never end it. */
  tx: Tx
  user: string
  /** The pattern's `:name` segments, decoded. */
  params: Params
  /** The idempotency key, when the request has one. */
  key: string | undefined
  /** When the user made the edit, in milliseconds by the server's clock. Store it for last write wins. */
  editedAt: number
  /**
   * Call it with the entity as it is now, or with nothing if there is none, before writing. It judges
   * `If-Match`, `If-None-Match` and last write wins, and throws to end the handler if the write loses.
   */
  checkRevision(current: Current | null | undefined): void
}

export type Handle<Tx> = (context: HandlerContext<Tx>) => Reply | Promise<Reply>

export async function callHandler<Tx>(
  { answerError }: Settings<Tx>,
  route: Route,
  conditions: Conditions,
  { tx, user, params, key, editedAt }: Omit<HandlerContext<Tx>, 'checkRevision'>,
  handle: Handle<Tx>,
): Promise<Answer> {
  if (conditions.ageMs !== undefined && !route.lastWriteWins) {
    return problem('unsupported-policy', `${route.pattern} is not wrapped with lastWriteWins.`)
  }
  // Remembered, so that a handler's own catch block cannot turn a conflict into a success or a 500.
  let loss: Refusal | undefined
  const checkRevision = (current: Current | null | undefined): void => {
    loss ??= judgeRevision(conditions, editedAt, current)
    if (loss) throw loss
  }
  try {
    const reply = await handle({ tx, user, params, key, editedAt, checkRevision })
    return loss?.answer ?? (await readReply(reply))
  } catch (error) {
    if (loss) return loss.answer
    if (error instanceof Refusal) return error.answer
    const reply = answerError(error)
    if (!reply) throw error
    const answer = await readReply(reply)
    if (answer.status < 400) throw new RangeError('answerError must give a 4xx or 5xx.', { cause: error })
    return answer
  }
}
