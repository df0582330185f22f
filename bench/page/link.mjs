/** The offline switch. It lives in the page, so that a clock can start in the task that turns it. */
import { isWriteRequest } from '../workload.mjs'

const realFetch = globalThis.fetch.bind(globalThis)
const firstWrite = Promise.withResolvers()
let isOnline = true

export const traffic = {
  firstRequestAt: undefined,
  /** Resolves with the time at which the first write was handed to `fetch`. */
  firstWriteAt: firstWrite.promise,
}

Object.defineProperty(navigator, 'onLine', { get: () => isOnline })

globalThis.fetch = (input, init) => {
  if (!isOnline) return Promise.reject(new TypeError('Failed to fetch'))
  const now = performance.now()
  traffic.firstRequestAt ??= now
  if (isWriteRequest(init?.method ?? input.method, input.url ?? String(input))) firstWrite.resolve(now)
  return realFetch(input, init)
}

export function setOnline(online) {
  if (online === isOnline) return
  isOnline = online
  dispatchEvent(new Event(online ? 'online' : 'offline'))
}

addEventListener('securitypolicyviolation', ({ blockedURI }) => {
  throw new Error(`The contender tried to reach ${blockedURI}`)
})
