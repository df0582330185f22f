/** What the app stored before it was encrypted, or before it named its users. */
import { ignore } from '../core/errors.js'
import type { Meta } from '../core/records.js'
import type { Notifier } from '../outbox/events/notifier.js'
import type { Ports } from '../outbox/ports.js'
import type { Settings } from '../outbox/settings.js'
import { SCHEMA, type StoreTransaction, type TableName } from '../outbox/store/schema.js'
import { databaseName, encryptedName } from '../outbox/store/users.js'
import { EVERY_KEY } from './keys.js'

/**
 * Takes the place of the totals from the last look until the deletion. Every release begins a transaction by
 * turning those into JSON, which a BigInt refuses. So an older tab cannot confirm a write that would then be lost.
 */
const BEING_DELETED = { key: 'meta', isBeingDeleted: 1n }
// An older tab may commit at every keystroke.
const LOOK_AGAIN_MS = 1000
// A deletion that a frozen tab holds up blocks every opening. That database is empty.
const FIRST_LOOK_MS = 2000

/** In words, if there is any. Keys are enough for this, and need no secret. */
async function unsentWorkIn(tx: StoreTransaction): Promise<string | undefined> {
  const [queued, drafts, proposals] = await Promise.all([
    tx.keys('operations', EVERY_KEY),
    tx.keys('drafts', { ...EVERY_KEY, byIndex: true }),
    tx.keys('extras', { from: ['proposal'], to: ['proposal', []] }),
  ])
  const changes = queued.length + proposals.length
  return changes || drafts.length ? `Unsent changes (${changes}) and drafts (${drafts.length})` : undefined
}

/** The records that have writes in the queue. */
async function queuedIdsIn(tx: StoreTransaction): Promise<Set<string>> {
  return new Set((await tx.keys('lanes', EVERY_KEY)) as string[])
}

/** Names the plain database's unsent work in `status.problem`, and deletes that database once it holds none. */
export class PlainDatabase {
  readonly #ports: Ports
  readonly #name: string
  readonly #notifier: Notifier
  readonly #closing: AbortSignal
  #looking = Promise.resolve()
  #stopTimer?: () => void
  #queuedIds?: Promise<Set<string>>

  constructor(ports: Ports, { name, user }: Settings, notifier: Notifier, closing: AbortSignal) {
    this.#ports = ports
    this.#name = databaseName(name, user)
    this.#notifier = notifier
    this.#closing = closing
    closing.addEventListener('abort', () => this.#stopTimer?.())
  }

  /** The records with writes here, as of the last look. Those are older, and would overwrite what went before them. */
  queuedIds(): Promise<Set<string>> {
    this.#queuedIds ??= new Promise((resolve) => {
      const giveUp = (): void => resolve(new Set())
      const stopTimer = this.#ports.clock.after(FIRST_LOOK_MS, giveUp)
      this.#readQueuedIds().then(resolve, giveUp).finally(stopTimer)
    })
    return this.#queuedIds
  }

  /** After a failure, the next opening looks again. */
  look(): void {
    this.#looking = this.#looking.then(() => this.#look()).catch(ignore)
  }

  lookSoon(): void {
    this.#stopTimer ??= this.#ports.clock.after(
      LOOK_AGAIN_MS,
      () => {
        this.#stopTimer = undefined
        this.look()
      },
      true,
    )
  }

  async #readQueuedIds(): Promise<Set<string>> {
    if (!(await this.#ports.hasStore?.(this.#name))) return new Set()
    const store = this.#ports.openStore(this.#name, ignore)
    return store.transact('readonly', queuedIdsIn).finally(() => store.close())
  }

  async #note(queuedIds: Set<string>, unsent?: string): Promise<void> {
    const before = await this.queuedIds()
    this.#queuedIds = Promise.resolve(queuedIds)
    const waiting = queuedIds.size ? '. Later writes to the same records wait for them' : ''
    this.#notifier.report(
      'plain',
      unsent &&
        `${unsent} are left from before this app encrypted its outbox${waiting}. To send or delete them, open it once more without the encryption option`,
    )
    if ([...before].some((entityId) => !queuedIds.has(entityId))) this.#notifier.refresh()
  }

  async #look(): Promise<void> {
    if (this.#closing.aborted) return
    if (!(await this.#ports.hasStore?.(this.#name))) return this.#note(new Set())
    let isLost = false
    const store = this.#ports.openStore(this.#name, () => {
      isLost = true
    })
    try {
      const { queuedIds, unsent, isInUse } = await store.transact('readwrite', async (tx) => ({
        queuedIds: await queuedIdsIn(tx),
        ...(await this.#emptyUnlessInUse(tx)),
      }))
      await this.#note(queuedIds, unsent)
      // Another tab may have deleted it first, and an older tab made it again.
      if (!isInUse && !isLost) {
        this.#ports.host.notes?.set(this.#name, undefined)
        await store.destroy()
      } else if (!unsent) this.lookSoon()
    } finally {
      store.close()
    }
  }

  async #emptyUnlessInUse(tx: StoreTransaction): Promise<{ unsent?: string; isInUse: boolean }> {
    const unsent = await unsentWorkIn(tx)
    const { streams = {}, clockShift = 0 } = ((await tx.get('meta', 'meta')) ?? {}) as Partial<Meta>
    const now = this.#ports.clock.now() + clockShift
    const isInUse = !!unsent || Object.values(streams).some(({ until }) => until > now)
    if (!isInUse) {
      // A frozen tab can hold the deletion up.
      for (const table of Object.keys(SCHEMA)) tx.delete(table as TableName, EVERY_KEY.from, EVERY_KEY.to)
      tx.put('meta', BEING_DELETED as never)
    }
    return { unsent, isInUse }
  }
}

/** As the outbox does for a plain database from before the app named its users. */
export async function warnOfEncryptedWorkWithoutUser(
  name: string,
  ports: Ports,
  notifier: Notifier,
): Promise<void> {
  const database = encryptedName(databaseName(name))
  if (!(await ports.hasStore?.(database))) return
  const store = ports.openStore(database, ignore)
  const unsent = await store.transact('readonly', unsentWorkIn).finally(() => store.close())
  notifier.report(
    'unnamed',
    unsent &&
      `${unsent} are left from before this app named its users. To send or delete them, open createOutbox({ name: '${name}', user: null, encryption })`,
  )
}
