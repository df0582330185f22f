/** The tus protocol 1.0, with its creation extension. Each attempt sends one chunk, and what it showed is stored. */

import { isAtLastChunk } from '../core/chunks.js'
import { parseJson } from '../core/json.js'
import type { Attempt } from '../core/records.js'
import { explain, isGone } from '../core/replies.js'
import { hasStrikesLeft } from '../core/retry.js'
import { reviewFor, UNREADABLE } from '../core/reviews.js'
import type { Reply, ReviewCause } from '../core/types.js'
import { extensionOf } from '../outbox/extension.js'
import type { Capability } from '../outbox/options.js'
import type { Verdict } from '../outbox/runner/flights.js'
import type { Heard } from '../outbox/runner/judging/judge.js'
import type { Carrier } from '../outbox/runner/sending/capabilities.js'
import { inSteps, type Step } from '../outbox/runner/sending/steps.js'
import { followLocation } from '../outbox/settings.js'
import { dropAbandonedChunks, readChunk, type StoredFile } from './chunks.js'

type Progress = NonNullable<Attempt['progress']>

export const TUS_VERSION = '1.0.0'

const NO_LOCATION =
  'The server gave no Location for the upload. Is this a tus endpoint? Across origins, list Location in Access-Control-Expose-Headers.'
const NO_OFFSET =
  'The server gave no Upload-Offset that fits this file. Across origins, list Upload-Offset in Access-Control-Expose-Headers.'
const FORGOTTEN = 'The server no longer has this upload. Sending it again starts from the first byte.'
const NO_PROGRESS = 'The server took none of the chunk.'
/** An earlier request still holds the upload. */
const LOCKED = 423
/** The offset was stale, or the chunk arrived damaged. Neither lasts, unless it is a refusal. */
const ODD_STATUSES = [409, 460]

const carrier: Carrier = {
  name: 'upload',
  opened: (outbox) => dropAbandonedChunks(extensionOf(outbox)),
  attempt: inSteps(async (step) => {
    const { file } = step.operation
    if (!file) return { review: UNREADABLE }
    const { progress } = step.attempt
    return progress ? resume(step, file, progress) : ((await step.begin()) ?? create(step, file))
  }),
}

/** For the `capabilities` option: lets an outbox, or a service worker, send files in chunks. */
export const uploads: Capability = carrier

function ask(step: Step, method: string, url: string, own = {}, body?: ArrayBuffer): Promise<Heard> {
  const { 'content-type': _, ...headers } = step.operation.headers
  return step.send({ method, url, headers: { ...headers, ...own }, body }, body?.byteLength)
}

function metadataHeader(body: unknown): string {
  const base64 = (text: string): string =>
    btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(''))
  return Object.entries(parseJson(body as string) ?? {})
    .map(([key, value]) => `${key} ${base64(String(value))}`.trim())
    .join(',')
}

/** The upload's URL is stored before any byte goes there. If it is lost, the server is left with an empty upload. */
async function create(step: Step, { size }: StoredFile): Promise<Verdict> {
  const metadata = metadataHeader(step.body)
  const headers = { 'upload-length': `${size}`, ...(metadata && { 'upload-metadata': metadata }) }
  const heard = await ask(step, 'POST', step.url, headers)
  const { reply } = heard
  if (heard.answer !== 'success' || !reply) return failed(step, heard, { doubt: false, unsent: true })
  const inReview = (cause: ReviewCause, words: string): Verdict => ({
    // An empty file is whole once it is created.
    review: { ...reviewFor(size ? 'rejected' : 'outcome_unknown', cause, words), response: reply },
  })
  const { location } = reply.headers
  if (!location) return inReview('no_created_id', NO_LOCATION)
  const next = followLocation(location, reply.redirectedTo ?? step.url, step.origins)
  if (!('url' in next)) return inReview('unusable_url', next.problem)
  return reached(step, size, { url: next.url, sentBytes: 0 }, reply)
}

async function resume(step: Step, file: StoredFile, progress: Progress): Promise<Verdict> {
  const { inDoubt, lastError } = step.attempt
  // After a failure or a lost tab, only the server knows how much it has.
  const verdict = inDoubt || lastError ? await askOffset(step, file, progress) : undefined
  return verdict ?? sendChunk(step, file, { url: progress.url, sentBytes: progress.sentBytes })
}

