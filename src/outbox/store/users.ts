import type { ActiveUser } from '../../core/records.js'
import type { Store } from './schema.js'

export function databaseName(name: string, user?: string): string {
  return ['holdpost', ...(user ? [name, user] : [name]).map(encodeURIComponent)].join('/')
}

/** An encrypted outbox has a database of its own, which an older tab cannot misread. */
export const ENCRYPTED_PREFIX = 'holdpost-encrypted/'

export function encryptedName(databaseName: string): string {
  return databaseName.replace('holdpost/', ENCRYPTED_PREFIX)
}

/** The database, shared by all users of a name, that says which of them opened it last. */
export class UserStore {
  readonly #store: Store

  constructor(name: string, open: (databaseName: string) => Store) {
    this.#store = open(`holdpost-user/${encodeURIComponent(name)}`)
  }

  async activeUser(): Promise<ActiveUser['user'] | undefined> {
    const record = await this.#store.transact('readonly', (tx) => tx.get('meta', 'user'))
    return (record as ActiveUser | undefined)?.user
  }

  /** Stores what `change` gives, if anything, and tells whether it did. */
  update(change: (active: Partial<ActiveUser>) => Omit<ActiveUser, 'key'> | undefined): Promise<boolean> {
    return this.#store.transact('readwrite', async (tx) => {
      const active = (await tx.get('meta', 'user')) as ActiveUser | undefined
      const next = change(active ?? {})
      if (next) tx.put('meta', { ...active, ...next, key: 'user' })
      return !!next
    })
  }

  close(): void {
    this.#store.close()
  }
}
