import { syncTag } from '../browser/host.js'
import { browserPorts } from '../browser/ports.js'
import { OWN_REQUEST } from '../browser/transport.js'
import type { Outbox, OutboxOptions } from '../index.js'
import { isWrite } from '../outbox/freeze.js'
import { openOutbox } from '../outbox/outbox.js'
import { openUserStore, readActiveUser } from '../outbox/session.js'
import { settingsFrom } from '../outbox/settings.js'
import { drain, whileSending } from './drain.js'
import type { FetchEvent, SyncEvent } from './events.js'
import { pageFor } from './forms.js'

export interface WorkerOptions extends Omit<OutboxOptions, 'user'> {
  /** The writes to intercept: a path on this origin with all below it, or a pattern for the whole URL. */
  routes?: (string | RegExp)[]
  /** Where a plain HTML form goes when it is stored but not yet delivered. It has to load offline. */
  queuedPage?: string
}

/**
 * Lets a service worker store the listed routes' writes, and drain the queue on Background Sync.
 * Call it at the top of the worker, before Workbox's routes, with the options that the pages use.
 * It acts for the user whom a page opened this name for last.
 */
export function registerOutbox({ routes = [], queuedPage, ...options }: WorkerOptions): void {
  const ports = browserPorts(options.name)
  settingsFrom(options, ports.baseUrl)
  const users = openUserStore(ports, options.name)
  const outboxes = new Map<string | undefined, Outbox>()

  async function currentOutbox(): Promise<Outbox> {
    const user = (await readActiveUser(users)) || undefined
    const outbox =
      outboxes.get(user) ?? openOutbox({ ...options, user }, browserPorts(options.name), 'follower')
    outboxes.set(user, outbox)
    return outbox
  }

  function isListed({ url, method }: Request): boolean {
    const { origin, pathname } = new URL(url)
    const matches = (route: string | RegExp): boolean =>
      typeof route === 'string'
        ? origin === location.origin && `${pathname}/`.startsWith(route.replace(/\/?$/, '/'))
        : url.search(route) >= 0
    return isWrite(method) && routes.some(matches)
  }

  addEventListener('fetch', (given) => {
    const event = given as FetchEvent
    const { request } = event
    // An outbox's own requests and probes go straight to the network, past caches and other queues.
    if (request.url.endsWith(OWN_REQUEST)) return event.stopImmediatePropagation()
    if (!isListed(request)) return
    const response = currentOutbox().then(async (outbox) => {
      const answer = await outbox.fetch(request)
      // Keeps the worker alive for the write, where there is no Background Sync to do it.
      event.waitUntil(whileSending(outbox))
      return request.mode === 'navigate' ? pageFor(answer, queuedPage) : answer
    })
    event.respondWith(response)
  })

  addEventListener('sync', (given) => {
    const event = given as SyncEvent
    if (event.tag !== syncTag(options.name)) return
    const work = async (): Promise<void> => {
      const outbox = await currentOutbox()
      // Failing is how the browser is asked to try again later.
      if (!(await drain(outbox))) throw new Error('Holdpost has operations left to send')
    }
    event.waitUntil(work())
  })
}
