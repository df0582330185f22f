/// <reference lib="webworker" />
/** Keeps the page and its assets, so that the workbench loads with no network. It leaves the API alone. */

declare const self: ServiceWorkerGlobalScope
/** Filled in by vite.config.ts. */
declare const ASSETS: string[]

const CACHE = 'workbench-shell'
const SHELL = ['/', ...ASSETS]
const PAGE_TIMEOUT_MS = 500

async function keepShell(): Promise<void> {
  const cache = await caches.open(CACHE)
  await cache.addAll(SHELL)
  await self.skipWaiting()
}

async function dropOldAssets(): Promise<void> {
  const cache = await caches.open(CACHE)
  for (const request of await cache.keys()) {
    if (!SHELL.includes(new URL(request.url).pathname)) await cache.delete(request)
  }
  await self.clients.claim()
}

/** The network comes first, so that a new build shows on the first reload. A slow one is not waited for. */
async function loadPage(): Promise<Response> {
  const fresh = await fetch('/', { signal: AbortSignal.timeout(PAGE_TIMEOUT_MS) }).catch(Response.error)
  return fresh.ok ? fresh : ((await caches.match('/')) ?? fresh)
}

self.addEventListener('install', (event) => event.waitUntil(keepShell()))
self.addEventListener('activate', (event) => event.waitUntil(dropOldAssets()))
self.addEventListener('fetch', (event) => {
  // Holdpost checks the connection with HEAD requests, which a cache must not answer.
  if (event.request.method !== 'GET') return
  const { pathname } = new URL(event.request.url)
  if (pathname === '/') event.respondWith(loadPage())
  else if (ASSETS.includes(pathname)) {
    event.respondWith(caches.match(pathname).then((kept) => kept ?? fetch(event.request)))
  }
})

export {}
