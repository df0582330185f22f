import { isWithin } from '../../core/backoff.js'
import { headerAdvice, ignore } from '../../core/errors.js'
import type { ActiveUser } from '../../core/records.js'
import { provesUser } from '../../core/secrets.js'
import { originOf } from '../../core/urls.js'
import type { Post } from '../events/messages.js'
import type { Notifier } from '../events/notifier.js'
import type { Clock } from '../ports.js'
import type { Settings } from '../settings.js'
import type { UserStore } from '../store/users.js'

const FRESH_MS = 1000

/** Thrown where a request would go out as someone else. */
export class WrongUser extends Error {}
/** Thrown where the app's set-up keeps a request from leaving. */
export class HeldBack extends Error {}

const NO_PROOF =
  'Nothing is sent, since nothing shows that the signed-in user is still this one. Add currentUser: () => idOfWhoIsSignedIn, or have headers give a credential of that user. A CSRF token or an API key is none'

export interface Demands {
  /** Who must show that the request is the user's. A probe needs nobody to. */
  proof?: 'server' | 'client'
  /** Headers that were kept out of storage, and that the `headers` option must give again. */
  omittedHeaders?: string[]
  /** The last thing before the request leaves. It throws to hold the request back. */
  lastCheck?(): Promise<void>
}

interface SessionParts {
  instanceId: string
  settings: Settings
  users: UserStore
  clock: Clock
  notifier: Notifier
  post: Post
}

/** Makes sure that a request goes out as the outbox's user, or not at all. */
export class Session {
  /** The names that the `headers` option has given so far. */
  readonly suppliedHeaders = new Set<string>()
  readonly #parts: SessionParts
  /** The server, or `currentUser`, has said that someone else is signed in. */
  #isRefused = false
  /** Another user has opened this name since: as this outbox heard, and as the store last said. */
  #heardOfOther = false
  #readOfOther = false
  /** The person has come back, so `currentUser` or the server may overrule that opening. */
  #mayConfirm = false
  /** This outbox's opening has yet to be stored. */
  #owesOpening = false
  #opening?: Promise<void>

  constructor(parts: SessionParts) {
    this.#parts = parts
  }

  get isStopped(): boolean {
    return this.#isRefused || ((this.#heardOfOther || this.#readOfOther) && !this.#mayConfirm)
  }

  /**
   * Makes this outbox's user the active one. Openings are ordered by these messages, which leave at
   * once, since a tab may freeze before it has stored its own, and clocks can be set back.
   */
  open(): Promise<void> {
    this.#heardOfOther = this.#readOfOther = false
    this.#owesOpening = true
    this.#parts.post({ opened: true })
    return this.#storeOpening()
  }

  hearOpening(user: string | undefined): void {
    const { settings, users, instanceId, post } = this.#parts
    if (user === settings.user) this.#isRefused = this.#heardOfOther = this.#readOfOther = false
    else if (user && settings.user) {
      this.#heardOfOther = true
      this.#mayConfirm = false
    }
    // This outbox may have stored its opening late, or the other may fail to store its own. For as long as
    // the record is this outbox's, it follows the openings in the order in which they are heard.
    if (user && settings.user) {
      users
        .update((active) => (active.opening === instanceId && active.user !== user ? { user } : undefined))
        .then((isMended) => {
          if (!isMended) return
          this.forgetStoredUser()
          post({ user, activeUserStored: true })
        }, ignore)
    }
    this.#show()
  }

  /** The store is asked before each attempt, and will say so if another user is still the active one. */
  forgetStoredUser(): void {
    this.#readOfOther = false
    this.#show()
  }

  /** Lets the next request find out whether this user is the one who is signed in after all. */
  offerToConfirm(): void {
    this.#mayConfirm = this.#heardOfOther || this.#readOfOther
  }

  setRefused(isRefused: boolean): void {
    this.#isRefused = isRefused
    this.#show()
  }

  /** Stops every tab: they share the sign-in. */
  refuse(): void {
    this.setRefused(true)
    this.#parts.post({ signedOut: true })
  }

