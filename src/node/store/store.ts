import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises'
import { ignore } from '../../core/errors.js'
import type { Store, StoreTransaction } from '../../outbox/store/schema.js'
import { isBusy, storageError } from './faults.js'
import { type Connection, connect, demandRoom, remove } from './files.js'
import { Requests } from './requests.js'

type Mode = Parameters<Store['transact']>[0]
type Work<Result> = (transaction: StoreTransaction) => Promise<Result>

export interface StoreHooks {
  /** The database has been deleted or replaced from outside. */
  onLost?(): void
  /** Another process has held the lock for long, and later that it no longer does. */
  onBlocked?(isBlocked: boolean): void
  /** Runs before each transaction that may write, and throws to refuse it. */
  beforeWrite?(): void
  /** `holdpost/encryption` checks each record, so a damaged one need not fail the transaction. */
  isSealed?: boolean
}

const BLOCKED_AFTER_MS = 2000
const BUSY = Symbol('busy')

/** Opens the database in `folder` when it is first needed, and again after `close`. */
export function openSqliteStore(
  folder: string,
  { onLost, onBlocked, beforeWrite, isSealed }: StoreHooks = {},
): Store {
  let connection: Connection | undefined
  /** Settles when all that was asked for has ended. */
  let line: Promise<unknown> = Promise.resolve()
  let waiting = 0

  function inLine<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    waiting++
    const result = line.then(step).finally(() => waiting--)
    line = result.catch(ignore)
    return result
  }

  function disconnect(): void {
    connection?.database.close()
    connection = undefined
  }

  function begin(mode: Mode): Connection {
    if (connection && !connection.isInPlace()) {
      disconnect()
      onLost?.()
    }
    if (mode === 'readwrite') beforeWrite?.()
    connection ??= connect(folder, isSealed)
    connection.tables.run(mode === 'readwrite' ? 'BEGIN IMMEDIATE' : 'BEGIN')
    return connection
  }

  /** The log holds many versions of each page, so on a nearly full disk it may be what has taken the room. */
  function emptyLog(): boolean {
    try {
      return connection?.database.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0
    } catch {
      return false
    }
  }

  async function attempt<Result>(
    mode: Mode,
    work: Work<Result>,
    isRetry?: boolean,
  ): Promise<Result | typeof BUSY> {
    let requests: Requests | undefined
    let isInWork = false
    try {
      const { tables } = begin(mode)
      requests = new Requests(tables, mode === 'readwrite', (bytes) => demandRoom(folder, bytes))
      isInWork = true
      const result = await work(requests)
      isInWork = false
      await requests.finish()
      tables.run('COMMIT')
      return result
    } catch (thrown) {
      if (connection?.database.inTransaction) connection.tables.run('ROLLBACK')
      if (isInWork && !requests?.failure) throw thrown
      const failure = requests?.failure ?? thrown
      if (isBusy(failure)) return BUSY
      const error = storageError(failure, folder)
      if (error.code === 'storage_full' && !isRetry && emptyLog()) return await attempt(mode, work, true)
      throw error
    } finally {
      requests?.end()
    }
  }

  async function transact<Result>(mode: Mode, work: Work<Result>): Promise<Result> {
    // SQLite answers at once, so a loop of awaited calls would otherwise starve the network and the timers.
    await nextTurn()
    const askedAt = performance.now()
    let isBlocked = false
    try {
      for (;;) {
        const result = await attempt(mode, work)
        if (result !== BUSY) return result
        if (!isBlocked && performance.now() - askedAt > BLOCKED_AFTER_MS) {
          isBlocked = true
          onBlocked?.(true)
        }
        await pause(isBlocked ? 20 : 1)
      }
    } finally {
      if (isBlocked) onBlocked?.(false)
    }
  }

  return {
    transact: (mode, work) => inLine(() => transact(mode, work)),
    close: () => (waiting ? void inLine(disconnect) : disconnect()),
    destroy: () =>
      inLine(() => {
        disconnect()
        return remove(folder).catch((error) => Promise.reject(storageError(error, folder)))
      }),
  }
}
