// biome-ignore-all assist/source/organizeImports: a bundle follows this order, which keeps like code together for gzip
import { demand, ignore } from '../core/errors.js'
import { toReceipt } from '../core/receipts.js'
import { isName, settingsFrom } from './settings.js'
import { capture } from './queue/freeze.js'
import { listOperations } from './queue/listing.js'
import { Views } from './views/views.js'
import { resolveReview } from './queue/review.js'
import { Drafts } from './drafts/drafts.js'
import { Queue } from './queue/queue.js'
import { Callers } from './runner/callers.js'
import { cancel } from './runner/cancel.js'
import { Runner } from './runner/runner.js'
import type { Carrier } from './runner/sending/capabilities.js'
import { Rewriter } from './runner/sending/rewrite.js'
import { createLifeCycle } from './life-cycle.js'
import { SharedLink } from './runner/sending/shared-link.js'
import { Streams } from './runner/sending/streams.js'
import { checkSupplied } from './guard/exchange.js'
import { Guard } from './guard/guard.js'
import { Prober } from './guard/prober.js'
import { Routes } from './guard/routes.js'
import { Session } from './guard/session.js'
import { createFetch } from './fetch/fetch.js'
import { dropOldSecrets } from './store/old-secrets.js'
import type { Store } from './store/schema.js'
import { databaseName, UserStore } from './store/users.js'
import { postAs } from './events/messages.js'
import { Monitor } from './events/monitor.js'
import { Notifier } from './events/notifier.js'
import { ReceiptWaiters } from './events/receipt-waiters.js'
import { warnOfWorkWithoutUser, watchForLostStorage } from './events/storage-watch.js'
import type { Outbox } from './api.js'
import { storedName } from './ledger/local-ids.js'
import { pruneLedger } from './ledger/pruning.js'
import { watchReaders } from './ledger/streams.js'
import type { OutboxOptions } from './options.js'
import { type PortWrapper, partsOf } from './parts.js'
import type { HostListener, Ports } from './ports.js'
import { Database, type Work } from './store/database.js'

const BLOCKED =
  'The storage is waiting for another tab or process, perhaps a frozen one. Show or close the others'

const DEAF: HostListener = { message: ignore, joined: ignore, hint: ignore, persistent: ignore }

/**
 * Wires an outbox to its surroundings. A `follower` (a service worker) sends for whoever opened the
 * name last, and never makes its own user the active one.
 */
