import { answerOf } from '../../../core/answer.js'
import type { Attempt, OperationRecord } from '../../../core/records.js'
import { NoReply } from '../../guard/exchange.js'
import type { RequestEdit } from '../../options.js'
import type { HttpRequest } from '../../ports.js'
import type { Frozen } from '../../queue/freeze.js'
import { refreeze } from '../../queue/refreeze.js'
import type { Work } from '../../store/database.js'
import type { Verdict } from '../flights.js'
import { type Heard, judge } from '../judging/judge.js'
import type { Carrier } from './capabilities.js'
import { bodyOf } from './requests.js'

/** All that a capability may do in one attempt. The lease, the pace, credentials and retries stay the runner's. */
export interface Step {
  operation: OperationRecord
  attempt: Attempt
  /** Both with the server's ids. */
  url: string
  body: HttpRequest['body']
  origins: string[]
  now(): number
  read<Result>(work: Work<Result>): Promise<Result>
  /** Asks the app's `beforeSend`, and gives a verdict if the request must not leave as it is. */
  begin(): Promise<Verdict | undefined>
  /** One request as the outbox's user. It throws only if the request did not leave. */
  send(request: HttpRequest, bytes?: number): Promise<Heard>
  /** The usual verdict on an answer. `inDoubt` says whether an earlier attempt may have taken effect. */
  judge(heard: Heard, inDoubt: boolean): Promise<Verdict>
  refreeze(edit: RequestEdit): Promise<Frozen>
}

/** A carrier's `attempt`, from one that needs only a `Step`. Only the subpaths that have carriers ship this. */
export function inSteps(take: (step: Step) => Promise<Verdict | undefined>): Carrier['attempt'] {
  return (sending, send, begin) => {
    const { courier, item, payload, signal } = sending
    const { operation, attempt, url } = item
    return take({
      ...{ operation, attempt, url, begin },
      body: bodyOf(item, payload),
      origins: courier.settings.origins,
      now: () => courier.ports.clock.now(),
      read: (work) => courier.database.read(work),
      send: (request, bytes = 0) =>
        send(request, bytes).then(
          (reply) => ({ answer: answerOf(reply, request), reply }),
          (error) => {
            if (error instanceof NoReply) return { answer: 'no_reply', error: `No reply: ${error.message}` }
            throw error
          },
        ),
      async judge(heard, inDoubt) {
        const verdict = await judge(
          { ...sending, item: { ...item, attempt: { ...attempt, inDoubt } } },
          heard,
        )
        return signal.aborted ? { ...verdict, health: undefined } : verdict
      },
      refreeze: (edit) => refreeze(courier, operation, edit, payload.body),
    })
  }
}
