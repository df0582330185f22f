import type { Page } from 'puppeteer-core'
import { expect, test } from 'vitest'
import { freeze } from '../browser/actions.js'
import { never, shareBrowser, startRig } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'

const ROUNDS = 5
const chromium = shareBrowser(launchChromium)

/** From the loss of the tab whose request hangs, until the other tab's copy reaches the server. */
async function measureTakeover(lose: (sender: Page) => Promise<unknown>) {
  const rig = await startRig(chromium(), { backoff: undefined })
  rig.gate = never
  const sender = await rig.open()
  await sender.evaluate(() => increment('a'))
  await until(() => rig.keys.length === 1)
  await (await rig.open()).evaluate(() => outbox.list())
  rig.openGate()
  const start = performance.now()
  await lose(sender)
  await until(() => rig.keys.length === 2)
  return Math.round(performance.now() - start)
}

test.each([
  ['closes', 2_000, (sender: Page) => sender.close()],
  ['freezes', 15_000, freeze],
])('when the sending tab %s, another takes over within %i ms', async (event, limitMs, lose) => {
  const timesMs = []
  for (let round = 0; round < ROUNDS; round++) timesMs.push(await measureTakeover(lose))
  console.log(`Takeover when the sender ${event}: ${timesMs.join(', ')} ms`)
  expect(Math.max(...timesMs)).toBeLessThan(limitMs)
})
