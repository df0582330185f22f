import { Replicache } from 'replicache'
import { ReplicacheImpl } from 'replicache/impl'
import { USER } from '../../workload.mjs'
import { HEADERS } from '../requests.mjs'
import { createWatch } from '../watch.mjs'

/** Replicache writes to IndexedDB in idle time, and has no public event for it. */
function observePersisting(onStart) {
  const { persist } = ReplicacheImpl.prototype
  ReplicacheImpl.prototype.persist = async function () {
    const onEnd = onStart()
    await persist.call(this)
    onEnd()
  }
}

async function gzipped(text) {
  const body = await new Response(
    new Response(text).body.pipeThrough(new CompressionStream('gzip')),
  ).arrayBuffer()
  return { headers: { ...HEADERS, 'Content-Encoding': 'gzip' }, body }
}

export function open({ writesPerPush = Infinity, gzip }) {
  const watch = createWatch()
  let mutated = 0
  let saved = 0
  observePersisting(() => {
    const covered = mutated
    return () => {
      saved = covered
      watch.changed()
    }
  })

  /** The last mutation of each client that the server took, so that a push goes on where it was cut. */
  const taken = new Map()

  const replicache = new Replicache({
    name: USER,
    pullURL: '/api/replicache/pull',
    mutators: { save: (tx, { id, body }) => tx.set(id, body) },
    async pusher(request) {
      const left = request.mutations.filter(({ clientID, id }) => id > (taken.get(clientID) ?? 0))
      while (left.length > 0) {
        const mutations = left.splice(0, writesPerPush)
        const body = JSON.stringify({ ...request, mutations })
        const response = await fetch('/api/replicache/push', {
          method: 'POST',
          ...(gzip ? await gzipped(body) : { headers: HEADERS, body }),
        })
        const errorMessage = await response.text()
        if (!response.ok) return { httpRequestInfo: { httpStatusCode: response.status, errorMessage } }
        for (const { clientID, id } of mutations) taken.set(clientID, id)
      }
      // Only a pull confirms a mutation. This stands in for the server's poke.
      replicache.pull({ now: true }).then(watch.changed, watch.changed)
      return { httpRequestInfo: { httpStatusCode: 200, errorMessage: '' } }
    },
  })
  replicache.onSync = watch.changed

  // Spares it the backoff that it built up while offline.
  const pushNow = () => replicache.push({ now: true }).catch(watch.changed)
  addEventListener('online', pushNow)
  const queued = async () => {
    // An empty query waits until the database is open.
    await replicache.query(() => {})
    return (await replicache.experimentalPendingMutations()).length
  }

  return {
    async submit(write) {
      await replicache.mutate.save(write)
      mutated++
    },
    stored: () => watch.until(() => saved === mutated),
    queued,
    drained: () => watch.until(async () => (await queued()) === 0),
    signedIn: pushNow,
  }
}
