import { browserPorts } from '../browser/ports.js'
import { demand, type HoldpostError, ignore } from '../core/errors.js'
import type { Outbox, OutboxOptions } from '../index.js'
import { extensionOf, withEveryDialect } from '../outbox/extension.js'
import { type Deadline, withDeadline } from '../outbox/guard/deadline.js'
import { openOutbox } from '../outbox/outbox.js'
import type { Ports } from '../outbox/ports.js'
import { settingsFrom } from '../outbox/settings.js'
import { databaseName, encryptedName, UserStore } from '../outbox/store/users.js'
import { whileSending } from './drain.js'
import type { LastingEvent } from './events.js'

type Options = Omit<OutboxOptions, 'user'> & { user?: null }
/** `null` in an app without accounts, and `undefined` where it is not known. */
type User = string | null | undefined

interface Entry {
  outbox: Outbox
  events: number
  /** For an encrypted outbox: whether the secret has opened it. It is absent after a refusal, to be asked again. */
  isUnlocked?: Promise<boolean>
}

// Time for a slow phone to hash a passphrase.
const SECRET_WAIT_MS = 10_000

/** A worker's outboxes, one for each user. They send only while an event keeps the worker alive. */
export class Outboxes {
  readonly #options: Options
  readonly #users: UserStore
  readonly #open = new Map<string | null, Entry>()
  readonly #ports: Ports
  readonly #deadline: Deadline
  #lastWriter?: Promise<User>

  constructor(options: Options) {
    const ports = browserPorts(options.name)
    // A mistake shows now, and not at the first request.
    demand(
      options.user === null ||
        (!options.user && (options.endpoint || options.headers || options.currentUser)),
      'registerOutbox needs to know whose writes it sends. Add currentUser or headers, or user: null if the app has no accounts',
    )
    const { fetchWaitMs } = settingsFrom({ ...options, user: null }, ports)
    this.#deadline = { clock: ports.clock, timeoutMs: fetchWaitMs, signal: new AbortController().signal }
    this.#options = options
    this.#ports = ports
    this.#users = new UserStore(options.name, (name) => ports.openStore(name, () => {}))
  }

  /** The user whom a page opened the name for last, if there is one and the worker can open their outbox. */
  async activeUser(): Promise<User> {
    const user = this.#options.user === null ? null : await this.#users.activeUser()
    return user === '' || user === undefined || (await this.#lacksSecret(user)) ? undefined : user
  }

  /** Whose a new write is. Someone else may have signed in on a page that has no outbox. */
  writer(): Promise<User> {
    const found = this.activeUser().then(async (user) =>
      user && (await this.#isGone(user)) ? undefined : user,
    )
    // An answer that comes sooner must not let its write overtake.
    const inOrder = Promise.allSettled([found, this.#lastWriter]).then(() => found)
    this.#lastWriter = inOrder
    return inOrder
  }

  /** Runs `work` with that user's outbox, or with none. */
  async during<Result>(
    event: LastingEvent,
    whose: Promise<User>,
    work: (outbox: Outbox | undefined) => Promise<Result>,
  ): Promise<Result> {
    const user = await whose
    if (user === undefined) return work(undefined)
    const entry = this.#entryOf(user)
    const { setDormant, streamsEnded } = extensionOf(entry.outbox)
    entry.events++
    setDormant(false)
    try {
      return await work(entry.outbox)
    } finally {
      const end = (): void => setDormant(--entry.events === 0)
      event.waitUntil(whileSending(entry.outbox).then(streamsEnded).then(end))
    }
  }

  #entryOf(user: string | null): Entry {
    const known = this.#open.get(user)
    if (known) return known
    const outbox = openOutbox({ ...this.#options, user }, browserPorts(this.#options.name), 'follower')
    const { setDormant, closing } = extensionOf(withEveryDialect(outbox))
    setDormant(true)
    closing.onabort = () => this.#open.delete(user)
    const entry = { outbox, events: 0 }
    this.#open.set(user, entry)
    return entry
  }

  /** Without the option, a worker would store in the clear what the pages encrypt. */
  async #lacksSecret(user: string | null): Promise<boolean> {
    const { name, encryption } = this.#options
    const encrypted = encryptedName(databaseName(name, user ?? undefined))
    // Firefox lists its databases only from version 126.
    if (!encryption) return !!(await this.#ports.hasStore?.(encrypted).catch(ignore))
    const entry = this.#entryOf(user)
    entry.isUnlocked ??= this.#unlock(entry)
    return !(await entry.isUnlocked)
  }

  /** A secret that is slow to come keeps only the first requests waiting. */
  #unlock(entry: Entry): Promise<boolean> {
    const opening = extensionOf(entry.outbox)
      .read(ignore)
      .then(
        () => {
          entry.isUnlocked = opening
          return true
        },
        ({ code }: HoldpostError) => {
          entry.isUnlocked = undefined
          // Any other failure is the write's to report.
          return code !== 'no_secret' && code !== 'wrong_secret'
        },
      ) as Promise<boolean>
    return withDeadline({ ...this.#deadline, timeoutMs: SECRET_WAIT_MS }, () => opening).catch(() => false)
  }

  /** Offline, `currentUser` may be unable to say. */
  async #isGone(user: string): Promise<boolean> {
    const { currentUser } = this.#options
    return (
      !!currentUser && (await withDeadline(this.#deadline, () => currentUser()).catch(() => user)) !== user
    )
  }
}
