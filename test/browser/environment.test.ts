import { expect, test } from 'vitest'
import { INSECURE_HOST, launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { incrementAll, outcomes, settled, status } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

test('submit resolves only after a strict transaction has completed, and a burst shares it', async () => {
  const tab = await (await startRig(chromium())).open()
  const afterOne = await tab.evaluate(async () => {
    await increment('a')
    return structuredClone(activity.transactions.filter((transaction) => transaction.queues))
  })
  expect(afterOne).toMatchObject([{ durability: 'strict', ended: true }])
  const afterBurst = await tab.evaluate(async () => {
    await Promise.all(Array.from({ length: 50 }, () => increment('a')))
    return activity.transactions.filter((transaction) => transaction.queues)
  })
  expect(afterBurst.length).toBeLessThan(25)
})

test('an idle outbox makes no request, opens no transaction and keeps no timer', async () => {
  const rig = await startRig(chromium())
  const tabs = [await rig.open(), await rig.open()]
  await outcomes(tabs[1], await incrementAll(tabs[0], 'a', ['1', '2']))
  const isQuiet = () => activity.timers.size === 0 && activity.transactions.every((one) => one.ended)
  const countWork = () => [activity.requests.length, activity.transactions.length]
  // Twice, because one tab's last step may wake the other.
  for (const tab of [...tabs, ...tabs]) await until(() => tab.evaluate(isQuiet))

  const before = await Promise.all(tabs.map((tab) => tab.evaluate(countWork)))
  for (const tab of tabs) {
    const devtools = await tab.createCDPSession()
    const hourPassed = new Promise((resolve) => devtools.once('Emulation.virtualTimeBudgetExpired', resolve))
    await devtools.send('Emulation.setVirtualTimePolicy', { policy: 'advance', budget: 3_600_000 })
    await hourPassed
  }
  expect(await Promise.all(tabs.map((tab) => tab.evaluate(countWork)))).toEqual(before)
})

test.each(['granted', 'denied'] as const)('status shows that persistent storage was %s', async (setting) => {
  const rig = await startRig(chromium())
  const devtools = await chromium().driver.target().createCDPSession()
  const permission = { name: 'persistent-storage' }
  await devtools.send('Browser.setPermission', { origin: rig.proxy.url, permission, setting })
  const tab = await rig.open()
  await settled(tab, await tab.evaluate(() => increment('a')))
  await expect.poll(() => status(tab)).toMatchObject({ persistent: setting === 'granted' })
})

test('persistent storage is asked for once there is work, and nothing waits for the answer', async () => {
  const tab = await (await startRig(chromium())).open()
  expect(await tab.evaluate(() => outbox.list().then(() => activity.persistCalls))).toBe(0)
  const id = await tab.evaluate(() => {
    navigator.storage.persist = () => new Promise(() => activity.persistCalls++)
    return increment('a')
  })
  expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
  await expect.poll(() => tab.evaluate(() => activity.persistCalls)).toBe(1)
})

test.each(['window.structuredClone', 'AbortSignal.prototype.throwIfAborted'])(
  'status.problem says so when %s is missing',
  async (feature) => {
    const tab = await (await startRig(chromium())).open()
    const problemNow = () =>
      tab.evaluate(() => window.createOutbox({ name: 'old', user: null }).status.problem)
    expect(await problemNow()).toBeUndefined()
    await tab.evaluate(`delete ${feature}`)
    expect(await problemNow()).toContain(feature.split('.').at(-1))
  },
)

test('an insecure context gives an error that says so', async () => {
  const rig = await startRig(chromium())
  const tab = await rig.open('/blank')
  await tab.goto(rig.serverUrl.replace('127.0.0.1', INSECURE_HOST))
  const failure = await tab.evaluate(() =>
    failureOf(() => {
      Object.assign(window, { outbox: window.createOutbox({ name: 'insecure', user: null }) })
      return increment('a')
    }),
  )
  expect(failure).toMatchObject({ ours: true, message: expect.stringMatching(/secure context/) })
})
