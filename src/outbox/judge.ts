import { retryAfterMs } from '../core/backoff.js'
import {
  createdIdOf,
  explain,
  isGone,
  isSuccess,
  type Meaning,
  mayRepeat,
  meaningOf,
} from '../core/classify.js'
import { bodyValue, parseJson } from '../core/json.js'
import type { Payload } from '../core/records.js'
import type { Reply, Review, ReviewReason } from '../core/types.js'
import { RECEIPT } from '../protocol/headers.js'
import type { ParsedReply, SentOperation } from './api.js'
import type { Context } from './context.js'
import type { Outgoing, Verdict } from './flights.js'
import type { Ending } from './ledger.js'
import { bodyOf } from './requests.js'
import { originOf } from './settings.js'

/** One operation's attempt, with the means to ask more of the server. */
export interface Case {
  context: Context
  item: Outgoing
  payload: Payload
  signal: AbortSignal
  /** GETs the operation's URL. */
  read(): Promise<Reply>
}

// An odd answer is taken for a passing fault this many times before a person is asked.
const MAX_STRIKES = 3

export function hasStrikesLeft({ item }: Case): boolean {
  return (item.attempt.strikes ?? 0) < MAX_STRIKES
}

export function sentOperation({ item, payload }: Case): SentOperation {
  const { operationId, entityId, method, format } = item.operation
  return { operationId, entityId, method, url: item.url, value: bodyValue(format, bodyOf(item, payload)) }
}

function parsed(reply: Reply): ParsedReply {
  return { ...reply, json: parseJson(reply.body) }
}

export function revisionIn(matter: Case, reply: Reply): string | undefined {
  const revision =
    matter.context.settings.revisionOf?.(parsed(reply), sentOperation(matter)) ?? reply.headers.etag
  return revision == null ? undefined : String(revision)
}

export function meaningFor(matter: Case, reply: Reply): Meaning {
  const { settings } = matter.context
  return (
    settings.classify?.(parsed(reply), sentOperation(matter)) ??
    meaningOf(reply, matter.item.operation.acceptPage)
  )
}

function review(reason: ReviewReason, explanation: string, response?: Reply): { review: Review } {
  return { review: { reason, explanation, response } }
}

export function committed(matter: Case, response?: Reply): { ending: Ending } {
  const { context, item } = matter
  const createdId =
    item.operation.creates && response
      ? (context.settings.idOf?.(parsed(response), sentOperation(matter)) ?? createdIdOf(response))
      : undefined
  return {
    ending: {
      outcome: 'committed',
      committedAt: Number(response?.headers[RECEIPT]) || context.ports.clock.now(),
      committedRevision: response && revisionIn(matter, response),
      sentRevision: item.base.revision,
      createdId,
      response,
    },
  }
}

export function unknownOutcome(cause: string, response?: Reply): { review: Review } {
  return review('outcome_unknown', `It is not known whether this took effect. ${cause}`, response)
}

/** The request may have taken effect. Where nothing can tell and it must not go again, a person decides. */
export function lost({ context, item }: Case, error: string, response?: Reply): Verdict {
  const { operation, guarantee } = item
  const canTell = mayRepeat(operation, guarantee) || context.settings.confirm || operation.method === 'PATCH'
  if (!canTell) return unknownOutcome(error, response)
  return {
    error,
    inDoubt: true,
    retryAfterMs: response && retryAfterMs(response.headers, context.ports.clock.now()),
  }
}

/** What a reply shows, for every meaning but a conflict. */
export function judge(matter: Case, reply: Reply, meaning: Exclude<Meaning, 'conflict'>): Verdict {
  const { context, item } = matter
  const { inDoubt } = item.attempt
  switch (meaning) {
    case 'committed':
      // Across origins, the header may only be hidden.
      if (item.wrapped && !(RECEIPT in reply.headers) && originOf(item.url) === context.settings.pageOrigin) {
        context.guard.distrust(item.operation.method, item.url)
      }
      return committed(matter, reply)
    case 'superseded':
    case 'cancelled':
      return { ending: { outcome: meaning, conflictReason: explain(reply), response: reply } }
    case 'retry':
      return { error: describe(reply), retryAfterMs: retryAfterMs(reply.headers, context.ports.clock.now()) }
    case 'lost':
      return lost(matter, describe(reply), reply)
    case 'page': {
      const error = 'A web page or a redirect answered, such as a sign-in page.'
      context.guard.doubt()
      return hasStrikesLeft(matter)
        ? { ...lost(matter, error, reply), strike: true }
        : unknownOutcome(error, reply)
    }
    case 'sign_in':
      if (!context.settings.origins.includes(originOf(item.url))) {
        return review('rejected', 'It needs credentials, and its origin is not in the origins option.', reply)
      }
      // From a Holdpost server, 403 means that its id for the person is not the `user` option.
      if (reply.status === 403) context.notifier.update({ problem: explain(reply) })
      context.session.signOut()
      return {}
    case 'send_alone':
      context.guard.stopBatching(item.operation.method, item.url)
      return item.batchable ? {} : { error: describe(reply) }
    case 'outcome_unknown':
      return unknownOutcome(explain(reply), reply)
    default:
      if (inDoubt && item.operation.method === 'DELETE' && isGone(reply) && item.guarantee === 'plain') {
        return committed(matter, reply)
      }
      return speaksForEarlierCopies(item, reply)
        ? review('rejected', explain(reply), reply)
        : unknownOutcome(explain(reply), reply)
  }
}

/** A refusal from in front of the handler says nothing of an earlier copy that got through. */
export function speaksForEarlierCopies({ attempt, guarantee }: Outgoing, reply: Reply): boolean {
  if (!attempt.inDoubt) return true
  return guarantee === 'holdpost' ? RECEIPT in reply.headers : reply.status !== 403
}

function describe(reply: Reply): string {
  const words = explain(reply)
  return isSuccess(reply) || words.includes(`${reply.status}`) ? words : `${reply.status}: ${words}`
}
