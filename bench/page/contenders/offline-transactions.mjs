import { createCollection } from '@tanstack/db'
import { IndexedDBAdapter, startOfflineExecutor } from '@tanstack/offline-transactions'
import { documentUrl, sendJson } from '../requests.mjs'
import { createWatch } from '../watch.mjs'

/** The default storage, observed: `commit()` waits for the server, and nothing else tells of the write. */
class ObservedStorage extends IndexedDBAdapter {
  removals = createWatch()
  #awaited = new Map()

  written(transactionId) {
    return new Promise((resolve) => this.#awaited.set(`tx:${transactionId}`, resolve))
  }

  async set(key, value) {
    await super.set(key, value)
    this.#awaited.get(key)?.()
    this.#awaited.delete(key)
  }

  async delete(key) {
    await super.delete(key)
    this.removals.changed()
  }
}

async function save({ transaction, idempotencyKey }) {
  const { id, title, text } = transaction.mutations[0].modified
  await sendJson('PUT', documentUrl(id), { title, text }, { 'Idempotency-Key': idempotencyKey })
}

export async function open() {
  const documents = createCollection({
    id: 'documents',
    getKey: ({ id }) => id,
    startSync: true,
    sync: { sync: ({ markReady }) => markReady() },
  })
  const storage = new ObservedStorage()
  const executor = startOfflineExecutor({ collections: { documents }, mutationFns: { save }, storage })
  await executor.waitForInit()

  return {
    submit({ id, body }) {
      const transaction = executor.createOfflineTransaction({ mutationFnName: 'save', autoCommit: false })
      transaction.mutate(() => {
        if (documents.has(id)) documents.update(id, (draft) => Object.assign(draft, body))
        else documents.insert({ id, ...body })
      })
      // In a tab that is not the leader, nothing is written and only the commit can end the wait.
      return Promise.race([storage.written(transaction.id), transaction.commit()])
    },
    // A read waits for the commits of the writes before it.
    stored: () => storage.get('none'),
    queued: () => executor.getPendingCount(),
    drained: () => storage.removals.until(() => executor.getPendingCount() === 0),
  }
}
