import { describe, expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { until } from '../support/until.js'
import { incrementAll, list, outcomes, settled, status } from './actions.js'
import { never, SERVER_KINDS, shareBrowser, startRig, unavailable } from './rig.js'

const HOUR_MS = 3_600_000
const chromium = shareBrowser(launchChromium)

describe.each(SERVER_KINDS)('with %s', (_, kind) => {
  test('"+1" commits and the reply is lost: the counter is 1, and the first receipt comes back', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ loseReplies: true, times: 1 })
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    const { outcome, response } = await settled(tab, id)
    expect(outcome).toBe('committed')
    expect(response).toMatchObject({ body: '{"count":1}', headers: { 'idempotent-replayed': 'true' } })
    expect(rig.keys).toEqual([id, id])
    expect(await rig.applied('counter/a')).toEqual(['+1'])
  })

  test('lanes keep their order when every request is repeated and replies are lost', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ offline: true })
    const tab = await rig.open()
    const texts = ['1', '2', '3', '4', '5']
    const ids = [...(await incrementAll(tab, 'a', texts)), ...(await incrementAll(tab, 'b', texts))]
    rig.proxy.set({ repeatRequests: true, loseReplies: true })
    await until(() => rig.keys.filter((key) => key === ids[0]).length > 2)
    rig.proxy.set({ repeatRequests: true })
    expect(await outcomes(tab, ids)).toEqual(ids.map(() => 'committed'))
    expect([await rig.applied('counter/a'), await rig.applied('counter/b')]).toEqual([texts, texts])
  })

  test('a write that fails 50 times over a week commits', async () => {
    const rig = await startRig(chromium(), { ...kind, backoff: { initialMs: 1, maxMs: 5 } })
    const tab = await rig.open()
    rig.gate = async (pass) => {
      if (rig.keys.length > 50) return pass()
      await tab.evaluate((byMs) => shiftClock(byMs), 3.5 * HOUR_MS)
      return unavailable()
    }
    const id = await tab.evaluate(() => save('a', 'patient'))
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
    expect(rig.keys).toEqual(Array(51).fill(id))
    expect(await rig.applied('document/a')).toEqual(['patient'])
  })

  test('after one 503 a timer retries, with no event and no new write', async () => {
    const rig = await startRig(chromium(), kind)
    rig.gate = (pass) => (rig.keys.length === 1 ? unavailable() : pass())
    const id = await (await rig.open()).evaluate(() => increment('a'))
    await expect.poll(() => rig.applied('counter/a')).toEqual(['+1'])
    expect(rig.keys).toEqual([id, id])
  })

  test('a request that is never answered times out, stays queued and keeps its key', async () => {
    const rig = await startRig(chromium(), { ...kind, timeoutMs: 500 })
    rig.gate = never
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    await until(() => rig.keys.length >= 2)
    expect(await list(tab)).toMatchObject([{ operationId: id, lastError: expect.any(String) }])
    rig.openGate()
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
    expect(new Set(rig.keys)).toEqual(new Set([id]))
    expect(await rig.applied('counter/a')).toEqual(['+1'])
  })

  test('a write that is added while the head of its lane is failing waits its turn', async () => {
    const rig = await startRig(chromium(), kind)
    const tab = await rig.open()
    rig.gate = unavailable
    const first = await tab.evaluate(() => increment('a', 'first'))
    await until(() => rig.keys.length >= 2)
    const second = await tab.evaluate(() => increment('a', 'second'))
    // Only the head keeps failing, so a runner that skipped it would get through.
    rig.gate = (pass, keys) => (keys.includes(first) ? unavailable() : pass())
    const failures = rig.keys.length
    await until(() => rig.keys.length > failures + 4)
    rig.openGate()
    expect(await outcomes(tab, [first, second])).toEqual(['committed', 'committed'])
    expect(await rig.applied('counter/a')).toEqual(['first', 'second'])
  })

  test('a pause during backoff reports no success until the server accepts', async () => {
    const rig = await startRig(chromium(), { ...kind, backoff: { initialMs: HOUR_MS, maxMs: HOUR_MS } })
    rig.gate = unavailable
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    await expect.poll(() => list(tab)).toMatchObject([{ status: 'pending', retryCount: 1 }])
    rig.openGate()
    await tab.evaluate(() => {
      outbox.pause()
      return outbox.flush()
    })
    expect(await status(tab)).toMatchObject({ paused: true, pending: 1 })
    expect(await tab.evaluate(() => outbox.receipts())).toEqual([])
    expect(rig.keys).toEqual([id])
    await tab.evaluate(() => {
      outbox.resume()
      return outbox.flush()
    })
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
    expect(await rig.applied('counter/a')).toEqual(['+1'])
  })

  test('flush does not skip Retry-After', async () => {
    const rig = await startRig(chromium(), kind)
    rig.gate = () => new Response(null, { status: 429, headers: { 'retry-after': '600' } })
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    await expect.poll(() => list(tab)).toMatchObject([{ status: 'pending', retryCount: 1 }])
    rig.openGate()
    await tab.evaluate(() => outbox.flush())
    expect(rig.keys).toEqual([id])
    await tab.evaluate((byMs) => {
      shiftClock(byMs)
      return outbox.flush()
    }, HOUR_MS)
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
  })
})

test('with the clock set back a day, order holds and the wait stays within the cap', async () => {
  const rig = await startRig(chromium(), { backoff: { initialMs: 500, maxMs: 500 } })
  rig.gate = unavailable
  const tab = await rig.open()
  await tab.evaluate(() => increment('a', 'before'))
  await until(async () => (await list(tab))[0].retryCount > 0)
  await tab.evaluate((byMs) => {
    shiftClock(byMs)
    return increment('a', 'after')
  }, -24 * HOUR_MS)
  // A reload forgets the running timer, and leaves only stored times that now lie a day ahead.
  await tab.reload()
  rig.openGate()
  await expect.poll(() => rig.applied('counter/a')).toEqual(['before', 'after'])
})
