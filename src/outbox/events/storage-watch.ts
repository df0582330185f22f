import { ignore } from '../../core/errors.js'
import type { Host, Ports } from '../ports.js'
import { Database } from '../store/database.js'
import { databaseName } from '../store/users.js'
import type { Notifier } from './notifier.js'

/**
 * Says in `status.problem` when the database has vanished with unsent writes in it. A note outside
 * IndexedDB tells that after a reload too. Gives the function that removes the note.
 */
export function watchForLostStorage(
  databaseName: string,
  notifier: Notifier,
  { notes }: Pick<Host, 'notes'>,
): () => void {
  /** The id of the database, while it holds unsent writes. */
  let holder = notes?.get(databaseName)
  const stop = notifier.commits.listen((commit) => {
    if (commit !== notifier.latest) return
    const { clientId, counts } = commit
    if (holder && holder !== clientId)
      notifier.report('lost', 'The storage was cleared, and the unsent changes that it held are lost')
    const next = counts.queued ? clientId : undefined
    if (next !== holder) notes?.set(databaseName, next)
    holder = next
  })
  return () => {
    stop()
    notes?.set(databaseName, undefined)
  }
}

/** Says in `status.problem` when the outbox from before the app named its users still holds unsent work. */
export async function warnOfWorkWithoutUser(name: string, ports: Ports, notifier: Notifier): Promise<void> {
  if (!(await ports.hasStore?.(databaseName(name)))) return
  const database = new Database(ports.openStore(databaseName(name), ignore), ports)
  try {
    const [queued, drafts] = await database.read(async (tx) => [
      tx.meta.counts.queued,
      (await tx.drafts.dirtyIds('')).length,
    ])
    const problem = `Unsent changes (${queued}) and drafts (${drafts}) are left from before this app named its users. To send or delete them, open createOutbox({ name: '${name}', user: null })`
    if (queued || drafts) notifier.report('no user', problem)
  } finally {
    await database.close()
  }
}
