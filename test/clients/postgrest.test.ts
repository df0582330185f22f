import { exportQueue } from 'holdpost'
import { postgrestFetch } from 'holdpost/postgrest'
import { describe, expect, test } from 'vitest'
import { mapUrl } from '../../src/core/ids.js'
import { until } from '../support/until.js'
import { postgrestClient } from './apps.js'
import { postgrestServer } from './postgrest-server.js'
import { clientRig, fates } from './rig.js'

async function setUp(options = {}, outboxOptions = {}) {
  const rig = await clientRig(postgrestServer, outboxOptions)
  const db = postgrestClient(rig.outbox, rig.origin, options)
  rig.tables.notes.push({ id: 7, title: 'Old', done: false })
  /** Awaits a call whose first reply is lost. */
  async function despiteLostReply(call: PromiseLike<unknown>) {
    rig.loseNextReply()
    const results = []
    call.then((result) => results.push(result))
    return until(() => rig.outbox.flush().then(() => results[0]))
  }
  return { ...rig, db, notes: () => db.from('notes'), despiteLostReply }
}

describe('local ids', () => {
  test('are mapped in eq, in and or', async () => {
    const { notes, outbox, afterReload, sent, tables } = await setUp()
    const [a, b] = [outbox.newId(), outbox.newId()]
    const later = await afterReload(5, () =>
      Promise.all([
        notes().insert({ id: a, title: 'A' }),
        notes().insert([{ id: b, title: 'B' }]),
        notes().update({ done: true }).in('id', [a, 7, b]),
        notes().update({ title: 'C' }).or(`id.eq.${a},id.eq.${b}`),
        notes().delete().eq('id', a),
      ]),
    )
    expect(await fates(later)).toEqual(Array(5).fill('committed'))
    expect(sent.slice(2).map(({ url }) => url.split('?')[1])).toEqual([
      'id=in.(41,7,42)',
      'or=(id.eq.41,id.eq.42)',
      'id=eq.41',
    ])
    expect(tables.notes.slice(1)).toEqual([{ id: 42, title: 'C', done: true }])
  })

  const ID = 'local-00000000-0000-4000-8000-000000000000'
  test.each([
    [`eq.${ID}`, 'eq.a,"b)&c'],
    [`not.in.(1,${ID})`, 'not.in.(1,"a,\\"b)&c")'],
    [`cs.{"${ID}"}`, 'cs.{"a,\\"b)&c"}'],
    [`eq.see,${ID},then`, `eq.see,${ID},then`],
    [`v2.${ID}`, `v2.${ID}`],
  ])('in %s, a server’s id stays one value, and text stays text', (filter, mapped) => {
    const url = mapUrl(`http://localhost/t?${new URLSearchParams({ x: filter })}&y=a+b`, () => 'a,"b)&c')
    expect(Object.fromEntries(new URL(url).searchParams)).toEqual({ x: mapped, y: 'a b' })
  })

  test.each([
    ['no select', (insert) => insert, null],
    ['a select without the id', (insert) => insert.select('title'), [{ title: 'A', id: 41 }]],
    ['single', (insert) => insert.select().single(), { title: 'A', id: 41 }],
  ])('get the server’s id from an insert with %s', async (_, finish, data) => {
    const { notes, outbox } = await setUp()
    const id = outbox.newId()
    expect(await finish(notes().insert({ id, title: 'A' }))).toMatchObject({ data, error: null, status: 201 })
    expect(await outbox.serverId(id)).toBe(41)
  })

  test('are created in a primary key of another name', async () => {
    const { db, outbox, tables } = await setUp({ primaryKeys: { labels: 'label_id' } })
    const id = outbox.newId()
    await db.from('labels').insert({ label_id: id, text: 'A' })
    expect([await outbox.serverId(id), tables.labels]).toEqual([41, [{ label_id: 41, text: 'A' }]])
  })

  test('are created by the first upsert, and edited by the next', async () => {
    const { notes, outbox, afterReload, tables } = await setUp()
    const id = outbox.newId()
    await afterReload(2, () => Promise.all(['A', 'B'].map((title) => notes().upsert({ id, title }))))
    expect(tables.notes.slice(1)).toEqual([{ id: 41, title: 'B' }])
  })

  test('make one row when an insert is repeated, and can be tried again after a refusal', async () => {
    const { notes, outbox, tables } = await setUp()
    const id = outbox.newId()
    const codes = []
    for (const row of [{ owner_id: 'x' }, {}, {}])
      codes.push((await notes().insert({ id, ...row })).error?.code)
    expect([codes, tables.notes.length]).toEqual([['22P02', undefined, '23505'], 2])
  })

  test('in two new rows of one insert are refused', async () => {
    const { notes, outbox, sent } = await setUp()
    const { error } = await notes().insert([{ id: outbox.newId() }, { id: outbox.newId() }])
    expect([error.message, await fates(outbox), sent]).toEqual([
      expect.stringContaining('one by one'),
      [],
      [],
    ])
  })
})

