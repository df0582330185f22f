import { describe, expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { freeze, list, outcomes, settled, status } from './actions.js'
import { never, SERVER_KINDS, shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

function wake() {
  dispatchEvent(new Event('online'))
  document.dispatchEvent(new Event('visibilitychange'))
  dispatchEvent(new PageTransitionEvent('pageshow'))
  return Promise.all([outbox.flush(), outbox.flush()])
}

/** Stores a write, and tells whether the tab kept that to itself. */
async function isSilent() {
  activity.posted.length = 0
  await increment('a')
  return !activity.posted.length
}

describe.each(SERVER_KINDS)('with %s', (_, kind) => {
  test('start, online, visibility and flush together make one request', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ offline: true })
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    await tab.goto(`${rig.proxy.url}/`)
    rig.proxy.heal()
    await tab.evaluate(`outbox = createOutbox(${JSON.stringify(rig.options)}); (${wake})()`)
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
    expect(rig.keys).toEqual([id])
  })

  test('three tabs that wake together make one request, and each hears of the receipt', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ offline: true })
    const tabs = [await rig.open(), await rig.open(), await rig.open()]
    const id = await tabs[1].evaluate(() => increment('a'))
    for (const tab of tabs) await expect.poll(() => status(tab)).toMatchObject({ pending: 1 })
    rig.proxy.heal()
    await Promise.all(tabs.map((tab) => tab.evaluate(wake)))
    for (const tab of tabs) {
      await expect
        .poll(() => tab.evaluate(() => heard))
        .toMatchObject([{ operationId: id, outcome: 'committed' }])
      await expect.poll(() => status(tab)).toMatchObject({ pending: 0, sending: 0 })
    }
    expect(rig.keys).toEqual([id])
  })
})

test('when the sending tab freezes another takes over, and its thaw has no second effect', async () => {
  const rig = await startRig(chromium(), { timeoutMs: 600_000 })
  let release = () => {}
  rig.gate = (pass) =>
    new Promise((resolve) => {
      release = () => resolve(pass())
    })
  const sender = await rig.open()
  const first = await sender.evaluate(() => increment('a', 'first'))
  await until(() => rig.keys.length === 1)
  const other = await rig.open()
  const thaw = await freeze(sender)
  rig.openGate()
  const second = await other.evaluate(() => increment('a', 'second'))
  expect(await outcomes(other, [first, second])).toEqual(['committed', 'committed'])

  // The frozen tab's copy reaches the server last of all.
  release()
  await thaw()
  expect(await outcomes(sender, [first, second])).toEqual(['committed', 'committed'])
  await settled(sender, await sender.evaluate(() => increment('a', 'third')))
  expect(await rig.applied('counter/a')).toEqual(['first', 'second', 'third'])
  expect(await other.evaluate(() => outbox.receipts())).toHaveLength(3)
})

test('a tab that freezes in the middle of writing blocks nobody, and loses nothing', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const [writer, other] = [await rig.open(), await rig.open()]
  const writing = writer.evaluate(async () => {
    const ids = []
    while (!localStorage.stop) ids.push(await increment('writer'))
    return ids
  })
  for (let round = 0; round < 10; round++) {
    const thaw = await freeze(writer)
    await other.evaluate(() => increment('other'))
    await thaw()
  }
  await writer.evaluate(() => localStorage.setItem('stop', 'now'))
  const acknowledged = await writing
  const stored = (await list(other)).filter((operation) => operation.entityId === 'counter/writer')
  expect(acknowledged.length).toBeGreaterThan(0)
  expect(stored.map((operation) => operation.operationId)).toEqual(acknowledged)
})

