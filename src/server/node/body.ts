import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { type BodyLimits, collectBody } from '../core/body.js'
import { isJsonType, parseJson, requireDepth } from '../core/json.js'
import { Refusal } from '../core/problems.js'

/** Whether a body is on its way that no parser has taken. */
export function hasUnreadBody(message: IncomingMessage): boolean {
  const announced = 'transfer-encoding' in message.headers || Number(message.headers['content-length']) > 0
  return announced && !message.readableDidRead && !message.readableEnded
}

/** Reads a body that the app's parsers left: JSON as its value, anything else as bytes. */
export async function readUnparsed(message: IncomingMessage, limits: BodyLimits): Promise<unknown> {
  const header = (name: string) => message.headers[name]?.toString()
  if ((header('content-encoding') ?? 'identity') !== 'identity') {
    throw new Refusal('unsupported-type', 'No parser of this route takes a compressed body.')
  }
  // Destroying the stream on a refusal would drop the connection before the problem is sent.
  const bytes = await collectBody(message.iterator({ destroyOnReturn: false }), header, limits)
  if (bytes.length === 0) return undefined
  return isJsonType(header('content-type')) ? parseJson(bytes, limits.jsonDepth) : bytes
}

/** Body parsers keep the value and drop the bytes, so a request is known by what its handler will see. */
export function bytesOfParsed(body: unknown, files: unknown[], limits: BodyLimits): Uint8Array {
  requireDepth(body, limits.jsonDepth)
  return Buffer.from(JSON.stringify([describe(body), describe(files)]))
}

/** Tags each kind of value, and hashes bytes, which JSON would spell out number by number. */
function describe(value: unknown): unknown {
  if (value instanceof Uint8Array) return ['bytes', createHash('sha256').update(value).digest('hex')]
  if (Array.isArray(value)) return ['array', ...value.map(describe)]
  if (value instanceof Date) return ['date', value.getTime()]
  if (typeof value === 'bigint') return ['bigint', String(value)]
  if (typeof value !== 'object' || value === null) return value
  return ['object', ...Object.entries(value).map(([name, member]) => [name, describe(member)])]
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256')
  for await (const chunk of createReadStream(path)) hash.update(chunk)
  return hash.digest('hex')
}
