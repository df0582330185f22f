import { type AppDriver, createMemoryDevice, runAcceptance, startFaultProxy } from 'holdpost/testing'
import { expect, onTestFinished, test } from 'vitest'
import { startScriptedServer } from '../support/scripted-server.js'

/** A sound app without a browser, for the tests to break one part at a time. */
async function startApp({ honoursKeys = true } = {}) {
  const server = await startScriptedServer({ honoursKeys })
  const proxy = await startFaultProxy({ target: server.url })
  const device = createMemoryDevice({ server: fetch, baseUrl: proxy.url })
  // Only retries may come due as the clock is hurried, never the time-out of a real request.
  const options = {
    user: null,
    name: 'notes',
    idempotencyWindowMs: 1e9,
    timeoutMs: 1e9,
    backoff: { initialMs: 100, maxMs: 100 },
  }
  let outbox = device.createOutbox(options)
  onTestFinished(async () => {
    await outbox.close()
    await Promise.all([proxy.close(), server.close()])
  })
  const app: AppDriver = {
    save: (text) => outbox.submit({ entityId: 'note', method: 'PUT', url: '/note', body: { text } }),
    async reload() {
      await outbox.close()
      outbox = device.createOutbox(options)
    },
    async readScreen() {
      await device.clock.advance(1000)
      return (await outbox.view('note', undefined)).state
    },
    countEffects: async () => server.effects.length,
    callOutbox: async (method, ...args) => outbox[method](...args),
  }
  return { server, proxy, app, destroyOutbox: () => outbox.destroy() }
}

// A broken app fails only once its step has timed out.
const timeoutMs = 3000

test('passes an app that keeps its promises, and names the operation', async () => {
  const { server, proxy, app } = await startApp()
  const { operationId } = await runAcceptance({ proxy, app })
  expect(server.effects).toMatchObject([{ key: operationId }])
  expect(server.requests.filter((request) => request.key === operationId).length).toBeGreaterThan(2)
})

test('fails a screen that shows a queued write as committed, and heals the proxy', async () => {
  const { proxy, app } = await startApp()
  app.readScreen = async () => 'committed'
  await expect(runAcceptance({ proxy, app, timeoutMs })).rejects.toThrow(
    'at "submit": the screen is committed',
  )
  expect(proxy.faults).toEqual({})
})

test('fails an app that loses its queue in a reload', async () => {
  const { proxy, app, destroyOutbox } = await startApp()
  const reload = () => destroyOutbox().then(app.reload)
  await expect(runAcceptance({ proxy, app: { ...app, reload }, timeoutMs })).rejects.toThrow(
    'at "reload": the queue is empty',
  )
})

test('fails a server that applies a repeat', async () => {
  const { proxy, app } = await startApp({ honoursKeys: false })
  await expect(runAcceptance({ proxy, app, timeoutMs })).rejects.toThrow('the count of effects is')
})
