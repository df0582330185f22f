/** A large value is sealed in pieces, so that the page can do other work between them. */
import { nonceOf, seal, unseal } from './cipher.js'
import type { Bytes } from './values.js'

export const PIECE_BYTES = 2 ** 19

const encoder = new TextEncoder()

/** Where each piece lies, for segments of these sizes. */
export function* piecesOf(sizes: number[]): Iterable<[segment: number, from: number, to: number]> {
  for (const [segment, size] of sizes.entries())
    for (let from = 0; from < size; from += PIECE_BYTES)
      yield [segment, from, Math.min(size, from + PIECE_BYTES)]
}

/** The first piece is bound to its place, and each later one to the piece before it. */
export class Chain {
  readonly #key: Uint8Array
  #context: Bytes

  constructor(key: Uint8Array, place: string) {
    this.#key = key
    this.#context = encoder.encode(place)
  }

  seal(plain: Uint8Array): ArrayBuffer {
    const sealed = seal(this.#key, plain, this.#context)
    this.#context = nonceOf(sealed)
    return sealed
  }

  unseal(sealed: unknown): Bytes | undefined {
    const plain = unseal(this.#key, sealed, this.#context)
    if (plain) this.#context = nonceOf(sealed as ArrayBuffer)
    return plain
  }
}
