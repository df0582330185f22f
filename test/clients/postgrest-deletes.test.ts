import { expect, test } from 'vitest'
import { extensionOf } from '../../src/outbox/extension.js'
import { postgrestClient } from './apps.js'
import { postgrestServer } from './postgrest-server.js'
import { clientRig, fates, queued } from './rig.js'

async function setUp(options = {}) {
  const rig = await clientRig(postgrestServer)
  rig.tables.notes.push(...[7, 8].map((id) => ({ id, status: 'open' })))
  const db = postgrestClient(rig.outbox, rig.origin, options)
  return { ...rig, remove: () => db.from('notes').delete() }
}
const UNKNOWN = 'review: outcome_unknown, no_reply'
const PAIR = { primaryKeys: { notes: 'id, status' } }

test.each([
  ['the first open row', (remove) => remove.eq('status', 'open').limit(1), UNKNOWN, 1, 1],
  ['the first of two keys', (remove) => remove.in('id', [7, 8]).limit(1), UNKNOWN, 1, 1],
  ['all open rows', (remove) => remove.eq('status', 'open'), 'committed', 1, 0],
  ['one key', (remove) => remove.eq('id', 7).limit(1), 'committed', 2, 1],
  ['two keys', (remove) => remove.in('id', [7, 8]), 'committed', 2, 0],
  ['a key of two columns', (remove) => remove.match({ id: 7, status: 'open' }), 'committed', 2, 1, PAIR],
  ['half of such a key', (remove) => remove.eq('id', 7), 'committed', 1, 1, PAIR],
])('after a lost reply, a delete of %s goes again only if it names its rows', async (...row) => {
  const [, filter, fate, sends, rowsLeft, options] = row
  const { remove, afterReload, loseNextReply, sent, tables } = await setUp(options)
  loseNextReply()
  const later = await afterReload(1, () => filter(remove()))
  await later.flush()
  await later.flush()
  expect([await fates(later), sent.length, tables.notes.length]).toEqual([[fate], sends, rowsLeft])
})

test('a delete as the last release stored it, with no word on repeating, is not repeated', async () => {
  const { outbox, origin, afterReload, loseNextReply, tables } = await setUp()
  const { capture, enqueue } = extensionOf(outbox)
  const url = `${origin}/rest/v1/notes?status=eq.open&limit=1`
  const captured = capture({ entityId: 'notes', method: 'DELETE', url, dialect: 'postgrest' })
  captured.operation.capabilities = ['postgrest']
  loseNextReply()
  const later = await afterReload(1, () => enqueue(captured))
  await later.flush()
  expect([await fates(later), tables.notes.length]).toEqual([[UNKNOWN], 1])
})

test('a delete that must not be repeated needs a capability that the last release lacks', async () => {
  const { remove, outbox } = await setUp()
  await outbox.pause()
  void Promise.all([remove().eq('status', 'open'), remove().eq('id', 7)])
  await queued(outbox, 2)
  const listed = await outbox.list()
  const stored = await extensionOf(outbox).read((tx) =>
    Promise.all(listed.map(({ operationId }) => tx.operations.get(operationId))),
  )
  expect(stored.map(({ capabilities }) => capabilities)).toEqual([['postgrest', 'send-once'], ['postgrest']])
})
