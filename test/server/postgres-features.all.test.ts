import { sql as drizzleSql } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/node-postgres'
import { createPostgresStore } from 'holdpost/server/postgres'
import { describe, expect, onTestFinished, test } from 'vitest'
import { startPgBouncer } from '../support/pgbouncer.js'
import { startApp } from './app.js'
import { entry, gate, key, post, summary } from './caller.js'
import { postgresForFile, withEffects } from './databases.js'
import { addEffect, postgresQuery } from './notes.js'

const postgres = postgresForFile()
let roles = 0

describe.each(['directly', 'through PgBouncer'])('PostgreSQL, reached %s', (way) => {
  /** `another` is a second server process: it shares nothing with the first but the database. */
  async function start(options = {}) {
    let { url } = await postgres.open()
    if (way !== 'directly') {
      const bouncer = await startPgBouncer(url)
      onTestFinished(bouncer.stop)
      url = bouncer.url
    }
    function another() {
      const pool = postgres.poolOn(url)
      const database = withEffects({ store: createPostgresStore({ pool }), query: postgresQuery })
      return { ...startApp(database, options), pool }
    }
    return { ...another(), another, url }
  }

  const untilOneWaits = ({ pool }) =>
    expect.poll(async () => (await pool.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount).toBe(1)

  test('writes, replays, batches and cancels work from many connections', async () => {
    const app = await start()
    const texts = Array.from({ length: 60 }, (_, n) => `t${n}`)
    const putAll = async (server) =>
      (await Promise.all(texts.map((it) => server.put(it, it, key(it))))).map(summary)
    expect(await putAll(app)).toEqual(texts.map(() => '200 stored'))
    const other = app.another()
    expect(await putAll(other)).toEqual(texts.map(() => '200 replayed'))
    const results = await other.batch(texts.map((text, n) => entry(n % 6, text, `${text}!`)))
    expect(results.map(summary)).toEqual(texts.map(() => '200 stored'))
    expect(summary(await other.cancel('t1'))).toBe('200 replayed')
    expect(await app.effects()).toHaveLength(120)
  })

  test.each([undefined, 'repeatable read', 'serializable'])(
    'of two creates at once with an upsert, at the level %s, one gets 412',
    async (isolation) => {
      const first = await start()
      const second = first.another()
      const [entered, finishing] = [gate(), gate()]
      for (const app of [first, second]) {
        const create = async ({ tx, user, params, checkRevision }) => {
          checkRevision((await app.query(tx, 'SELECT revision FROM notes WHERE id = ?', params.id))[0])
          entered.open()
          await finishing.opened
          const upsert =
            'INSERT INTO notes VALUES (?, 1, ?) ON CONFLICT (id) DO UPDATE SET text = excluded.text'
          return { json: await app.query(tx, upsert, params.id, user) }
        }
        app.wrap('PUT /api/upserts/:id', create, { isolation })
      }
      const send = (app, id, user) =>
        app.send('PUT', `/api/upserts/${id}`, '{}', {
          ...key('k'),
          'if-none-match': '*',
          authorization: `Bearer ${user}`,
        })
      const anns = send(first, 'a', 'ann')
      await entered.opened
      let bobs = send(second, '%61', 'bob')
      await untilOneWaits(first)
      finishing.open()
      expect(summary(await anns)).toBe('200 stored')
      if (isolation) {
        // Its snapshot is from before it waited.
        expect([summary(await bobs), (await bobs).headers['retry-after']]).toEqual(['503 busy', '1'])
        bobs = send(second, '%61', 'bob')
      }
      expect(summary(await bobs)).toBe('412 conflict stored')
      expect((await first.pool.query('SELECT text FROM notes')).rows).toEqual([{ text: 'ann' }])
    },
  )

  test('row-level security holds under SET LOCAL ROLE', async () => {
    const app = await start()
    const role = `member_${++roles}`
    await app.pool.query(`CREATE ROLE ${role};
      CREATE TABLE posts (owner text); GRANT ALL ON posts TO ${role};
      ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON posts USING (owner = current_setting('app.user'))`)
    const write = async ({ tx, user, params }) => {
      await tx.query(`SET LOCAL ROLE ${role}`)
      await tx.query("SELECT set_config('app.user', $1, true)", [user])
      if (params.owner === 'nobody') await addEffect(app, tx, 'not granted')
      await tx.query('INSERT INTO posts VALUES ($1)', [params.owner])
      return { json: (await tx.query('SELECT * FROM posts')).rows }
    }
    app.wrap('POST /api/posts/:owner', write, { batch: true })
    await app.send('POST', '/api/posts/bob', '{}', { authorization: 'Bearer bob' })
    const results = await app.batch([post(0, 'posts/ann'), post(0, 'posts/bob'), post(1, 'posts/nobody')])
    expect(results.map(summary)).toEqual(['200 stored', '403 forbidden stored', '500 failed'])
    expect(JSON.parse(results[0].body)).toEqual([{ owner: 'ann' }])
  })

  test.each(['SET LOCAL', 'SET'])(
    'each tenant has a schema by %s search_path, deferred triggers too',
    async (set) => {
      const app = await start()
      for (const tenant of ['ann', 'bob']) {
        await app.pool.query(`CREATE SCHEMA ${tenant}; CREATE TABLE ${tenant}.items (n int); CREATE TABLE ${tenant}.audit (n int);
        CREATE FUNCTION ${tenant}.note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO audit VALUES (1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER note AFTER INSERT ON ${tenant}.items INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION ${tenant}.note()`)
      }
      app.route('items', async ({ tx, user }) => {
        await tx.query(`${set} search_path = ${tx.escapeIdentifier(user)}`)
        await tx.query('INSERT INTO items VALUES (1)')
        return {}
      })
      const send = async (user, value) =>
        summary(
          await app.send('POST', '/api/items', '{}', { authorization: `Bearer ${user}`, ...key(value) }),
        )
      const seen = [
        await send('ann', 'a'),
        await send('bob', 'a'),
        await send('ann', 'b'),
        await send('ann', 'b'),
      ]
      expect(seen).toEqual(['200 stored', '200 stored', '200 stored', '200 replayed'])
      const count = async (table) => (await app.pool.query(`SELECT FROM ${table}`)).rowCount
      expect([await count('ann.audit'), await count('bob.audit'), await count('effects')]).toEqual([2, 1, 3])
    },
  )

  test("a route has the isolation level that it names, and an ORM's transaction cannot raise it", async () => {
    const app = await start()
    const ask =
      (config) =>
      async ({ tx }) => {
        const read = drizzleSql`SELECT current_setting('transaction_isolation') AS level, current_setting('transaction_read_only') AS only`
        return { json: (await drizzle(tx).transaction((nested) => nested.execute(read), config)).rows[0] }
      }
    app.route('strict', ask({ isolationLevel: 'serializable', accessMode: 'read only' }), {
      isolation: 'serializable',
    })
    app.route('lax', ask({ isolationLevel: 'repeatable read' }))
    expect(JSON.parse((await app.send('POST', '/api/strict')).body)).toEqual({
      level: 'serializable',
      only: 'on',
    })
    expect(summary(await app.send('POST', '/api/lax'))).toBe('500 failed')
    expect(String(app.events[1].error.cause)).toContain("isolation: 'repeatable read'")
  })

  test.each(['this', 'another'])(
    'a save with a condition waits for one without, in %s process',
    async (where) => {
      const first = await start()
      const second = where === 'this' ? first : first.another()
      await first.pool.query("INSERT INTO notes VALUES ('1', 1, 'old', 0)")
      const [entered, finishing] = [gate(), gate()]
      const save = async ({ tx, checkRevision }, request) => {
        const [old] = await first.query(tx, 'SELECT revision FROM notes')
        checkRevision(old)
        await first.query(
          tx,
          'UPDATE notes SET revision = ?, text = ?',
          old.revision + 1,
          await request.json(),
        )
        entered.open()
        await finishing.opened
        return {}
      }
      for (const app of new Set([first, second])) app.wrap('PUT /api/saves/1', save)
      const plain = first.send('PUT', '/api/saves/1', '"plain"')
      await entered.opened
      const stale = second.send('PUT', '/api/saves/1', '"stale"', { 'if-match': '"1"' })
      await expect
        .poll(async () => (await first.pool.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount)
        .toBe(1)
      finishing.open()
      expect([await plain, await stale].map(summary)).toEqual(['200 stored', '412 conflict stored'])
    },
  )

  test('a serialization failure is never stored, whatever answerError says', async () => {
    const app = await start({ answerError: () => ({ status: 400 }) })
    const bothRead = gate()
    let readers = 0
    const countThenWrite = async ({ tx }) => {
      const count = (await app.query(tx, 'SELECT * FROM effects')).length
      if (++readers === 2) bothRead.open()
      await bothRead.opened
      return { json: await addEffect(app, tx, `saw ${count}`) }
    }
    app.wrap('POST /api/count', countThenWrite, { isolation: 'serializable' })
    const send = async (value) => summary(await app.send('POST', '/api/count', '{}', key(value)))
    expect((await Promise.all([send('a'), send('b')])).sort()).toEqual(['200 stored', '503 busy'])
    expect([await send('a'), await send('b')].sort()).toEqual(['200 replayed', '200 stored'])
    expect(await app.effects()).toEqual(['saw 0', 'saw 1'])
  })

  test('handlers that also read through the pool of 10 all commit, under four batches and single writes', async () => {
    const app = await start()
    app.route('reading', async () => ({ json: (await app.pool.query('SELECT 1')).rows }))
    const batch = () => app.batch(Array.from({ length: 50 }, (_, lane) => post(lane, 'reading')))
    const singles = Array.from({ length: 20 }, () => app.send('POST', '/api/reading'))
    const results = (await Promise.all([batch(), batch(), batch(), batch(), ...singles])).flat()
    expect(results.map(summary)).toEqual(Array(220).fill('200 stored'))
  })

  test("the backlogs of one user's devices leave connections free, and another user's batch gets the next", async () => {
    const app = await start()
    const running = []
    const finished = gate()
    app.route('slow', () =>
      Promise.race([finished.opened, new Promise((resolve) => running.push(resolve))]).then(() => ({})),
    )
    const slow = (device, lane) =>
      entry(lane, '', '', {
        method: 'POST',
        url: '/api/slow',
        headers: { 'holdpost-send': `${device}/${lane}` },
      })
    const backlog = [...'abcdef'].map((device) => app.batch([0, 1, 2, 3].map((lane) => slow(device, lane))))
    await expect.poll(() => running).toHaveLength(5)
    const bob = { authorization: 'Bearer bob' }
    const bobs = app.batch([entry(0, '2', 'batched')], bob)
    expect(summary(await app.put('1', 'alone', bob))).toBe('200 stored')
    expect(running).toHaveLength(5)
    running[0]()
    expect((await bobs).map(summary)).toEqual(['200 stored'])
    finished.open()
    expect((await Promise.all(backlog)).flat().map(summary)).toEqual(Array(24).fill('200 stored'))
  })
})

test('a database that cannot keep receipts is refused at start, with the cause', async () => {
  const { url, pool, store } = await postgres.open()
  await store.ready()
  await pool.query('CREATE ROLE reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader')
  const ready = (setting) =>
    createPostgresStore({
      pool: postgres.poolOn(`${url}?options=${encodeURIComponent(`-c ${setting}`)}`),
    }).ready()
  await expect(ready('role=reader')).rejects.toThrow('Grant it SELECT, INSERT')
  await expect(ready('default_transaction_read_only=on')).rejects.toThrow('read-only')
})
