import { isUtf8 } from 'node:buffer'
import { BATCH_HEADERS, type BatchOperation, type EnvelopeResult, echoOf } from '../../protocol/endpoint.js'
import { KEY } from '../../protocol/headers.js'
import { type Answer, asBuffer } from './answer.js'
import { Refusal } from './problems.js'
import { decodeSegment } from './routes.js'

/** Only the lane is checked at first: any other fault is that one operation's. */
export type RawOperation = Record<string, unknown> & { lane: number }

type ParsedEnvelope =
  { operations: RawOperation[]; echo: boolean } | { cancel: { key: string; send?: string; try?: unknown } }

const MAX_URL_LENGTH = 8192
/** An echo is looked for only where these first characters first stand, which keeps the search linear. */
const ECHO_START_LENGTH = 32
const HEADER_VALUE = /^[\t -~\x80-\xff]{0,1024}$/

export function parseEnvelope(value: unknown, maxOperations: number): ParsedEnvelope {
  if (!isRecord(value) || 'operations' in value === 'cancel' in value) {
    throw malformed('An envelope holds either "operations" or "cancel".')
  }
  if ('cancel' in value) {
    const cancel = isRecord(value.cancel) ? value.cancel : {}
    const { key, send } = cancel
    if (typeof key !== 'string' || (send !== undefined && typeof send !== 'string')) {
      throw malformed('A cancel holds "key" and may hold "send", both as strings.')
    }
    return { cancel: { key, send, try: cancel.try } }
  }
  const { operations } = value
  if (!Array.isArray(operations)) throw malformed('"operations" must be an array.')
  if (operations.length > maxOperations) {
    throw new Refusal('too-large', `An envelope holds at most ${maxOperations} operations.`)
  }
  if (!operations.every((operation) => isRecord(operation) && Number.isSafeInteger(operation.lane))) {
    throw malformed('Every operation must be an object with a whole number as its "lane".')
  }
  return { operations, echo: value.echo === true }
}

export function parseOperation(
  { lane, method, url, headers, body, follows }: RawOperation,
  allowedHeaders = BATCH_HEADERS,
): BatchOperation {
  if (typeof method !== 'string' || typeof url !== 'string' || !isRecord(headers)) {
    throw malformed('An operation needs "method" and "url" as strings, and "headers" as an object.')
  }
  if (body !== undefined && typeof body !== 'string') throw malformed('"body" must be a string.')
  if (follows !== undefined && typeof follows !== 'number') throw malformed('"follows" must be a number.')
  for (const [name, value] of Object.entries(headers)) {
    if (!allowedHeaders.includes(name)) {
      throw new Refusal('not-batchable', `An operation in a batch may set only ${allowedHeaders.join(', ')}.`)
    }
    if (typeof value !== 'string' || !HEADER_VALUE.test(value)) {
      throw new Refusal('malformed-header', `The ${name} header must be at most 1024 printable characters.`)
    }
  }
  if (!(KEY in headers)) throw new Refusal('malformed-header', `An operation in a batch needs an ${KEY}.`)
  return { lane, method, url, headers: headers as Record<string, string>, body, follows }
}

/** A follower's headers, on the revision that its leader got. Gives nothing if the leader got none. */
export function onLeadersRevision(
  { headers, follows, lane }: BatchOperation,
  index: number,
  operations: RawOperation[],
  answers: (Answer | null)[],
): Record<string, string> | undefined {
  if (follows === undefined) return headers
  if (follows >= index || operations[follows]?.lane !== lane) {
    throw malformed('"follows" must be the index of an earlier operation of the lane.')
  }
  const etag = answers[follows]?.headers.etag
  const { 'if-none-match': _replaced, ...others } = headers
  return etag === undefined ? undefined : { ...others, 'if-match': etag }
}

/** Accepts only a path that URL parsing leaves as it is, so that every router reads the same one. */
export function parseTarget(target: string, origin: string): URL {
  const path = target.split('?', 1)[0] ?? ''
  const plain = target.length <= MAX_URL_LENGTH && path[0] === '/' && !path.includes('//')
  const url = plain && !target.includes('#') ? new URL(origin + target) : undefined
  if (url?.pathname !== path) {
    throw new Refusal('not-batchable', '"url" must be a normalised path, with or without a query.')
  }
  // Routers throw on a path that does not decode.
  decodeSegment(path)
  return url
}

/** With `requestBody`, what the answer repeats of it is left out. */
export function toResult({ status, headers, body }: Answer, requestBody?: unknown): EnvelopeResult {
  if (!isUtf8(body)) return { status, headers, body: asBuffer(body).toString('base64'), encoding: 'base64' }
  const text = asBuffer(body).toString()
  const echo = typeof requestBody === 'string' ? echoOf(requestBody) : ''
  const start = echo.length < ECHO_START_LENGTH ? -1 : text.indexOf(echo.slice(0, ECHO_START_LENGTH))
  return start >= 0 && text.startsWith(echo, start)
    ? { status, headers, around: [text.slice(0, start), text.slice(start + echo.length)] }
    : { status, headers, body: text }
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

function malformed(detail: string): Refusal {
  return new Refusal('malformed-body', detail)
}
