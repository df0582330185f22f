import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { checkArrivals } from '../harness/arrivals.mjs'
import { ENTITIES } from '../workload.mjs'

// The server's code is still being compiled during the first few.
const BATCHED_RUNS = 9

/** With a request for each write, one run is already a sum of that many round trips. */
function everyone(count) {
  return OUTBOXES.map((contender) => {
    const { sends } = CONTENDERS[contender]
    const side = sends === 'one by one' ? contender : undefined
    return { contender, count, entities: ENTITIES, runs: sends ? 1 : BATCHED_RUNS, side }
  })
}

export async function drainAndCheck(lab, tab, load) {
  const figures = await tab.timed('drain')
  const order = await checkArrivals(lab, load)
  const { requests } = await lab.backend.call('traffic')
  return { ...figures, requests, ...order }
}

async function measureDrain(lab, load) {
  const tab = await lab.openTab({ online: false })
  await tab.call('fill', load)
  return drainAndCheck(lab, tab, load)
}

export const drain = {
  name: 'drain',
  about: `a stored queue over ${ENTITIES} entities, from going online until all is confirmed`,
  cases: everyone,
  measure: measureDrain,
}

export const drainOneEntity = {
  name: 'drain-one-entity',
  about: 'the drain with every write on one entity',
  cases: (count) => [{ contender: 'holdpost', count, entities: 1 }],
  measure: measureDrain,
}

export const drainManyEntities = {
  name: 'drain-many-entities',
  about: 'the drain with each write on an entity of its own',
  cases: (count) => [{ contender: 'holdpost', count, entities: count }],
  measure: measureDrain,
}

export const drainKeys = {
  name: 'drain-keys',
  about: 'the drain on a server that only honours keys, beside raw fetches',
  cases: (count) =>
    ['holdpost-keys', 'raw-fetch'].map((contender) => ({ contender, count, entities: ENTITIES, runs: 1 })),
  measure: measureDrain,
}

export const endToEnd = {
  name: 'end-to-end',
  about: 'online, from the first submit until all is stored and confirmed',
  cases: everyone,
  async measure(lab, load) {
    const tab = await lab.openTab({ online: true })
    const ms = await tab.timed('burstAndDrain', load)
    const order = await checkArrivals(lab, load)
    const { requests } = await lab.backend.call('traffic')
    return { ms, requests, ...order }
  },
}
