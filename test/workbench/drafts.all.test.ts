import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { part } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()

async function openPlan() {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const tab = await openDevice()
  tab.page.on('dialog', (dialog) => dialog.accept())
  await tab.open('plan')
  await tab.showsText('base')
  return { api, tab }
}

test('a delete that meets another device’s save shows what would be lost', async () => {
  const { api, tab } = await openPlan()
  await tab.fill('text', 'typed')
  await tab.shows('nav a', ['planDraft'])
  await api.put('plan', 'from the phone', 'Renamed')
  await tab.page.reload()
  await tab.shows('nav .name', ['Renamed'])
  await tab.showsText('typed')
  await tab.click('[name=delete]')
  await tab.click(part('review'))
  await tab.shows(part('value-theirs'), ['Renamed', 'from the phone'])
})

test('typing comes back when a delete is cancelled, and goes when one commits', async () => {
  const { tab } = await openPlan()
  await tab.connect(false)
  await tab.fill('text', 'typed')
  await tab.click('[name=delete]')
  await tab.showsQueue(['Waiting'])
  await tab.shows('nav a', [])
  await tab.page.reload()
  await tab.click(part('cancel'))
  await tab.click(part('confirm'))
  await tab.open('plan')
  await tab.showsText('typed')

  await tab.click('[name=delete]')
  await tab.showsQueue(['Waiting'])
  await tab.connect(true)
  await tab.showsLedger(['Committed', 'Cancelled'])
  await expect.poll(() => tab.page.$eval('holdpost-panel', ({ outbox }) => outbox.drafts())).toEqual([])
  await tab.shows('nav a', [])
})

test('a save with a clash open, and then one of the other tab’s text, need no review', async () => {
  const { api, tab: first } = await openPlan()
  const second = await first.openBusyTab()
  await second.open('plan')
  await second.showsText('base')
  await first.page.bringToFront()
  await first.fill('text', 'from the first tab')
  await first.shows('nav a', ['planDraft'])
  await second.page.evaluate(() => {
    document.querySelector('[name=text]').focus()
    document.querySelector('[name=text]').select()
    document.execCommand('insertText', false, 'from the second tab')
  })
  await second.page.waitForSelector('[name=clash]')
  await first.page.close()

  await second.click('[name=save]')
  await second.showsLedger(['Committed'])
  await second.click('[name=clash]')
  await second.click(part('theirs'))
  await second.showsText('from the first tab')
  await second.click('[name=save]')
  await second.shows('.editor > .row > .chip', [expect.stringMatching(/Committed|Needs review/)])
  expect(await api.stored('plan')).toEqual({ text: 'from the first tab', revision: '"3"' })
})

test('what was typed after a conflict outlasts "Take theirs", and its review shows the other device’s text', async () => {
  const { api, tab } = await openPlan()
  await tab.connect(false)
  await tab.save('mine')
  await api.put('plan', 'theirs')
  await tab.connect(true)
  await tab.showsState('Needs review')
  await tab.fill('text', 'mine, and more')
  await tab.click('[name=review]')
  await tab.click(part('theirs'))
  await tab.showsLedger(['Discarded'])
  await tab.showsText('mine, and more')
  await tab.click('[name=save]')
  await tab.click('[name=review]')
  await tab.shows(part('value'), ['base', 'mine, and more', 'theirs'])
})

test('a label that is set again offline wins over one that another device set between', async () => {
  const { api, tab } = await openPlan()
  await tab.connect(false)
  await tab.setLabel('red')
  await tab.showsQueue(['Waiting'])
  await api.send('PUT', 'labels/plan', { label: 'blue' })
  // A click that follows the first too soon is taken for half of a double click.
  await until(async () => {
    await tab.click('form.label button')
    return (await tab.texts(part('operation'))).length > 1
  })
  await tab.connect(true)
  await tab.showsQueue([])
  expect(await api.get('labels')).toMatchObject([{ label: 'red' }])
})

test('a label that is typed before the labels have loaded is set', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  await api.send('PUT', 'labels/plan', { label: 'blue' })
  const tab = await openDevice(() => {
    const { fetch } = window
    const held = new Promise((resolve) => Object.assign(window, { release: resolve }))
    window.fetch = async (input, init) => {
      if (String(input.url ?? input).includes('/api/labels')) await held
      return fetch(input, init)
    }
  })
  await tab.open('plan')
  await tab.fill('label', 'red')
  await tab.shows('.label .chip', ['Draft'])
  await tab.page.evaluate(() => release())
  await tab.shows('nav a .note', ['blue'])
  await tab.click('form.label button')
  await tab.showsLedger(['Committed'])
  expect(await api.get('labels')).toMatchObject([{ label: 'red' }])
})