  /** The server has taken a request that it checked, so this user is signed in. */
  confirm(): void {
    if (!this.#mayConfirm) return
    this.#mayConfirm = false
    this.open().catch(ignore)
    this.#show()
  }

  /** What the `headers` option gives now, if the origin may have any. */
  async headersFor(url: string): Promise<Record<string, string>> {
    const { user, headers, origins } = this.#parts.settings
    if (!headers || !origins.includes(originOf(url))) return {}
    const given = headersFrom(await headers({ user }))
    for (const name in given) this.suppliedHeaders.add(name)
    return given
  }

  /** The credentials for one request. Throws unless it may leave. */
  async credentialsFor(url: string, demands: Demands, signal: AbortSignal): Promise<Record<string, string>> {
    signal.throwIfAborted()
    const { settings, users, clock } = this.#parts
    const { user, currentUser, origins } = settings
    const given = await this.headersFor(url)
    if (user && this.#owesOpening) await this.#storeOpening()
    // Asked last, since a sign-in may change while a token is fetched.
    if (user && currentUser) this.#checkCurrentUser(await currentUser())
    const askedAt = clock.now()
    const [active] = await Promise.all([user && users.activeUser(), demands.lastCheck?.()])
    // The tab may have been frozen meanwhile, and then the answers are out of date.
    if (!isWithin(askedAt, FRESH_MS, clock.now())) return this.credentialsFor(url, demands, signal)
    if (user) this.#checkActiveUser(active, demands)

    // A request to any other origin carries no credentials, and so is nobody's.
    const lacksProof = !currentUser && !provesUser(given)
    if (user && this.#mustProveUser(demands) && origins.includes(originOf(url))) {
      this.#parts.notifier.report('proof', lacksProof ? NO_PROOF : undefined)
      if (lacksProof && demands.proof) throw new HeldBack(NO_PROOF)
    }
    const missing = demands.omittedHeaders?.find((name) => !(name in given))
    if (missing) throw new HeldBack(headerAdvice(missing))
    return given
  }

  /** Leaves no trace of the user, and so nobody for a service worker to send as. */
  async forget(): Promise<void> {
    const { settings, users } = this.#parts
    if (settings.user)
      await users.update(({ user }) =>
        user === settings.user ? { user: '', opening: undefined } : undefined,
      )
    users.close()
  }

  /** No server will check the user. Without an endpoint a probe shows as much, and its write may never get a turn. */
  #mustProveUser({ proof }: Demands): boolean {
    return proof ? proof === 'client' : !this.#parts.settings.endpoint
  }

  #checkCurrentUser(current: unknown): void {
    if (current != null && typeof current !== 'string')
      throw new HeldBack(
        `currentUser gave a ${typeof current}. It must give the string that the user option has`,
      )
    if (current !== this.#parts.settings.user) {
      this.refuse()
      throw new WrongUser()
    }
    this.confirm()
  }

  #checkActiveUser(active: ActiveUser['user'] | undefined, demands: Demands): void {
    const { user } = this.#parts.settings
    this.#readOfOther = !this.#owesOpening && (active ?? user) !== user
    // Only a request that the server checks can confirm. A probe may go first, to learn which those are.
    if (this.#mustProveUser(demands)) this.#mayConfirm = false
    this.#show()
    if (this.isStopped) throw new WrongUser()
  }

  #storeOpening(): Promise<void> {
    const { settings, users, instanceId, post } = this.#parts
    // An outbox without accounts takes nobody's place.
    const change: Parameters<UserStore['update']>[0] = ({ user: active }) =>
      this.#heardOfOther || (!settings.user && active !== undefined)
        ? undefined
        : { user: settings.user ?? null, opening: instanceId }
    this.#opening ??= users
      .update(change)
      .then(() => {
        this.#owesOpening = false
        post({ activeUserStored: true })
      })
      .finally(() => {
        this.#opening = undefined
      })
    return this.#opening
  }

  #show(): void {
    this.#parts.notifier.setOtherUser(this.#isRefused || this.#heardOfOther || this.#readOfOther)
  }
}

function headersFrom(given: HeadersInit | undefined): Record<string, string> {
  try {
    return Object.fromEntries(new Headers(given))
  } catch {
    // The platform's own message may quote a credential, and errors are stored.
    throw new HeldBack('The headers option failed: it must give an object of valid header names and values')
  }
}