describe('a write that matches no row', () => {
  test.each([
    ['an update', (notes) => notes.update({ title: 'A' }).eq('id', 8), 'No row matched'],
    ['an update with select', (notes) => notes.update({ title: 'A' }).eq('id', 8).select(), 'No row matched'],
    [
      'an update with single',
      (notes) => notes.update({ title: 'A' }).eq('id', 8).select().single(),
      'single JSON',
    ],
  ])('%s is no commit', async (_, call, words) => {
    const { notes, afterReload } = await setUp()
    const [{ review }] = await (await afterReload(1, () => call(notes()))).list()
    expect(review).toMatchObject({ reason: 'rejected', explanation: expect.stringContaining(words) })
  })

  test('gives a caller who waits what it would get without Holdpost', async () => {
    const { notes, outbox } = await setUp()
    const update = () => notes().update({ title: 'A' }).eq('id', 8)
    expect(await update()).toMatchObject({ data: null, error: null, count: null, status: 204 })
    expect(await update().select().single()).toMatchObject({ error: { code: 'PGRST116' }, status: 406 })
    expect(await fates(outbox)).toEqual(['rejected', 'rejected'])
  })

  test('a delete needs no review, unless it is the table that is missing', async () => {
    const { db, notes, afterReload } = await setUp()
    const later = await afterReload(3, () =>
      Promise.all([
        notes().delete().eq('id', 8),
        notes().delete().eq('id', 8).select().single(),
        db.from('renamed').delete().eq('id', 7),
      ]),
    )
    expect(await fates(later)).toEqual(['superseded', 'superseded', 'review: rejected, refused'])
  })

  test.each([
    [7, 'committed'],
    [8, 'review: outcome_unknown, no_reply'],
  ])('is read back where a proxy hides the count: row %i is %s', async (id, fate) => {
    const { notes, afterReload, alterNextReply } = await setUp()
    alterNextReply(() => new Response(null, { status: 204 }))
    const later = await afterReload(1, () => notes().update({ title: 'A' }).eq('id', id))
    await later.flush()
    expect(await fates(later)).toEqual([fate])
  })
})

describe('after a lost reply', () => {
  const row = { id: 7, title: 'A', done: false }
  test.each([
    ['no select', (update) => update, null],
    ['a select of other columns', (update) => update.select('id'), [row]],
    ['single', (update) => update.select().single(), row],
  ])('an update with %s is committed by its one-row read', async (_, finish, data) => {
    const { notes, outbox, sent, despiteLostReply } = await setUp()
    const { error, data: given } = await despiteLostReply(finish(notes().update({ title: 'A' }).eq('id', 7)))
    expect([error, given, await fates(outbox), sent.length]).toEqual([null, data, ['committed'], 1])
  })

  test('an update is read back from its own schema', async () => {
    const { db, tables, afterReload, loseNextReply } = await setUp()
    tables.drafts.push({ id: 7 })
    loseNextReply()
    const later = await afterReload(1, () =>
      db.schema('private').from('drafts').update({ title: 'A' }).eq('id', 7),
    )
    await later.flush()
    expect(await fates(later)).toEqual(['committed'])
  })

  test.each([
    ['a delete', (notes) => notes.delete().eq('id', 7), 'committed', 0],
    ['an upsert with its id', (notes) => notes.upsert({ id: 9, title: 'A' }), 'committed', 2],
    [
      'an upsert on a column',
      (notes) => notes.upsert({ title: 'A' }, { onConflict: 'title' }),
      'committed',
      2,
    ],
    [
      'an upsert with no key',
      (notes) => notes.upsert({ title: 'A' }),
      'review: outcome_unknown, no_reply',
      2,
    ],
  ])('%s takes effect once', async (_, call, fate, rows) => {
    const { notes, tables, afterReload, loseNextReply } = await setUp()
    loseNextReply()
    const later = await afterReload(1, () => call(notes()))
    await later.flush()
    expect([await fates(later), tables.notes.length]).toEqual([[fate], rows])
  })
})

