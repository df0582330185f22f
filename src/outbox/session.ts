import { ignore } from '../core/errors.js'
import type { ActiveUser } from '../core/records.js'
import type { Notifier } from './notifier.js'
import type { Ports, Store } from './ports.js'
import { originOf, type Settings } from './settings.js'

/** Thrown where a request would go out as someone else. */
export class WrongUser extends Error {}

export function databaseName(name: string, user?: string): string {
  return ['holdpost', ...(user ? [name, user] : [name]).map(encodeURIComponent)].join('/')
}

/** The store, shared by all users of a name, that says which of them opened it last. */
export function openUserStore(ports: Ports, name: string): Store {
  return ports.openStore(`holdpost-user/${encodeURIComponent(name)}`, ignore)
}

export async function readActiveUser(store: Store): Promise<string | undefined> {
  const record = await store.transact('readonly', (tx) => tx.get('meta', 'user'))
  return (record as ActiveUser | undefined)?.user
}

/** Makes sure that a request goes out as the outbox's user, or not at all. */
export class Session {
  /** The server, or `currentUser`, has said that this user is not signed in. */
  signedOut = false
  onSignedOut?: () => void
  /** Another user has opened this name since. */
  displaced = false
  readonly #settings: Settings
  readonly #notifier: Notifier
  readonly #store: Store
  #opened?: Promise<unknown>

  constructor(settings: Settings, ports: Ports, notifier: Notifier) {
    this.#settings = settings
    this.#notifier = notifier
    this.#store = openUserStore(ports, settings.name)
  }

  async open(): Promise<void> {
    const { user } = this.#settings
    if (!user) return
    const opening = this.#store.transact('readwrite', async (tx) => {
      const active = (await tx.get('meta', 'user')) as ActiveUser | undefined
      if (active?.user !== user) tx.put('meta', { key: 'user', user })
    })
    this.#opened = opening.catch(ignore)
    await opening
  }

  /** Stops every tab: they share the sign-in. */
  signOut(): void {
    this.set({ signedOut: true })
    this.onSignedOut?.()
  }

  set(state: { signedOut?: boolean; displaced?: boolean }): void {
    Object.assign(this, state)
    this.#notifier.update({ needsSignIn: this.signedOut || this.displaced })
  }

  /** The credentials for one request, if its origin may have any. */
  async headersFor(url: string): Promise<Record<string, string>> {
    const { user, headers, currentUser, origins } = this.#settings
    const given = origins.includes(originOf(url)) ? await headers?.({ user }) : undefined
    // Asked last, since a sign-in may change while a token is fetched.
    if (user) {
      await this.#opened
      if (currentUser && (await currentUser()) !== user) this.signOut()
      this.set({ displaced: ((await readActiveUser(this.#store)) ?? user) !== user })
    }
    if (this.signedOut || this.displaced) throw new WrongUser()
    return given ? Object.fromEntries(new Headers(given)) : {}
  }

  /** Leaves no trace of the user, and so nobody for a service worker to send as. */
  async forget(): Promise<void> {
    const { user } = this.#settings
    if (user && (await readActiveUser(this.#store)) === user) {
      await this.#store.transact('readwrite', async (tx) => tx.put('meta', { key: 'user', user: '' }))
    }
    this.close()
  }

  close(): void {
    this.#store.close()
  }
}
