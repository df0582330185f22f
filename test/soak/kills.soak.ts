import { randomInt } from 'node:crypto'
import { setTimeout as pause } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { list } from '../browser/actions.js'
import { shareBrowser, startRig } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { audit, KILLS, NETWORKS } from './audit.js'

const TABS = ['a', 'b', 'c']

const chromium = shareBrowser(launchChromium)

/** Writes for ever, in turn to the tab's own lane and to one that all tabs share. */
async function writeForEver(tab: string, round: number) {
  for (let step = 0; ; step++) {
    const text = `${round}/${tab}/${step}`
    console.info(text, await increment(step % 2 ? tab : 'shared', text))
    await new Promise((resolve) => setTimeout(resolve, Math.random() * 20))
  }
}

test(`${KILLS} kills of Chromium with ${TABS.length} tabs writing lose, double and reorder nothing`, async () => {
  const rig = await startRig(chromium())
  /** Operation ids by text. A kill may swallow the last acknowledgements, but invents none. */
  const acknowledged = new Map<string, string>()
  const errors: unknown[] = []

  for (let round = 1; round <= KILLS; round++) {
    rig.proxy.set(NETWORKS[randomInt(NETWORKS.length)])
    for (const name of TABS) {
      const tab = await rig.open()
      tab.on('pageerror', (error) => errors.push(error))
      tab.on('console', (message) => {
        const [text, operationId] = message.text().split(' ')
        if (message.type() === 'info') acknowledged.set(text, operationId)
      })
      await tab.evaluate(`void (${writeForEver})('${name}', ${round})`)
    }
    await pause(randomInt(1500))
    await chromium().killAndRelaunch()
    if (round % 10 === 0) console.log(`${round} kills, ${acknowledged.size} writes acknowledged`)
  }

  rig.proxy.heal()
  const tab = await rig.open()
  await until(async () => (await list(tab)).length === 0, 600_000)
  const faults = audit(acknowledged, await rig.app.effects(), TABS)
  console.log(`${rig.keys.length} were sent`)
  expect(acknowledged.size).toBeGreaterThan(KILLS)
  expect({ ...faults, errors }).toEqual({ lost: [], doubled: 0, outOfOrder: [], errors: [] })
})
