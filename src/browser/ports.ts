import { HoldpostError, ignore } from '../core/errors.js'
import { type Host, MAX_TIMER_MS, type Ports } from '../outbox/ports.js'
import type { Store } from '../outbox/store/schema.js'
import { browserHost } from './host.js'
import { openIndexedDbStore } from './store.js'
import { fetchTransport } from './transport.js'

async function sha256(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('')
}

export function browserPorts(name: string): Ports {
  // Bound now, so that an app may then put `outbox.fetch` in the place of the global one.
  const send = fetch.bind(globalThis)
  if (globalThis.isSecureContext === false) {
    throw new HoldpostError(
      'unsupported',
      'Holdpost needs a secure context: serve the page over HTTPS or from localhost',
    )
  }
  const isBrowser = 'indexedDB' in globalThis
  const [lacking] =
    Object.entries({
      structuredClone: globalThis,
      BroadcastChannel: globalThis,
      throwIfAborted: AbortSignal.prototype,
      locks: globalThis.navigator,
    }).find(([name, owner]) => !(name in Object(owner))) ?? []
  return {
    get baseUrl() {
      return globalThis.document?.baseURI ?? globalThis.location?.href ?? 'http://localhost/'
    },
    origin: globalThis.location?.origin,
    openStore: isBrowser ? openIndexedDbStore : () => NO_STORE,
    hasStore: async (wanted) =>
      isBrowser && (await indexedDB.databases()).some(({ name }) => name === wanted),
    problem: isBrowser && lacking ? `This browser is too old: it lacks ${lacking}` : undefined,
    host: isBrowser ? browserHost(name) : NO_HOST,
    clock: {
      now: () => Date.now(),
      after(delayMs, callback) {
        const timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS))
        return () => clearTimeout(timer)
      },
    },
    transport: (request, signal) => fetchTransport(send, request, signal),
    passThrough: send,
    random: Math.random,
    uuid: () => crypto.randomUUID(),
    hash: sha256,
  }
}

/** Under server rendering an outbox can be made, and refuses to store. */
async function refuse(): Promise<never> {
  throw new HoldpostError(
    'unsupported',
    'There is no IndexedDB here: use the outbox in a browser, or holdpost/node',
  )
}

const NO_STORE: Store = { transact: refuse, destroy: refuse, close: ignore }
const NO_HOST: Host = {
  join: () => new Promise(ignore),
  leave: ignore,
  post: ignore,
  whenGone: () => ignore,
  seemsOnline: () => false,
  holdsWork: ignore,
}