/** Gives nothing if the next chunk may go. */
async function askOffset(step: Step, file: StoredFile, progress: Progress): Promise<Verdict | undefined> {
  const { url, refusal } = progress
  const mayBeWhole = isAtLastChunk(file, step.attempt) && !!step.attempt.inDoubt
  const heard = await ask(step, 'HEAD', url)
  const verdict = await verdictOn(step, file, progress, heard, { wasWhole: mayBeWhole, mayBeWhole })
  if (!refusal) return verdict
  // A server stores the last chunk before it checks the file, so a full offset does not undo a refusal.
  if (verdict && 'ending' in verdict) {
    const words = `The server has all of the file, but did not accept its end. ${refusal}`
    return { review: reviewFor('outcome_unknown', 'server_error', words), health: 'served' }
  }
  if (verdict || hasStrikesLeft(step.attempt)) return verdict
  return { review: reviewFor('rejected', 'refused', refusal), health: 'served' }
}

async function sendChunk(step: Step, file: StoredFile, progress: Progress): Promise<Verdict> {
  const chunk = await readChunk(step.read, file, progress.sentBytes)
  if (!chunk) return { review: UNREADABLE }
  const headers = {
    'content-type': 'application/offset+octet-stream',
    'upload-offset': `${progress.sentBytes}`,
  }
  const heard = await ask(step, 'PATCH', progress.url, headers, chunk)
  const { answer, reply } = heard
  const refusal = reply && (answer === 'success' ? NO_PROGRESS : `${reply.status}: ${explain(reply)}`)
  const ifRefused = { ...progress, refusal }
  const mayBeWhole = isAtLastChunk(file, step.attempt)
  const verdict = await verdictOn(step, file, ifRefused, heard, { wasWhole: false, mayBeWhole })
  return (
    verdict ?? { progress: ifRefused, doubt: false, strike: true, error: NO_PROGRESS, failure: 'odd_answer' }
  )
}

/** Gives nothing if the server is where it was known to be. The file `wasWhole` before this request, perhaps. */
async function verdictOn(
  step: Step,
  { size }: StoredFile,
  progress: Progress,
  heard: Heard,
  { wasWhole, mayBeWhole }: { wasWhole: boolean; mayBeWhole: boolean },
): Promise<Verdict | undefined> {
  const { url, sentBytes } = progress
  const { reply } = heard
  if (reply && !reply.redirected && isGone(reply)) {
    const words = sentBytes ? FORGOTTEN : `The server gave the URL ${url}, and has no upload there.`
    const cause = sentBytes || wasWhole ? 'forgotten' : 'unusable_url'
    const review = reviewFor(wasWhole ? 'outcome_unknown' : 'rejected', cause, words)
    return { review: { ...review, response: reply }, health: 'served' }
  }
  if (heard.answer !== 'success' || !reply) {
    const isOdd = ODD_STATUSES.includes(reply?.status ?? 0)
    const answer = isOdd || reply?.status === LOCKED ? 'later' : heard.answer
    const ifRetried: Verdict = { progress, doubt: mayBeWhole && 'no_reply', ...(isOdd && { strike: true }) }
    return failed(step, { ...heard, answer }, ifRetried, wasWhole)
  }
  const offset = offsetIn(reply, size)
  if (offset === undefined) {
    const review = reviewFor(mayBeWhole ? 'outcome_unknown' : 'rejected', 'refused', NO_OFFSET)
    return { review: { ...review, response: reply } }
  }
  if (offset !== sentBytes) return reached(step, size, { url, sentBytes: offset }, reply)
}

function offsetIn({ headers }: Reply, size: number): number | undefined {
  const { 'upload-offset': offset = '', 'upload-length': length = size } = headers
  return /^\d+$/.test(offset) && +offset <= size && +length === size ? +offset : undefined
}

function reached(step: Step, size: number, progress: Progress, response: Reply): Verdict {
  const heard = { health: 'served', status: response.status } as const
  if (progress.sentBytes === size)
    return {
      ...heard,
      ending: { outcome: 'committed', committedAt: step.now(), createdId: progress.url, response },
    }
  // A server that keeps losing bytes is asked again only after a wait.
  const hasLost = progress.sentBytes < (step.attempt.progress?.sentBytes ?? 0)
  const loss = hasLost && ({ error: 'The server has lost part of the file.', failure: 'odd_answer' } as const)
  return { ...heard, ...loss, progress, doubt: false }
}

/** The usual verdict, except that only the last chunk can have an effect. */
async function failed(step: Step, heard: Heard, ifRetried: Verdict, wasWhole = false): Promise<Verdict> {
  // To tus, 409 and 412 are not about revisions.
  const answer = heard.answer === 'conflict' || heard.answer === 'stale' ? 'refused' : heard.answer
  const verdict = await step.judge({ ...heard, answer }, wasWhole)
  return 'review' in verdict || 'ending' in verdict ? verdict : { ...verdict, ...ifRetried }
}
