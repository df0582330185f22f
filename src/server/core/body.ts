import { Buffer } from 'node:buffer'
import { DepthGuard, isJsonType } from './json.js'
import { tooLarge } from './problems.js'
import type { HeaderReader } from './request-headers.js'

export interface BodyLimits {
  bytes: number
  jsonDepth: number
}

export function requireDeclaredSize(header: HeaderReader, limits: BodyLimits): void {
  if (Number(header('content-length')) > limits.bytes) throw tooLarge(limits.bytes)
}

/** Stops at the first chunk that breaks a limit. */
export async function collectBody(
  chunks: AsyncIterable<Uint8Array>,
  header: HeaderReader,
  limits: BodyLimits,
): Promise<Uint8Array> {
  const depth = isJsonType(header('content-type')) ? new DepthGuard(limits.jsonDepth) : undefined
  const collected: Uint8Array[] = []
  let size = 0
  for await (const chunk of chunks) {
    size += chunk.length
    if (size > limits.bytes) throw tooLarge(limits.bytes)
    depth?.add(chunk)
    collected.push(chunk)
  }
  return Buffer.concat(collected)
}
