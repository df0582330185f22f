/** The secret wraps the data key, and the result is one record of the database. */
import { bytesToHex, hexToBytes, randomBytes } from '@noble/ciphers/utils.js'
import { scryptAsync } from '@noble/hashes/scrypt.js'
import { demand, HoldpostError } from '../core/errors.js'
import type { StoreTransaction } from '../outbox/store/schema.js'
import { bytesOf, DataKey, deriveKey, KEY_BYTES, seal, unseal } from './cipher.js'

/** A passphrase, or 32 random bytes. */
export type Secret = string | ArrayBuffer | ArrayBufferView

export type CheckedSecret = string | Uint8Array

export interface KeyRecord {
  format: number
  /** The data key's `id`. */
  id: string
  salt: string
  /** Absent where the secret is 32 random bytes. */
  scrypt?: typeof SCRYPT_COST
  wrapped: ArrayBuffer
}

export const KEY_RECORD = ['data-key']
const FORMAT = 1
/** What OWASP's Password Storage Cheat Sheet asks of scrypt. It takes 128 MiB. */
const SCRYPT_COST = { N: 2 ** 17, r: 8, p: 1 }
// Leaves a later release room to raise the cost, and a damaged record none to hang the page.
const MAX_SCRYPT_WORK = 2 ** 23
const SCRYPT_SLICE_MS = 25
const SALT_BYTES = 16

/** A copy, in the one form that all ways of typing or saving the same passphrase share. */
export function checkedSecret(secret: unknown): CheckedSecret {
  if (typeof secret === 'string') {
    const passphrase = secret.replace(/^\uFEFF|[\r\n]+$/g, '').normalize('NFKC')
    demand(passphrase, 'The passphrase is empty')
    return passphrase
  }
  const view = secret instanceof ArrayBuffer ? new Uint8Array(secret) : secret
  demand(
    ArrayBuffer.isView(view),
    `The secret must be a passphrase, or ${KEY_BYTES} bytes in a Uint8Array or an ArrayBuffer`,
  )
  demand(
    view.byteLength === KEY_BYTES,
    `The secret has ${view.byteLength} bytes, and a key must have ${KEY_BYTES}. Give a passphrase as a string`,
  )
  return new Uint8Array(view.buffer, view.byteOffset, KEY_BYTES).slice()
}

export function newDataKey(): DataKey {
  return new DataKey(randomBytes(KEY_BYTES))
}

export async function wrapKey({ id, bytes }: DataKey, secret: CheckedSecret): Promise<KeyRecord> {
  const salt = bytesToHex(randomBytes(SALT_BYTES))
  const scrypt = typeof secret === 'string' ? SCRYPT_COST : undefined
  const wrapped = seal(await wrappingKey(secret, { salt, scrypt }), bytes, bytesOf([FORMAT, id]))
  return { format: FORMAT, id, salt, scrypt, wrapped }
}

export async function unwrapKey(record: KeyRecord, secret: CheckedSecret): Promise<DataKey> {
  if (!record.scrypt === (typeof secret === 'string')) {
    const kind = record.scrypt ? 'a passphrase' : `a key of ${KEY_BYTES} bytes`
    throw new HoldpostError('wrong_secret', `The secret is wrong: this outbox was encrypted with ${kind}`)
  }
  const bytes = unseal(await wrappingKey(secret, record), record.wrapped, bytesOf([FORMAT, record.id]))
  if (bytes) return new DataKey(bytes)
  throw new HoldpostError('wrong_secret', 'The secret is wrong: this outbox was encrypted with another')
}

async function wrappingKey(
  secret: CheckedSecret,
  { salt, scrypt }: Pick<KeyRecord, 'salt' | 'scrypt'>,
): Promise<Uint8Array> {
  if (typeof secret !== 'string') return deriveKey(secret, 'wrapping', hexToBytes(salt))
  const { N, r, p } = scrypt as typeof SCRYPT_COST
  return scryptAsync(secret, hexToBytes(salt), { N, r, p, dkLen: KEY_BYTES, asyncTick: SCRYPT_SLICE_MS })
}

/** Nothing means that the database is new. */
export async function storedKey(raw: StoreTransaction): Promise<KeyRecord | undefined> {
  const [row, totals] = await Promise.all([raw.get('extras', KEY_RECORD), raw.get('meta', 'meta')])
  // A new key would make all that is stored look altered.
  if (!row && !totals) return
  const record = (row?.value ?? {}) as KeyRecord
  if (record.format > FORMAT)
    throw new HoldpostError(
      'outdated',
      'A newer Holdpost has taken this outbox over. Reload the page, or update the program',
    )
  if (isWhole(record)) return record
  throw new HoldpostError(
    'storage_failed',
    'The record of the encryption key is damaged, so nothing can be read. Restore a backup, or call destroy()',
  )
}

export function storeKey(raw: StoreTransaction, value: KeyRecord): void {
  raw.put('extras', { key: KEY_RECORD, value })
}

function isWhole({ format, salt, scrypt, wrapped }: KeyRecord): boolean {
  const { N, r, p } = scrypt ?? SCRYPT_COST
  const isCost =
    [Math.log2(N), r, p].every((n) => Number.isInteger(n) && n > 0) && N * r * p <= MAX_SCRYPT_WORK
  return format === FORMAT && /^([0-9a-f]{2})+$/.test(salt) && isCost && wrapped instanceof ArrayBuffer
}
