import { HoldpostError } from '../core/errors.js'
import { SCHEMA } from '../outbox/ports.js'
import { isAlone } from './locks.js'
import { ALIASES, INDEX, resultOf } from './tables.js'

/** The storage format. Raising it needs a step in `upgrade`, and a new fixture. */
const FORMAT_VERSION = 2

function upgrade(transaction: IDBTransaction, fromVersion: number): void {
  const { db } = transaction
  const reaches = (version: number): boolean => fromVersion < version && version <= db.version
  for (const [table, { key, index, hasAliases }] of Object.entries(SCHEMA)) {
    if (reaches(1)) {
      const store = db.createObjectStore(table, { keyPath: key })
      if (index) store.createIndex(INDEX, index)
    }
    // A receipt of format 1 is a block of one, so no record changes.
    if (reaches(2) && hasAliases)
      transaction.objectStore(table).createIndex(ALIASES, ALIASES, { multiEntry: true })
  }
}

/**
 * An upgrade waits until every other tab has let go, which a frozen one never does. So a database
 * stays in the format that it has for as long as another tab or worker has an outbox open.
 */
export async function openDatabase(name: string): Promise<IDBDatabase> {
  let isNew = false
  const open = (version?: number): Promise<IDBDatabase> => {
    const request = indexedDB.open(name, version)
    request.onupgradeneeded = ({ oldVersion }) => {
      isNew = true
      upgrade(request.transaction as IDBTransaction, oldVersion)
    }
    return resultOf(request)
  }
  let database = await open()
  if (database.version < FORMAT_VERSION) {
    database.close()
    const openUpgraded = async (): Promise<IDBDatabase> =>
      open(isNew || (await isAlone()) ? FORMAT_VERSION : undefined)
    // An upgrade that fails, as on a full disk, leaves the format as it was too.
    database = await openUpgraded().catch(() => open())
  }
  if (database.version <= FORMAT_VERSION) return database
  database.close()
  throw new HoldpostError('outdated', 'A newer Holdpost has taken this outbox over. Reload the page')
}