test('a sender in the back/forward cache blocks nobody, and is up to date on return', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const cached = await rig.open()
  const first = await cached.evaluate(() => increment('a', 'first'))
  await expect.poll(() => status(cached)).toMatchObject({ link: 'offline', pending: 1 })
  await cached.evaluate((id) => void Object.assign(window, { waiter: outbox.settled(id) }), first)
  await cached.goto(`${rig.proxy.url}/blank`)

  rig.proxy.heal()
  const other = await rig.open()
  const second = await other.evaluate(() => increment('a', 'second'))
  expect(await outcomes(other, [first, second])).toEqual(['committed', 'committed'])

  await cached.bringToFront()
  await cached.goBack()
  expect(await cached.evaluate(() => activity.lifeCycle)).toContain('restored')
  expect(await cached.evaluate('waiter')).toMatchObject({ outcome: 'committed' })
  await expect.poll(() => status(cached)).toMatchObject({ pending: 0, sending: 0 })
  await other.close()
  await settled(cached, await cached.evaluate(() => increment('a', 'third')))
  expect(await rig.applied('counter/a')).toEqual(['first', 'second', 'third'])
})

test('a lone tab posts no commits, and a newcomer learns of one that it was too late to read or hear', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const tab = await rig.open()
  const posted = () => tab.evaluate(() => activity.posted.filter(({ commit }) => commit))
  await until(() => tab.evaluate(isSilent))
  const { pending } = await status(tab)
  const newcomer = await rig.open()
  await expect.poll(posted).toContainEqual({
    commit: expect.objectContaining({
      changed: false,
      counts: expect.objectContaining({ queued: pending }),
    }),
  })
  await tab.evaluate(() => increment('a'))
  await expect.poll(() => status(newcomer)).toMatchObject({ pending: pending + 1 })
  await newcomer.evaluate(() => increment('a'))
  await expect.poll(() => status(tab)).toMatchObject({ pending: pending + 2 })
})

test('a tab that returns from the back/forward cache hears one that was alone meanwhile', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const cached = await rig.open()
  await cached.evaluate(() => increment('a'))
  await expect.poll(() => status(cached)).toMatchObject({ link: 'offline' })
  await cached.goto(`${rig.proxy.url}/blank`)
  const other = await rig.open()
  await until(() => other.evaluate(isSilent))
  await cached.bringToFront()
  await cached.goBack()
  expect(await cached.evaluate(() => activity.lifeCycle)).toContain('restored')
  await until(async () => !(await other.evaluate(isSilent)))
  const { pending } = await status(other)
  await expect.poll(() => status(cached)).toMatchObject({ pending })
})

test('a page that is left while it creates the database blocks nobody', async () => {
  const rig = await startRig(chromium())
  const left = await rig.open('/')
  await left.evaluate(
    (options) =>
      new Promise((resolve) => {
        const { createIndex } = IDBObjectStore.prototype
        IDBObjectStore.prototype.createIndex = function (...args) {
          const keepBusy = () => this.count().addEventListener('success', keepBusy)
          keepBusy()
          resolve()
          return createIndex.apply(this, args)
        }
        createOutbox(options)
      }),
    rig.options,
  )
  await left.goto(`${rig.proxy.url}/blank`)
  const other = await rig.open()
  expect(await settled(other, await other.evaluate(() => increment('a')))).toMatchObject({
    outcome: 'committed',
  })
})

test('when the sending tab crashes another takes over', async () => {
  const rig = await startRig(chromium(), { timeoutMs: 600_000 })
  rig.gate = (pass) => pass().then(never)
  const sender = await rig.open()
  const id = await sender.evaluate(() => increment('a'))
  await expect.poll(() => rig.applied('counter/a')).toEqual(['+1'])
  const other = await rig.open()
  rig.openGate()
  // No `pagehide` fires. The command itself is never answered, because the page is gone.
  const crashed = new Promise((resolve) => sender.once('error', resolve))
  ;(await sender.createCDPSession()).send('Page.crash').catch(() => {})
  await crashed
  expect(await settled(other, id)).toMatchObject({ outcome: 'committed' })
  expect(await rig.applied('counter/a')).toEqual(['+1'])
})