describe('an error’s code', () => {
  const REFUSED = 'review: rejected, refused'
  const UNKNOWN = 'review: outcome_unknown, server_error'

  test.each([
    [500, '21000'],
    [500, '42P17'],
    [401, '42501'],
  ])('%i with %s reaches the caller after one send, and later writes go on', async (status, code) => {
    const { notes, tables, sent, outbox } = await setUp()
    tables.failure = [status, { code, message: 'No' }]
    const results = [await notes().upsert({ id: 7 }), await notes().delete().eq('id', 7)]
    expect(results).toMatchObject(Array(2).fill({ status, error: { code } }))
    tables.failure = undefined
    await notes().insert({ title: 'A' })
    expect([await fates(outbox), sent.length]).toEqual([['rejected', 'rejected', 'committed'], 3])
  })

  test.each([
    [403, '42501', REFUSED],
    [500, 'P0002', REFUSED],
    [500, '57014', REFUSED],
    [500, '53400', REFUSED],
    [300, 'PGRST201', REFUSED],
    [404, 'PT404', REFUSED],
    [503, 'PGRST001', UNKNOWN],
    [503, '08007', UNKNOWN],
    [500, '40003', UNKNOWN],
    [503, '57P01', UNKNOWN],
    [500, 'PGRST111', UNKNOWN],
    [500, 'XX000', UNKNOWN],
    [500, 'ECONN', UNKNOWN],
    [503, 'PGRST002', 'committed'],
    [504, 'PGRST003', 'committed'],
    [500, '40001', 'committed'],
    [500, '40P01', 'committed'],
    [503, '53300', 'committed'],
    [500, '55P03', 'committed'],
    [429, 'PT429', 'committed'],
  ])('an insert that once gets %i with %s is %s', async (status, code, fate) => {
    const { notes, tables, afterReload } = await setUp()
    tables.failure = [status, { code, message: 'No' }]
    const later = await afterReload(1, () => notes().insert({ title: 'A' }))
    tables.failure = undefined
    await later.flush()
    expect([await fates(later), tables.effects.length]).toEqual([[fate], fate === 'committed' ? 1 : 0])
  })

  test.each([
    [401, 'waiting'],
    [403, REFUSED],
  ])('in an app with accounts, %i with 42501 is %s', async (status, fate) => {
    const { notes, tables, afterReload } = await setUp({}, { user: 'ann', currentUser: () => 'ann' })
    tables.failure = [status, { code: '42501', message: 'permission denied' }]
    const later = await afterReload(1, () => notes().insert({}))
    expect([await fates(later), later.status.needsSignIn]).toEqual([[fate], status === 401])
  })

  test('a row’s column named code is no error', async () => {
    const { notes, outbox } = await setUp()
    await notes().insert({ code: '21000' }).select().single()
    expect(await fates(outbox)).toEqual(['committed'])
  })

  test('a delete that gets a proxy’s 404 waits', async () => {
    const { notes, tables, afterReload } = await setUp()
    tables.failure = [404, { message: 'no Route matched with those values' }]
    const later = await afterReload(1, () => notes().delete().eq('id', 7))
    tables.failure = undefined
    await later.flush()
    expect([await fates(later), tables.notes]).toEqual([['committed'], []])
  })
})

test('rpc is stored only for the functions that are listed, and can create an id', async () => {
  const covers = ({ body }) => ({ creates: body.local_id })
  const { db, outbox, tables } = await setUp({ functions: ['add_note'], covers })
  const id = outbox.newId()
  await db.rpc('add_note', { local_id: id, title: 'A' })
  expect((await db.rpc('count_notes')).data).toBe(2)
  expect(await outbox.receipts()).toMatchObject([{ meta: { name: 'rpc add_note' }, createdId: 41 }])
  expect(tables.notes[1]).toEqual({ id: 41, title: 'A' })
})

test('Supabase’s other services pass through', async () => {
  const { outbox, origin, sent } = await setUp()
  const fetch = postgrestFetch(outbox, { url: `${origin}/rest/v1` })
  for (const path of ['auth/v1/logout', 'rest/v10/notes'])
    await fetch(`${origin}/${path}`, { method: 'POST', body: '{}' })
  expect([sent.length, await fates(outbox)]).toEqual([2, []])
})

describe('Supabase’s apikey and Authorization', () => {
  const old = { apikey: 'old-key', authorization: 'Bearer old-token' }

  test('are not stored, and come from the headers option', async () => {
    const headers = () => ({ apikey: 'new-key', authorization: 'Bearer new-token' })
    const { outbox, origin, afterReload, sent } = await setUp({}, { headers })
    const db = postgrestClient(outbox, origin, {}, old)
    const later = await afterReload(2, () =>
      Promise.all([db.from('notes').insert({}), db.from('none').insert({})]),
    )
    expect(Object.fromEntries(sent[0].headers)).toMatchObject(headers())
    const stored = await exportQueue(later)
    expect([stored.includes('content-type'), /-(key|token)"/.test(stored)]).toEqual([true, false])
  })

  test('fail the call by name where nothing would give them again', async () => {
    const { outbox, origin, sent } = await setUp()
    const { error } = await postgrestClient(outbox, origin, {}, old).from('notes').insert({})
    expect([error.message, await fates(outbox), sent]).toEqual([expect.stringContaining('apikey'), [], []])
  })
})

test.each([
  [undefined, 'options of postgrestFetch'],
  [{}, 'needs url'],
  [{ url: '/rest', tables: [] }, "no option 'tables'"],
  [{ url: '/rest', functions: 'add_note' }, 'functions'],
  [{ url: '/rest', primaryKeys: { notes: ['a', 'b'] } }, 'primaryKeys'],
])('the options %j are refused by name', async (options, words) => {
  const { outbox } = await setUp()
  expect(() => postgrestFetch(outbox, options)).toThrow(words)
})
