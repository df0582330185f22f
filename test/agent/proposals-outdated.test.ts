import { readEntity } from 'holdpost'
import { approve, listProposals, propose } from 'holdpost/agent'
import { mergeText } from 'holdpost/merge-text'
import { expect, test } from 'vitest'
import { note, restRig } from '../outbox/rig.js'

const base = { title: 'Plan', text: 'one\ntwo\nthree' }
const SAVE = { method: 'PUT', url: '/notes/1' }
const asPut = (change) => ({ body: { ...base, ...change } })
const asPatch = (change) => ({ method: 'PATCH', body: change })

async function editing(options = {}) {
  const rig = await restRig(options)
  const { outbox } = rig
  rig.server.mergesPatches = true
  rig.seed('/notes/1', base)
  const read = await readEntity(outbox, { entityId: 'note/1', url: '/notes/1' })
  const draft = outbox.draft('note/1')
  await draft.load(read)
  const suggest = async (write) =>
    (await propose(outbox, note(undefined, { baseRevision: read.baseRevision, baseValue: base, ...write })))
      .proposalId
  async function save(change = {}) {
    await draft.update(change)
    await draft.submit(SAVE)
    await outbox.flush()
  }
  async function ending() {
    rig.device.setOnline(true)
    await outbox.flush()
    return { queue: await outbox.list(), server: rig.stored('/notes/1'), draft: (await draft.get())?.value }
  }
  return { ...rig, draft, suggest, save, ending }
}

const all = (value) => ({ queue: [], server: value, draft: value })

const ORDERS = [
  'propose save approve',
  'save propose approve',
  'propose save save approve',
  'propose type approve',
  'type propose approve',
  'propose save type approve',
  'propose approve type',
  'propose approve save',
]
const CASES = ORDERS.flatMap((order) =>
  [asPut, asPatch].flatMap((as) => [true, false].map((online) => ({ order, as, online, by: as.name }))),
)

test.each(CASES)('$order ($by, online: $online) keeps both changes, with no review', async (each) => {
  const { outbox, device, draft, suggest, save, ending } = await editing()
  device.setOnline(each.online)
  let [id, text] = ['', base.text]
  const typed = () => {
    text += '\nmore'
    return { text }
  }
  for (const step of each.order.split(' ')) {
    if (step === 'propose') id = await suggest(each.as({ title: 'Better' }))
    if (step === 'save') await save(typed())
    if (step === 'type') await draft.update(typed())
    if (step !== 'approve') continue
    expect(await listProposals(outbox)).toMatchObject([
      { outdated: text !== base.text, recordDeleted: false },
    ])
    await approve(outbox, id)
    await outbox.flush()
    expect((await draft.get()).value).toEqual({ title: 'Better', text })
  }
  if ((await draft.get()).dirty) await save()
  expect(await ending()).toEqual(all({ title: 'Better', text }))
})

test('approving sends no typing that was not saved', async () => {
  const { outbox, draft, suggest, ending } = await editing()
  const id = await suggest(asPut({ title: 'Better' }))
  await draft.update({ text: 'private' })
  await approve(outbox, id)
  expect(await ending()).toEqual({
    ...all({ ...base, title: 'Better' }),
    draft: { title: 'Better', text: 'private' },
  })
})

test.each([asPut, asPatch])('mergeText joins lines that were saved, typed and proposed (%#)', async (as) => {
  const { outbox, draft, suggest, save, ending } = await editing({ mergeText })
  const id = await suggest(as({ text: 'one\nTWO\nthree' }))
  await save({ text: 'one\ntwo\nthree\nsaved' })
  await draft.update({ text: 'typed\none\ntwo\nthree\nsaved' })
  await approve(outbox, id)
  await save()
  expect(await ending()).toEqual(all({ ...base, text: 'typed\none\nTWO\nthree\nsaved' }))
})

test.each([
  ['mine', true],
  ['mine', false],
  ['theirs', true],
  ['theirs', false],
])('an overlap asks at once, and hides nothing meanwhile (%s, online: %s)', async (choice, online) => {
  const { outbox, device, draft, suggest, save, ending, writes } = await editing()
  device.setOnline(online)
  const id = await suggest(asPut({ text: 'proposed' }))
  const yours = { title: 'Own', text: 'own' }
  await save(yours)
  const { operationId } = await approve(outbox, id)
  const proposed = { title: 'Own', text: 'proposed' }
  expect(await outbox.list({ needsReview: true })).toMatchObject([
    { operationId, review: { reason: 'conflict', base, mine: proposed, theirs: yours } },
  ])
  expect((await draft.get()).value).toEqual(yours)
  expect(await ending()).toMatchObject({ server: yours, draft: yours })
  expect(writes()).toHaveLength(1)
  await outbox.resolve(operationId, choice)
  expect(await ending()).toEqual(all(choice === 'mine' ? proposed : yours))
})

