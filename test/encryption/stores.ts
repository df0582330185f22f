import { randomBytes } from '@noble/ciphers/utils.js'
import { EncryptedStore } from '../../src/encryption/store.js'
import type { Store } from '../../src/outbox/store/schema.js'

export const newKey = () => randomBytes(32)
export const KEY = new Uint8Array(32).fill(7)

export function encrypted(raw: Store, secret: Uint8Array | string = KEY) {
  const sources = { clock: { now: Date.now }, uuid: () => crypto.randomUUID() }
  return new EncryptedStore(raw, () => secret, new AbortController().signal, sources as never)
}
