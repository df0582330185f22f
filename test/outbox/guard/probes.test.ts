import { readEntity } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { answer, cut, HOUR, hang, landedOn, MINUTE, memoryRig, SECOND } from '../memory-rig.js'

describe('a probe speaks for an origin', () => {
  test.each([
    ['fails', 'POST', cut],
    ['fails', 'PUT', cut],
    ['hangs', 'POST', hang],
    ['hangs', 'PUT', hang],
  ])('one URL that %s for a %s holds no other lane', async (_, method, failure) => {
    const { server, outbox, send, elapse } = memoryRig()
    server.front = ({ url }) => (url === '/track' ? failure() : undefined)
    await send(method, '/track', {})
    await elapse(MINUTE)
    for (let n = 0; n < 20; n++) await send('POST', `/lists/${n}`, {})
    await elapse(5 * SECOND)
    expect([server.effects.length, outbox.status.link]).toEqual([20, 'online'])
    await elapse(10 * MINUTE)
    expect(outbox.status).toMatchObject({ link: 'online', stuck: 1 })
  })

  test('a POST that times out on a healthy server leaves the link online', async () => {
    const { outbox, onWrites, send, elapse, fate } = memoryRig()
    onWrites(hang)
    const id = await send('POST', '/slow', {})
    await elapse(MINUTE)
    expect([await fate(id), outbox.status.link]).toEqual(['outcome_unknown', 'online'])
  })

  test.each([
    ['404', () => answer(404)],
    ['405', () => answer(405)],
    ['401', () => answer(401)],
    ['403', () => answer(403)],
    ['500', () => answer(500)],
    ['501', () => answer(501)],
    ['a redirect and then 405', () => landedOn('/orders/', answer(405))],
  ])('a POST goes to a route that answers HEAD with %s', async (_, reply) => {
    const { server, send, elapse, fate } = memoryRig()
    server.front = ({ method }) => (method === 'HEAD' ? reply() : undefined)
    const id = await send('POST', '/orders', {})
    await elapse(SECOND)
    expect(await fate(id)).toBe('committed')
  })

  test('a dead server is offline, and is asked a few times a minute however much waits', async () => {
    const { server, outbox, writes, send, elapse } = memoryRig()
    server.front = cut
    for (let n = 0; n < 50; n++) await send('POST', `/lists/${n}`, {})
    await elapse(HOUR)
    expect([outbox.status.link, writes()]).toEqual(['offline', []])
    expect(server.requests.length).toBeLessThan(7 * 60)
  })

  test('a dead origin holds no write to a live one', async () => {
    const { server, outbox, send, elapse, fate } = memoryRig()
    server.front = ({ origin }) => (origin === 'http://files.test' ? cut() : undefined)
    await send('PUT', 'http://files.test/photo', {})
    await elapse(MINUTE)
    const id = await send('POST', '/orders', {})
    await elapse(MINUTE)
    expect([await fate(id), outbox.status.link]).toEqual(['committed', 'online'])
  })
})

test('a restart behind a gateway is no problem to show, and an outage is', async () => {
  const { outbox, server, send, elapse } = memoryRig()
  server.front = () => answer(502)
  await send('POST', '/notes', {})
  await elapse(10 * SECOND)
  expect(outbox.status).toMatchObject({ link: 'offline', problem: undefined })
  await elapse(60 * SECOND)
  expect(outbox.status.problem).toContain('got 502')
})

test('a read does not fail with a probe that had left before it began', async () => {
  const rig = memoryRig({ user: 'ann', endpoint: '/holdpost', headers: () => ({ authorization: 'ann' }) })
  const { server, outbox, seed, send, elapse } = rig
  seed('/notes/1', { text: 'a' })
  server.front = hang
  await send('PUT', '/other', {})
  await elapse(5000)
  server.front = () => undefined
  const reading = readEntity(outbox, { entityId: 'note/1', url: '/notes/1' })
  await elapse(20_000)
  expect(await reading).toMatchObject({ source: 'server', value: { text: 'a' } })
})