test('typing that overlaps is asked about, and stays unsaved if the person keeps it', async () => {
  const { outbox, draft, suggest, save, ending, writes } = await editing()
  const id = await suggest(asPut({ text: 'proposed' }))
  await draft.update({ text: 'own' })
  const { operationId } = await approve(outbox, id)
  expect(await ending()).toMatchObject({ queue: [{ review: { theirs: { text: 'own' } } }] })
  await outbox.resolve(operationId, 'theirs')
  expect([writes(), await draft.get()]).toMatchObject([[], { dirty: true, value: { text: 'own' } }])
  await save()
  expect(await ending()).toEqual(all({ ...base, text: 'own' }))
})

test('a save that follows the question is not overwritten by its answer', async () => {
  const { outbox, suggest, save, ending } = await editing()
  const id = await suggest(asPut({ text: 'proposed' }))
  await save({ text: 'own' })
  const { operationId } = await approve(outbox, id)
  await save({ text: 'own, and more' })
  await outbox.resolve(operationId, 'mine')
  expect((await ending()).queue).toMatchObject([{ review: { mine: { text: 'own, and more' } } }])
})

test('a key that is pressed while the approval merges is kept', async () => {
  let whileMerging = async () => {}
  const { outbox, draft, suggest, save, ending } = await editing({
    mergeText: async (...texts) => {
      await whileMerging()
      return mergeText(...texts)
    },
  })
  const id = await suggest(asPut({ text: 'ONE\ntwo\nthree' }))
  await draft.update({ text: 'one\ntwo\nthree!' })
  whileMerging = async () => {
    whileMerging = async () => {}
    await draft.update({ text: 'one\ntwo\nthree!!' })
  }
  await approve(outbox, id)
  await save()
  expect(await ending()).toEqual(all({ ...base, text: 'ONE\ntwo\nthree!!' }))
})

test.each([true, false])('a deleted record comes back only on a second word (online: %s)', async (online) => {
  const { outbox, device, suggest, ending } = await editing()
  device.setOnline(online)
  const id = await suggest(asPut({ title: 'Better' }))
  await outbox.submit(note(undefined, { method: 'DELETE', baseRevision: '"1"' }))
  await outbox.flush()
  expect(await listProposals(outbox)).toMatchObject([{ outdated: true, recordDeleted: true }])
  const { operationId } = await approve(outbox, id)
  expect(await ending()).toMatchObject({ queue: [{ review: { theirs: null } }], server: null })
  await outbox.resolve(operationId, 'mine')
  expect(await ending()).toEqual(all({ ...base, title: 'Better' }))
})

test.each([
  ['a delete', { method: 'DELETE' }],
  ['a whole value with no base', { body: { title: 'Plan' }, baseValue: undefined, baseRevision: undefined }],
  ['a file', { body: new Blob([new Uint8Array([255])]) }],
  ['an autosave', { ...asPut({ text: 'proposed' }), coalesce: true, baseRevision: undefined }],
])('%s asks before it takes the place of a later save', async (_, write) => {
  const { outbox, device, suggest, ending } = await editing()
  device.setOnline(false)
  const id = await suggest(write)
  await outbox.submit(note({ ...base, text: 'own' }, { coalesce: true }))
  const { operationId } = await approve(outbox, id)
  expect(await ending()).toMatchObject({
    queue: [{ operationId, status: 'needs_review' }],
    server: { text: 'own' },
  })
})

test('two proposals on one base both take effect', async () => {
  const { outbox, suggest, ending } = await editing()
  const ids = [await suggest(asPut({ title: 'Better' })), await suggest(asPut({ text: 'new' }))]
  await Promise.all(ids.map((id) => approve(outbox, id)))
  expect(await ending()).toEqual(all({ title: 'Better', text: 'new' }))
})

test("an old save of the person's does not outdate a proposal on a colleague's later one", async () => {
  const { outbox, device, seed, suggest, save, ending } = await editing()
  await save({ text: 'last week' })
  await device.clock.advance(1000)
  const baseValue = { ...base, text: 'colleague' }
  seed('/notes/1', baseValue, 3)
  const id = await suggest({ baseValue, baseRevision: '"3"', body: { ...baseValue, title: 'Better' } })
  expect(await listProposals(outbox)).toMatchObject([{ outdated: false }])
  await approve(outbox, id)
  expect((await ending()).server).toEqual({ title: 'Better', text: 'colleague' })
})

test("typing on an older version does not get past a colleague's save by way of a proposal", async () => {
  const { outbox, draft, seed, suggest, save, ending } = await editing()
  await draft.update({ due: 'May' })
  const baseValue = { ...base, text: 'colleague' }
  seed('/notes/1', baseValue, 2)
  await approve(outbox, await suggest({ baseValue, baseRevision: '"2"', ...asPatch({ title: 'Better' }) }))
  await save()
  expect(await ending()).toMatchObject({
    queue: [{ review: { mine: { due: 'May', title: 'Better' } } }],
    server: { title: 'Better', text: 'colleague' },
  })
})
