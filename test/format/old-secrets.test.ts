/** Format 1's `outbox.fetch` stored sign-ins like any other write. */
import { expect, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { outcomesOf, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)
const storedIn = (tab) => tab.evaluate(async () => JSON.stringify(await stored()))

test.each(['as it is', 'after an earlier release of format 2 has upgraded it'])(
  'a database of format 1 keeps neither password nor token, and sends what was unsent, %s',
  async (way) => {
    const rig = await startRig(chromium())
    rig.answer = ({ path }) => Response.json(path === '/login' ? { token: 'the-token' } : { id: 8 })
    const released = await rig.openReleased()
    const unsent = await released.evaluate(async () => {
      start({ user: 'ann', covers: ({ url }) => (url.endsWith('lane') ? { entityId: 'own' } : true) })
      const post = (url, body) => outbox.fetch(url, { method: 'POST', body })
      await Promise.all(
        Array.from({ length: 60 }, (_, at) => send('PUT', `/notes/${at}`, { text: 'ordinary' })),
      )
      await post('/login', JSON.stringify({ email: 'ann', password: 'the-password' }))
      await post('/login?lane', new URLSearchParams({ password: 'the-password' }))
      await post('/login?password=the-password', '')
      const form = new FormData()
      form.set('password', 'the-password')
      await post('/login', form)
      await outbox.flush()
      outbox.pause()
      void post('/login', JSON.stringify({ password: 'unsent-password' }))
      while (!(await outbox.list()).length) await new Promise(requestAnimationFrame)
      return (await outbox.list())[0].operationId
    })
    expect(await storedIn(released)).toMatch(/the-password.*the-token/)
    await released.close()

    rig.down = true
    if (way !== 'as it is') {
      const earlier = await rig.openFormat2()
      await earlier.evaluate(() => start().list())
      expect(await storedIn(earlier)).toMatch(/"version":2,.*the-password/)
      await earlier.close()
    }
    const tab = await rig.openToday()
    await tab.evaluate(() => start().list())
    await expect.poll(() => storedIn(tab)).not.toMatch(/the-password|the-token/)
    expect(await storedIn(tab)).toContain('unsent-password')

    rig.down = false
    await tab.evaluate(() => outbox.flush())
    expect(await outcomesOf(tab, [unsent])).toEqual(['committed'])
    expect(`${rig.writes.at(-1).bytes}`).toContain('unsent-password')
    expect(await storedIn(tab)).not.toMatch(/-password|the-token/)
    const values = await tab.evaluate(async () =>
      (await outbox.receipts()).map(({ value }) => value?.text ?? null),
    )
    expect(values).toEqual([...Array(60).fill('ordinary'), ...Array(5).fill(null)])
  },
)
