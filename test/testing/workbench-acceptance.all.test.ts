import { runAcceptance, startFaultProxy } from 'holdpost/testing'
import { expect, onTestFinished, test } from 'vitest'
import { openTab, shareWorkbench } from '../workbench/device.js'

const setUp = shareWorkbench()

test('the workbench passes the acceptance script', async () => {
  const { api, browser, workbench } = setUp()
  const proxy = await startFaultProxy({ target: workbench.url, only: '/api/' })
  onTestFinished(proxy.close)
  await api.put('plan', 'First')
  const tab = await openTab(browser.driver.defaultBrowserContext(), proxy.url, api.user)
  await tab.open('plan')
  await tab.showsText('First')
  const stateChip = '.editor > .row > .chip'

  const { operationId } = await runAcceptance({
    proxy,
    app: {
      save: tab.save,
      reload: () => tab.page.reload().then(() => tab.page.waitForSelector(stateChip)),
      readScreen: () => tab.page.$eval(stateChip, (chip) => chip.dataset.state),
      countEffects: async () => Number(JSON.parse((await api.stored('plan')).revision)),
      callOutbox: (method, ...args) =>
        tab.page.$eval(
          'holdpost-panel',
          (panel, method, args) => panel.outbox[method](...args),
          method,
          args,
        ),
    },
  })

  expect(await api.stored('plan')).toEqual({ text: 'Saved offline', revision: '"2"' })
  const receipts = await tab.page.$eval('holdpost-panel', (panel) => panel.outbox.receipts())
  expect(receipts).toMatchObject([{ operationId, committedRevision: '"2"' }, { outcome: 'cancelled' }])
})
