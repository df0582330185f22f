import { ignore } from '../core/errors.js'
import type { Notifier } from '../outbox/events/notifier.js'
import type { Ports } from '../outbox/ports.js'
import { noteSignIn } from '../outbox/runner/lapses.js'
import type { Settings } from '../outbox/settings.js'
import { Database } from '../outbox/store/database.js'
import { databaseName, encryptedName } from '../outbox/store/users.js'
import { PlainDatabase, warnOfEncryptedWorkWithoutUser } from './earlier-databases.js'
import { withHeldLanes } from './held-lanes.js'
import { encryptedHost } from './messages.js'
import { EncryptedStore, type SecretSource } from './store.js'

/** By an outbox's ports. */
export const encryptedStores = new WeakMap<object, EncryptedStore>()

/** The same surroundings, in which the outbox's own database is sealed. */
export function encryptedPorts(
  source: SecretSource,
  plain: Ports,
  settings: Settings,
  notifier: Notifier,
  closing: AbortSignal,
): Ports {
  const { name, user } = settings
  const earlier = new PlainDatabase(plain, settings, notifier, closing)
  // A wrong secret changes nothing, so the plain database is left alone until then.
  let isUnlocked = false

  const openStore: Ports['openStore'] = (database, ...listeners) => {
    if (database !== databaseName(name, user)) return plain.openStore(database, ...listeners)
    const opened = new EncryptedStore(
      plain.openStore(encryptedName(database), ...listeners),
      source,
      closing,
      plain,
    )
    opened.unlocked.listen(({ isLate }) => {
      isUnlocked = true
      earlier.look()
      // An opening may follow a sign-in, and the outbox's own note of that has failed.
      if (isLate) new Database(opened, plain).write(noteSignIn).then(() => notifier.refresh(), ignore)
    })
    opened.repaired.listen(({ table }) => {
      notifier.report(
        'altered',
        `An encrypted record was damaged or altered, and has been dropped from ${table}`,
      )
      notifier.refresh()
    })
    encryptedStores.set(ports, opened)
    return withHeldLanes(opened, () => earlier.queuedIds())
  }
  const host = encryptedHost(
    plain.host,
    () => isUnlocked,
    (message) => {
      if (isUnlocked && message.user === user && (message.commit || message.destroyed)) earlier.lookSoon()
    },
  )
  // Firefox keeps the reply to a POST in its disk cache.
  const transport: Ports['transport'] = (request, signal) =>
    plain.transport({ ...request, cache: 'no-store' }, signal)
  const ports: Ports = {
    ...{ ...plain, openStore, host, transport },
    get baseUrl() {
      return plain.baseUrl
    },
  }
  if (user) warnOfEncryptedWorkWithoutUser(name, plain, notifier).catch(ignore)
  return ports
}
