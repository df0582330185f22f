import { readEntity } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { answer, HOUR, MINUTE, memoryRig } from '../memory-rig.js'
import { holdpostRig } from '../rig.js'

const NOTE = { entityId: '/notes/1', url: '/notes/1' }

/** An app with a `probe` URL, whose note has been read once. */
async function rigWithProbe() {
  const rig = memoryRig({ probe: '/session' })
  rig.seed('/session', {})
  rig.seed('/notes/1', { text: 'a' })
  await readEntity(rig.outbox, NOTE)
  await rig.elapse(MINUTE)
  return rig
}

describe.each([404, 410])('a proxy that answers %i to everything', (status) => {
  test.each(['DELETE', 'PUT', 'PATCH', 'POST'])('holds a %s, also after a reload', async (method) => {
    const { server, device, outbox, send, elapse } = await rigWithProbe()
    server.front = () => answer(status)
    const id = await send(method, '/notes/1', method === 'DELETE' ? undefined : { text: 'b' })
    await outbox.close()
    const reloaded = device.open()
    await elapse(HOUR)
    expect(await reloaded.list()).toMatchObject([{ status: 'pending', stuck: true, mayHaveBeenSent: true }])
    expect((await reloaded.list())[0].lastError).toContain('/session fails too')
    server.front = () => undefined
    await elapse(HOUR)
    expect([(await reloaded.receipt(id))?.outcome, server.effects.length]).toEqual(['committed', 1])
  })

  test('ends no kept read', async () => {
    const { server, outbox } = await rigWithProbe()
    server.front = () => answer(status)
    expect(await readEntity(outbox, NOTE)).toMatchObject({
      value: { text: 'a' },
      source: 'device',
      error: { code: 'read_failed' },
    })
  })
})

test.each(['DELETE', 'POST'])(
  'an outage that ends just before the probe does not end a %s',
  async (method) => {
    const { server, nextWrites, send, elapse, fate } = await rigWithProbe()
    nextWrites(() => answer(404))
    const id = await send(method, '/notes/1')
    await elapse(MINUTE)
    expect([await fate(id), server.effects.length]).toEqual(['committed', 1])
  },
)

test('a 404 that the probe does not get is believed when it comes again', async () => {
  const { server, outbox, writes, send, elapse, fate } = await rigWithProbe()
  server.front = ({ url }) => (url === '/session' ? undefined : answer(404))
  expect(await readEntity(outbox, NOTE)).toMatchObject({ value: undefined, source: 'server' })
  const ids = [await send('DELETE', '/notes/1'), await send('POST', '/notes/2/comments', {})]
  await elapse(MINUTE)
  expect(await Promise.all(ids.map(fate))).toEqual(['superseded', 'rejected'])
  expect(writes().filter(({ method }) => method === 'POST')).toHaveLength(2)
})

test.each([
  ['no probe URL', {}],
  ['a probe URL that has never answered 2xx', { probe: '/misspelt' }],
])('with %s, a 404 is believed', async (_, options) => {
  const { server, send, elapse, fate } = memoryRig(options)
  server.front = () => answer(404)
  const id = await send('DELETE', '/notes/1')
  await elapse(MINUTE)
  expect(await fate(id)).toBe('superseded')
})

test('a 403 is no refusal while the probe meets such a proxy', async () => {
  const { server, send, elapse, fate } = await rigWithProbe()
  const statuses = [403, 404]
  server.front = () => (statuses.length ? answer(statuses.shift()) : undefined)
  const id = await send('PUT', '/notes/1', {})
  await elapse(MINUTE)
  expect(await fate(id)).toBe('committed')
})

test('a probe URL is asked once on a device to see that it works', async () => {
  const { server, device, outbox, elapse } = await rigWithProbe()
  await outbox.close()
  await readEntity(device.open(), NOTE)
  await elapse(MINUTE)
  expect(server.requests.filter(({ url }) => url === '/session')).toHaveLength(1)
})

test('a 403 of a read is an error, and no news of the record, while the probe gets it too', async () => {
  const { server, outbox } = await rigWithProbe()
  server.front = () => Response.json({ detail: 'Sign in first.' }, { status: 403 })
  const { value, error } = await readEntity(outbox, NOTE)
  expect([value, error?.message]).toEqual([{ text: 'a' }, expect.stringContaining('403, Sign in first.')])
})

test.each([true, false])(
  'a Holdpost server behind such a proxy is only away (it has answered before: %s)',
  async (hasAnswered) => {
    const { app, link, device, outbox, texts } = await holdpostRig()
    const count = (text: string) => ({
      entityId: text,
      method: 'POST',
      url: '/api/counters/1',
      body: { text },
    })
    if (hasAnswered) await outbox.settled((await outbox.submit(count('before'))).operationId)
    await outbox.close()
    link.through = () => answer(404)
    const reloaded = device.open()
    await Promise.all(['a', 'b'].map((text) => reloaded.submit(count(text))))
    await device.clock.advance(HOUR)
    expect(reloaded.status).toMatchObject({ pending: 2, needsReview: 0 })
    const sent: Request[] = []
    link.through = (request) => (sent.push(request) ? app.fetch(request) : answer(500))
    await device.clock.advance(HOUR)
    await reloaded.flush()
    expect((await texts()).filter((text) => text !== 'before').sort()).toEqual(['a', 'b'])
    expect(sent[0].url).toContain('/api/holdpost?probe=')
  },
)

test('a 404 that asks for a wait is not asked about again at once', async () => {
  const { onWrites, writes, send, elapse } = await rigWithProbe()
  onWrites(() => answer(404, { 'retry-after': '30' }))
  await send('PUT', '/notes/2', {})
  await elapse(1000)
  expect(writes()).toHaveLength(1)
})

describe('a probe URL that answers only GET, as in FastAPI or under @api_view', () => {
  async function rigWithoutHead(status: number) {
    const rig = memoryRig({ probe: '/session' })
    rig.seed('/session', {})
    rig.seed('/notes/1', { text: 'a' })
    rig.server.front = ({ method }) => (method === 'HEAD' ? answer(405) : undefined)
    await readEntity(rig.outbox, NOTE)
    await rig.elapse(MINUTE)
    // A router refuses the method before anything checks the session.
    rig.server.front = ({ method }) => answer(method === 'HEAD' && status === 403 ? 405 : status)
    return rig
  }

  test.each([404, 403])('holds a DELETE while everything gets %i', async (status) => {
    const { server, outbox, send, elapse, fate } = await rigWithoutHead(status)
    const id = await send('DELETE', '/notes/1')
    await elapse(HOUR)
    expect([await fate(id), outbox.status.needsSignIn]).toEqual(['waiting', status === 403])
    server.front = ({ method }) => (method === 'HEAD' ? answer(405) : undefined)
    await elapse(HOUR)
    expect(await fate(id)).toBe('committed')
  })
})

test('an endpoint that was missing is asked again within a minute', async () => {
  const { app, link, device } = await holdpostRig()
  link.through = () => answer(404)
  const outbox = device.open({ user: 'ann' })
  await outbox.submit({ entityId: 'a', method: 'POST', url: '/api/counters/1', body: { text: 'a' } })
  await device.clock.advance(1000)
  expect(outbox.status.problem).toContain('No Holdpost endpoint answered')
  link.through = app.fetch
  await device.clock.advance(MINUTE)
  await outbox.flush()
  expect(outbox.status.problem ?? '').not.toContain('No Holdpost endpoint answered')
})
