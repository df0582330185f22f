import { expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { list } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

test('kept reads give way to a write when the disk is full', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const devtools = await (await rig.open('/blank')).createCDPSession()
  await devtools.send('Storage.overrideQuotaForOrigin', { origin: rig.proxy.url, quotaSize: 3_000_000 })
  const tab = await rig.open()
  await tab.evaluate(async () => {
    // Random, because Chromium compresses what it stores.
    const value = Array.from({ length: 200_000 }, () => Math.random())
    await readEntity(outbox, { entityId: 'document/big', load: () => ({ value }) })
  })
  const source = () =>
    tab.evaluate(async () => {
      const kept = { entityId: 'document/big', load: () => ({ value: [] }), deviceOnly: true }
      return (await readEntity(outbox, kept)).source
    })
  await tab.reload()
  expect(await source()).toBe('device')

  const id = await tab.evaluate(() =>
    save('a', '', { body: new Uint8Array(2_000_000).map(() => Math.random() * 256) }),
  )
  await tab.reload()
  expect(await list(tab)).toMatchObject([{ operationId: id }])
  expect(await source()).toBe('none')
  await devtools.send('Storage.overrideQuotaForOrigin', { origin: rig.proxy.url })
})
