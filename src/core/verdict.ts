import type { Answer } from './answer.js'
import type { Guarantee, Lapse } from './records.js'
import { showsLapse, type Witness } from './session.js'
import type { Dialect, ReviewCause, ReviewReason } from './types.js'

/** All that a verdict rests on. The last three are absent until the verdict has asked for them. */
export interface Facts {
  /** `none` where nothing was sent: the question is what became of an earlier attempt. */
  answer: Answer | 'none'
  server: Guarantee
  method: string
  dialect?: Dialect
  safeToRepeat?: boolean
  /** An earlier copy may have taken effect. */
  inDoubt: boolean
  /** The answer may be about a copy that the browser repeated unasked. */
  metCopy: boolean
  /** The answer is marked as the key's stored one, which every earlier copy gets too. */
  isStored: boolean
  isBatched?: boolean
  /** False if the session has been shown to live since this write was turned away, or the origin gets no credentials. */
  signInMayHelp: boolean
  /** The person who sent the form is there to see the page. */
  isWatched: boolean
  hasStrikesLeft: boolean
  isStuck: boolean
  canConfirm: boolean
  /** A `Witness` where the probe is turned away as the write was. */
  probe?: Witness | 'differs' | 'failed'
  /** `base` is the very revision that the write named, in a spelling that it has not tried. */
  read?: 'result' | 'base' | 'other' | 'failed' | 'unauthenticated'
  confirm?: 'yes' | 'no' | 'unknown' | 'failed'
}

export interface RetryRuling {
  is: 'retry'
  /** Why this attempt may have taken effect. `false` once it is known that none did. */
  doubt?: ReviewCause | false
  /** Counts towards giving up on an odd answer. */
  strike?: boolean
  /** The answer goes to a `fetch` caller who still waits. */
  forCaller?: boolean
  /** What is different next time. Without it the attempt has failed, and a backoff follows. */
  next?: 'alone' | 'plain_revision' | 'as_own_user' | 'anew' | 'after_read'
  /** The session seems to have lapsed. */
  lapse?: Lapse['answer']
}

export type Ruling =
  | { is: 'question'; ask: 'probe' | 'read' | 'confirm' }
  | { is: 'ending'; outcome: 'committed' | 'superseded' | 'cancelled'; shownBy?: 'read' | 'confirm' }
  | { is: 'review'; reason: ReviewReason; cause?: ReviewCause; inDoubt: boolean }
  | RetryRuling

/** Whether a second copy is harmless even if the first took effect. */
export function mayRepeat({
  server,
  method,
  dialect,
  safeToRepeat,
}: Pick<Facts, 'server' | 'method' | 'dialect' | 'safeToRepeat'>): boolean {
  // A PostgREST DELETE is a filter, which may match other rows the next time.
  return (
    server !== 'plain' || safeToRepeat || method === 'PUT' || (method === 'DELETE' && dialect !== 'postgrest')
  )
}

const COMMITTED_BY_READ: Ruling = { is: 'ending', outcome: 'committed', shownBy: 'read' }
const STRIKE: RetryRuling = { is: 'retry', strike: true }

function unknown(cause?: ReviewCause): Ruling {
  return { is: 'review', reason: 'outcome_unknown', cause, inDoubt: true }
}

/** The one table that says what an attempt has shown. */
export function rulingOn(given: Facts): Ruling {
  const facts = { ...given, inDoubt: (given.inDoubt || given.metCopy) && !given.isStored }
  const { answer } = facts
  switch (answer) {
    case 'success':
      return { is: 'ending', outcome: 'committed' }
    case 'superseded':
    case 'cancelled':
      return { is: 'ending', outcome: answer }
    case 'partial':
    case 'forgotten':
      return unknown(answer)
    case 'later':
      return facts.metCopy && facts.server === 'key' ? { is: 'retry', doubt: 'no_reply' } : { is: 'retry' }
    case 'not_batchable':
      return { is: 'retry', next: 'alone' }
    case 'wrong_user':
      return { is: 'retry', next: 'as_own_user' }
    case 'no_reply':
    case 'server_error':
      return afterDoubt(facts, answer)
    case 'running':
      // Only a Holdpost server is sure to end a copy whose handler has died.
      return facts.isStuck && facts.server !== 'holdpost'
        ? unknown('no_reply')
        : afterDoubt(facts, 'no_reply')
    case 'none':
      return afterSilence(facts)
    case 'unauthenticated':
      return lapseOr(facts, answer, afterRefusal(facts, answer))
    case 'forbidden':
      // A lapse within a batch turns away all the rest, and may be over before the probe.
      return lapseOr(
        facts,
        answer,
        facts.isBatched && !facts.isStored ? STRIKE : afterRefusal(facts, 'refused'),
      )
    case 'redirect':
      return afterRedirect(facts)
    case 'page':
      return afterPage(facts, answer)
    case 'gone':
      // Where the app's answers are marked, one without a mark may be a proxy's.
      if (facts.server === 'holdpost' && !facts.isStored && facts.hasStrikesLeft)
        return { ...STRIKE, forCaller: true }
      if (facts.method !== 'DELETE' || (facts.inDoubt && facts.server === 'holdpost'))
        return afterRefusal(facts, 'refused')
      return { is: 'ending', outcome: facts.inDoubt ? 'committed' : 'superseded' }
    case 'refused':
      return afterRefusal(facts, answer)
    case 'conflict':
    case 'stale':
      return afterConflict(facts)
  }
}

