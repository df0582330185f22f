import { expect, test } from 'vitest'
import { clientRig } from './client-rig.js'
import { gatewayFor, json, page, redirect } from './rig.js'

test('a backlog whose replies are lost arrives once, in batches, with no review', async () => {
  const { app, gateway, link, backlog, fates } = await clientRig()
  link.losesReplies = 3
  expect(await fates(...(await backlog(40)))).toEqual(Array(40).fill('committed'))
  expect(new Set(app.writes.map(({ body }) => body)).size).toBe(40)
  expect(app.writes).toHaveLength(40)
  expect(gateway.events).toContainEqual(expect.objectContaining({ batched: true, result: 'replayed' }))
})

test.each([
  ['an invalid form or a maintenance page with status 200', page()],
  ['a redirect to the sign-in', redirect(302, '/login/?next=/api/jobs/')],
])('trap: %s is not committed, alone or in a batch', async (_, script) => {
  const { app, gateway, backlog, fates } = await clientRig()
  app.write = script
  expect(await fates(...(await backlog(3)))).not.toContain('committed')
  expect(gateway.events).toContainEqual(expect.objectContaining({ batched: true, result: 'first' }))
})

test('trap: five seconds of 503 on writes do not empty the backlog into review', async () => {
  const { app, backlog, fates, now } = await clientRig()
  const [well, wellAt] = [app.write, now() + 5000]
  app.write = (response, seen) => (now() < wellAt ? json(503) : well)(response, seen)
  const ended = await fates(...(await backlog(60)))
  expect(ended.filter((fate) => fate === 'committed').length).toBeGreaterThanOrEqual(56)
  expect(app.writes).toHaveLength(60)
})

test('trap: a stale CSRF token does not empty the backlog into review', async () => {
  let token = 'stale'
  const { app, backlog, fates, now } = await clientRig({ headers: () => ({ 'x-csrftoken': token }) })
  const [well, renewedAt] = [app.write, now() + 5000]
  app.write = (response, seen) => {
    if (now() >= renewedAt) token = 'fresh'
    return (seen.headers['x-csrftoken'] === 'fresh' ? well : json(403, { detail: 'CSRF Failed.' }))(
      response,
      seen,
    )
  }
  const ended = await fates(...(await backlog(60)))
  expect(ended.filter((fate) => fate === 'committed').length).toBeGreaterThanOrEqual(56)
})

test.each([
  ['PATCH', '/api/jobs/7/', {}],
  ['PUT', '/api/jobs/7/', {}],
  ['DELETE', '/api/jobs/7/', {}],
  ['POST', '/api/jobs/', { confirm: () => true }],
])('trap: a 500 after the commit of a %s needs no review', async (method, url, options) => {
  const { app, send, fates } = await clientRig(options)
  app.next.push(json(500))
  app.read = app.write = method === 'DELETE' ? json(404) : json(200, { done: true })
  expect(await fates(await send(method, url, method === 'DELETE' ? undefined : { done: true }))).toEqual([
    'committed',
  ])
})

test("trap: a waiting outbox.fetch gets the app's 500", async () => {
  const { app, outbox } = await clientRig()
  app.next.push(json(500, { detail: 'Broken' }))
  const response = await outbox.fetch('/api/jobs/', { method: 'POST', body: '{}' })
  expect([response.status, await response.json()]).toEqual([500, { detail: 'Broken' }])
})

test("trap: 500, then 429, then a cancel is not 'cancelled'", async () => {
  const { app, outbox, send, runUntil, now } = await clientRig()
  app.next.push(json(500), json(429, {}, { 'retry-after': '600' }))
  const id = await send('PUT', '/api/jobs/7/', { done: true })
  await runUntil(() => app.writes.length === 2)
  const later = now() + 1000
  await runUntil(() => now() > later)
  expect(await outbox.cancel(id)).toBe('unknown')
})

test('trap: where the store is replaced, or two gateways have a file each, a write in doubt does not run twice', async () => {
  const { app, link, send, fates } = await clientRig()
  const other = await gatewayFor(app.url)
  link.losesReplies = 1
  app.next.push((response, seen) => {
    link.to = other.url
    return app.write(response, seen)
  })
  expect(await fates(await send('POST', '/api/jobs/', 1))).toEqual(['outcome_unknown'])
  expect(await fates(await send('POST', '/api/jobs/', 2, 'another'))).toEqual(['committed'])
  expect(app.writes.map(({ body }) => body)).toEqual(['1', '2'])
})
