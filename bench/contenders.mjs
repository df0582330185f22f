/**
 * Who takes part. `script` is a file in page/contenders, `imports` is what an app would import of it,
 * and `returns` says what has happened when its submit call returns. `sends` marks the peers that
 * make a request for each write.
 */
export const CONTENDERS = {
  holdpost: {
    title: 'Holdpost',
    script: 'holdpost',
    imports: { holdpost: 'createOutbox' },
    returns: 'after a strict commit',
  },
  'holdpost-keys': { title: 'Holdpost, keys only', script: 'holdpost', settings: { keysOnly: true } },
  'holdpost-growth': { title: 'Holdpost, with much stored', script: 'holdpost-growth' },
  'holdpost-field': { title: 'Holdpost, on a real load', script: 'holdpost-field' },
  workbox: {
    title: 'Workbox',
    script: 'workbox',
    worker: 'workbox-worker',
    imports: { 'workbox-background-sync': 'Queue' },
    returns: 'after a relaxed commit',
    sends: 'one by one',
  },
  'offline-transactions': {
    title: 'offline-transactions',
    script: 'offline-transactions',
    imports: { '@tanstack/offline-transactions': 'startOfflineExecutor', '@tanstack/db': 'createCollection' },
    returns: '**before its commit**',
    sends: 'one by one',
  },
  'tanstack-query': {
    title: 'TanStack Query',
    script: 'tanstack-query',
    imports: {
      '@tanstack/query-core': 'QueryClient, MutationObserver',
      '@tanstack/query-persist-client-core': 'persistQueryClient',
      '@tanstack/query-async-storage-persister': 'createAsyncStoragePersister',
      'idb-keyval': 'get, set, del',
    },
    returns: '**before storing**',
    sends: 'a request each',
  },
  rxdb: {
    title: 'RxDB',
    script: 'rxdb',
    imports: {
      rxdb: 'createRxDatabase',
      'rxdb/plugins/storage-dexie': 'getRxStorageDexie',
      'rxdb/plugins/replication': 'replicateRxCollection',
    },
    returns: 'after a relaxed commit',
  },
  replicache: {
    title: 'Replicache',
    script: 'replicache',
    imports: { replicache: 'Replicache' },
    returns: '**before storing**',
  },
  'replicache-gzip': { title: 'Replicache, gzipped', script: 'replicache', settings: { gzip: true } },
  'raw-indexeddb': {
    title: 'Floor: strict IndexedDB',
    script: 'raw-indexeddb',
    returns: 'after a strict commit',
  },
  'raw-fetch': { title: 'Floor: four fetches at a time', script: 'raw-fetch' },
}

export const PEERS = ['workbox', 'offline-transactions', 'tanstack-query', 'rxdb', 'replicache']
export const OUTBOXES = ['holdpost', ...PEERS]
/** With the strongest peer tuned as an app could tune it. */
export const ON_WEAK_LINKS = [...OUTBOXES, 'replicache-gzip']

/** Fewer samples of the peers keep the whole run short. */
export const runsOf = (contender) => (PEERS.includes(contender) ? 3 : undefined)
