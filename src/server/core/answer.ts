import { Buffer } from 'node:buffer'
import { RECEIPT, ROLLED_BACK } from '../../protocol/headers.js'

/** A response without a body stream, which is cheaper to store than a `Response`. */
export interface PlainReply {
  /** Default 200. */
  status?: number
  headers?: HeadersInit
  /** Sent as JSON. Leave it out for an empty body. */
  json?: unknown
  /**
   * Long work, such as a model's answer. It starts after the commit, at most once, and its response goes to
   * the caller in place of this reply. A copy of the request gets this reply, so give it a `Location`.
   */
  stream?: () => Response | Promise<Response>
  /** Use `json`, or return a `Response`. */
  body?: never
}

/** What a handler returns. From 400 up, its writes are undone. */
export type Reply = Response | PlainReply

/** A response, read in full. */
export interface Answer {
  status: number
  headers: Record<string, string>
  body: Uint8Array
  /** Apart from the headers, because they are never stored. */
  cookies?: string[]
  /** The reply's `stream`, until the commit. */
  startStream?: PlainReply['stream']
  /** Sent in place of `body`. */
  stream?: ReadableStream<Uint8Array> | undefined
}

export const NO_BYTES: Uint8Array = new Uint8Array(0)

const BODILESS_STATUSES = new Set([204, 205, 304])
/** Laravel and its like answer 419 when a session has expired. */
const SIGN_IN_STATUSES = new Set([401, 419])
const UNFINISHED_STATUSES = new Set([...SIGN_IN_STATUSES, 408, 425, 429])
/** Headers that describe one transmission, and not the answer. */
const UNKEPT_HEADERS = new Set([
  'set-cookie',
  'connection',
  'keep-alive',
  'transfer-encoding',
  'content-length',
])

/** Whether the client will take this status as the operation's result and stop sending it. */
export function isFinal(status: number): boolean {
  return status < 500 && !UNFINISHED_STATUSES.has(status)
}

/** Whether the answer says that the session has lapsed. A stored answer speaks of an earlier one. */
export function asksForSignIn({ status, headers }: Answer): boolean {
  return SIGN_IN_STATUSES.has(status) && !(RECEIPT in headers)
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300
}

/** Whether the next operation of a lane may build on this answer. A success that holds a failure is none. */
export function isWholeSuccess({ status, headers, body }: Answer): boolean {
  return isSuccess(status) && status !== 207 && !(ROLLED_BACK in headers) && !hasGraphqlErrors(asBuffer(body))
}

function hasGraphqlErrors(body: Buffer): boolean {
  if (!body.includes('"errors"')) return false
  try {
    return JSON.parse(body.toString()).errors.length > 0
  } catch {
    return false
  }
}

export function hasBody(status: number): boolean {
  return !BODILESS_STATUSES.has(status)
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
}

export function jsonAnswer(status: number, value: unknown, headers: Record<string, string> = {}): Answer {
  return {
    status,
    headers: { 'content-type': 'application/json', ...headers },
    body: Buffer.from(JSON.stringify(value)),
  }
}

export async function readReply(reply: Reply): Promise<Answer> {
  if (typeof reply !== 'object' || reply === null) throw notAReply(String(reply))
  if ('arrayBuffer' in reply) {
    return answerWith(reply.status, reply.headers, new Uint8Array(await reply.arrayBuffer()))
  }
  const { status = 200, headers, json, stream, ...others } = reply
  const [unknownField] = Object.keys(others)
  if (unknownField !== undefined) throw notAReply(`an object with the field "${unknownField}"`)
  const answer = answerWith(status, new Headers(headers), NO_BYTES)
  if (stream !== undefined && typeof stream !== 'function') {
    throw new TypeError(
      '`stream` must be a function that gives a Response, so that it starts after the commit.',
    )
  }
  answer.startStream = stream
  if (json === undefined) return answer
  if (!hasBody(status)) throw new TypeError(`A ${status} reply cannot have a body.`)
  return Object.assign(answer, jsonAnswer(status, json, answer.headers))
}

export function answerWith(status: number, headers: Headers, body: Uint8Array): Answer {
  if (!Number.isInteger(status) || status < 200 || status > 599) throw notAReply(`the status ${status}`)
  const kept: Record<string, string> = {}
  const cookies: string[] = []
  for (const [name, value] of headers) {
    if (name === 'set-cookie') cookies.push(value)
    if (!UNKEPT_HEADERS.has(name)) kept[name] = value
  }
  return { status, headers: kept, body, cookies }
}

function notAReply(found: string): TypeError {
  return new TypeError(`A handler must return a Response or { status, headers, json }, but gave ${found}.`)
}
