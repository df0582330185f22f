import { xchacha20poly1305 } from '@noble/ciphers/chacha.js'
import { bytesToHex, hexToBytes, randomBytes } from '@noble/ciphers/utils.js'
import { hkdf } from '@noble/hashes/hkdf.js'
import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import type { Bytes } from './values.js'

export const KEY_BYTES = 32
// Long enough to be drawn at random for every record, by any number of tabs.
const NONCE_BYTES = 24
const NONCES_PER_DRAW = 128
const TAG_BYTES = 16
// A list reads all its rows' keys at each change.
const MAX_REVEALED = 50_000

const encoder = new TextEncoder()
const decoder = new TextDecoder()

/** As JSON, which keeps a lone surrogate and the borders between parts. */
export function bytesOf(parts: unknown): Bytes {
  return encoder.encode(JSON.stringify(parts))
}

let unusedNonces: Uint8Array = new Uint8Array()

/** One call for random bytes costs a page as much as sealing a small record. */
function randomNonce(): Uint8Array {
  if (!unusedNonces.length) unusedNonces = randomBytes(NONCE_BYTES * NONCES_PER_DRAW)
  const nonce = unusedNonces.subarray(0, NONCE_BYTES)
  unusedNonces = unusedNonces.subarray(NONCE_BYTES)
  return nonce
}

/** The nonce, then XChaCha20-Poly1305's output. It opens only with the same `context`. */
export function seal(
  key: Uint8Array,
  plain: Uint8Array,
  context: Uint8Array,
  nonce: Uint8Array = randomNonce(),
): ArrayBuffer {
  const sealed = new Uint8Array(NONCE_BYTES + plain.length + TAG_BYTES)
  sealed.set(nonce)
  xchacha20poly1305(key, nonce, context).encrypt(plain, sealed.subarray(NONCE_BYTES))
  return sealed.buffer
}

/** Gives nothing unless `sealed` is just what `seal` gave for this key and context. */
export function unseal(key: Uint8Array, sealed: unknown, context: Uint8Array): Bytes | undefined {
  if (!(sealed instanceof ArrayBuffer)) return
  try {
    const cipher = xchacha20poly1305(key, nonceOf(sealed), context)
    return cipher.decrypt(new Uint8Array(sealed, NONCE_BYTES)) as Bytes
  } catch {
    return undefined
  }
}

export function nonceOf(sealed: ArrayBuffer): Bytes {
  return new Uint8Array(sealed, 0, NONCE_BYTES)
}

export function deriveKey(from: Uint8Array, purpose: string, salt?: Uint8Array): Uint8Array {
  return hkdf(sha256, from, salt, encoder.encode(`holdpost ${purpose}`), KEY_BYTES)
}

/** One database's data key, and the keys that come from it. */
export class DataKey {
  /** Tells it from the key of a database that was deleted and made again. */
  readonly id: string
  readonly bytes: Uint8Array
  readonly forRecords: Uint8Array
  /** The totals and lanes that were last sealed, by their place. The next transaction most often reads just these. */
  readonly lastSealed = new Map<string, { sealed: Bytes; json: Bytes }>()
  readonly #forNames: Uint8Array
  readonly #forDigests: Uint8Array
  readonly #revealed = new Map<string, string>()

  constructor(bytes: Uint8Array) {
    this.bytes = bytes
    this.id = bytesToHex(deriveKey(bytes, 'id'))
    this.forRecords = deriveKey(bytes, 'records')
    this.#forNames = deriveKey(bytes, 'names')
    this.#forDigests = deriveKey(bytes, 'digests')
  }

  /** Stands for a text that is only ever looked up. */
  digest(text: string): string {
    return bytesToHex(hmac(sha256, this.#forDigests, bytesOf(text)))
  }

  /** Stands for a text that has to be read back. The nonce is the text's digest, so one text has one result. */
  hide(text: string, context: string): string {
    const nonce = hmac(sha256, this.#forDigests, bytesOf([context, text])).subarray(0, NONCE_BYTES)
    return bytesToHex(new Uint8Array(seal(this.#forNames, bytesOf(text), bytesOf(context), nonce)))
  }

  reveal(hidden: string, context: string): string | undefined {
    const known = this.#revealed.get(context + hidden)
    if (known !== undefined || !/^[0-9a-f]+$/.test(hidden) || hidden.length % 2) return known
    const plain = unseal(this.#forNames, hexToBytes(hidden).buffer, bytesOf(context))
    if (!plain) return
    const text: string = JSON.parse(decoder.decode(plain))
    if (this.#revealed.size === MAX_REVEALED) this.#revealed.clear()
    this.#revealed.set(context + hidden, text)
    return text
  }
}
