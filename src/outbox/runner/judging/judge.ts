import { answerInProblem, isStoredAnswer, speaksOfAnotherCopy } from '../../../core/answer.js'
import { retryAfterMs } from '../../../core/backoff.js'
import { applyPatch } from '../../../core/json.js'
import { compareProbe } from '../../../core/probe.js'
import { showsResult } from '../../../core/read-back.js'
import { explain, isRedirect, isSuccess } from '../../../core/replies.js'
import { hasStrikesLeft, type Retry } from '../../../core/retry.js'
import { explanationOf, reviewFor } from '../../../core/reviews.js'
import type { Reply } from '../../../core/types.js'
import { originOf } from '../../../core/urls.js'
import { type Facts, healthOf, type RetryRuling, type Ruling, rulingOn } from '../../../core/verdict.js'
import { RECEIPT } from '../../../protocol/headers.js'
import type { ResultMark } from '../../../protocol/tries.js'
import type { Ending } from '../../ledger/finish.js'
import type { Verdict } from '../flights.js'
import { type Sending, writeOf } from '../sending/sending.js'
import { withoutReview } from './conflicts.js'
import { askConfirm, type Confirmation, createdIdIn, revisionIn } from './hooks.js'
import { findTheirs, type Theirs } from './theirs.js'

/** What an attempt heard: a reply, or why there is none. */
export interface Heard {
  answer: Facts['answer']
  reply?: Reply
  /** The reply is a try's result. */
  result?: ResultMark
  error?: string
}

type Evidence = Heard & Partial<Theirs & Confirmation> & { write?: Reply }

/** Gathers the evidence that the table of verdicts asks for, and spells out its ruling. */
export async function judge(sending: Sending, heard: Heard): Promise<Verdict> {
  const { courier, item } = sending
  const { answer, reply: write } = heard
  const facts = factsOf(sending, heard)
  const evidence: Evidence = { ...heard, reply: undefined, write }
  let ruling = rulingOn(facts)
  while (ruling.is === 'question') {
    if (ruling.ask === 'probe') facts.probe = await askProbe(sending, answer)
    else {
      const isConflict = answer === 'conflict' || answer === 'stale'
      const found = await (ruling.ask === 'confirm'
        ? askConfirm(sending)
        : findTheirs(sending, isConflict ? write : undefined))
      Object.assign(evidence, found)
      facts.read = evidence.read
      facts.confirm = evidence.confirm
    }
    ruling = rulingOn(facts)
  }
  const verdict: Verdict = await verdictFrom(sending, ruling, evidence)
  verdict.health = healthOf(facts, ruling)
  verdict.status = write?.status
  if (write && verdict.health === 'failed')
    verdict.retryAfterMs = retryAfterMs(write.headers, courier.ports.clock.now())
  const isChecked = answer === 'success' && courier.routes.checksUser(item.url)
  if (isChecked || heard.result || (item.wrapped && write && RECEIPT in write.headers))
    courier.session.confirm()
  // A gateway that fails may have been restarted, with other routes or another store.
  const isNews = answer === 'forgotten' && item.try?.store === courier.routes.manifest?.gateway?.store
  if (item.try && (verdict.health === 'failed' || isNews)) courier.routes.expire()
  return verdict
}

function factsOf({ courier, item, flight }: Sending, { answer, reply, result }: Heard): Facts {
  const { operation, attempt } = item
  const isOnlyTry = item.guarantee === 'gateway'
  // Only a result speaks for a try that has left before: the browser may have repeated it unasked.
  const inDoubt = isOnlyTry ? !result && !item.isFirst : !!attempt.inDoubt
  return {
    answer,
    server: isOnlyTry && !result ? 'holdpost' : item.appGuarantee,
    method: operation.method,
    dialect: operation.dialect,
    safeToRepeat: operation.safeToRepeat,
    inDoubt,
    metCopy: !!reply && speaksOfAnotherCopy(reply),
    isStored: !!reply && isStoredAnswer(reply) && (!inDoubt || item.keyOutlastsCopies),
    // A Holdpost server or a gateway that knows of no user speaks of the session, and not of this write.
    signInMayHelp: item.signInMayHelp || (!!reply && answerInProblem(reply) === 'unauthenticated'),
    isWatched: !!operation.isForm && courier.callers.has(operation.operationId),
    isBatched: flight.items.length > 1,
    hasStrikesLeft: hasStrikesLeft(attempt),
    isStuck: !!attempt.stuck,
    canConfirm: !!courier.settings.confirm,
  }
}

async function askProbe(
  { courier: { prober, settings }, item, flight }: Sending,
  answer: string,
): Promise<NonNullable<Facts['probe']>> {
  // An origin that gets no credentials has no session.
  if (!settings.origins.includes(originOf(item.url))) return 'differs'
  flight.isForbidden ||= answer === 'forbidden'
  return compareProbe(await prober.askAnew(item.url).catch(() => undefined), answer)
}

/** Whether this is a 403 that the probe gets too, and so is about the session. */
export async function forbidsAll(sending: Sending, answer: string): Promise<boolean> {
  return answer === 'forbidden' && !['differs', 'failed'].includes(await askProbe(sending, answer))
}