export function openOutbox(options: OutboxOptions, ports: Ports, role?: 'follower'): Outbox {
  const settings = settingsFrom(options, ports)
  const notifier = new Notifier(ports.clock)
  const closing = new AbortController()
  ports =
    (settings.encryption as PortWrapper | undefined)?.wrap(ports, settings, notifier, closing.signal) ?? ports
  const { host, clock } = ports
  const openStore = (name: string, onLost: () => void): Store =>
    ports.openStore(name, onLost, (isBlocked) => {
      notifier.report(name, isBlocked ? BLOCKED : undefined)
      if (isBlocked) post({ blocked: true })
    })
  const store = openStore(databaseName(settings.name, settings.user), () => notifier.refresh())
  const instanceId = ports.uuid()
  const post = postAs(settings.user, host)
  const database = new Database(store, ports)
  const waiters = new ReceiptWaiters(database, notifier)
  const users = new UserStore(settings.name, (name) => openStore(name, ignore))
  const { signal } = closing
  const routes = new Routes(settings.endpoint, clock)
  const callers = new Callers()
  // Each part is given those below it, and its type says which of them it uses.
  const base = {
    instanceId,
    settings,
    ports,
    clock,
    host,
    database,
    notifier,
    post,
    users,
    waiters,
    routes,
    callers,
    signal,
  }
  const network = { ...base, session: new Session(base) }
  const prober = new Prober(network)
  const guard = new Guard({ ...base, prober })
  const queue = new Queue({
    ...base,
    checkOmitted: (url, names) => checkSupplied(network, url, names, signal),
  })
  const storing = { ...network, prober, guard, queue }
  const views = new Views(storing)
  const drafts = new Drafts({ ...storing, views })
  watchReaders(database, host, instanceId, signal)
  const sending = {
    ...storing,
    called: queue.called,
    streams: new Streams(storing),
    link: new SharedLink(),
    rewriter: new Rewriter(),
    monitor: new Monitor(base),
  }
  const runner = new Runner(sending)
  const cancelOne: Outbox['cancel'] = async (operationId) => cancel(parts, checked(operationId))
  const parts = { ...sending, user: settings.user, views, runner, cancel: cancelOne }
  const forgetWork = watchForLostStorage(databaseName(settings.name, settings.user), notifier, host)
  const lifeCycle = createLifeCycle(parts, role)
  if (settings.user && !role) warnOfWorkWithoutUser(settings.name, ports, notifier).catch(ignore)

  let closed: Promise<void> | undefined
  const close = (): Promise<void> => {
    closed ??= (async () => {
      closing.abort()
      guard.close()
      await Promise.all([runner.close(), queue.close()])
      await database.close()
      notifier.close()
      waiters.close()
      users.close()
      host.leave()
    })()
    return closed
  }
  lifeCycle.destroyed.listen(() => {
    database.abandon()
    forgetWork()
    notifier.report('destroyed', "This user's outbox was destroyed elsewhere, and is closed")
    void close()
  })
  // After a released tab's failed opening, Firefox holds up all later ones until a connection closes.
  lifeCycle.otherIsBlocked.listen(() => {
    store.close()
    users.close()
    notifier.refresh()
  })
  const readLedger = <Result>(work: Work<Result>): Promise<Result> =>
    pruneLedger(database, settings.ledger).then(() => database.read(work))
  const checked = (operationId: string): string => {
    demand(isName(operationId), 'operationId must be a string')
    return operationId
  }

  const outbox: Outbox = {
    get status() {
      return notifier.status
    },
    submit: async (submission) => queue.submit(capture(submission, settings)),
    list: async (options) => {
      await queue.caughtUp()
      return listOperations(database, { ...settings, status: notifier.status }, options)
    },
    settled: async (operationId, options) => waiters.settled(checked(operationId), options?.signal),
    receipt: async (operationId) => {
      const record = await readLedger((tx) => tx.receipts.get(checked(operationId)))
      return record && toReceipt(record)
    },
    receipts: ({ entityId, limit } = {}) =>
      readLedger(async (tx) =>
        (await tx.receipts.latest(entityId && (await storedName(tx, entityId)), limit)).map(toReceipt),
      ),
    resolve: async (operationId, resolution) =>
      resolveReview(database, parts, checked(operationId), resolution),
    cancel: cancelOne,
    draft: (entityId) => drafts.open(entityId),
    drafts: (options) => drafts.list(options?.prefix),
    view: (entityId, serverData, read) => views.view(entityId, serverData, read),
    fetch: createFetch(parts),
    newId: () => queue.newId(),
    serverId: (localId) => database.read(async (tx) => (await tx.localIds.get(`${localId}`))?.serverId),
    subscribe: (listener) => notifier.subscribe(listener),
    flush: () => lifeCycle.flush(),
    pause: () => lifeCycle.setPaused(true),
    resume: () => lifeCycle.setPaused(false),
    close,
    destroy: async () => {
      // An outbox that is closed already has left the channel, so it joins once more to say this.
      if (closed) await closed.then(() => host.join(instanceId, DEAF))
      post({ destroyed: true })
      await close()
      host.leave()
      forgetWork()
      await store.destroy()
      await parts.session.forget()
    },
  }
  // Vue and Svelte wrap a plain object in a proxy, which would no longer be known as this outbox.
  Object.setPrototypeOf(outbox, { [Symbol.toStringTag]: 'Outbox' })
  partsOf.set(outbox, parts)
  notifier.report('browser', ports.problem)
  dropOldSecrets(database).catch(ignore)
  for (const capability of settings.capabilities.values()) (capability as Carrier).opened?.(outbox)
  return outbox
}
