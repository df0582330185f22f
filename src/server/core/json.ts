import { asBuffer } from './answer.js'
import { Refusal } from './problems.js'

const JSON_TYPE = /^application\/(?:[^;\s]+\+)?json\s*(?:;|$)/i
const utf8 = new TextDecoder('utf-8', { fatal: true })
const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [34, 92, 91, 93, 123, 125]

export function isJsonType(contentType: string | undefined): boolean {
  return contentType !== undefined && JSON_TYPE.test(contentType)
}

export function parseJson(bytes: Uint8Array, maxDepth: number): unknown {
  const depth = new DepthGuard(maxDepth)
  depth.add(bytes)
  try {
    return JSON.parse(utf8.decode(bytes))
  } catch (error) {
    throw new Refusal('malformed-body', `The body is not JSON in UTF-8: ${(error as Error).message}`)
  }
}

/** For a body that the framework has parsed already. */
export function requireDepth(value: unknown, maxDepth: number, depth = 1): void {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return
  if (depth > maxDepth) throw tooDeep(maxDepth)
  for (const child of Object.values(value)) requireDepth(child, maxDepth, depth + 1)
}

/** Follows the nesting of JSON as it arrives, so that a hostile body is refused before it is parsed. */
export class DepthGuard {
  readonly #maxDepth: number
  #depth = 0
  #inString = false
  #escaped = false

  constructor(maxDepth: number) {
    this.#maxDepth = maxDepth
  }

  add(chunk: Uint8Array): void {
    for (const byte of asBuffer(chunk)) {
      if (this.#escaped) this.#escaped = false
      else if (byte === QUOTE) this.#inString = !this.#inString
      else if (this.#inString) this.#escaped = byte === BACKSLASH
      else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) this.#depth--
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        if (++this.#depth > this.#maxDepth) throw tooDeep(this.#maxDepth)
      }
    }
  }
}

function tooDeep(maxDepth: number): Refusal {
  return new Refusal('malformed-body', `The body is nested deeper than ${maxDepth} levels.`)
}
