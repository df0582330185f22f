import { Buffer } from 'node:buffer'
import type { Reservation } from './body-memory.js'
import { DepthGuard, isJsonType, parseJson, tooDeep } from './json.js'
import { Refusal, tooLarge } from './problems.js'
import type { HeaderReader } from './request-headers.js'

interface BodyLimits {
  bytes: number
  jsonDepth: number
  jsonValues: number
}

/** About what one parsed value takes. `{},` is three bytes on the wire. */
const BYTES_PER_VALUE = 64
const AMPERSAND = 0x26

/** A body that breaks off, as on a weak link, is no failure of the server's, and its sender may try again. */
export function refuseBrokenOff(error: unknown): never {
  if (error instanceof Refusal) throw error
  throw new Refusal('incomplete-body', 'The connection ended before the body did.')
}

/** Holds one body to its limits as it is read, and reserves its memory until `release`. */
export class BodyMeter {
  readonly #limits: BodyLimits
  readonly #header: HeaderReader
  readonly #reservation: Reservation
  #bytes = 0
  #values = 0
  #reserved = 0
  #isReleased = false

  /** Refuses at once if the declared size is too large, or has no room. */
  constructor(limits: BodyLimits, header: HeaderReader, reservation: Reservation) {
    this.#limits = limits
    this.#header = header
    this.#reservation = reservation
    this.#countRead(Number(header('content-length')) || 0)
  }

  /** Stops at the first chunk that breaks a limit. */
  async collect(
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    isJson = isJsonType(this.#header('content-type')),
  ): Promise<Uint8Array> {
    const guard = isJson ? new DepthGuard(this.#limits.jsonDepth) : undefined
    const collected: Uint8Array[] = []
    let size = 0
    for await (const chunk of chunks) {
      size += chunk.length
      this.#countRead(size)
      guard?.add(chunk)
      this.#count(size, guard?.values ?? 0)
      collected.push(chunk)
    }
    return collected.length === 1 ? (collected[0] as Uint8Array) : Buffer.concat(collected)
  }

  /** Parses a body that the handler reads as JSON, though its type says otherwise. */
  parseAsJson(bytes: Uint8Array): unknown {
    const guard = new DepthGuard(this.#limits.jsonDepth)
    guard.add(bytes)
    this.#count(0, guard.values)
    return parseJson(bytes)
  }

  countFormFields(bytes: Uint8Array): void {
    if (!/^application\/x-www-form-urlencoded/i.test(this.#header('content-type') ?? '')) return
    let fields = 0
    for (const byte of bytes) if (byte === AMPERSAND) fields++
    this.#count(0, fields)
  }

  /** Counts a body that the framework has parsed already. */
  countParsed(body: unknown): void {
    let bytes = 0
    let values = 0
    const visit = (value: unknown, depth: number): void => {
      if (typeof value === 'string' || value instanceof Uint8Array) bytes += value.length
      if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return
      if (depth > this.#limits.jsonDepth) throw tooDeep(this.#limits.jsonDepth)
      const members = Array.isArray(value) ? value : Object.values(value)
      values += members.length
      for (const member of members) visit(member, depth + 1)
    }
    visit(body, 1)
    this.#count(bytes, values)
  }

  release(): void {
    this.#isReleased = true
    this.#reservation.change(-this.#reserved)
    this.#reserved = 0
  }

  #countRead(bytes: number): void {
    if (bytes > this.#limits.bytes) throw tooLarge(this.#limits.bytes)
    this.#count(bytes, 0)
  }

  /** Takes totals, so that a body that is counted again costs no more. */
  #count(bytes: number, values: number): void {
    if (values > this.#limits.jsonValues) {
      throw new Refusal('too-large', `The body holds more than ${this.#limits.jsonValues} values.`)
    }
    this.#bytes = Math.max(this.#bytes, bytes)
    this.#values = Math.max(this.#values, values)
    const needed = this.#bytes + this.#values * BYTES_PER_VALUE
    if (this.#isReleased || needed === this.#reserved) return
    this.#reservation.change(needed - this.#reserved)
    this.#reserved = needed
  }
}
