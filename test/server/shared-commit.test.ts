import { setTimeout as pause, setImmediate } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import { describe, expect, onTestFinished, test } from 'vitest'
import { startApp } from './app.js'
import { entry, gate, key, post, summary } from './caller.js'
import { openSqlite } from './databases.js'
import { addEffect } from './notes.js'

async function startWatched(before?: Parameters<typeof startApp>[2]) {
  const database = await openSqlite()
  const outside = new Sqlite(database.path, { readonly: true })
  onTestFinished(() => void outside.close())
  const committed = () => outside.prepare('SELECT count(*) FROM effects').pluck().get()
  const heardAt: unknown[] = []
  const app = startApp(database, { onEvent: () => heardAt.push(committed()) }, before)
  return { ...app, committed, heardAt }
}

describe('the commit of a batch on SQLite', () => {
  test('is one commit, which comes before the answer and the events', async () => {
    const app = await startWatched()
    app.route('peek', () => ({ json: app.committed() }))
    const results = await app.batch([post(0, 'peek'), post(0, 'peek'), post(1, 'peek')])
    expect(results.map((result) => result?.body)).toEqual(['0', '0', '0'])
    expect(app.committed()).toBe(3)
    expect(app.heardAt).toEqual([3, 3, 3])
  })

  test('lets middleware use the store between two operations', async () => {
    const app = await startWatched((router) =>
      router.use('/api/notes/*', async (_, next) => {
        await app.store.transaction((tx) => addEffect(app, tx, 'session'))
        await next()
      }),
    )
    await app.batch([entry(0, '1', 'a'), entry(0, '1', 'b', { headers: { 'if-match': '"9"' } })])
    expect(await app.effects()).toEqual(['session', 'a', 'session'])
  })

  test('is made before a replay of its operation leaves, and when the batch stalls', async () => {
    const gates = { first: [gate(), gate()], second: [gate(), gate()] } as const
    const app = await startWatched((router) => {
      for (const [name, [reached, passing]] of Object.entries(gates)) {
        router.use(`/api/notes/${name}`, (_, next) => {
          reached.open()
          return passing.opened.then(next)
        })
      }
    })
    const batch = app.batch([
      entry(0, '1', 'a', { headers: key('k') }),
      entry(0, 'first', 'b'),
      entry(0, 'second', 'c'),
    ])
    await gates.first[0].opened
    expect(summary(await app.put('1', 'a', key('k')))).toBe('200 replayed')
    expect(app.committed()).toBe(1)
    gates.first[1].open()
    await expect.poll(app.committed).toBe(2)
    gates.second[1].open()
    await batch
  })
})

describe("a neighbour's failure on SQLite", () => {
  const LINKS = 'CREATE TABLE links (note text REFERENCES notes (id)'
  const LINK = "INSERT INTO links VALUES ('nowhere')"
  const together = {
    'in a batch': (app, names) => app.batch(names.map((name, lane) => post(lane, name))),
    'in requests that arrive together': (app, names) =>
      Promise.all(names.map((name) => app.send('POST', `/api/${name}`))),
  }

  describe.each(Object.entries(together))('%s', (_, send) => {
    test.each([
      ['a deferred foreign key', `${LINKS} DEFERRABLE INITIALLY DEFERRED)`, [LINK]],
      ['a foreign key that the handler defers', `${LINKS})`, ['PRAGMA defer_foreign_keys = ON', LINK]],
      ['ON CONFLICT ROLLBACK', 'CREATE TABLE links (note UNIQUE ON CONFLICT ROLLBACK)', [LINK, LINK]],
      ['INSERT OR ROLLBACK', `${LINKS})`, ['INSERT OR ROLLBACK INTO effects (text) VALUES (NULL)']],
      ['UPDATE OR ROLLBACK', `${LINKS})`, ['update or\nrollback effects set text = NULL']],
    ])('runs no handler twice: %s', async (_, schema, statements) => {
      const app = startApp(await openSqlite())
      const runs: string[] = []
      app.route('good', () => ({ json: runs.push('good') }))
      app.route('bad', ({ tx }) => {
        runs.push('bad')
        for (const sql of statements) tx.prepare(sql).run()
        return {}
      })
      await app.store.transaction((tx) => tx.exec(schema))
      const results = await send(app, ['good', 'bad', 'good'])
      expect(results.map(summary)).toEqual(['200 stored', '422 constraint-violated stored', '200 stored'])
      expect([runs, await app.effects()]).toEqual([
        ['good', 'bad', 'good'],
        ['good', 'good'],
      ])
      expect(app.events).toHaveLength(3)
    })
  })

  test('a handler that ignores a failed OR ROLLBACK keeps none of its writes', async () => {
    const app = await startWatched()
    app.route('drop', async ({ tx }) => ({
      json: await app
        .query(tx, 'INSERT OR ROLLBACK INTO effects (text) VALUES (NULL)')
        .catch(() => 'ignored'),
    }))
    const results = await app.batch([entry(0, '1', 'a'), post(0, 'drop')])
    expect(results.map(summary)).toEqual(['200 stored', '500 failed'])
    expect(await app.effects()).toEqual(['a'])
  })

  test('OR ROLLBACK inside a text stays as it is', async () => {
    const app = await startWatched()
    await app.store.transaction((tx) =>
      tx.exec("INSERT OR ROLLBACK INTO effects (text) VALUES ('insert or rollback')"),
    )
    expect(await app.effects()).toEqual(['insert or rollback'])
  })
})

