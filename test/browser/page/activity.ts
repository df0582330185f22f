interface TransactionLog {
  mode: string
  durability: string
  /** Whether it put a record into the queue. */
  queues: boolean
  ended: boolean
}

/** What this page has asked of the browser. Every call still reaches the real thing. */
export const activity = {
  transactions: [] as TransactionLog[],
  connections: new Set<IDBDatabase>(),
  /** The method of each `fetch`. */
  requests: [] as string[],
  /** What it told the other tabs. */
  posted: [] as unknown[],
  timers: new Set<unknown>(),
  persistCalls: 0,
  /** `freeze`, `resume`, and `restored` for a return from the back/forward cache. */
  lifeCycle: [] as string[],
}

const logs = new WeakMap<IDBTransaction, TransactionLog>()
const { transaction } = IDBDatabase.prototype
IDBDatabase.prototype.transaction = function (...args) {
  const opened = transaction.apply(this, args)
  const entry = { mode: opened.mode, durability: opened.durability, queues: false, ended: false }
  for (const end of ['complete', 'abort'])
    opened.addEventListener(end, () => Object.assign(entry, { ended: true }))
  logs.set(opened, entry)
  activity.transactions.push(entry)
  activity.connections.add(this)
  return opened
}

const { put } = IDBObjectStore.prototype
IDBObjectStore.prototype.put = function (...args) {
  const entry = logs.get(this.transaction)
  if (entry && this.name === 'operations') entry.queues = true
  return put.apply(this, args)
}

const { postMessage } = BroadcastChannel.prototype
BroadcastChannel.prototype.postMessage = function (message) {
  activity.posted.push(message)
  postMessage.call(this, message)
}

const { fetch, setTimeout, clearTimeout } = window
Object.assign(window, {
  fetch(input: RequestInfo, init?: RequestInit) {
    activity.requests.push(init?.method ?? (input instanceof Request ? input.method : 'GET'))
    return fetch(input, init)
  },
  setTimeout(callback: () => void, delayMs: number) {
    const timer = setTimeout(() => {
      activity.timers.delete(timer)
      callback()
    }, delayMs)
    activity.timers.add(timer)
    return timer
  },
  clearTimeout(timer: number) {
    activity.timers.delete(timer)
    clearTimeout(timer)
  },
})

if (navigator.storage?.persist) {
  const { persist } = navigator.storage
  navigator.storage.persist = () => {
    activity.persistCalls++
    return persist.call(navigator.storage)
  }
}

for (const type of ['freeze', 'resume']) document.addEventListener(type, () => activity.lifeCycle.push(type))
addEventListener('pageshow', (event) => event.persisted && activity.lifeCycle.push('restored'))
