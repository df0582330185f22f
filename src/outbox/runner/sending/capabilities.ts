import { answerOf } from '../../../core/answer.js'
import type { Attempt, OperationRecord } from '../../../core/records.js'
import type { Reply } from '../../../core/types.js'
import type { Outbox } from '../../api.js'
import { NoReply } from '../../guard/exchange.js'
import type { Capability, RequestEdit } from '../../options.js'
import type { HttpRequest } from '../../ports.js'
import type { Frozen } from '../../queue/freeze.js'
import { refreeze } from '../../queue/refreeze.js'
import type { Work } from '../../store/database.js'
import type { Verdict } from '../flights.js'
import { type Heard, judge } from '../judging/judge.js'
import { bodyOf } from './requests.js'
import type { Sending } from './sending.js'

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

/** Makes the attempts of each operation that lists its name, in place of the runner's one request. With no verdict, that request goes. */
export interface Carrier extends Capability {
  attempt(step: Step): Promise<Verdict | undefined>
  opened?(outbox: Outbox): void
}

/** Gives nothing for an operation that needs no added capability. */
export function carryOut(
  sending: Sending,
  send: (request: HttpRequest, bytes: number) => Promise<Reply>,
  begin: Step['begin'],
): Promise<Verdict | undefined> | undefined {
  const { courier, item, payload, signal } = sending
  const { operation, attempt, url } = item
  const carrier = [...courier.settings.capabilities.values()].find(
    ({ name }) => Array.isArray(operation.capabilities) && operation.capabilities.includes(name),
  ) as Carrier | undefined
  return carrier?.attempt({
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
      const verdict = await judge({ ...sending, item: { ...item, attempt: { ...attempt, inDoubt } } }, heard)
      return signal.aborted ? { ...verdict, health: undefined } : verdict
    },
    refreeze: (edit) => refreeze(courier, operation, edit, payload.body),
  })
}
