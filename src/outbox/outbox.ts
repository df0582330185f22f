import { demand } from '../core/errors.js'
import { LOCAL_PREFIX } from '../core/ids.js'
import type { Outbox, OutboxOptions } from './api.js'
import { cancel } from './cancel.js'
import { Chains } from './chains.js'
import type { Context } from './context.js'
import { Database } from './database.js'
import { Drafts } from './drafts.js'
import { outboxFetch } from './fetch.js'
import { capture } from './freeze.js'
import { Guard } from './guard.js'
import { insides } from './inside.js'
import { readReceipts, toReceipt } from './ledger.js'
import { connect, flush, setPaused } from './life-cycle.js'
import { listOperations } from './listing.js'
import { storedName } from './local-ids.js'
import { Notifier } from './notifier.js'
import type { Ports } from './ports.js'
import { Queue } from './queue.js'
import { resolveReview } from './review.js'
import { Runner } from './runner.js'
import { databaseName, Session } from './session.js'
import { isName, settingsFrom } from './settings.js'
import { Views } from './views.js'

/**
 * Wires an outbox to its surroundings. A `follower` (a service worker) sends for whoever opened the
 * name last, and never makes its own user the active one.
 */
export function openOutbox(options: OutboxOptions, ports: Ports, role?: 'follower'): Outbox {
  const settings = settingsFrom(options, ports)
  const store = ports.openStore(databaseName(settings.name, settings.user), () => {
    notifier.refresh()
    runner.wake()
  })
  const database = new Database(store, ports)
  const chains = new Chains()
  const queue = new Queue(database, chains, settings, ports)
  const notifier = new Notifier(database, ports.clock)
  const session = new Session(settings, ports, notifier)
  const guard = new Guard({ settings, ports, session, notifier })
  const context: Context = {
    instanceId: ports.uuid(),
    awaitedByCaller: new Map(),
    ...{ settings, ports, database, chains, queue, notifier, session, guard },
  }
  const runner = new Runner(context)
  const drafts = new Drafts(context)
  const views = new Views(context)
  const joined = connect(context, runner, role)

  let closing: Promise<void> | undefined
  const close = (): Promise<void> => {
    closing ??= (async () => {
      guard.close()
      await Promise.all([runner.close(), queue.close()])
      await database.close()
      notifier.close()
      session.close()
      ports.host.leave()
    })()
    return closing
  }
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
      return listOperations(database, options)
    },
    settled: async (operationId, options) => notifier.settled(checked(operationId), options?.signal),
    receipt: async (operationId) => {
      const record = await database.read((tx) => tx.store.get('receipts', checked(operationId)))
      return record && toReceipt(record)
    },
    receipts: ({ entityId, limit } = {}) =>
      database.read(async (tx) =>
        (await readReceipts(tx, entityId && (await storedName(tx, entityId)), limit)).map(toReceipt),
      ),
    resolve: async (operationId, resolution) => resolveReview(context, checked(operationId), resolution),
    cancel: async (operationId) => cancel(context, runner, checked(operationId)),
    draft: (entityId) => drafts.open(entityId),
    drafts: (options) => drafts.list(options?.prefix),
    view: (entityId, serverData, read) => views.view(entityId, serverData, read),
    fetch: (input, init) => outboxFetch(context, runner, input, init),
    newId: () => LOCAL_PREFIX + ports.uuid(),
    serverId: (localId) =>
      database.read(async (tx) => (await tx.store.get('localIds', `${localId}`))?.serverId),
    subscribe: (listener) => notifier.subscribe(listener),
    flush: () => flush(context, runner),
    pause: () => setPaused(context, runner, joined, true),
    resume: () => setPaused(context, runner, joined, false),
    close,
    destroy: async () => {
      await close()
      await store.destroy()
      await session.forget()
    },
  }
  insides.set(outbox, { context, runner, views })
  return outbox
}
