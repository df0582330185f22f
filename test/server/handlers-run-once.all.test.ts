import { describe, expect, test } from 'vitest'
import { startApp } from './app.js'
import { gate, post, summary } from './caller.js'
import { postgresForFile } from './databases.js'

const postgres = postgresForFile()
const ORDERS = Array.from({ length: 40 }, (_, n) => n)
const take = (tx, item: string) => tx.query('UPDATE stock SET count = count - 1 WHERE item = $1', [item])
const sleep = (tx, ms: number) => tx.query('SELECT pg_sleep($1)', [ms / 1000])
const blockThread = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

async function startShop(order: (tx, n: number) => Promise<unknown>, routeOptions = {}) {
  const database = await postgres.open()
  await database.pool.query(
    "CREATE TABLE stock (item text, count int); INSERT INTO stock VALUES ('nut', 100), ('bolt', 100)",
  )
  const app = startApp(database)
  const runs: number[] = []
  const handle = async ({ tx, params }) => {
    if (params.n === 'earlier') return {}
    runs.push(Number(params.n))
    await order(tx, Number(params.n))
    return {}
  }
  app.wrap('POST /api/orders/:n', handle, { batch: true, ...routeOptions })
  // The shop has been open for a while, with a warm pool and a route that has been quick so far.
  await app.batch(ORDERS.map((n) => post(n, 'orders/earlier')))
  app.events.length = 0
  const nuts = async () =>
    (await database.pool.query("SELECT count FROM stock WHERE item = 'nut'")).rows[0].count
  return { ...app, runs, nuts }
}

describe('in a batch of 40 orders on PostgreSQL, each handler runs once', () => {
  const takeNut = (tx) => take(tx, 'nut').then(() => sleep(tx, 15))

  test.each([
    ['when each updates one stock row in 15 ms', takeNut],
    ['when one computes for 800 ms', (tx, n) => take(tx, 'nut').then(() => n === 25 && blockThread(800))],
    ['when one waits for 800 ms', (tx, n) => take(tx, 'nut').then(() => n === 25 && sleep(tx, 800))],
    ['on a serializable route', takeNut, { isolation: 'serializable' }],
    [
      'when they lock two rows in opposite orders',
      async (tx, n) => {
        await take(tx, n % 2 ? 'nut' : 'bolt')
        await sleep(tx, n < 4 ? 100 : 0)
        await take(tx, n % 2 ? 'bolt' : 'nut')
      },
    ],
  ])('%s', async (_, order, routeOptions = {}) => {
    const app = await startShop(order, routeOptions)
    const results = await app.batch(ORDERS.map((n) => post(n, `orders/${n}`)))
    expect(app.runs.toSorted((a, b) => a - b)).toEqual(ORDERS)
    expect(results.map(summary)).toEqual(ORDERS.map(() => '200 stored'))
    expect(app.events.map(({ type }) => type)).toEqual(ORDERS.map(() => 'ran'))
    expect(await app.nuts()).toBe(60)
  })

  test('when the database refuses one', async () => {
    const app = await startShop((tx, n) => (n === 25 ? tx.query('SELECT 1 / 0') : take(tx, 'nut')))
    const results = await app.batch(ORDERS.map((n) => post(n, `orders/${n}`)))
    expect(app.runs.toSorted((a, b) => a - b)).toEqual(ORDERS)
    expect(results.map(summary)).toEqual(
      ORDERS.map((n) => (n === 25 ? '422 invalid-value stored' : '200 stored')),
    )
  })
})

test("a deadlock between two users' batches reaches onEvent with its cause, and is left to the client", async () => {
  const holding = [gate(), gate()]
  const app = await startShop(async (tx, n) => {
    await take(tx, n ? 'nut' : 'bolt')
    holding[n].open()
    await holding[1 - n].opened
    await take(tx, n ? 'bolt' : 'nut')
  })
  const results = await Promise.all([
    app.batch([post(0, 'orders/0')]),
    app.batch([post(0, 'orders/1')], { authorization: 'Bearer bob' }),
  ])
  expect(results.flat().map(summary).sort()).toEqual(['200 stored', '503 busy'])
  expect(app.runs).toHaveLength(2)
  expect(app.events.filter(({ type }) => type === 'failed')).toMatchObject([{ error: { code: '40P01' } }])
})
