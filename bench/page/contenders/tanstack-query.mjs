import { createAsyncStoragePersister } from '@tanstack/query-async-storage-persister'
import { MutationObserver, onlineManager, QueryClient } from '@tanstack/query-core'
import { persistQueryClient } from '@tanstack/query-persist-client-core'
import { del, get, set } from 'idb-keyval'
import { documentUrl, sendJson } from '../requests.mjs'
import { createWatch } from '../watch.mjs'

const mutationKey = ['save']

export async function open() {
  const watch = createWatch()
  let submitted = 0
  let inSnapshot = 0
  let saved = 0

  const persister = createAsyncStoragePersister({
    serialize(snapshot) {
      inSnapshot = submitted
      return JSON.stringify(snapshot)
    },
    storage: {
      getItem: get,
      removeItem: del,
      async setItem(key, value) {
        const covered = inSnapshot
        await set(key, value)
        saved = covered
        watch.changed()
      },
    },
  })

  // It assumes a connection until an event says otherwise.
  onlineManager.setOnline(navigator.onLine)
  const queryClient = new QueryClient()
  queryClient.setMutationDefaults(mutationKey, {
    mutationFn: ({ id, body }) => sendJson('PUT', documentUrl(id), body),
    retry: true,
  })
  queryClient.mount()
  const [, restored] = persistQueryClient({ queryClient, persister })
  await restored
  queryClient.resumePausedMutations()

  const mutations = queryClient.getMutationCache()
  const isPending = ({ state }) => state.status === 'pending'
  mutations.subscribe(watch.changed)

  return {
    submit(write) {
      submitted++
      // A scope keeps one document's writes in order. The promise would wait for the server.
      new MutationObserver(queryClient, { mutationKey, scope: { id: write.id } }).mutate(write)
    },
    stored: () => watch.until(() => saved === submitted),
    queued: () => mutations.getAll().filter(isPending).length,
    drained: () => watch.until(() => !mutations.getAll().some(isPending)),
  }
}
