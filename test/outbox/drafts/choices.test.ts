import { describe, expect, test } from 'vitest'
import { answer, MINUTE, memoryRig } from '../memory-rig.js'

const put = { method: 'PUT', url: '/notes/1' }
const server = { value: { text: 'base' }, baseRevision: '"1"' }

test.each(['has committed', 'waits'])(
  'taking the other text of a clash follows one’s own save that %s',
  async (state) => {
    const { outbox, seed, stored, elapse } = memoryRig()
    seed('/notes/1', server.value)
    const [other, draft] = [outbox.draft('note/1'), outbox.draft('note/1')]
    for (const editor of [other, draft]) await editor.load(server)
    await other.set({ text: 'a' })
    await draft.set({ text: 'b' })
    if (state === 'waits') outbox.pause()
    await draft.submit(put)
    await elapse(0)
    await draft.resolveClash('theirs')
    await draft.submit(put)
    outbox.resume()
    await elapse(MINUTE)
    expect([stored('/notes/1'), await outbox.list()]).toEqual([{ text: 'a' }, []])
  },
)

test('a handle that has been shown nothing replaces no text, also when it is set at once', async () => {
  const { outbox } = memoryRig()
  await outbox.draft('note/1').load(server)
  expect((await outbox.draft('note/1').set({ text: 'h' })).clashes).toEqual([server.value])
})

describe('under last write wins', () => {
  const label = { ...put, onConflict: 'last-write-wins' }

  test('the same value is one write on a double click, and a new write later', async () => {
    const { outbox, elapse } = memoryRig({ endpoint: '/holdpost' })
    const draft = outbox.draft('note/1')
    outbox.pause()
    await draft.load(server)
    const counts = []
    for (const waitMs of [0, 1900, 200, 0]) {
      await elapse(waitMs)
      await draft.set({ text: 'red' })
      await draft.submit(label)
      counts.push((await outbox.list()).length)
    }
    expect(counts).toEqual([1, 1, 2, 2])
  })

  test('what was typed before the load is saved with no question and no condition', async () => {
    const { outbox } = memoryRig({ endpoint: '/holdpost' })
    const draft = outbox.draft('note/1')
    outbox.pause()
    await draft.set({ text: 'red' })
    await draft.load(server)
    await draft.submit(label)
    expect(await outbox.list()).toMatchObject([{ status: 'pending', baseRevision: undefined }])
    expect(await draft.get()).toMatchObject({ value: { text: 'red' }, clashes: [], dirty: false })
  })
})

test('a draft that loaded the view of a create is empty once that create is discarded', async () => {
  const { outbox, onWrites, elapse } = memoryRig()
  const creates = outbox.newId()
  const entityId = `note/${creates}`
  onWrites(() => answer(422))
  const { operationId } = await outbox.submit({ entityId, method: 'POST', url: '/notes', body: {}, creates })
  const draft = outbox.draft(entityId)
  await draft.load(await outbox.view(entityId, undefined))
  await elapse(0)
  await outbox.resolve(operationId, 'theirs')
  expect(await draft.get()).toBeUndefined()
})
