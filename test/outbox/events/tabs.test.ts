/** What subscribers and other tabs are told. */
import { describe, expect, test, vi } from 'vitest'
import { json, later, portsRig, status } from '../ports-rig.js'

async function twoTabs() {
  const rig = portsRig()
  const [writer, reader] = [rig.open(), rig.open()]
  writer.outbox.pause()
  await rig.elapse()
  const changes = []
  reader.outbox.subscribe((change) => changes.push(change))
  const refreshes = () => changes.filter(({ entityIds }) => !entityIds).length
  return { rig, writer, reader, changes, refreshes }
}

test('a change names its entities, its receipts and whether only a draft changed', async () => {
  const { rig, writer, changes, refreshes } = await twoTabs()
  const told = async (action) => {
    changes.length = 0
    await action()
    await rig.elapse(1000)
    expect(refreshes()).toBe(0)
    return changes
  }
  let id: string
  const submit = async () => {
    id = await writer.send('PUT', '/a', 1)
  }
  expect(await told(submit)).toMatchObject([{ entityIds: ['/a'], receipts: [], draftsOnly: false }])
  expect(await told(() => writer.outbox.cancel(id))).toMatchObject([
    { entityIds: ['/a'], receipts: [{ operationId: id, outcome: 'cancelled' }], status: { pending: 0 } },
  ])
  const draft = writer.outbox.draft('b')
  expect(await told(() => draft.set(1))).toMatchObject([{ entityIds: ['b'], draftsOnly: false }])
  expect(await told(() => draft.set(2))).toMatchObject([{ entityIds: ['b'], draftsOnly: true }])
  expect(await told(() => writer.outbox.list())).toEqual([])
  expect(await told(() => writer.outbox.resume())).toMatchObject([{ entityIds: [], draftsOnly: false }])
})

test('status stays one object until it differs', async () => {
  const { rig, writer } = await twoTabs()
  const before = writer.outbox.status
  await writer.outbox.draft('b').set(1)
  expect(writer.outbox.status).toBe(before)
  writer.tab.listener.persistent(true)
  await rig.elapse()
  expect(writer.outbox.status).toEqual({ ...before, persistent: true })
})

test('a listener that has left hears nothing, not even what was on its way', async () => {
  const { rig, writer } = await twoTabs()
  const listener = vi.fn()
  const [stop] = [writer.outbox.subscribe(listener), writer.outbox.subscribe(listener)]
  writer.tab.listener.persistent(true)
  stop()
  await rig.elapse()
  expect(listener).toHaveBeenCalledTimes(1)
  await writer.outbox.close()
  listener.mockClear()
  writer.tab.listener.persistent(false)
  await rig.elapse()
  expect(listener).not.toHaveBeenCalled()
})

describe('after a lost message', () => {
  async function missedReceipt() {
    const tabs = await twoTabs()
    const id = await tabs.writer.send('PUT', '/a', 1)
    const settled = vi.fn()
    tabs.reader.outbox.settled(id).then(settled, () => {})
    await tabs.rig.elapse()
    tabs.rig.losesMessages = true
    await tabs.writer.outbox.cancel(id)
    await tabs.rig.elapse()
    tabs.rig.losesMessages = false
    return { ...tabs, settled }
  }

  test.each([
    ['the next message', ({ writer }) => writer.send('PUT', '/b', 1)],
    ['a greeting', ({ writer }) => writer.tab.listener.joined()],
  ])('%s shows the gap, and half a second later all is read again, once', async (_, show) => {
    const tabs = await missedReceipt()
    for (const round of [1, 2]) {
      await show(tabs)
      await tabs.rig.elapse(499)
      expect(tabs.refreshes()).toBe(round - 1)
      await tabs.rig.elapse(1)
      expect(tabs.refreshes()).toBe(round)
      expect(tabs.settled).toHaveBeenCalled()
      await show(tabs)
      await tabs.rig.elapse(5000)
      expect(tabs.refreshes()).toBe(round)
      tabs.rig.losesMessages = true
      await tabs.writer.send('PUT', '/c', 1)
      await tabs.rig.elapse()
      tabs.rig.losesMessages = false
    }
  })

  test.each([
    ['restored', 1],
    ['visible', 0],
  ])('a page that is %s reads all again %i times', async (hint, times) => {
    const { rig, reader, refreshes, settled } = await missedReceipt()
    reader.tab.listener.hint(hint)
    await rig.elapse()
    expect(refreshes()).toBe(times)
    expect(settled).toHaveBeenCalledTimes(times)
  })
})

