import { explain, isGone, isSuccess, isWebPage } from '../core/classify.js'
import { messageOf } from '../core/errors.js'
import { bodyValue, equal, field, isObject, mergePatch, parseJson } from '../core/json.js'
import { isTraceOf, mergeValues, patchStillApplies } from '../core/merge.js'
import type { Reply, Review } from '../core/types.js'
import { baseValueOf } from './chains.js'
import { authorise, withDeadline } from './exchange.js'
import type { Verdict } from './flights.js'
import {
  type Case,
  committed,
  hasStrikesLeft,
  revisionIn,
  sentOperation,
  speaksForEarlierCopies,
  unknownOutcome,
} from './judge.js'
import { refreeze } from './review.js'
import { WrongUser } from './session.js'

// Bounds a merge that keeps losing the race to another writer.
const MAX_MERGES = 5

const NO_REVISION =
  'The server shows no ETag, so its version cannot be overwritten safely. Across origins, list ETag in Access-Control-Expose-Headers.'

interface Theirs {
  /** `null` when it is gone, absent when it cannot be read. */
  theirs?: unknown
  theirsRevision?: string | null
  reply?: Reply
}

/** Reads the server's value. Throws where a later try may do better. */
async function readTheirs(matter: Case): Promise<Theirs> {
  const reply = await matter.read()
  if (isGone(reply)) return { theirs: null, theirsRevision: null, reply }
  if (reply.status >= 500 || reply.status === 429) throw new Error(explain(reply))
  if (!isSuccess(reply) || reply.redirected || isWebPage(reply)) return {}
  const text = typeof reply.body === 'string' ? reply.body : undefined
  const theirs = matter.item.operation.format === 'text' ? text : (parseJson(text) ?? text)
  return { theirs, theirsRevision: revisionIn(matter, reply), reply }
}

/** Whether the server's value is what this operation's own lost attempt would have left. */
function isOwnTrace(matter: Case, { theirs }: Theirs): boolean {
  const { method, value } = sentOperation(matter)
  if (method === 'DELETE') return theirs === null
  if (method === 'PUT') return theirs !== null && isTraceOf(value, theirs)
  return (
    method === 'PATCH' &&
    isObject(value) &&
    isObject(theirs) &&
    equal(mergePatch(theirs, value), mergePatch(theirs, {}))
  )
}

/** A patch's trace can lie beside later edits of others. Their revision is no base for the next save. */
function recognised(matter: Case, { theirs, reply }: Theirs, response?: Reply): Verdict {
  const verdict = committed(matter, reply ?? response)
  const { method, value } = sentOperation(matter)
  const baseValue = baseValueOf(matter.payload.baseValue, matter.item.base)
  if (method === 'PATCH' && !isTraceOf(mergePatch(baseValue, value), theirs))
    verdict.ending.committedRevision = undefined
  return verdict
}

export async function judgeConflict(matter: Case, response: Reply): Promise<Verdict> {
  const { attempt, guarantee, operation, base, wrapped } = matter.item
  const explanation = explain(response)
  // Many servers answer a bare 409 while an earlier copy with the same key still runs.
  if (attempt.inDoubt && guarantee === 'key' && response.status === 409 && hasStrikesLeft(matter)) {
    return { error: explanation, strike: true }
  }
  if (!speaksForEarlierCopies(matter.item, response)) return unknownOutcome(explanation, response)

  // Express puts a weak ETag of its own on any body, an error's too.
  const { etag } = response.headers
  const current = field(parseJson(response.body), 'current')
  let server: Theirs = { theirs: current, theirsRevision: wrapped || etag?.[0] === '"' ? etag : undefined }
  if (current === null) server.theirsRevision = null
  if ((current === undefined || server.theirsRevision === undefined) && operation.method !== 'POST') {
    try {
      const read = await readTheirs(matter)
      if (read.reply && (read.theirs !== null || current === undefined)) server = read
    } catch (error) {
      if (error instanceof WrongUser) return {}
      if (hasStrikesLeft(matter)) return { error: messageOf(error), strike: true }
    }
  }
  // A browser's own resend leaves the same trace as a lost reply.
  const mayHaveLanded =
    guarantee === 'plain' && (attempt.inDoubt || (response.status === 412 && operation.method !== 'DELETE'))
  if (mayHaveLanded && isOwnTrace(matter, server)) return recognised(matter, server, response)
  const { theirs, theirsRevision } = server
  const lacksRevision = base.revision !== undefined && theirsRevision === undefined && response.status === 412
  const conflict: Review = {
    reason: 'conflict',
    explanation: lacksRevision ? `${explanation} ${NO_REVISION}` : explanation,
    theirs,
    theirsRevision,
    response,
  }
  // A server that gives no ETag for a write leaves the next save to meet that write's own result.
  const { after } = base
  const isOwnSave = after?.outcome === 'committed' && !after.committedRevision && after.method === 'PUT'
  if (
    isOwnSave &&
    theirsRevision &&
    !attempt.inDoubt &&
    isTraceOf(bodyValue(after.format, after.body), theirs)
  ) {
    return { merged: undefined, conflict }
  }
  const body = mergedBody(matter, conflict)
  return body === undefined
    ? { review: conflict }
    : { merged: await refreeze(matter.context, operation, body), conflict }
}

function mergedBody(matter: Case, { theirs, theirsRevision }: Review): unknown {
  const { operation, base, attempt, guarantee } = matter.item
  const { onConflict, merges = 0, method } = operation
  if (onConflict !== 'merge' || merges >= MAX_MERGES || theirs == null || !theirsRevision) return
  // If its first attempt did land, a merge would bring back what others have undone since.
  if (attempt.cancel || (attempt.inDoubt && guarantee === 'plain')) return
  const baseValue = baseValueOf(matter.payload.baseValue, base)
  const { value } = sentOperation(matter)
  if (baseValue === undefined || value === undefined) return
  if (method === 'PUT') return mergeValues(baseValue, value, theirs, matter.context.settings.mergeText)
  if (method === 'PATCH' && patchStillApplies(baseValue, value, theirs)) return value
}

/** Finds out what became of a request that must not go again: from the app, else by reading. */
export async function verify(matter: Case): Promise<Verdict> {
  const { context, item, signal } = matter
  const { settings, ports } = context
  await authorise(context, item.url, signal)
  const answer = await withDeadline(ports.clock, settings.timeoutMs, signal, () =>
    settings.confirm?.(sentOperation(matter)),
  )
  if (answer === false) return { inDoubt: false }
  if (answer) {
    return committed(
      matter,
      answer === true ? undefined : { status: 200, headers: {}, body: JSON.stringify(answer) },
    )
  }
  const server = item.operation.method === 'PATCH' ? await readTheirs(matter) : {}
  if (isOwnTrace(matter, server)) return recognised(matter, server)
  const { review } = unknownOutcome(item.attempt.lastError ?? 'The sender stopped before a reply came.')
  return { review: { ...review, theirs: server.theirs, theirsRevision: server.theirsRevision } }
}
