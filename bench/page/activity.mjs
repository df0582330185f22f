import { sleep } from './watch.mjs'

/** Gives a function that tells the duration of each task over 50 ms since this call. */
export function watchLongTasks() {
  const entries = []
  const observer = new PerformanceObserver((list) => entries.push(...list.getEntries()))
  observer.observe({ type: 'longtask' })
  return async () => {
    // A task is reported only after it has ended.
    await sleep(20)
    entries.push(...observer.takeRecords())
    observer.disconnect()
    return entries.map(({ duration }) => duration)
  }
}

/** Counts transactions and timers from now on. */
export function watchActivity() {
  const counts = { transactions: 0, timersFired: 0 }
  const timersSet = new Set()

  const { transaction } = IDBDatabase.prototype
  IDBDatabase.prototype.transaction = function (...args) {
    counts.transactions++
    return transaction.apply(this, args)
  }

  for (const kind of ['Timeout', 'Interval']) {
    const set = globalThis[`set${kind}`]
    const clear = globalThis[`clear${kind}`]
    globalThis[`set${kind}`] = (callback, delay, ...args) => {
      const id = set(() => {
        counts.timersFired++
        if (kind === 'Timeout') timersSet.delete(id)
        callback(...args)
      }, delay)
      timersSet.add(id)
      return id
    }
    globalThis[`clear${kind}`] = (id) => {
      timersSet.delete(id)
      clear(id)
    }
  }

  return () => ({ ...counts, timersSet: timersSet.size })
}
