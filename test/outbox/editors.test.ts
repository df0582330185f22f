/** What a draft stands on after its saves end, and after a person's choice. */
import { expect, test } from 'vitest'
import { answer, memoryRig } from './memory-rig.js'

const URL = '/notes/1'
const PUT = { method: 'PUT', url: URL }
const ZERO = { value: { text: 'zero' }, baseRevision: '"1"' }

function editing(options = {}) {
  const rig = memoryRig(options)
  rig.seed(URL, ZERO.value)
  const draft = rig.outbox.draft('note')
  const save = async (text: string, request = PUT) => {
    await draft.set({ text })
    const { operationId } = await draft.submit(request)
    await rig.elapse(0)
    return operationId
  }
  const conditions = () => rig.writes().map(({ headers }) => headers['if-match'] ?? headers['if-none-match'])
  return { ...rig, draft, save, conditions }
}

test.each([
  ['mine', 'typed'],
  ['theirs', 'zero'],
  [{ value: { text: 'both' } }, 'both'],
])('typing into a draft that was found empty, then %j, saves on what was loaded', async (choice, text) => {
  const { draft, elapse, conditions, stored } = editing()
  await draft.get()
  await draft.set({ text: 'typed' })
  await draft.load(ZERO)
  expect(await draft.resolveClash(choice)).toMatchObject({
    value: { text },
    baseValue: ZERO.value,
    clashes: [],
    dirty: choice !== 'theirs',
  })
  await draft.submit(PUT)
  await elapse(0)
  expect([conditions(), stored(URL)]).toEqual([['"1"'], { text }])
})

test('a choice between two texts that never saw the server’s leaves the draft able only to create', async () => {
  const { outbox, draft, elapse, conditions } = editing()
  await draft.set({ text: 'one' })
  const other = outbox.draft('note')
  const { revision } = await other.set({ text: 'two' })
  expect(await other.resolveClash('mine')).toMatchObject({ value: { text: 'two' }, clashes: [], revision })
  await other.submit(PUT)
  await elapse(0)
  expect(conditions()).toEqual(['*'])
})

test.each([
  ['PUT', { text: 'one' }, { text: 'one' }],
  ['PATCH', { text: 'one' }, { text: 'one', done: false }],
])('after a %s of %j, typing that began before the receipt stands on %j', async (method, body, value) => {
  const { outbox, draft, elapse } = editing()
  await draft.load({ ...ZERO, value: { text: 'zero', done: false } })
  outbox.pause()
  await draft.set(value)
  await draft.submit({ method, url: URL, ...(method === 'PATCH' && { body: () => body }) })
  await draft.set({ text: 'two' })
  outbox.resume()
  await elapse(0)
  expect(await outbox.drafts()).toMatchObject([
    { value: { text: 'two' }, baseValue: value, baseRevision: '"2"' },
  ])
})

test('a wrapped save shows its value, whichever field of the body holds it', async () => {
  const { outbox, draft, save } = editing()
  await draft.load(ZERO)
  outbox.pause()
  await save('one', { ...PUT, body: (note) => ({ kind: 'note', note }) })
  expect((await outbox.view('note', ZERO.value)).value).toEqual({ text: 'one' })
})

test('what is typed while a composer’s message is being stored is kept, and can be sent', async () => {
  const { draft, elapse, writes } = editing()
  await draft.load({ value: { text: '' } })
  await draft.set({ text: 'first' })
  const sending = draft.submit({ method: 'POST', url: '/messages', clear: true })
  const [, { revision }] = await Promise.all([sending, draft.set({ text: 'second' })])
  await elapse(0)
  expect([await draft.get(), writes()]).toMatchObject([
    { value: { text: 'second' }, dirty: true, revision },
    [{ body: '{"text":"first"}' }],
  ])
  await draft.submit({ method: 'POST', url: '/messages', clear: true })
  await elapse(0)
  expect(writes()[1].body).toBe('{"text":"second"}')
})

test.each([
  [['two'], true],
  [['two', 'one'], false],
])('keys that make %j while "one" is being saved leave dirty %s', async (texts, dirty) => {
  const { outbox, draft } = editing()
  await draft.load(ZERO)
  outbox.pause()
  await draft.set({ text: 'one' })
  const body = async (value) => {
    for (const text of texts) await draft.set({ text })
    return value
  }
  await draft.submit({ ...PUT, body })
  expect(await outbox.drafts()).toHaveLength(+dirty)
})

test('a save of the same revision is a new write once the first has left the ledger', async () => {
  const { outbox, draft, send, elapse, writes } = editing({ ledger: { maxReceipts: 1 } })
  await draft.load(ZERO)
  await draft.set({ text: 'one' })
  const first = (await draft.submit(PUT)).operationId
  await elapse(0)
  await elapse(6000)
  for (const url of ['/a', '/b']) await send('PUT', url, {})
  await elapse(6000)
  expect(await outbox.receipt(first)).toBeUndefined()
  const second = (await draft.submit(PUT)).operationId
  await elapse(0)
  expect([(await outbox.receipt(second))?.outcome, writes().length]).toEqual(['committed', 4])
})