/** It may have taken effect. It goes again if that is safe, or waits for evidence if any can be had. */
function afterDoubt(facts: Facts, doubt: ReviewCause): Ruling {
  if (mayRepeat(facts)) return { is: 'retry', doubt }
  return facts.canConfirm || facts.method !== 'POST'
    ? { is: 'retry', doubt, forCaller: true }
    : unknown(doubt)
}

/** A 401 or 419 speaks for itself. A 403 or a redirect is a lapsed session only if the probe gets the same. */
function lapseOr(facts: Facts, lapse: Lapse['answer'], otherwise: Ruling): Ruling {
  const { signInMayHelp, probe, hasStrikesLeft } = facts
  if (facts.isStored) return otherwise
  if (lapse === 'unauthenticated' && signInMayHelp) return { is: 'retry', lapse }
  if (!probe) return { is: 'question', ask: 'probe' }
  if (probe === 'failed') return hasStrikesLeft ? { ...STRIKE, forCaller: true } : otherwise
  if (probe === 'differs' || !showsLapse(lapse, probe, facts)) return otherwise
  return { is: 'retry', lapse, forCaller: probe === 'own' && lapse === 'forbidden' }
}

/** The write may have run all the same: the page that a 303 leads to can be what asks for the sign-in. */
function afterRedirect(facts: Facts): Ruling {
  const asPage = afterPage(facts, 'redirect')
  if (facts.isWatched || facts.probe === 'failed' || asPage.is === 'question' || asPage.is === 'ending')
    return asPage
  const ruling = lapseOr(facts, 'redirect', asPage)
  return ruling.is === 'retry' ? { ...ruling, doubt: 'redirect' } : ruling
}

/** A POST's URL does not show its result, and on a Holdpost route the receipt is the evidence. */
function canReadBack({ method, server }: Facts): boolean {
  return method !== 'POST' && server !== 'holdpost'
}

/** What must come before a read can count: asking for it, or asking again. */
function untilRead({ read, hasStrikesLeft, signInMayHelp }: Facts): Ruling | undefined {
  if (!read) return { is: 'question', ask: 'read' }
  if (read === 'unauthenticated' && signInMayHelp) return { is: 'retry', lapse: read }
  if (read === 'failed' && hasStrikesLeft) return STRIKE
}

function readBack(facts: Facts): Ruling | undefined {
  if (canReadBack(facts)) return untilRead(facts) ?? (facts.read === 'result' ? COMMITTED_BY_READ : undefined)
}

function afterSilence(facts: Facts): Ruling {
  const { confirm } = facts
  // It could go again, and is here only to be read back first.
  if (mayRepeat(facts)) return readBack(facts) ?? { is: 'retry', next: 'after_read' }
  if (facts.canConfirm && !confirm) return { is: 'question', ask: 'confirm' }
  if (confirm === 'yes') return { is: 'ending', outcome: 'committed', shownBy: 'confirm' }
  if (confirm === 'no') return { is: 'retry', doubt: false, next: 'anew' }
  if (confirm === 'failed' && facts.hasStrikesLeft) return STRIKE
  return readBack(facts) ?? unknown(confirm === 'failed' ? 'app_error' : undefined)
}

function afterPage(facts: Facts, cause: 'redirect' | 'page'): Ruling {
  if (facts.isWatched) return unknown(cause)
  const ruling = readBack(facts) ?? (facts.hasStrikesLeft ? afterDoubt(facts, cause) : unknown(cause))
  return ruling.is === 'retry' ? { ...ruling, doubt: cause, strike: true, forCaller: true } : ruling
}

/** A refusal of this copy says nothing of an earlier one. */
function afterRefusal(facts: Facts, cause: ReviewCause): Ruling {
  if (!facts.inDoubt) return { is: 'review', reason: 'rejected', cause, inDoubt: false }
  return readBack(facts) ?? unknown('refused_in_doubt')
}

function afterConflict(facts: Facts): Ruling {
  const { answer, method, inDoubt, read } = facts
  // Many servers answer a bare 409 while an earlier copy with the same key still runs.
  if (inDoubt && answer === 'conflict' && facts.server === 'key' && facts.hasStrikesLeft) return STRIKE
  if (inDoubt && !canReadBack(facts)) return unknown('refused_in_doubt')
  const pending = untilRead(facts)
  if (pending) return pending
  if (read === 'base' && answer === 'stale') return { is: 'retry', next: 'plain_revision' }
  // A browser repeats a request unasked when a reused connection drops, and the copy then meets the first.
  const mayBeCopy = answer === 'stale' && method !== 'DELETE' && !facts.isStored
  if ((inDoubt || mayBeCopy) && read === 'result' && canReadBack(facts)) return COMMITTED_BY_READ
  // Choosing a whole value is safe whatever an earlier copy did. Applying a patch again is not.
  if (inDoubt && method === 'PATCH') return unknown('refused_in_doubt')
  return { is: 'review', reason: 'conflict', cause: 'changed', inDoubt }
}

/** Whether the answer shows an origin that does its work, or counts towards slowing down for it. */
export function healthOf({ answer, isStored }: Facts, ruling: Ruling): 'served' | 'failed' | undefined {
  if (ruling.is === 'ending' || (answer === 'stale' && 'next' in ruling)) return 'served'
  if (answer === 'none' || (ruling.is === 'retry' && (ruling.lapse || ruling.next))) return undefined
  const failures = ['no_reply', 'server_error', 'later', 'redirect', 'page', 'unauthenticated']
  return failures.includes(answer) || (answer === 'forbidden' && !isStored) ? 'failed' : 'served'
}