test('a blocked opening is a problem while it lasts, and other tabs let go of their connections', async () => {
  const { rig, writer, reader, refreshes } = await twoTabs()
  writer.tab.setBlocked(true)
  await rig.elapse()
  expect(writer.outbox.status.problem).toContain('waiting for another tab')
  expect([reader.tab.storesClosed, refreshes()]).toEqual([2, 1])
  writer.tab.setBlocked(false)
  await rig.elapse()
  expect(writer.outbox.status.problem).toBeUndefined()
  expect(reader.tab.storesClosed).toBe(2)
})

test('closing lets go of both databases, and leaves no timer', async () => {
  const rig = portsRig()
  const timers = new Set()
  const after = rig.clock.after.bind(rig.clock)
  rig.clock.after = (delayMs, callback) => {
    const stop = after(delayMs, () => timers.delete(stop) && callback())
    timers.add(stop)
    return () => timers.delete(stop) && stop()
  }
  rig.answer = ({ method }) => status(method === 'PUT' ? 429 : 200)
  const { outbox, send, tab } = rig.open()
  await send('PUT', '/a', 1)
  await rig.elapse()
  expect(timers.size).toBe(1)
  await outbox.close()
  expect([timers.size, tab.storesClosed]).toEqual([0, 2])
})

test('the host is told of unsent work when it is stored, at a resume and at an opening', async () => {
  const rig = portsRig()
  rig.tabs.setOnline(false)
  const { outbox, send } = rig.open()
  const timesTold = async (action) => {
    rig.heldWork = 0
    await action()
    await rig.elapse()
    return rig.heldWork
  }
  expect(await timesTold(() => outbox.resume())).toBe(0)
  expect(await timesTold(() => send('PUT', '/a', 1))).toBe(1)
  expect(await timesTold(() => outbox.pause())).toBe(0)
  expect(await timesTold(() => outbox.resume())).toBe(1)
  expect(await timesTold(() => rig.open())).toBe(1)
  expect(await timesTold(() => rig.open({}, 'follower'))).toBe(0)
})

test('one tab’s traffic shows the link to the others', async () => {
  const rig = portsRig()
  const [writer, reader] = [rig.open(), rig.open()]
  await rig.elapse()
  rig.tabs.online = false
  await writer.send('PUT', '/a', 1)
  await rig.elapse()
  expect([writer, reader].map(({ outbox }) => outbox.status.link)).toEqual(['offline', 'offline'])
  rig.tabs.online = true
  await writer.outbox.flush()
  await rig.elapse()
  expect([writer, reader].map(({ outbox }) => outbox.status.link)).toEqual(['online', 'online'])
})

test('a caller gets the secret headers of an answer that another tab received, and none is stored', async () => {
  const rig = portsRig()
  const first = later()
  rig.answer = ({ url }) => (url.endsWith('/slow') ? first.promise : json({}, 200, { 'x-auth-token': 'new' }))
  const [sender, caller] = [rig.open(), rig.open()]
  await rig.elapse()
  rig.losesMessages = true
  await sender.send('PUT', '/slow', 1)
  await rig.elapse()
  rig.losesMessages = false
  const response = await caller.outbox.fetch('/a', { method: 'PUT', body: 'a' })
  expect(response.headers.get('x-auth-token')).toBe('new')
  const [{ response: stored }] = await caller.outbox.receipts()
  expect(stored).toMatchObject({ body: '{}', headers: { 'content-type': 'application/json' } })
  expect(stored.headers).not.toHaveProperty('x-auth-token')
})

test('settled ends with its signal, and leaves other waiters alone', async () => {
  const { writer } = await twoTabs()
  const id = await writer.send('PUT', '/a', 1)
  const controller = new AbortController()
  const [aborted, kept] = [writer.outbox.settled(id, controller), writer.outbox.settled(id)]
  controller.abort('left')
  await expect(aborted).rejects.toBe('left')
  await expect(writer.outbox.settled(id, controller)).rejects.toBe('left')
  writer.outbox.resume()
  expect(await kept).toMatchObject({ outcome: 'committed' })
})