test('after "mine" on a conflict, the next save follows the replacement', async () => {
  const { outbox, draft, save, seed, elapse, conditions } = editing()
  await draft.load(ZERO)
  seed(URL, { text: 'theirs' }, 5)
  await outbox.resolve(await save('one'), 'mine')
  await elapse(0)
  await save('two')
  expect(conditions()).toEqual(['"1"', '"5"', '"6"'])
})

test('a draft shows the edited text, though that was refused and sent again as it was', async () => {
  const { outbox, draft, save, nextWrites, elapse } = editing()
  await draft.load(ZERO)
  nextWrites(
    () => answer(422),
    () => answer(422),
  )
  const edited = await outbox.resolve(await save('one'), { body: { text: 'edited' } })
  await elapse(0)
  outbox.pause()
  await outbox.resolve(edited.operationId, 'mine')
  expect(await draft.get()).toMatchObject({ value: { text: 'edited' }, dirty: false })
})

test.each([
  ['a value', { text: 'theirs' }],
  ['no record', undefined],
])('"theirs" on a conflict with %s shows that in a clean draft, with no load', async (_, value) => {
  const { outbox, draft, save, seed, server } = editing()
  await draft.load(ZERO)
  if (value) seed(URL, value, 5)
  else server.records.clear()
  await outbox.resolve(await save('one'), 'theirs')
  expect([(await draft.get())?.value, await outbox.drafts()]).toEqual([value, []])
})

test('a draft keeps a later load when an earlier read arrives after it', async () => {
  const { draft, device, elapse } = editing()
  const before = device.clock.now()
  await elapse(10)
  const load = async (text, fetchedAt) => (await draft.load({ value: { text }, fetchedAt })).value.text
  expect([
    await load('later', before + 5),
    await load('earlier', before),
    await load('as late', before + 5),
    await load('undated', undefined),
  ]).toEqual(['later', 'later', 'as late', 'undated'])
})

test('a keystroke is news of drafts only, and becoming dirty or clean is news of the view', async () => {
  const { outbox, draft, elapse } = editing()
  await draft.load(ZERO)
  await elapse(0)
  const told = []
  outbox.subscribe(({ entityIds, draftsOnly }) => told.push([entityIds, draftsOnly]))
  for (const text of ['a', 'ab', 'ab', 'zero']) {
    await draft.set({ text })
    await elapse(100)
  }
  expect(told).toEqual([false, true, false].map((draftsOnly) => [['note'], draftsOnly]))
})

test('a third editor’s typing takes over neither of the two texts that are there', async () => {
  const { outbox } = editing()
  const editors = [0, 1, 2].map(() => outbox.draft('note'))
  for (const editor of editors) await editor.load(ZERO)
  for (const [at, editor] of editors.entries()) await editor.set({ text: `${at}` })
  expect(await outbox.drafts()).toMatchObject([
    { value: { text: '2' }, clashes: [{ text: '0' }, { text: '1' }] },
  ])
})

test('a save that goes to review against the server’s text leaves another editor’s text a clash', async () => {
  const { outbox, draft } = editing()
  await outbox.draft('note').set({ text: 'other' })
  await draft.set({ text: 'typed' })
  expect((await draft.load(ZERO)).clashes).toEqual([{ text: 'other' }, ZERO.value])
  await draft.submit(PUT)
  expect([(await draft.get()).clashes, outbox.status.needsReview]).toEqual([[{ text: 'other' }], 1])
})

test('the same revision is the same save while its replacement waits', async () => {
  const { outbox, draft, save, nextWrites } = editing()
  await draft.load(ZERO)
  nextWrites(() => answer(422))
  const first = await save('one')
  outbox.pause()
  const { operationId } = await outbox.resolve(first, 'mine')
  expect([await draft.submit(PUT), await outbox.list()]).toMatchObject([{ operationId }, [{ operationId }]])
})

test('a draft’s save to another origin needs no word on CORS where it can only create', async () => {
  const { draft, elapse, conditions } = editing()
  await draft.get()
  await draft.set({ text: 'one' })
  const request = { method: 'PUT', url: 'https://api.test/notes/2' }
  await draft.submit(request)
  await draft.set({ text: 'two' })
  await draft.submit(request)
  await elapse(0)
  expect(conditions()).toEqual(['*', '"1"'])
})

test('load names a field that it does not know', async () => {
  await expect(editing().draft.load({ value: 1, revision: '"1"' })).rejects.toThrow('revision')
})

test('after "mine", a draft shows the very value that it saved, though JSON has no Date', async () => {
  const { outbox, draft, nextWrites, elapse } = editing()
  await draft.load(ZERO)
  nextWrites(() => answer(422))
  const value = { text: 'one', due: new Date(0) }
  await draft.set(value)
  const { operationId } = await draft.submit(PUT)
  await elapse(0)
  outbox.pause()
  await outbox.resolve(operationId, 'mine')
  expect((await draft.get()).value).toEqual(value)
})
