import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { shareChromium, startRecorder } from '../adoption/rig.js'
import { buildSite } from '../support/serve.js'

const site = await buildSite(new URL('page.ts', import.meta.url))
const folder = new URL('../fixtures/', import.meta.url)
const tabsOn = shareChromium()

/** Leaves one of each kind of record in storage, and gives all of it as a fixture. */
async function makeFixture() {
  const server = await startRecorder(site)
  const answers = {
    '/done': () => Response.json({ id: 7 }, { headers: { etag: '"2"' } }),
    '/stale': () => Response.json({ current: { text: 'theirs' } }, { status: 412, headers: { etag: '"5"' } }),
  }
  server.answer = ({ path }) => answers[path]?.() ?? new Response(null, { status: 503 })
  return (await tabsOn(server.url)()).evaluate(async () => {
    const outbox = openOutbox()
    const submit = (entityId, url, body, rest = {}) =>
      outbox.submit({ entityId, method: 'PUT', url, body, ...rest })
    const [made, open] = [outbox.newId(), outbox.newId()]
    await submit(`note/${made}`, '/done', { text: 'committed' }, { method: 'POST', creates: made })
    await submit(
      'note/stale',
      '/stale',
      { text: 'mine' },
      { baseRevision: '"1"', baseValue: { text: 'base' } },
    )
    await submit(`note/${open}`, '/new', { parent: made }, { method: 'POST', creates: open })
    await submit('file', `/files/${open}`, new Uint8Array(33_000).fill(255))
    const draft = outbox.draft('note/chain')
    await draft.load({ value: 'zero', baseRevision: '"1"' })
    for (const text of ['one', 'two'])
      await draft.set(text).then(() => draft.submit({ method: 'PUT', url: '/chain' }))
    await draft.set('typed later')
    await outbox.flush()
    await outbox.close()
    return dump()
  })
}

async function expectToOpenWhole(fixture: string) {
  const server = await startRecorder(site)
  server.answer = () => Response.json({ id: 8 }, { headers: { etag: '"9"' } })
  const tab = await tabsOn(server.url)()
  const found = await tab.evaluate(async (fixture) => {
    await restore(fixture)
    const outbox = openOutbox()
    const queued = await outbox.list()
    const indexed = [await outbox.list({ needsReview: true }), await outbox.drafts()]
    await outbox.flush()
    return {
      queued,
      indexed,
      left: await outbox.list(),
      receipts: await outbox.receipts(),
      draft: await outbox.draft('note/chain').get(),
    }
  }, fixture)
  expect(found.queued).toHaveLength(5)
  expect(found.indexed).toMatchObject([[{ entityId: 'note/stale' }], [{ entityId: 'note/chain' }]])
  expect(found.left).toMatchObject([
    { review: { base: { text: 'base' }, mine: { text: 'mine' }, theirs: { text: 'theirs' } } },
  ])
  expect(found.receipts.map(({ outcome }) => outcome)).toEqual(Array(5).fill('committed'))
  expect(found.receipts[0]).toMatchObject({ entityId: 'note/7', committedRevision: '"2"' })
  expect(found.draft).toMatchObject({ value: 'typed later', baseRevision: '"9"', dirty: true })
  const to = (path) => server.writes.filter((write) => write.path === path)
  expect(to('/new')).toMatchObject([
    {
      bytes: Buffer.from('{"parent":7}'),
      headers: { 'idempotency-key': `"${found.queued[1].operationId}"` },
    },
  ])
  expect(to('/files/8')[0].bytes.equals(Buffer.alloc(33_000, 255))).toBe(true)
  expect(to('/chain').map(({ bytes, headers }) => `${bytes} on ${headers['if-match']}`)).toEqual([
    'one on "1"',
    'two on "9"',
  ])
}

const released = readdirSync(folder).filter((name) => /^client-\d/.test(name))

test.each(released)('%s opens whole, and its queue is delivered', (name) =>
  expectToOpenWhole(readFileSync(new URL(name, folder), 'utf8')),
)

test('today’s format has a fixture with the same schema', async () => {
  const fixture = await makeFixture()
  const schemaOf = (text) => JSON.parse(text, (key, value) => (key === 'records' ? undefined : value))
  const file = new URL(`client-${schemaOf(fixture)[0].version}.json`, folder)
  // For a new format version. It never writes over a released fixture.
  if (process.env.HOLDPOST_WRITE_FIXTURE) writeFileSync(file, `${fixture}\n`, { flag: 'wx' })
  expect(schemaOf(readFileSync(file, 'utf8'))).toEqual(schemaOf(fixture))
})
