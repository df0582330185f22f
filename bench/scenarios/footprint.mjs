import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { checkArrivals } from '../harness/arrivals.mjs'
import { minify } from '../harness/build.mjs'

const TIDYING_MS = 1000
const IDLE_SECONDS = 10

export const idle = {
  name: 'idle',
  about: 'requests, transactions and timers once the queue is empty',
  cases: () => [{ contender: 'holdpost', count: 10, entities: 2, runs: 1 }],
  async measure(lab, load) {
    const tab = await lab.loadTab()
    await tab.call('watchActivity')
    await tab.call('open', tab.settings)
    await tab.call('burstAndDrain', load)
    await checkArrivals(lab, load)
    await sleep(TIDYING_MS)

    const read = async () => ({ ...(await tab.call('activity')), ...(await lab.backend.call('traffic')) })
    const before = await read()
    if (!before.requests || !before.transactions)
      throw new Error('The counters missed the work before the pause.')
    await sleep(IDLE_SECONDS * 1000)
    const after = await read()
    return {
      seconds: IDLE_SECONDS,
      requests: after.requests - before.requests,
      transactions: after.transactions - before.transactions,
      // One that is still set may be a poll with a longer period than the pause.
      timers: after.timersFired - before.timersFired + after.timersSet,
    }
  },
}

export const size = {
  name: 'size',
  about: 'what an app imports, minified and gzipped',
  needsBrowser: false,
  cases: () => OUTBOXES.map((contender) => ({ contender, runs: 1 })),
  measure: async (_lab, { contender }) => ({
    bytes: gzipSync(await minify(CONTENDERS[contender].imports), { level: 9 }).length,
  }),
}
