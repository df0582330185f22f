import type { Page } from 'puppeteer-core'
import { expect, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { isFullSuite } from '../support/suite.js'
import { until } from '../support/until.js'
import { haltDuringUpgrade } from './halt.js'
import { expectToOpenWhole, leaveReleasedWork } from './released-work.js'
import { outcomesOf, startRig, statusOf } from './rig.js'

const chromium = shareBrowser(launchChromium)

test.each(['thaws', ...(isFullSuite ? ['closes'] : [])])(
  'a frozen released tab blocks the upgrade, every new tab says so, and all goes on when it %s',
  async (ending) => {
    const rig = await startRig(chromium())
    rig.down = true
    const released = await rig.openReleased()
    const earlier = await released.evaluate(async () => {
      document.addEventListener('freeze', () => localStorage.setItem('frozen', 'yes'))
      start()
      const id = await send('POST', '/earlier', 'earlier')
      await outbox.flush()
      return id
    })
    const tabs = [await rig.openToday(), await rig.openToday()]
    const devtools = await released.createCDPSession()
    await devtools.send('Page.setWebLifecycleState', { state: 'frozen' })
    await until(() => tabs[0].evaluate(() => localStorage.getItem('frozen')))
    rig.down = false

    for (const [index, tab] of tabs.entries()) {
      await tab.evaluate((index) => {
        start()
        window.submitting = send('POST', `/later/${index}`, 'later').then((id) => {
          window.isStored = true
          return id
        })
      }, index)
    }
    for (const tab of tabs) {
      await expect.poll(() => statusOf(tab)).toMatchObject({ problem: expect.stringMatching(/frozen/) })
      expect(await tab.evaluate(() => window.isStored)).toBeUndefined()
    }
    expect(rig.writes).toEqual([])

    if (ending === 'closes') await released.close()
    else await devtools.send('Page.setWebLifecycleState', { state: 'active' })
    const ids = [earlier, ...(await Promise.all(tabs.map((tab) => tab.evaluate(() => submitting))))]
    expect(await outcomesOf(tabs[1], ids)).toEqual(['committed', 'committed', 'committed'])
    expect(rig.writes.map(({ key }) => key).sort()).toEqual(ids.toSorted())
    for (const tab of tabs) expect((await statusOf(tab)).problem).toBeUndefined()
  },
)

const installWorker = (tab: Page, path: string) =>
  tab.evaluate(async (path) => {
    const hasTakenOver = new Promise((resolve) =>
      navigator.serviceWorker.addEventListener('controllerchange', resolve),
    )
    await navigator.serviceWorker.register(path + location.search)
    await hasTakenOver
  }, path)

test('a released service worker is fenced out, and all that it acknowledged is delivered once', async () => {
  const rig = await startRig(chromium())
  rig.down = true
  const released = await rig.openReleased()
  await released.evaluate(async () => {
    await start().list()
    await outbox.close()
  })
  await installWorker(released, '/released-worker.js')
  // It goes on writing through the worker until the upgrade cuts in.
  await released.evaluate(() => {
    window.acknowledged = []
    window.refusal = (async () => {
      for (;;) {
        const response = await fetch('/api/visits', { method: 'POST', body: `${acknowledged.length}` })
        if (response.status !== 202) return { status: response.status, ...(await response.json()) }
        acknowledged.push(response.headers.get('holdpost-queued'))
      }
    })()
  })
  await until(() => released.evaluate(() => acknowledged.length >= 3))

  const tab = await rig.openToday()
  await tab.evaluate(() => void start())
  expect(await released.evaluate(() => refusal)).toMatchObject({ status: 500, code: 'outdated' })
  const acknowledged = await released.evaluate(() => acknowledged)
  // Today's requests pass through the released worker, which still controls the page.
  expect(await tab.evaluate(() => navigator.serviceWorker.controller.scriptURL)).toContain('released-worker')
  rig.down = false
  expect(await outcomesOf(tab, acknowledged)).toEqual(acknowledged.map(() => 'committed'))
  await tab.evaluate(() => outbox.flush())
  expect(rig.writes.map(({ key, bytes }) => [key, `${bytes}`])).toEqual(
    acknowledged.map((id, at) => [id, `${at}`]),
  )

  // Once today's worker has taken over, the released page can write again.
  await installWorker(tab, '/worker.js')
  await released.evaluate(() => fetch('/api/visits', { method: 'POST', body: 'new' }).then(() => {}))
  const { key } = await until(() => rig.writes.find(({ bytes }) => `${bytes}` === 'new'))
  expect(await outcomesOf(tab, [key])).toEqual(['committed'])
})

test('a browser that is killed during the upgrade loses nothing', async () => {
  const rig = await startRig(chromium())
  const work = await leaveReleasedWork(rig, { user: 'ann' })
  const doomed = await rig.openToday()
  // By then the new tables are made and the totals rewritten, and nothing is committed.
  const devtools = await haltDuringUpgrade(doomed, ({ lastWritten }) => lastWritten === 'meta')
  const halted = new Promise((resolve) => devtools.once('Debugger.paused', resolve))
  await doomed.evaluate(() => void start())
  await halted
  await chromium().killAndRelaunch()

  expect(await (await rig.openToday()).evaluate(() => stored())).toEqual(work.records)
  await expectToOpenWhole(rig, work, { user: 'ann' })
})
