import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { part } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()

test('after a reload during an import, each file has arrived or is named as not imported', async () => {
  const { api, openDevice } = setUp()
  const tab = await openDevice()
  await tab.page.evaluate(() => {
    const read = File.prototype.arrayBuffer
    File.prototype.arrayBuffer = function () {
      return this.name === 'file 7.txt' ? new Promise(() => {}) : read.call(this)
    }
  })
  const names = Array.from({ length: 20 }, (_, index) => `file ${index}`)
  await tab.importFiles(Object.fromEntries(names.map((name) => [`${name}.txt`, name])))
  await tab.shows('.import .note', ['Files put in the outbox: 7 of 20'])
  await tab.page.reload()
  await tab.shows(
    '.import p',
    names
      .slice(7)
      .map((name) => `${name}.txt was not imported, because the page closed first. Import it again.`),
  )
  await tab.showsLedger(Array(7).fill('Committed'))
  expect((await api.get('documents')).map(({ title }) => title).sort()).toEqual(names.slice(0, 7))
  await expect.poll(async () => (await tab.texts('nav a')).sort()).toEqual(names.slice(0, 7))
  await tab.click('[name=dismiss]')
  await tab.shows('.import p', [])
})

test('a large import goes on where a reload and a killed server left it', async () => {
  const { api, workbench, openDevice } = setUp()
  const tab = await openDevice()
  const offsets: number[] = []
  tab.page.on('request', (request) => {
    if (request.method() === 'PATCH') offsets.push(Number(request.headers()['upload-offset']))
  })
  await tab.page.emulateNetworkConditions({ download: -1, upload: 500_000, latency: 0 })
  const large = Array.from({ length: 200_000 }, (_, index) => `line ${index}\n`).join('')
  await tab.importFiles({ 'log.txt': large })
  await until(() => offsets.length > 2)
  await workbench.kill()
  await tab.page.emulateNetworkConditions(null)
  await workbench.restart()
  await tab.page.reload()
  await tab.showsLedger(['Committed', 'Committed'])
  expect(offsets.filter((offset) => offset === 0)).toHaveLength(1)
  expect((await api.textsOf('log')) === large).toBe(true)
})

test('a search runs though a save before it ends in "Take theirs"', async () => {
  const { api, openDevice } = setUp()
  await api.put('fruit', 'an apple')
  await api.put('plan', 'one')
  const tab = await openDevice()
  await tab.open('plan')
  await tab.connect(false)
  await tab.save('mine')
  await api.put('plan', 'theirs')
  await tab.fill('query', 'apple,')
  await tab.page.keyboard.press('Enter')
  await tab.shows('.tasks li', ['apple,WaitingWaits for: plan'])
  await tab.connect(true)
  await tab.click('[name=review]')
  await tab.click(part('theirs'))
  await tab.shows('.tasks li', ['apple,Committedfruit an apple'])
  await tab.showsQueue([])
  expect(await api.get('tasks')).toHaveLength(1)
})

test('on a phone, a tapped result opens in view, also when it is open already', async () => {
  const { api, openDevice } = setUp()
  await api.put('fruit', 'an apple')
  await api.put('plan', 'one')
  await api.send('POST', 'tasks', { query: 'apple' })
  await until(async () => (await api.get('tasks'))[0].hits)
  const tab = await openDevice()
  await tab.page.setViewport({ width: 360, height: 640 })
  await tab.open('plan')
  for (let taps = 0; taps < 2; taps++) {
    await tab.click('.hit a')
    await tab.showsText('an apple')
    await expect.poll(async () => (await tab.page.$('[name=title]')).isIntersectingViewport()).toBe(true)
  }
  expect(await tab.page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360)
})

const LARGE = 'A line of a large file.\n'.repeat(130_000)

/** Lets an upload get no further than its first megabyte. */
function stallUploads() {
  const { fetch } = window
  window.fetch = (input, init = input) =>
    new Headers(init.headers).get('upload-offset') === String(2 ** 20)
      ? new Promise((_, reject) => init.signal.addEventListener('abort', () => reject(init.signal.reason)))
      : fetch(input, init)
}

test('on a phone, an import shows in view how much has gone up, also after a reload', async () => {
  const tab = await setUp().openDevice(stallUploads)
  await tab.page.setViewport({ width: 360, height: 640 })
  await tab.importFiles({ 'log.txt': LARGE })
  const bars = () => tab.page.$$eval('nav progress', (all) => all.map(({ value, max }) => [value, max]))
  await expect.poll(bars).toEqual([[2 ** 20, LARGE.length]])
  await tab.page.reload()
  await tab.shows('.upload', ['log.txt: 1 MB of 3.1 MB'])
  expect(await (await tab.page.$('nav progress')).isIntersectingViewport()).toBe(true)
})

test.each([
  ['upload', ':first-child'],
  ['import', ':nth-child(2)'],
])('a search says what it waits for, and a cancelled %s ends the whole import', async (_half, row) => {
  const { api, openDevice } = setUp()
  await api.put('fruit', 'an apple')
  const tab = await openDevice(stallUploads)
  await tab.importFiles({ 'log.txt': LARGE })
  await tab.shows('.upload', ['log.txt: 1 MB of 3.1 MB'])
  await tab.fill('query', 'apple')
  await tab.page.keyboard.press('Enter')
  await tab.showsQueue(['Sending', 'Waiting', 'Waiting'])
  await tab.shows('.tasks li .note', ['Waits for: Import: log.txt'])
  await tab.click(part('operation', `${row} [part~=cancel]`))
  await tab.click(part('confirm'))
  await tab.shows('.tasks li', ['appleCommittedfruit an apple'])
  await tab.showsQueue([])
  await tab.shows('.upload', [])
})

test('a search puts the exact match first', async () => {
  const { api, openDevice } = setUp()
  await api.put('loose', '2026-05-03, 2026-03-15 and 2026-01-05. 500 of 500, for $5000')
  await api.put('exact', 'In 2026\nPay $500 on 2026-03-05.')
  const tab = await openDevice()
  for (const query of ['2026-03-05', '$500']) {
    await tab.fill('query', query)
    await tab.page.keyboard.press('Enter')
    await tab.shows('.tasks li:first-child :is(h3, a)', [query, 'exact', 'loose'])
    expect((await tab.texts('.hit .note'))[0]).toBe('Pay $500 on 2026-03-05.')
  }
})
