import { describe, expect, test } from 'vitest'
import { layOut } from './adapter-app.js'
import { adapters } from './adapters.js'
import { startApp } from './app.js'
import { key, post, summary } from './caller.js'
import { openSqlite } from './databases.js'

const LAPSED = '/api/orders/8'

/** Adds middleware that answers with the status that `refusalOf` gives for a path, if any. */
function guard(name: string, app, refusalOf: (path: string) => number | undefined) {
  if (name === 'Hono')
    app.use(async (c, next) => (refusalOf(c.req.path) ? c.body(null, refusalOf(c.req.path)) : next()))
  else if (name === 'Fastify')
    app.addHook('onRequest', async ({ url }, reply) => refusalOf(url) && reply.code(refusalOf(url)).send())
  else app.use(({ url }, response, next) => (refusalOf(url) ? response.sendStatus(refusalOf(url)) : next()))
}

describe.each(Object.keys(adapters))('a session that lapses inside a batch on %s', (name) => {
  test.each([
    ['middleware', 401],
    ['middleware', 419],
    ['user', 401],
    ['handler', 401],
    ['handler', 419],
  ])('stops it when the %s gives %i, and the same keys run after a sign-in', async (source, status) => {
    let isSignedIn = false
    const refuses = (asked: string, url: string) => asked === source && !isSignedIn && url.endsWith(LAPSED)
    const app = await layOut(name, {
      user: ({ originalUrl, url }) => (refuses('user', originalUrl ?? url) ? undefined : 'ann'),
    })
    guard(name, app.app, (path) => (refuses('middleware', path) ? status : undefined))
    const ran: number[] = []
    app.route('POST', '/api/orders/:id', ({ params }) => {
      ran.push(Number(params.id))
      return refuses('handler', `/api/orders/${params.id}`) ? { status } : {}
    })
    const caller = await app.start()
    const orders = Array.from({ length: 40 }, (_, n) => post(n, `orders/${n}`))

    const results = await caller.batch(orders)
    expect(results[8]?.status).toBe(status)
    expect(results[8]?.headers).not.toHaveProperty('holdpost-receipt')
    // Four lanes run side by side, so the next three may have begun before the refusal.
    expect(results.slice(12)).toEqual(Array(28).fill(null))
    if (source === 'handler') expect(ran.at(-1)).toBe(8)
    const done = results.flatMap((result, n) => (result?.status === 200 ? n : []))
    expect(ran.filter((n) => n !== 8).sort()).toEqual(done.toSorted())

    isSignedIn = true
    expect((await caller.batch(orders)).map(summary)).toEqual(
      orders.map((_, n) => (done.includes(n) ? '200 replayed' : '200 stored')),
    )
    expect(await app.effects()).toHaveLength(40)
  })
})

test.each([401, 419])("a handler's %i to a single request is not the key's answer", async (status) => {
  const app = startApp(await openSqlite())
  const statuses = [status, 200]
  app.route('orders', () => ({ status: statuses.shift() }))
  const send = async () => summary(await app.send('POST', '/api/orders', '{}', key('k')))
  expect([await send(), await send()]).toEqual([`${status}`, '200 stored'])
  expect(await app.effects()).toEqual(['orders'])
})

test('a 419 that an earlier release stored says nothing of the session, and stops no batch', async () => {
  const app = startApp(await openSqlite())
  app.route('orders', () => ({}))
  const orders = Array.from({ length: 10 }, (_, n) => post(n, 'orders'))
  await app.batch(orders.slice(0, 1))
  await app.store.transaction((tx) => app.query(tx, 'UPDATE holdpost_receipts SET status = 419'))
  expect((await app.batch(orders)).map(summary)).toEqual(['419 replayed', ...Array(9).fill('200 stored')])
})
