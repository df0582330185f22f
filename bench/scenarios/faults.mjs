import { setTimeout as sleep } from 'node:timers/promises'
import { OUTBOXES } from '../contenders.mjs'
import { audit } from '../harness/arrivals.mjs'
import { until } from '../harness/until.mjs'
import { range } from '../workload.mjs'

export const FAULT_WRITES = 40
const ENTITIES = 4
const FAULT_MS = 1000
const RECOVERY_MS = 30_000
/** Longer than any contender puts off a save, so that closing a tab is no second fault. */
const SAVING_MS = 1500

const numbers = range(FAULT_WRITES)

const untilStruck = (lab) =>
  until('a write to meet the fault', async () => (await lab.backend.call('traffic')).struck > 0)

/** The queue is stored offline, and meets the fault when it starts to leave. */
const whileDraining = (fault) => async (lab) => {
  const tab = await lab.openTab({ online: false })
  const accepted = await tab.call('offer', numbers, ENTITIES)
  await tab.call('stored')
  await lab.backend.call('setFault', fault)
  await tab.call('setOnline', true)
  await untilStruck(lab)
  await sleep(FAULT_MS)
  await lab.backend.call('setFault', undefined)
  if (fault.status === 401) await tab.call('signedIn')
  return { tab, accepted }
}

/** Two offline tabs take turns, each on documents of its own. Both close, and a third goes online. */
async function twoTabs(lab) {
  const tabs = [await lab.openTab({ online: false }), await lab.openTab({ online: false })]
  const accepted = []
  for (const number of numbers) accepted.push(...(await tabs[number % 2].call('offer', [number], ENTITIES)))
  for (const tab of tabs) await tab.call('stored')
  await sleep(SAVING_MS)
  await lab.closeTabs()
  return { tab: await lab.openTab({ online: true }), accepted }
}

/** The browser dies while a request is on its way, just after the last submit has returned. */
async function kill(lab) {
  await lab.backend.call('setFault', { swallows: true })
  const tab = await lab.openTab({ online: true })
  const accepted = await tab.call('offer', numbers.slice(0, FAULT_WRITES / 2), ENTITIES)
  await untilStruck(lab)
  await sleep(SAVING_MS)
  accepted.push(...(await tab.call('offer', numbers.slice(FAULT_WRITES / 2), ENTITIES)))
  await lab.stopBrowser({ kill: true })
  await lab.backend.call('setFault', undefined)
  await lab.startBrowser()
  return { tab: await lab.openTab({ online: true }), accepted }
}

export const FAULTS = {
  unavailable: { title: '503', cause: whileDraining({ status: 503 }) },
  'signed-out': { title: '401', cause: whileDraining({ status: 401 }) },
  'lost-reply': { title: 'Lost reply', cause: whileDraining({ losesReply: true }) },
  'two-tabs': { title: 'Two tabs', cause: twoTabs },
  kill: { title: 'Kill', cause: kill },
}

const drainsInTime = (tab) =>
  Promise.race([tab.call('drained').then(() => true), sleep(RECOVERY_MS, false, { ref: false })])

export const faults = {
  name: 'faults',
  about: 'writes lost, doubled and reordered under five faults',
  cases: () =>
    OUTBOXES.flatMap((contender) =>
      Object.keys(FAULTS).map((fault) => ({
        id: `${contender}/${fault}`,
        contender,
        fault,
        side: contender,
      })),
    ),
  async measure(lab, { fault }) {
    const { tab, accepted } = await FAULTS[fault].cause(lab)
    const count = async () => audit(await lab.backend.call('arrivals'), accepted, ENTITIES)
    let isDrained = await drainsInTime(tab)
    if ((await count()).lost > 0) {
      // A write is not called lost before a reload has had the chance to find it.
      await sleep(SAVING_MS)
      await lab.closeTabs()
      isDrained = await drainsInTime(await lab.openTab({ online: true }))
    }
    const { lost, ...counts } = await count()
    return {
      lost: isDrained ? lost : 0,
      stuck: isDrained ? 0 : lost,
      ...counts,
      refused: FAULT_WRITES - accepted.length,
    }
  },
}
