import { setTimeout as pause } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { openStore } from '../../src/gateway/stores/open.js'
import { postgresForFile } from '../server/databases.js'
import { startPgBouncer } from '../support/pgbouncer.js'
import { until } from '../support/until.js'
import { installProgram } from './program.js'
import { gatewayFor, gist, type Heard, heldAnswer, json, rig, startApp } from './rig.js'
import { storeContract } from './store-contract.js'

const postgres = postgresForFile()
// The full run, which takes minutes, is HOLDPOST_GATEWAY_WRITES=10000.
const WRITES = Number(process.env.HOLDPOST_GATEWAY_WRITES ?? 1000)

async function open(url: string) {
  const store = await openStore(url)
  onTestFinished(store.close)
  return store
}

describe('on PostgreSQL', () => {
  storeContract(async () => {
    const url = await postgres.createDatabase()
    return () => open(url)
  })
})

describe('through PgBouncer', () => {
  storeContract(async () => {
    const bouncer = await startPgBouncer(await postgres.createDatabase())
    onTestFinished(bouncer.stop)
    return () => open(bouncer.url)
  })
})

test("a killed gateway's try ends as no-answer, and a live one's does not, even across a crash of the database", async () => {
  const database = await postgres.createDatabase()
  const [app, program] = [await startApp(), await installProgram()]
  const start = () => program.start(app.url, ['--database', database])
  const [live, killed, judge] = await Promise.all([
    start(),
    start(),
    gatewayFor(app.url, { database, limits: { waitMs: 200 } }),
  ])
  const held = heldAnswer()
  app.write = held.script
  const first = live.write({ key: 'live' })
  killed.write({ key: 'killed' }).catch(() => {})
  await until(() => app.writes.length === 2)
  await killed.kill()
  await postgres.restart()
  await expect.poll(async () => gist(await judge.write({ key: 'killed' }))).toBe('500 replayed no-answer')
  expect(gist(await judge.write({ key: 'live' }))).toBe('409 key-running')
  held.release()
  expect([await first, await judge.write({ key: 'live' })].map(gist)).toEqual(['201 first', '201 replayed'])
  expect(app.writes).toHaveLength(2)
  expect(live.output).not.toContain(new URL(database).password)
})

test('a gateway that has missed its own beats takes no other for dead', async () => {
  const url = await postgres.createDatabase()
  const [store, pool] = [await open(url), postgres.poolOn(url)]
  await pool.query(
    "UPDATE holdpost_gateway_processes SET seen_at = now() - interval '1 h', steady_since = now() - interval '2 h'",
  )
  await pool.query(
    "INSERT INTO holdpost_gateway_processes VALUES ('other', now() - interval '1 h', now() - interval '2 h')",
  )
  expect(await store.isAlive('other')).toBe(true)
  await until(async () => !(await store.isAlive('other')))
})

test('trap: tables that are replaced under a running gateway forward nothing again', async () => {
  const database = await postgres.createDatabase()
  const { app, gateway } = await rig({ database })
  await gateway.write()
  await postgres.poolOn(database).query('DROP SCHEMA public CASCADE; CREATE SCHEMA public')
  await open(database)
  expect(gist(await gateway.write())).toBe('503 busy')
  expect((await gateway.send('GET', '/api/holdpost/health')).status).toBe(503)
  expect(app.writes).toHaveLength(1)
})

test('a wrong password stops it, and is not printed', async () => {
  const url = Object.assign(new URL(await postgres.createDatabase()), { password: 'SECRET' })
  const { message } = await openStore(url.href).catch((error) => error)
  expect(message).toMatch(/Check --database. password authentication failed/)
  expect(message).not.toContain('SECRET')
})

test(`two gateways take ${WRITES} writes at least twice each while they are killed, and the app sees none twice`, async ({
  annotate,
}) => {
  const database = await postgres.createDatabase()
  const [app, program] = [await startApp(), await installProgram()]
  const start = () => program.start(app.url, ['--database', database])
  const gateways = await Promise.all([start(), start()])
  const results = new Map<number, Heard[]>()

  /** Sends the writes, alone or as a batch, until each has a result from this gateway or its successors. */
  async function deliver(side: number, numbers: number[]) {
    const headers = { 'x-side': String(side) }
    for (let left = numbers; left.length > 0; ) {
      const writes = left.map((n) => ({
        key: `k${n}`,
        body: `{"n":${n}}`,
        headers: { 'holdpost-send': `phone/${n}` },
      }))
      const sending =
        writes.length > 1
          ? gateways[side].batch(writes, headers)
          : Promise.all([
              gateways[side].write({ ...writes[0], headers: { ...writes[0].headers, ...headers } }),
            ])
      const heard = await sending.catch(() => pause(50, []))
      left = left.filter((n, index) => {
        if (!heard[index]?.headers['holdpost-result']) return true
        results.set(n, [...(results.get(n) ?? []), heard[index]])
        return false
      })
    }
  }
  let next = 0
  async function device(number: number) {
    while (next < WRITES) {
      const numbers = Array.from({ length: Math.min(number % 2 ? 1 : 8, WRITES - next) }, () => next++)
      await Promise.all([deliver(0, numbers), deliver(1, numbers)])
    }
  }
  const restarts: Promise<unknown>[] = []
  // Every 500th write kills the gateway that forwards it. The other writes are at any step by then.
  app.write = (response, seen) => {
    const [{ n }, side] = [JSON.parse(seen.body), Number(seen.headers['x-side'])]
    if (n % 500 !== 250) return json(201, { n })(response, seen)
    restarts.push(gateways[side].kill().then(async () => gateways.splice(side, 1, await start())))
  }
  await Promise.all(Array.from({ length: 40 }, (_, number) => device(number)))
  const kills = (await Promise.all(restarts)).length

  const seen = new Set(app.writes.map(({ body }) => JSON.parse(body).n))
  expect(seen.size).toBe(app.writes.length)
  expect(results.size).toBe(WRITES)
  let unanswered = 0
  for (const [n, [one, other]] of results) {
    expect([other.status, other.body]).toEqual([one.status, one.body])
    if (one.status === 201) expect([one.body, seen.has(n)]).toEqual([`{"n":${n}}`, true])
    else {
      expect(gist(one)).toBe('500 replayed no-answer')
      unanswered++
    }
  }
  expect(unanswered).toBeGreaterThan(0)
  expect(unanswered).toBeLessThanOrEqual(40 * kills)
  await annotate(`${kills} kills, ${seen.size} forwarded, ${unanswered} ended as no-answer`)
}, 900_000)
