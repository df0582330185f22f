/** The tus protocol 1.0, with its creation extension. Each attempt sends one chunk, and what it showed is stored. */

import { isAtLastChunk } from '../core/chunks.js'
import { parseJson } from '../core/json.js'
import type { Attempt } from '../core/records.js'
import { isGone } from '../core/replies.js'
import { reviewFor, UNREADABLE } from '../core/reviews.js'
import type { Reply } from '../core/types.js'
import type { Capability } from '../outbox/options.js'
import type { Verdict } from '../outbox/runner/flights.js'
import type { Heard } from '../outbox/runner/judging/judge.js'
import type { Carrier, Step } from '../outbox/runner/sending/capabilities.js'
import { parseUrl } from '../outbox/settings.js'
import { readChunk, type StoredFile } from './chunks.js'

type Progress = NonNullable<Attempt['progress']>

export const TUS_VERSION = '1.0.0'

const NO_LOCATION =
  'The server gave no Location for the upload. Is this a tus endpoint? Across origins, list Location in Access-Control-Expose-Headers.'
const NO_OFFSET =
  'The server gave no Upload-Offset that fits this file. Across origins, list Upload-Offset in Access-Control-Expose-Headers.'
const FORGOTTEN = 'The server no longer has this upload. Sending it again starts from the first byte.'
/** The offset was stale, an earlier request still holds the upload, or the chunk arrived damaged. */
const PASSING_STATUSES = [409, 423, 460]

const carrier: Carrier = {
  name: 'upload',
  async attempt(step) {
    const { file } = step.operation
    if (!file) return { review: UNREADABLE }
    const { progress } = step.attempt
    return progress ? resume(step, file, progress) : ((await step.begin()) ?? create(step, file))
  },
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
  const url = reply.headers.location ? parseUrl(reply.headers.location, step.url) : undefined
  if (!url || !/^https?:$/.test(url.protocol))
    return { review: { ...reviewFor('rejected', 'no_created_id', NO_LOCATION), response: reply } }
  url.hash = ''
  return reached(step, size, { url: url.href, sentBytes: 0 }, reply)
}

async function resume(step: Step, file: StoredFile, progress: Progress): Promise<Verdict> {
  const { url, sentBytes } = progress
  const { inDoubt, lastError } = step.attempt
  const isLast = isAtLastChunk(file, step.attempt)

  /** Gives nothing if the server is where it was known to be. */
  const verdictOn = async (
    heard: Heard,
    wasWhole: boolean,
    mayBeWhole: boolean,
  ): Promise<Verdict | undefined> => {
    const { reply } = heard
    const reason = mayBeWhole ? 'outcome_unknown' : 'rejected'
    if (reply && !reply.redirected && isGone(reply)) {
      const review = reviewFor(wasWhole ? 'outcome_unknown' : 'rejected', 'forgotten', FORGOTTEN)
      return { review: { ...review, response: reply }, health: 'served' }
    }
    if (heard.answer !== 'success' || !reply) {
      const answer = PASSING_STATUSES.includes(reply?.status ?? 0) ? 'later' : heard.answer
      return failed(step, { ...heard, answer }, { progress, doubt: mayBeWhole && 'no_reply' }, wasWhole)
    }
    const offset = offsetIn(reply, file.size)
    if (offset === undefined)
      return { review: { ...reviewFor(reason, 'refused', NO_OFFSET), response: reply } }
    if (offset !== sentBytes) return reached(step, file.size, { url, sentBytes: offset }, reply)
  }

  // After a failure or a lost tab, only the server knows how much it has.
  if (inDoubt || lastError) {
    const mayBeWhole = isLast && !!inDoubt
    const verdict = await verdictOn(await ask(step, 'HEAD', url), mayBeWhole, mayBeWhole)
    if (verdict) return verdict
  }
  const chunk = await readChunk(step.read, file, sentBytes)
  if (!chunk) return { review: UNREADABLE }
  const headers = { 'content-type': 'application/offset+octet-stream', 'upload-offset': `${sentBytes}` }
  const verdict = await verdictOn(await ask(step, 'PATCH', url, headers, chunk), false, isLast)
  return (
    verdict ?? { progress, doubt: false, error: 'The server took none of the chunk.', failure: 'odd_answer' }
  )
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
