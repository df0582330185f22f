import { answerOf } from '../../../core/answer.js'
import { recordIn } from '../../../core/dialects.js'
import { field, parseJson } from '../../../core/json.js'
import { showsResult } from '../../../core/read-back.js'
import { explain, isGone, leadsToSignIn } from '../../../core/replies.js'
import { explanationOf } from '../../../core/reviews.js'
import type { Reply } from '../../../core/types.js'
import type { Facts } from '../../../core/verdict.js'
import { plainRevision, sameRevision } from '../../../protocol/headers.js'
import { NoReply } from '../../guard/exchange.js'
import { type Sending, writeOf } from '../sending/sending.js'
import { revisionIn } from './hooks.js'

/** What the server has at an operation's URL. */
export interface Theirs {
  read: Facts['read']
  /** `null` when it is gone, absent when it cannot be read. */
  theirs?: unknown
  theirsRevision?: string | null
  /** The read's reply, if one was made and showed something. */
  reply?: Reply
  error?: string
}

type Found = Omit<Theirs, 'read'> & Partial<Pick<Theirs, 'read'>>

/** Takes it from a conflict's own answer where that says enough, and else reads it. */
export async function findTheirs(sending: Sending, conflict: Reply | undefined): Promise<Theirs> {
  const { operation, base, attempt } = sending.item
  let found = conflict ? toldIn(sending, conflict) : {}
  if ((found.theirs === undefined || found.theirsRevision === undefined) && operation.method !== 'POST') {
    const read = await readTheirs(sending)
    // A URL that answers no GET does not undo what the conflict showed.
    const isBetter = read.reply && (read.theirs !== null || found.theirs === undefined)
    found = isBetter ? read : { ...found, read: read.read, error: read.error }
  }
  const { revision } = base
  const isBase = revision && found.theirsRevision && sameRevision(revision, found.theirsRevision)
  if (conflict && isBase && !attempt.plainRevision && plainRevision(revision) !== revision)
    return { ...found, read: 'base' }
  const isResult = showsResult(writeOf(sending), found.theirs, sending.courier.settings.serverFields)
  return { ...found, read: found.read ?? (isResult ? 'result' : 'other') }
}

function toldIn({ item }: Sending, { headers: { etag }, body }: Reply): Found {
  const theirs = field(parseJson(body), 'current')
  if (theirs === null) return { theirs, theirsRevision: null }
  // Express puts a weak ETag of its own on any body, an error's too.
  return { theirs, theirsRevision: item.wrapped || etag?.[0] === '"' ? etag : undefined }
}

async function readTheirs(sending: Sending): Promise<Found> {
  let reply: Reply
  try {
    reply = await sending.read()
  } catch (error) {
    if (!(error instanceof NoReply) || sending.signal.aborted) throw error
    return { read: 'failed', error: `No reply: ${error.message}` }
  }
  // After a redirect that the write met too, only a plain success can be the record, at its new address.
  if (isGone(reply) && !reply.redirected) return { theirs: null, theirsRevision: null, reply }
  const answer = answerOf({ ...reply, redirected: false }, { method: 'GET', url: sending.item.url })
  if (answer === 'unauthenticated') return { read: answer, error: explain(reply) }
  if (answer === 'server_error' || answer === 'later') return { read: 'failed', error: explain(reply) }
  if (!reply.status || leadsToSignIn(reply, sending.item.url))
    return { read: 'failed', error: explanationOf('redirect') }
  if (answer !== 'success') return {}
  const text = typeof reply.body === 'string' ? reply.body : undefined
  const theirs =
    sending.item.operation.format === 'text' ? text : recordIn(sending.rules, parseJson(text) ?? text)
  return { theirs, theirsRevision: await revisionIn(sending, reply), reply }
}
