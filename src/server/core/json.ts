import { asBuffer } from './answer.js'
import { Refusal } from './problems.js'

const JSON_TYPE = /^application\/(?:[^;\s]+\+)?json\s*(?:;|$)/i
const utf8 = new TextDecoder('utf-8', { fatal: true })
const STRING_MARK = /["\\]/g
const STRUCTURE_MARK = /["[\]{},]/g

export function isJsonType(contentType: string | undefined): boolean {
  return contentType !== undefined && JSON_TYPE.test(contentType)
}

/** Parses bytes that a `DepthGuard` has seen. */
export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(utf8.decode(bytes))
  } catch (error) {
    throw new Refusal('malformed-body', `The body is not JSON in UTF-8: ${(error as Error).message}`)
  }
}

/** Follows the nesting of JSON as it arrives, so that a hostile body is refused before it is parsed. */
export class DepthGuard {
  /** The members of the arrays and objects so far, where an empty one counts as having one. */
  values = 0
  readonly #maxDepth: number
  #depth = 0
  #inString = false
  /** 1 when the last chunk ended between a backslash and what it escapes. */
  #skip = 0

  constructor(maxDepth: number) {
    this.#maxDepth = maxDepth
  }

  add(chunk: Uint8Array): void {
    // Most of a body is inside strings, which a regular expression crosses far faster than a loop.
    const text = asBuffer(chunk).toString('latin1')
    let position = this.#skip
    while (position < text.length) {
      const pattern = this.#inString ? STRING_MARK : STRUCTURE_MARK
      pattern.lastIndex = position
      if (!pattern.test(text)) break
      position = pattern.lastIndex
      const mark = text[position - 1]
      if (mark === '\\') position++
      else if (mark === '"') this.#inString = !this.#inString
      else if (mark === ']' || mark === '}') this.#depth--
      else {
        this.values++
        if (mark !== ',' && ++this.#depth > this.#maxDepth) throw tooDeep(this.#maxDepth)
      }
    }
    this.#skip = Math.max(0, position - text.length)
  }
}

export function tooDeep(maxDepth: number): Refusal {
  return new Refusal('malformed-body', `The body is nested deeper than ${maxDepth} levels.`)
}
