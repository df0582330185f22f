import { equalBytes } from '@noble/ciphers/utils.js'
import { Emitter } from '../core/emitter.js'
import { closedError, HoldpostError, messageOf } from '../core/errors.js'
import type { Awaitable } from '../outbox/options.js'
import type { Store, StoreTransaction } from '../outbox/store/schema.js'
import type { DataKey } from './cipher.js'
import { repair, type Sources } from './repair.js'
import { Rows } from './rows.js'
import {
  type CheckedSecret,
  checkedSecret,
  type KeyRecord,
  newDataKey,
  type Secret,
  storedKey,
  storeKey,
  unwrapKey,
  wrapKey,
} from './secret.js'
import { Damage, SealedTransaction, StaleKey } from './transaction.js'

/** Why the secret is asked for. */
export interface SecretRequest {
  /** Nothing is stored yet, so whatever is given becomes the secret. */
  isNew: boolean
  /** The last secret that was given was wrong. */
  wasWrong: boolean
  /** Fires when the outbox closes, and no longer waits for an answer. */
  signal: AbortSignal
}

export type SecretSource = (request: SecretRequest) => Awaitable<Secret | null | undefined>

// Each repair mends one range, and one transaction may read many.
const MAX_TRIES = 100

/** A store whose records are sealed. It asks for the secret when a transaction first needs it. */
export class EncryptedStore implements Store {
  /** The secret has opened it: at the first try, or not. */
  readonly unlocked = new Emitter<{ isLate: boolean }>()
  readonly repaired = new Emitter<Damage>()
  readonly #raw: Store
  readonly #source: SecretSource
  readonly #closing: AbortSignal
  readonly #sources: Sources
  #dataKey?: DataKey
  #unlocking?: Promise<DataKey>
  #hasFailed = false
  /** Spares the slow hash where the same wrong secret is given again and again. */
  #lastWrong?: { secret: CheckedSecret; salt: string; error: unknown }

  constructor(raw: Store, source: SecretSource, closing: AbortSignal, sources: Sources) {
    this.#raw = raw
    this.#source = source
    this.#closing = closing
    this.#sources = sources
  }

  transact<Result>(
    mode: 'readonly' | 'readwrite',
    work: (transaction: StoreTransaction) => Promise<Result>,
  ): Promise<Result> {
    return this.#withKey((dataKey) =>
      this.#raw.transact(mode, (raw) => new SealedTransaction(new Rows(raw, dataKey)).run(work)),
    )
  }

  changeSecret(next: CheckedSecret): Promise<void> {
    return this.#withKey(async (dataKey) => {
      const record = await wrapKey(dataKey, next)
      this.#demandOpen()
      await this.#rewrite(dataKey, async (raw) => storeKey(raw, record))
    })
  }

  close(): void {
    this.#raw.close()
    if (this.#closing.aborted) this.#dataKey = this.#lastWrong = undefined
  }

  destroy(): Promise<void> {
    return this.#raw.destroy()
  }

  /** Runs `step` again once what stopped it is mended. It has then stored nothing. */
  async #withKey<Result>(step: (dataKey: DataKey) => Promise<Result>): Promise<Result> {
    let damage: Damage | undefined
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const dataKey = this.#dataKey ?? (await this.#unlock())
      try {
        const found = damage
        damage = undefined
        if (found) {
          await this.#rewrite(dataKey, (raw) => repair(new Rows(raw, dataKey), found, this.#sources))
          this.repaired.emit(found)
        }
        return await step(dataKey)
      } catch (error) {
        if (error instanceof Damage) damage = error
        else if (!(error instanceof StaleKey)) throw error
        else if (this.#dataKey === dataKey) this.#dataKey = undefined
      }
    }
    throw new HoldpostError(
      'storage_failed',
      'The encrypted storage is damaged, and could not be repaired',
      damage,
    )
  }

  #rewrite(dataKey: DataKey, work: (raw: StoreTransaction) => Promise<void>): Promise<void> {
    return this.#raw.transact('readwrite', async (raw) => {
      if ((await storedKey(raw))?.id !== dataKey.id) throw new StaleKey()
      await work(raw)
    })
  }

  #unlock(): Promise<DataKey> {
    this.#unlocking ??= this.#findKey().then(
      (dataKey) => {
        const isLate = this.#hasFailed
        this.#dataKey = dataKey
        this.#unlocking = this.#lastWrong = undefined
        this.#hasFailed = false
        this.unlocked.emit({ isLate })
        return dataKey
      },
      (error) => {
        this.#unlocking = undefined
        this.#hasFailed = true
        throw error
      },
    )
    return this.#unlocking
  }

  async #findKey(): Promise<DataKey> {
    const read = (): Promise<KeyRecord | undefined> => {
      this.#demandOpen()
      return this.#raw.transact('readonly', storedKey)
    }
    const secret = checkedSecret(await this.#ask(!(await read())))
    // A person may have taken minutes, in which another tab stored a key or changed the secret.
    const stored = await read()
    if (stored) return this.#unwrap(stored, secret)
    const fresh = newDataKey()
    const record = await wrapKey(fresh, secret)
    this.#demandOpen()
    const first = await this.#raw.transact('readwrite', async (raw) => {
      const first = await storedKey(raw)
      if (!first) storeKey(raw, record)
      return first
    })
    return first ? this.#unwrap(first, secret) : fresh
  }

  async #unwrap(record: KeyRecord, secret: CheckedSecret): Promise<DataKey> {
    const last = this.#lastWrong
    if (last?.salt === record.salt && isSame(last.secret, secret)) throw last.error
    try {
      return await unwrapKey(record, secret)
    } catch (error) {
      if ((error as HoldpostError).code === 'wrong_secret')
        this.#lastWrong = { secret, salt: record.salt, error }
      throw error
    }
  }

  async #ask(isNew: boolean): Promise<Secret> {
    this.#demandOpen()
    const signal = this.#closing
    let giveUp!: () => void
    const answer = new Promise<Secret | null | undefined>((resolve, reject) => {
      giveUp = () => resolve(undefined)
      signal.addEventListener('abort', giveUp)
      Promise.resolve(this.#source({ isNew, wasWrong: !!this.#lastWrong, signal })).then(resolve, reject)
    })
    const secret = await answer
      .catch((error) => {
        throw new HoldpostError(
          'no_secret',
          `The outbox is locked, since the secret function failed: ${messageOf(error)}`,
          error,
        )
      })
      .finally(() => signal.removeEventListener('abort', giveUp))
    this.#demandOpen()
    if (secret != null) return secret
    throw new HoldpostError('no_secret', 'The outbox is locked, since the secret function gave nothing')
  }

  #demandOpen(): void {
    if (this.#closing.aborted) throw closedError()
  }
}

function isSame(a: CheckedSecret, b: CheckedSecret): boolean {
  return typeof a === 'string' || typeof b === 'string' ? a === b : equalBytes(a, b)
}
