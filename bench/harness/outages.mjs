/** When a link is up and down. A schedule gives `[upMs, downMs]` for each period, without end. */
import { setTimeout as sleep } from 'node:timers/promises'
import { randomOf } from '../prose.mjs'
import { DROPS, FLAPPING } from '../workload.mjs'
import { within } from './until.mjs'

export function* regularOutages() {
  for (;;) yield [FLAPPING.upMs, FLAPPING.periodMs - FLAPPING.upMs]
}

/** A link that has held is as likely to drop as one that has just come back. */
export function* randomOutages(seed) {
  const random = randomOf(seed)
  for (;;) yield [DROPS.meanUpMs, DROPS.meanDownMs].map((mean) => -mean * Math.log(1 - random()))
}

/** The least time for these bytes: each period of the link costs two round trips, and carries bytes in the rest. */
export function floorMsOf(bytes, { bytesPerSecond, roundTripMs }, outages = [[Infinity, 0]]) {
  let [elapsedMs, neededMs] = [0, (bytes / bytesPerSecond) * 1000]
  for (const [upMs, downMs] of outages) {
    const usableMs = Math.max(0, upMs - 2 * roundTripMs)
    if (neededMs <= usableMs) return elapsedMs + 2 * roundTripMs + neededMs
    neededMs -= usableMs
    elapsedMs += upMs + downMs
  }
}

async function follow(outages, link, tab, signal) {
  let at = performance.now()
  for (const period of outages) {
    for (const [index, ms] of period.entries()) {
      at += ms
      await sleep(Math.max(0, at - performance.now()), undefined, { signal })
      link.setUp(index === 1)
      await tab.call('setOnline', index === 1)
    }
  }
}

/** Brings the link up and drains the tab's queue. `drained` is missing if `capMs` came first. */
export async function drainOver(link, tab, { capMs, outages }) {
  const ending = new AbortController()
  link.setUp(true)
  const steps = [tab.timed('drain'), ...(outages ? [follow(outages, link, tab, ending.signal)] : [])]
  const drained = await within(capMs, Promise.race(steps)).finally(() => ending.abort())
  const { traffic } = link
  link.setUp(false)
  return { drained, traffic }
}
