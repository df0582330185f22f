/** Data that may or may not hold a write. */
import { defineMutation, readEntity, viewList } from 'holdpost'
import { liveViewList } from 'holdpost/live'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { answer, cut, DAY, loseReply, MINUTE, memoryRig, SECOND } from '../memory-rig.js'

const notes = { prefix: 'note/', idOf: ({ id }) => id }
const likeIn = (outbox) =>
  defineMutation(outbox, {
    name: 'like',
    entityId: () => 'post',
    request: () => ({ method: 'POST', url: '/likes' }),
    optimistic: (likes: number) => likes + 1,
  })

describe('a write that was refused', () => {
  async function refused(write) {
    const rig = memoryRig()
    rig.onWrites(() => answer(422))
    await write(rig)
    await rig.elapse(0)
    expect(rig.outbox.status.needsReview).toBe(1)
    return rig
  }

  test('is no "+1" on later data, which a copy that the network made may be in', async () => {
    const { outbox } = await refused(({ outbox }) => outbox.view('post', 5).then(() => likeIn(outbox)({})))
    const likes = async (count) => (await outbox.view('post', count)).value
    expect([await likes(5), await likes(6)]).toEqual([6, 6])
  })

  test('stays on later data if it is a patch, which is the same however often it is applied', async () => {
    const { outbox } = await refused(({ send }) => send('PATCH', '/notes/1', { title: 'mine' }))
    expect((await outbox.view('/notes/1', { title: 'old' })).value).toEqual({ title: 'mine' })
  })
})

describe('after the clock was set back', () => {
  async function setBack(write) {
    const { outbox, device, ...rig } = memoryRig()
    await outbox.settled(await write({ outbox, ...rig }))
    await rig.elapse(MINUTE)
    const now = device.clock.now.bind(device.clock)
    vi.spyOn(device.clock, 'now').mockImplementation(() => now() - DAY)
    return { outbox, clock: device.clock }
  }

  test('a "+1" is not applied again to data that was read since, and given minutes later', async () => {
    const { outbox, clock } = await setBack(async ({ outbox }) => (await likeIn(outbox)({})).operationId)
    const fetchedAt = clock.now() - 2 * MINUTE
    expect((await outbox.view('post', 6, { fetchedAt })).value).toBe(6)
  })

  test('a "+1" is not applied again to data from then, though the clock was put right before any write', async () => {
    const { outbox, clock } = await setBack(async ({ outbox }) => (await likeIn(outbox)({})).operationId)
    const fetchedAt = clock.now()
    await outbox.list()
    vi.mocked(clock.now).mockRestore()
    expect((await outbox.view('post', 6, { fetchedAt })).value).toBe(6)
  })

  test('a save does not hide later edits until the clock has caught up', async () => {
    const { outbox, clock } = await setBack(({ send }) => send('PUT', '/notes/1', { title: 'mine' }))
    const read = () => outbox.view('/notes/1', { title: 'theirs' }, { fetchedAt: clock.now() })
    await read()
    await clock.advance(MINUTE)
    expect((await read()).value).toEqual({ title: 'theirs' })
  })
})

describe('the app’s dated data, given for the first time after a "+1" has committed', () => {
  const liked = async (outbox) => outbox.settled((await likeIn(outbox)({})).operationId)

  test('may hold one that waited, since the read may have hung on the same dead link', async () => {
    const { outbox, device, elapse } = memoryRig()
    outbox.pause()
    const fetchedAt = device.clock.now()
    const { operationId } = await likeIn(outbox)({})
    await elapse(5 * MINUTE)
    outbox.resume()
    await outbox.settled(operationId)
    expect((await outbox.view('post', 6, { fetchedAt })).value).toBe(6)
  })

  test('may hold another tab’s, since this page may have been frozen in its read', async () => {
    const { outbox, device, elapse } = memoryRig()
    const fetchedAt = device.clock.now()
    likeIn(outbox)
    await elapse(5 * MINUTE)
    await liked(device.open())
    expect((await outbox.view('post', 6, { fetchedAt })).value).toBe(6)
  })

  test('lacks one that this page made minutes after the read began, also after a reload', async () => {
    const { outbox, device, elapse } = memoryRig()
    const fetchedAt = device.clock.now()
    await elapse(5 * MINUTE)
    await liked(outbox)
    for (const page of [outbox, device.open()]) {
      likeIn(page)
      expect((await page.view('post', 5, { fetchedAt })).value).toBe(6)
    }
  })
})

test('a first read that a "+1" overtook is made again', async () => {
  const { outbox } = memoryRig()
  const like = likeIn(outbox)
  const load = vi.fn(async () => ({ value: 6 }))
  load.mockImplementationOnce(async () => {
    await outbox.settled((await like({})).operationId)
    return { value: 5 }
  })
  expect((await readEntity(outbox, { entityId: 'post', load })).value).toBe(6)
})

test('a new read is stored, though one that was too large to store stands in for it', async () => {
  const { outbox, device, seed, send, onWrites, elapse } = memoryRig({
    maxReadBytes: 2000,
    idempotencyWindowMs: DAY,
  })
  const note = { entityId: '/notes/1', url: '/notes/1' }
  const long = 'x'.repeat(1100)
  seed('/notes/1', { text: long })
  expect((await readEntity(outbox, note)).error.code).toBe('too_large')
  onWrites(cut)
  await send('PATCH', '/notes/1', { pinned: true })
  await elapse(0)
  seed('/notes/1', { text: 'short' }, 2)
  expect((await readEntity(outbox, note)).value).toEqual({ text: long, pinned: true })
  expect((await readEntity(device.open(), { ...note, deviceOnly: true })).value).toEqual({ text: 'short' })
})

describe.each([
  ['viewList', (outbox) => (list) => viewList(outbox, list)],
  [
    'liveViewList',
    (outbox, elapse) => {
      const live = liveViewList(outbox, { ...notes, items: undefined })
      onTestFinished(live.subscribe(() => {}))
      return async (list) => {
        live.update(list)
        await elapse(SECOND)
        return live.get()
      }
    },
  ],
])('%s, while a create is in doubt,', (_, open) => {
  /** A row is its id, and then its title if it has one. */
  async function rowsAfter(earlier: string[][], now: string[]) {
    const { outbox, device, onWrites, elapse } = memoryRig({ idempotencyWindowMs: DAY })
    const show = open(outbox, elapse)
    const rows = async (texts) => {
      const items = texts.map((text) => ({ id: text[0], text }))
      return (await show({ ...notes, items, fetchedAt: device.clock.now() })).map(({ value }) => value.text)
    }
    for (const texts of earlier) await rows(texts)
    onWrites(loseReply)
    const creates = outbox.newId()
    const body = { text: 'new' }
    await outbox.submit({ entityId: `note/${creates}`, method: 'POST', url: '/notes', body, creates })
    await elapse(10)
    return rows(now)
  }

  test('shows the very first record once', async () => {
    expect(await rowsAfter([[]], ['1'])).toEqual(['new'])
  })

  test('does not shrink to the search that came before the create', async () => {
    expect(await rowsAfter([['1', '2'], ['2'], []], ['1', '2', '3'])).toEqual(['1', '2', 'new'])
  })

  test('shows each row as the new list has it', async () => {
    const rows = await rowsAfter([['1 open', '2 open']], ['1 closed', '2 closed', '3'])
    expect(rows).toEqual(['1 closed', '2 closed', 'new'])
  })

  test('shows no row of another filter that begins alike', async () => {
    expect(await rowsAfter([['1', '2']], ['1', '3'])).toEqual(['1', '3', 'new'])
  })
})
