// This only lets the page load offline. The outbox needs no service worker.

interface WorkerEvent extends Event {
  request: Request
  waitUntil(work: Promise<unknown>): void
  respondWith(response: Promise<Response>): void
}
declare function addEventListener(type: 'install' | 'fetch', listener: (event: WorkerEvent) => void): void

const CACHE = 'inspections'
const SHELL = ['/', '/main.js', '/styles.css']

const UPDATE_TIMEOUT_MS = 60_000

/** Stores all the files or none, so that they are of one build. */
async function keepShell(): Promise<void> {
  const signal = AbortSignal.timeout(UPDATE_TIMEOUT_MS)
  const cache = await caches.open(CACHE)
  await cache.addAll(SHELL.map((path) => new Request(path, { signal })))
}

addEventListener('install', (event) => event.waitUntil(keepShell()))

// The cache comes first, so a server that hangs holds nothing up. A new build shows at the load after this one.
addEventListener('fetch', (event) => {
  const { pathname } = new URL(event.request.url)
  // Holdpost checks the connection with HEAD requests, which a cache must not answer.
  if (event.request.method !== 'GET' || !SHELL.includes(pathname)) return
  const kept = caches.match(pathname)
  event.respondWith(kept.then((response) => response ?? fetch(event.request)))
  if (pathname === '/main.js') event.waitUntil(kept.then(keepShell).catch(() => {}))
})

export {}
