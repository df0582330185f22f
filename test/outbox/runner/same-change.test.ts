import { expect, test } from 'vitest'
import { holdpostRig, note, restRig, reviewOf } from '../rig.js'

test.each([
  ['a change', true],
  ['a new record', false],
])('two devices that make %s alike on a Holdpost route meet no review', async (_, exists) => {
  const { outbox, device } = await holdpostRig()
  const document = { entityId: 'document/1', method: 'PUT', url: '/api/documents/1' }
  async function save(by, text, baseRevision) {
    const { operationId } = await by.submit({ ...document, body: { title: 'Plan', text }, baseRevision })
    await by.flush()
    return (await by.receipt(operationId))?.committedRevision
  }
  const base = exists ? await save(outbox, 'old', null) : null
  await save(outbox, 'same', base)
  const other = device.open({ name: 'other' })
  await save(other, 'same', base)
  const outcomes = (await other.receipts()).map(({ outcome }) => outcome).sort()
  expect([await other.list(), outcomes]).toEqual([[], ['committed', 'replaced']])
})

test.each([
  ['"1"', 6],
  [undefined, 1],
])('a 409 that is about something else ends in a review (on %s)', async (baseRevision, tries) => {
  const { outbox, server, seed, writes } = await restRig()
  seed('/notes/1', { text: 'same' }, 2)
  server.onWrite = () => Response.json({ detail: 'It is locked.' }, { status: 409 })
  await outbox.submit(note({ text: 'same' }, { baseRevision }))
  expect((await reviewOf(outbox)).review.explanation).toBe('It is locked.')
  expect(writes()).toHaveLength(tries)
})
