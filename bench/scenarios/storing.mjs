import { OUTBOXES, runsOf } from '../contenders.mjs'
import { checkStored } from '../harness/arrivals.mjs'
import { median } from '../harness/statistics.mjs'
import { ENTITIES } from '../workload.mjs'

export const AWAITED_SUBMITS = 200

const everyone = (count) =>
  [...OUTBOXES, 'raw-indexeddb'].map((contender) => ({
    contender,
    count,
    entities: ENTITIES,
    runs: runsOf(contender),
  }))

export const submit = {
  name: 'submit',
  about: 'one awaited submit after another, offline',
  cases: (count) => everyone(Math.min(count, AWAITED_SUBMITS)),
  async measure(lab, load) {
    const tab = await lab.openTab({ online: false })
    const times = await tab.timed('submitEach', load)
    await tab.call('stored')
    await checkStored(lab, load.count)
    return { ms: median(times) }
  },
}

export const burst = {
  name: 'burst',
  about: 'all submits at once, offline, until they are stored',
  cases: everyone,
  async measure(lab, load) {
    const tab = await lab.openTab({ online: false })
    const ms = await tab.timed('burst', load)
    await checkStored(lab, load.count)
    return { ms }
  },
}
