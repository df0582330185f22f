import { createTRPCClient, httpBatchLink, httpBatchStreamLink, httpLink, TRPCClientError } from '@trpc/client'
import { outboxLink } from 'holdpost/trpc'
import transformer from 'superjson'
import { describe, expect, test } from 'vitest'
import { mapText } from '../../src/core/ids.js'
import { trpcClient } from './apps.js'
import { clientRig, fates } from './rig.js'
import { trpcServer } from './trpc-server.js'

async function setUp(http = {}, options = undefined, lastLink = undefined) {
  const rig = await clientRig((tables) => trpcServer(tables, http.transformer, http.responseMeta))
  const url = `${rig.origin}/trpc`
  return { ...rig, url, trpc: trpcClient(rig.outbox, { url, ...http }, options, lastLink) }
}

test.each([
  ['httpLink', httpLink, {}],
  ['httpBatchLink', httpBatchLink, {}],
  ['httpBatchStreamLink', httpBatchStreamLink, {}],
  ['queries that are POSTs', httpBatchLink, { methodOverride: 'POST' }],
])(
  'with %s, calls that are made together give one operation for each mutation',
  async (_, lastLink, http) => {
    const { trpc, outbox } = await setUp(http, undefined, lastLink)
    const creates = outbox.newId()
    const results = await Promise.allSettled([
      trpc.note.create.mutate({ title: 'Roof' }, { context: { holdpost: { creates } } }),
      trpc.note.list.query(),
      trpc.note.create.mutate({ title: '' }),
      trpc.note.comment.mutate({ noteId: creates, text: 'Leaks' }),
    ])
    expect(results).toMatchObject([
      { value: { id: 41 } },
      { value: expect.any(Array) },
      { reason: expect.any(TRPCClientError) },
      { value: { note_id: 41 } },
    ])
    expect(results[2].reason.data.code).toBe('BAD_REQUEST')
    expect(await fates(outbox)).toEqual(['committed', 'rejected', 'committed'])
  },
)

test('a transformer’s values survive the queue both ways', async () => {
  const { trpc } = await setUp({ transformer })
  const due = new Date('2030-01-02')
  expect(await trpc.note.create.mutate({ title: 'Roof', due })).toEqual({ id: 41, title: 'Roof', due })
})

test('covers can name the local id in an input, which is then not sent', async () => {
  const { trpc, outbox } = await setUp(
    { transformer },
    { covers: ({ input }) => ({ creates: input.localId }) },
  )
  const localId = outbox.newId()
  await trpc.note.create.mutate({ localId, title: 'Roof' })
  expect(await outbox.serverId(localId)).toBe(41)
})

test('a procedure that writes and then throws TIMEOUT is not run again', async () => {
  const { trpc, afterReload, tables } = await setUp()
  const later = await afterReload(1, () => trpc.note.create.mutate({ title: 'Slow' }))
  expect([await fates(later), tables.notes.length]).toEqual([['review: outcome_unknown, server_error'], 1])
})

test('with superjson, a local id as a key becomes the server’s, and its values keep their types', async () => {
  const { trpc, outbox, afterReload, tables } = await setUp({ transformer })
  const id = outbox.newId()
  const plan = (key, value = key) => {
    const shared = { at: new Date('2030-01-02') }
    return {
      byNote: { [key]: shared },
      again: { [key]: shared },
      counts: { [key]: 7n },
      map: new Map([[value, new Set([value])]]),
      text: `see.${id}.then`,
      meta: { values: `a.${id}` },
    }
  }
  await afterReload(2, () =>
    Promise.all([
      trpc.note.create.mutate({ title: 'Roof' }, { context: { holdpost: { creates: id } } }),
      trpc.plan.mutate(plan(id)),
    ]),
  )
  const { input } = tables.notes[1]
  expect(input).toEqual(plan(41))
  expect(input.again[41]).toBe(input.byNote[41])
})

test('a server’s id with a dot stays one key in superjson’s paths', () => {
  const id = 'local-00000000-0000-4000-8000-000000000000'
  const text = mapText('json', transformer.stringify({ [id]: new Date(0), a: { [id]: 1n } }), () => 'x."y\\')
  expect(transformer.parse(text)).toEqual({ 'x."y\\': new Date(0), a: { 'x."y\\': 1n } })
})

test.each([
  ['an array', (id) => ({ order: [7, id] })],
  ['a set', (id) => ({ order: new Set([id]) })],
  ['a key', (id) => ({ ranks: { [id]: 1 } })],
])('a create whose own id is in %s is refused by name', async (_, inputWith) => {
  const { trpc, outbox, sent } = await setUp({ transformer })
  const creates = outbox.newId()
  const call = trpc.plan.mutate(inputWith(creates), { context: { holdpost: { creates } } })
  await expect(call).rejects.toThrow(`This call creates ${creates}, which has no server id yet`)
  expect([await fates(outbox), sent]).toEqual([[], []])
})

describe.each([
  ['its own status', {}],
  ['the status 200', { responseMeta: () => ({ status: 200 }), transformer }],
  ['the status 500', { responseMeta: () => ({ status: 500 }) }],
])('under %s', (_, http) => {
  test.each([
    ['UNAUTHORIZED', 'waiting'],
    ['TOO_MANY_REQUESTS', 'waiting'],
    ['BAD_REQUEST', 'review: rejected, refused'],
    ['NOT_FOUND', 'review: rejected, refused'],
    ['CLIENT_CLOSED_REQUEST', 'review: outcome_unknown, server_error'],
    ['SERVICE_UNAVAILABLE', 'review: outcome_unknown, server_error'],
  ])('%s gives %s', async (code, fate) => {
    const { trpc, afterReload } = await setUp(http)
    const later = await afterReload(1, () => trpc.fail.mutate(code))
    expect([await fates(later), later.status.needsSignIn]).toEqual([[fate], code === 'UNAUTHORIZED'])
  })
})

test('a 200 without a result is no commit', async () => {
  const { trpc, afterReload, alterNextReply } = await setUp()
  alterNextReply(() => Response.json({ ok: true }))
  const later = await afterReload(1, () => trpc.note.create.mutate({ title: 'Roof' }))
  expect(await fates(later)).toEqual(['review: outcome_unknown, partial'])
})

test('a password is never stored', async () => {
  const { trpc, outbox } = await setUp({ transformer })
  expect([await trpc.signIn.mutate({ password: 'hunter2' }), await fates(outbox)]).toEqual([true, []])
})

test('bad options are refused by name, and nothing is stored or sent', async () => {
  const { trpc, outbox, url, sent } = await setUp()
  expect(() => outboxLink(outbox, { url })).toThrow('(fetch) => httpLink')
  expect(() => outboxLink(outbox, () => {}, { url })).toThrow("no option 'url'")
  const context = { holdpost: { create: outbox.newId() } }
  await expect(trpc.note.create.mutate({ title: 'A' }, { context })).rejects.toThrow("no option 'create'")
  const batching = createTRPCClient({ links: [outboxLink(outbox, (fetch) => httpBatchLink({ url, fetch }))] })
  await expect(batching.note.create.mutate({ title: 'A' })).rejects.toThrow('needs an httpLink')
  expect([await fates(outbox), sent]).toEqual([[], []])
})