function verdictFrom(
  sending: Sending,
  ruling: Exclude<Ruling, { is: 'question' }>,
  evidence: Evidence,
): Promise<Verdict> | Verdict {
  if (ruling.is === 'review') return toReview(sending, ruling, evidence)
  if (ruling.is === 'retry') return toRetry(sending, ruling, evidence)
  if (ruling.outcome === 'committed') return committed(sending, ruling.shownBy, evidence)
  const response = evidence.write as Reply
  return { ending: { outcome: ruling.outcome, conflictReason: explain(response, sending.rules), response } }
}

async function committed(
  sending: Sending,
  shownBy: 'read' | 'confirm' | undefined,
  evidence: Evidence,
): Promise<Verdict> {
  const { courier, item } = sending
  const { write, answer } = evidence
  const proof = shownBy === 'confirm' ? evidence.record : (shownBy && evidence.reply) || write
  // Across origins, a receipt's header may only be hidden.
  const isUnmarked = item.try
    ? !evidence.result
    : item.wrapped && !write?.headers[RECEIPT] && originOf(item.url) === courier.settings.pageOrigin
  if (answer === 'success' && isUnmarked) courier.routes.distrust(item.operation.method, item.url)

  let committedRevision: string | null | undefined
  if (shownBy === 'read')
    committedRevision = isOwnResultAlone(sending, evidence) ? evidence.theirsRevision : undefined
  // The page that a redirect led to has an ETag of its own.
  else if (proof && (!isRedirect(proof) || proof.status === 201 || item.wrapped))
    committedRevision = await revisionIn(sending, proof)
  const response = answer === 'redirect' || answer === 'page' ? write : proof
  return { ending: await commitShownBy(sending, proof, committedRevision ?? undefined, response) }
}

/** The ending of a write that has committed. `proof` is the reply that names its time and what it created. */
export async function commitShownBy(
  sending: Sending,
  proof: Reply | undefined,
  committedRevision: string | undefined,
  response: Reply | undefined,
): Promise<Ending> {
  const { courier, item } = sending
  return {
    outcome: 'committed',
    committedAt: Number(proof?.headers[RECEIPT]) || courier.ports.clock.now(),
    committedRevision,
    sentRevision: item.base.revision,
    createdId: item.operation.creates && proof ? await createdIdIn(sending, proof) : undefined,
    response,
  }
}

/** A patch's result can lie beside later edits of others. Their revision is no base for the next save. */
function isOwnResultAlone(sending: Sending, { theirs }: Evidence): boolean {
  const write = writeOf(sending)
  if (write.method !== 'PATCH') return true
  const value = applyPatch(write.base, write.value, write.isMergePatch)
  return showsResult({ ...write, method: 'PUT', value }, theirs, sending.courier.settings.serverFields)
}

function wordsFor({ rules }: Sending, { answer, write, error }: Evidence): string | undefined {
  if (answer === 'redirect' || answer === 'page') return explanationOf(answer)
  if (error || !write) return error
  const words = explain(write, rules)
  return isSuccess(write) || words.includes(`${write.status}`) ? words : `${write.status}: ${words}`
}

async function toReview(
  sending: Sending,
  ruling: Ruling & { is: 'review' },
  evidence: Evidence,
): Promise<Verdict> {
  const { attempt, base, url } = sending.item
  const { theirs, theirsRevision, answer, write } = evidence
  const isUnlisted = answer === 'unauthenticated' && !sending.courier.settings.origins.includes(originOf(url))
  const lacksRevision =
    ruling.reason === 'conflict' &&
    answer === 'stale' &&
    base.revision !== undefined &&
    evidence.read !== 'failed' &&
    theirsRevision === undefined
  let cause = ruling.cause ?? attempt.doubt ?? 'no_reply'
  let words =
    ruling.reason === 'outcome_unknown'
      ? (wordsFor(sending, evidence) ?? attempt.lastError)
      : explain(write as Reply, sending.rules)
  if (isUnlisted || lacksRevision) {
    cause = isUnlisted ? 'origin_not_listed' : 'no_revision'
    words = `${words} ${explanationOf(cause)}`
  }
  const response = write ?? attempt.answer
  const review = {
    ...reviewFor(ruling.reason, cause, words),
    inDoubt: ruling.inDoubt,
    theirs,
    theirsRevision,
    response,
  }
  return (ruling.reason === 'conflict' && (await withoutReview(sending, review))) || { review }
}

const FAILURES = ['no_reply', 'server_error', 'later'] as const

function toRetry(sending: Sending, ruling: RetryRuling, evidence: Evidence): Retry {
  const { courier, item } = sending
  const { doubt, strike, next, lapse, forCaller } = ruling
  const error = wordsFor(sending, evidence) ?? item.attempt.lastError ?? 'No reply came.'
  if (next === 'alone') courier.routes.stopBatching(item.operation.method, item.url)
  if (next === 'as_own_user') {
    // The server's id for the person is not the `user` option.
    courier.notifier.report('user', explain(evidence.write as Reply))
    courier.session.refuse()
  }
  if (next && (next !== 'alone' || item.batchable))
    return {
      doubt,
      owesRead: next === 'after_read' ? false : undefined,
      plainRevision: next === 'plain_revision',
    }
  return {
    error,
    failure: lapse ? 'sign_in' : (FAILURES.find((cause) => cause === evidence.answer) ?? 'odd_answer'),
    doubt,
    owesRead: (evidence.read === 'failed' && (doubt === 'redirect' || doubt === 'page')) || undefined,
    strike,
    lapse: lapse && { answer: lapse },
    answer: forCaller ? evidence.write : evidence.answer === 'none' ? item.attempt.answer : undefined,
  }
}
