import { Buffer } from 'node:buffer'
import { isSecretHeader } from '../../core/secrets.js'
import { RESULT, type ResultMark } from '../../protocol/tries.js'
import { type Answer, asBuffer, NO_BYTES } from '../../server/core/answer.js'
import { problem } from '../../server/core/problems.js'
import { without } from './headers.js'
import type { GatewayStore, KeyId, Part, TryRecord } from './store.js'

export function marked(answer: Answer, mark: ResultMark): Answer {
  return { ...answer, headers: { ...answer.headers, [RESULT]: mark } }
}

export function outcomeUnknown(reason: string): Answer {
  return problem('outcome-unknown', `${reason} It was not forwarded now.`)
}

export const FORGOTTEN = 'It may have run before its result expired.'

/** Makes the answer the try's result, and gives the parts to store. Credentials are left out. */
export function setResult(entry: TryRecord, { status, headers, body }: Answer): Part[] {
  const kept = without(headers, (name, value) => name !== 'location' && isSecretHeader(name, value, []))
  const parts = [Buffer.from(JSON.stringify({ status, headers: kept })), ...(body.length > 0 ? [body] : [])]
  entry.parts = parts.length
  return parts.map((bytes, index) => ({ try: entry.number, index, bytes }))
}

/** A try's stored result. A stream that has not ended cleanly has no body here, only its `Location`. */
export async function readResult(store: GatewayStore, id: KeyId, entry: TryRecord): Promise<Answer> {
  const [head, ...chunks] = await store.readParts(id, entry.number, 0)
  if (!head) return outcomeUnknown(FORGOTTEN)
  const isWhole = entry.stream === undefined || entry.stream === 'ended'
  const { status, headers } = JSON.parse(asBuffer(head).toString())
  return marked({ status, headers, body: isWhole ? Buffer.concat(chunks) : NO_BYTES }, 'replayed')
}
