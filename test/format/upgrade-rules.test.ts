/** What the upgrade works out from format 1's records, one rule at a time. */
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { takeInFormat1 } from '../../src/outbox/store/format-1.js'
import { openMemoryStore } from '../../src/testing/memory/store.js'
import { json, portsRig } from '../outbox/ports-rig.js'

const FIXTURE = readFileSync(new URL('../fixtures/client-1.json', import.meta.url), 'utf8')
const bytes = (_, value) =>
  value?.base64 ? Uint8Array.from(Buffer.from(value.base64, 'base64')).buffer : value

/** Upgrades the released fixture, after `change` has had its tables. */
async function upgraded(change = (_tables) => {}) {
  const tables = Object.fromEntries(
    JSON.parse(FIXTURE, bytes)[1].tables.map(({ table, records }) => [table, records]),
  )
  change(tables)
  const rig = portsRig()
  await openMemoryStore(rig.databaseOf(), () => {}).transact('readwrite', (tx) => {
    for (const table in tables) for (const record of tables[table]) tx.put(table, record)
    return takeInFormat1(tx)
  })
  const find = (table, entityId) => rig.records(table).find((record) => record.entityId === entityId)
  return { rig, tables, find, meta: rig.records('meta')[0] }
}

test('the queue, the review and the draft open, and are delivered', async () => {
  const { rig } = await upgraded()
  rig.answer = () => json({ id: 8 }, 200, { etag: '"9"' })
  const { outbox } = rig.open({ origins: ['http://fixture.test'], idempotencyWindowMs: 1e12 })
  expect(await outbox.list({ needsReview: true })).toMatchObject([{ review: { cause: 'changed' } }])
  expect(await outbox.drafts()).toMatchObject([{ value: 'typed later', baseValue: 'zero' }])
  await outbox.flush()
  expect(
    rig
      .writes()
      .map(({ url }) => url.slice(19))
      .sort(),
  ).toEqual(['/chain', '/chain', '/files/8', '/new'])
  expect(outbox.status).toMatchObject({ pending: 0, needsReview: 1 })
})

test('the totals gain the queue’s origins and age, and lose a pause', async () => {
  const { meta, find } = await upgraded(({ meta, operations }) => {
    meta[0].pausedBy = 'a tab'
    operations[0].url = 'damaged'
  })
  expect(meta).toMatchObject({
    pausedBy: [],
    oldest: { createdAt: 1798697716197 },
    lastReceipt: ['', meta.lastNow],
  })
  expect([meta.origins, meta.held]).toEqual([{ 'http://fixture.test': 0 }, {}])
  expect(meta.counts).toEqual({ queued: 5, sending: 0, reviews: 1, stuck: 0, blockedLanes: 0 })
  expect(find('lanes', 'file')).toMatchObject({ state: 'ready', turn: find('lanes', 'file').last })
  expect(find('lanes', 'note/stale').state).toBe('review')
  const uploading = await upgraded(({ meta }) => Object.assign(meta[0].counts, { uploadLanes: 2 }))
  expect(uploading.meta.held).toEqual({ upload: 2 })
})

test('a database that was never written stays empty', async () => {
  expect((await upgraded(({ meta }) => meta.pop())).meta).toBeUndefined()
})

test('every local id that it has met is the device’s own, past the first page too', async () => {
  const { rig } = await upgraded(({ localIds, operations }) => {
    for (let at = 0; at < 201; at++) localIds.push({ localId: `named-${at}`, entityIds: ['lane'] })
    operations[0].uses.push('used', 'named-0')
    operations[1].uses = 'damaged'
  })
  const issued = rig.records('localIds').filter(({ isIssued }) => isIssued)
  expect(issued).toHaveLength(202)
  expect(issued.filter(({ entityIds }) => !entityIds.length)).toMatchObject([{ localId: 'used' }])
})

async function attemptFrom(attempt) {
  const { find } = await upgraded(({ lanes }) => {
    lanes[1].attempts = { [lanes[1].turn]: { retryCount: 0, first: { sendNumber: 1 }, ...attempt } }
  })
  return Object.values(find('lanes', 'note/chain').attempts)[0]
}

test.each([
  [{ retryCount: 1, lastError: 'The server answered 500.' }, true],
  [{ retryCount: 1, lastError: 'The server answered 429.' }, undefined],
  [{ retryCount: 2 }, true],
  [{ retryCount: 2, first: undefined }, undefined],
])('the attempt %j is in doubt: %s', async (attempt, inDoubt) => {
  const { inDoubt: found, doubt } = await attemptFrom(attempt)
  expect([found, doubt]).toEqual([inDoubt, inDoubt && 'server_error'])
})

test.each([
  [{ reason: 'rejected' }, {}, 'parent_failed', false],
  [{ reason: 'rejected', response: {} }, { retryCount: 1 }, 'refused', true],
  [{ reason: 'conflict' }, { inDoubt: true }, 'changed', true],
  [{ reason: 'conflict' }, { inDoubt: true, guarantee: 'holdpost' }, 'changed', false],
  [{ reason: 'outcome_unknown' }, {}, 'no_reply', true],
  [{ reason: 'unreadable' }, { retryCount: 1 }, 'damaged', false],
])(
  'the review %j after %j has the cause %s, and is in doubt: %s',
  async (review, attempt, cause, inDoubt) => {
    expect((await attemptFrom({ ...attempt, review })).review).toMatchObject({ cause, inDoubt })
  },
)

test.each([
  [
    'typed on',
    {},
    { clean: false, known: { entities: [['note/chain', { value: 'zero', revision: '"1"' }]] } },
  ],
  ['saved', { revision: 3 }, { clean: true, shown: 'typed later', submitted: { isInView: true } }],
  ['clean', { clean: true, submitted: undefined }, { clean: true, shown: 'typed later' }],
  ['saved and settled', { submitted: { revision: 4, operationId: 'gone' } }, { clean: false }],
])('a draft that was %s', async (_, fields, expected) => {
  const { find } = await upgraded(({ drafts }) => Object.assign(drafts[0], fields))
  const draft = find('drafts', 'note/chain')
  expect(draft).toMatchObject(expected)
  expect('shown' in draft).toBe(draft.clean)
})

test('a draft without a base knows nothing of the server', async () => {
  const { find } = await upgraded(({ drafts }) => delete drafts[0].baseValue)
  expect(find('drafts', 'note/chain')).not.toHaveProperty('known')
})
