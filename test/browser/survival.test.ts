import { describe, expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { startTestAppProcess } from '../support/test-app-process.js'
import { until } from '../support/until.js'
import { frozenParts, incrementAll, list, outcomes, settled } from './actions.js'
import { never, SERVER_KINDS, shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

describe.each(SERVER_KINDS)('with %s', (_, kind) => {
  test('after five reloads offline, the same operations arrive unaided and in order', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ offline: true })
    const tab = await rig.open()
    const ids = await incrementAll(tab, 'a', ['1', '2', '3'])
    const stored = await frozenParts(tab)
    expect(stored.map((operation) => operation.operationId)).toEqual(ids)
    for (let reloads = 0; reloads < 5; reloads++) {
      await tab.reload()
      expect(await frozenParts(tab)).toEqual(stored)
    }
    rig.proxy.heal()
    await expect.poll(() => rig.applied('counter/a')).toEqual(['1', '2', '3'])
    expect(await outcomes(tab, ids)).toEqual(['committed', 'committed', 'committed'])
    expect(rig.keys).toEqual(ids)
    expect(await list(tab)).toEqual([])
  })

  test('operations and a draft survive a kill right after they were acknowledged', async () => {
    const rig = await startRig(chromium(), kind)
    rig.proxy.set({ offline: true })
    const doomed = await rig.open()
    await doomed.evaluate(() => outbox.draft('document/a').set({ text: 'typing' }))
    const ids = await incrementAll(doomed, 'a', ['1', '2', '3'])
    await chromium().killAndRelaunch()

    const tab = await rig.open()
    expect(await list(tab)).toMatchObject(ids.map((operationId) => ({ operationId })))
    expect(await tab.evaluate(() => outbox.draft('document/a').get())).toMatchObject({
      value: { text: 'typing' },
    })
    rig.proxy.heal()
    expect(await outcomes(tab, ids)).toEqual(['committed', 'committed', 'committed'])
    expect(await rig.applied('counter/a')).toEqual(['1', '2', '3'])
  })

  test('a 500, then a kill during the second try: stored throughout, one effect', async () => {
    const rig = await startRig(chromium(), kind)
    rig.gate = (pass) => (rig.keys.length === 1 ? new Response(null, { status: 500 }) : pass().then(never))
    const doomed = await rig.open()
    const id = await doomed.evaluate(() => increment('a'))
    await expect.poll(() => rig.applied('counter/a')).toEqual(['+1'])
    expect(await list(doomed)).toMatchObject([{ operationId: id, status: 'sending', retryCount: 1 }])
    await chromium().killAndRelaunch()

    rig.openGate()
    expect(await settled(await rig.open(), id)).toMatchObject({ outcome: 'committed' })
    expect(rig.keys).toEqual([id, id, id])
    expect(await rig.applied('counter/a')).toEqual(['+1'])
  })

  test('a reload while a request is on the wire sends it again with the same key', async () => {
    const rig = await startRig(chromium(), kind)
    rig.gate = (pass) => pass().then(never)
    const tab = await rig.open()
    const id = await tab.evaluate(() => increment('a'))
    await expect.poll(() => rig.applied('counter/a')).toEqual(['+1'])
    rig.openGate()
    await tab.reload()
    expect(await settled(tab, id)).toMatchObject({ outcome: 'committed' })
    expect(rig.keys).toEqual([id, id])
    expect(await rig.applied('counter/a')).toEqual(['+1'])
  })

  test('a server that is killed inside its handler, then before its reply, applies each write once', async () => {
    const app = await startTestAppProcess({ dieInHandlerOf: '2' })
    const rig = await startRig(chromium(), kind, app)
    const tab = await rig.open()
    const ids = await incrementAll(tab, 'a', ['1', '2', '3', '4'])
    await until(() => !app.isRunning())

    rig.gate = async (pass) => {
      await pass()
      await app.kill()
      throw new Error('The reply dies with the server.')
    }
    await app.restart()
    await until(() => !app.isRunning())
    expect((await list(tab)).map((operation) => operation.operationId)).toContain(ids[1])

    rig.openGate()
    await app.restart()
    expect(await outcomes(tab, ids)).toEqual(ids.map(() => 'committed'))
    expect(await rig.applied('counter/a')).toEqual(['1', '2', '3', '4'])
  })
})
