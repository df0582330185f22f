import { gzipSync } from 'node:zlib'
import { CONTENDERS, ON_WEAK_LINKS } from '../contenders.mjs'
import { checkDelivery } from '../harness/arrivals.mjs'
import { drainOver, floorMsOf, randomOutages, regularOutages } from '../harness/outages.mjs'
import { ENTITIES, range, SECOND_LINK, WEAK_LINK, writeAt } from '../workload.mjs'

export const ROUNDS = range(3)

/** RxDB's and Replicache's defaults never get through. Two such pushes fit between two cuts. */
const fittedPushes = (contender) => ({ writesPerPush: contender === 'replicache-gzip' ? 200 : 75 })

/** The least that a link needs: all bodies in one gzip stream, and two round trips. */
export function floorOf(count, link = WEAK_LINK, outages = undefined) {
  const bodies = range(count).map((number) => JSON.stringify(writeAt(number, ENTITIES).body))
  const bytes = gzipSync(bodies.join('')).length
  return { bytes, ratio: bodies.join('').length / bytes, ms: floorMsOf(bytes, link, outages) }
}

async function measure(lab, { outagesOf, ...load }, { startTogether }) {
  const link = await lab.openLink()
  const tab = await lab.openTab({ online: false, settings: load.settings })
  await tab.call('fill', load)
  link.shape(load.link)
  await startTogether()
  const { drained, traffic } = await drainOver(link, tab, { capMs: load.capMs, outages: outagesOf?.() })
  const floorMs = floorOf(load.count, load.link, outagesOf?.()).ms
  const overFloor = drained && { overFloor: drained.ms / floorMs }
  return { ...(await checkDelivery(lab, load, drained)), ...traffic, ...overFloor }
}

/** The peers with a request for each write never come near the end, and run once. */
const everyone = (count, restOf) =>
  ROUNDS.flatMap((round) =>
    ON_WEAK_LINKS.filter((contender) => round === 0 || !CONTENDERS[contender].sends).map((contender) => ({
      contender,
      count,
      entities: ENTITIES,
      side: `${contender} ${round}`,
      ...restOf(contender, round),
    })),
  )

export const slowLink = {
  name: 'slow-link',
  about: 'the drain at 400 kbit/s each way and 400 ms a round trip, with the bytes on the wire',
  cases: (count) => everyone(count, (_, round) => ({ capMs: 60_000, wave: round })),
  measure,
}

export const flappingLink = {
  name: 'flapping-link',
  about: 'the same on a link that is up for 5 s in every 20',
  cases: (count) =>
    everyone(count, (contender) => ({
      capMs: 150_000,
      outagesOf: regularOutages,
      settings: fittedPushes(contender),
    })),
  measure,
}

export const secondLink = {
  name: 'second-link',
  about: 'the drain at 1.6 Mbit/s and 150 ms, on a link that drops at random times',
  cases: (count) =>
    everyone(count, (contender, round) => ({
      capMs: 60_000,
      wave: round,
      link: SECOND_LINK,
      outagesOf: () => randomOutages(round),
      settings: fittedPushes(contender),
    })),
  measure,
}
