import type { OutboxOptions } from 'holdpost'
import { createMemoryDevice } from 'holdpost/testing'
import { expect, onTestFinished } from 'vitest'
import { json, rig } from './rig.js'

/** The real client, the real program and an app over HTTP. The device's clock stands still while it waits for an answer. */
export async function clientRig(options: Partial<OutboxOptions> = {}, createDevice = createMemoryDevice) {
  const { app, gateway } = await rig()
  app.read = json(200)
  const link = { to: gateway.url, losesReplies: 0 }
  const pending = new Set<Promise<unknown>>()
  async function carry(request: Request): Promise<Response> {
    const { pathname, search } = new URL(request.url)
    const body = request.body && (await request.arrayBuffer())
    const headers = { ...Object.fromEntries(request.headers), cookie: 'session=ann' }
    const response = await fetch(link.to + pathname + search, {
      method: request.method,
      headers,
      body,
      redirect: 'manual',
    })
    const whole = new Response(response.body && (await response.arrayBuffer()), response)
    if (request.method === 'POST' && link.losesReplies-- > 0) throw new TypeError('Failed to fetch')
    return whole
  }
  const device = createDevice({
    server(request) {
      const carried = carry(request).finally(() => pending.delete(carried))
      pending.add(carried)
      return carried
    },
  })
  const outbox = device.createOutbox({
    name: 'test',
    covers: ['/'],
    endpoint: '/api/holdpost',
    user: 'ann',
    currentUser: () => 'ann',
    ...options,
  })
  onTestFinished(() => outbox.close())
  const send = async (method: string, url: string, body?: unknown, entityId = url) =>
    (await outbox.submit({ entityId, method, url, body })).operationId
  const fate = async (operationId: string) => {
    const [queued] = await outbox.list({ operationId })
    return queued ? (queued.review?.reason ?? 'waiting') : (await outbox.receipt(operationId))?.outcome
  }
  async function runUntil(isOver: () => boolean | Promise<boolean>) {
    const giveUpAt = device.clock.now() + 3_600_000
    while (!(await isOver())) {
      expect(device.clock.now()).toBeLessThan(giveUpAt)
      await (pending.size > 0 ? Promise.allSettled(pending) : device.clock.advance(250))
    }
  }
  return {
    ...{ app, gateway, link, outbox, send, runUntil, now: () => device.clock.now() },
    async backlog(count: number) {
      outbox.pause()
      const ids: string[] = []
      while (ids.length < count)
        ids.push(await send('POST', '/api/jobs/', { n: ids.length }, `job/${ids.length}`))
      outbox.resume()
      return ids
    },
    async fates(...ids: string[]) {
      for (const id of ids) await runUntil(async () => (await fate(id)) !== 'waiting')
      return Promise.all(ids.map(fate))
    },
  }
}