test('when a shared commit is lost, onEvent hears of each handler, and the resent lane keeps its order', async () => {
  // The store does not look into an attached database, so it cannot see this coming.
  const hazard = "ATTACH ':memory:' AS other; CREATE TABLE other.links (note NOT NULL ON CONFLICT ROLLBACK)"
  const app = startApp(await openSqlite(hazard))
  app.route('drop', ({ tx }) => ({ json: tx.prepare('INSERT INTO links VALUES (NULL)').run() }))
  // A slow operation commits at once, and so could overtake the lost one.
  app.route('slow', () => pause(300).then(() => ({})))
  const operations = [entry(0, '1', 'a'), post(1, 'drop'), post(0, 'slow'), entry(0, '1', 'b')]
  expect(summary(await app.envelope({ operations }))).toBe('500 failed')
  expect(app.events.map(({ type, route }) => `${type} ${route}`)).toEqual([
    'failed PUT /api/notes/:id',
    'refused POST /api/drop',
    'failed endpoint',
  ])
  expect(await app.effects()).toEqual([])
  const again = await app.batch(operations.with(1, post(1, 'drop')))
  expect(again.map((result) => result?.status)).toEqual([200, 422, 200, 200])
  expect(await app.effects()).toEqual(['a', 'slow', 'b'])
})

describe('requests that reach SQLite together', () => {
  const sendAll = (app, names: string[]) => names.map((name) => app.send('POST', `/api/${name}`))
  const summaries = async (sent) => (await Promise.all(sent)).map(summary)

  test('share one commit, which comes before their answers and events', async () => {
    const app = await startWatched()
    app.route('peek', () => ({ json: app.committed() }))
    const answers = await Promise.all(sendAll(app, ['peek', 'peek', 'peek']))
    expect(answers.map(({ body }) => body)).toEqual(['0', '0', '0'])
    expect(app.heardAt).toEqual([3, 3, 3])
  })

  test('commit apart on a route that takes no batches, where another connection is up to date', async () => {
    const app = await startWatched()
    app.route('shared', () => ({ json: app.committed() }))
    app.route('alone', () => ({ json: app.committed() }), {})
    const answers = await Promise.all(sendAll(app, ['shared', 'alone', 'alone', 'shared']))
    expect(answers.map(({ body }) => body)).toEqual(['0', '1', '2', '3'])
  })

  test('get no longer for a commit that is not shared', async () => {
    const database = await openSqlite()
    const committing = gate()
    const begin = async (claim) => {
      const transaction = await database.store.begin(claim)
      const commit = () => new Promise(() => committing.open())
      return { ...transaction, commit }
    }
    const app = startApp(database, { store: { ...database.store, begin } })
    app.route('alone', () => ({}), {})
    const sent = app.send('POST', '/api/alone')
    await committing.opened
    app.clock.advance(20_000)
    expect((await sent).body).toContain('The commit took over 10000 ms')
  })

  test('keep their writes when a neighbour throws or refuses', async () => {
    const app = await startWatched()
    app.route('good', () => ({}))
    app.route('refuse', () => ({ status: 422 }))
    app.route('throw', () => Promise.reject(new Error('Broken')))
    expect(await summaries(sendAll(app, ['good', 'throw', 'refuse', 'good']))).toEqual([
      '200 stored',
      '500 failed',
      '422 stored',
      '200 stored',
    ])
    expect(await app.effects()).toEqual(['good', 'good'])
  })

  test('wait for one hung neighbour at most, and do not time out with it', async () => {
    const app = await startWatched()
    const entered = [gate(), gate()]
    const released = gate()
    onTestFinished(released.open)
    let calls = 0
    app.route('good', () => ({}))
    app.route('hang', () => {
      entered[calls++].open()
      return released.opened.then(() => ({}))
    })
    const [good, ...hung] = sendAll(app, ['good', 'hang', 'hang'])
    await entered[0].opened
    await setImmediate()
    app.clock.advance(10_000)
    await entered[1].opened
    expect(app.committed()).toBe(1)
    expect(summary(await good)).toBe('200 stored')
    released.open()
    expect(await summaries(hung)).toEqual(['503 timeout', '200 stored'])
  })
})
