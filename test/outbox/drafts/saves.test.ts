import { proxy } from 'svelte/internal/client'
import { describe, expect, test } from 'vitest'
import { reactive, readonly, ref, shallowReactive } from 'vue'
import { note, restRig, reviewOf } from '../rig.js'

const put = { method: 'PUT', url: '/notes/1' }
const theirs = { text: 'A colleague’s text' }
const server = { value: theirs, baseRevision: '"1"' }
const refuseBad = ({ body }) =>
  body.includes('bad') ? Response.json({ message: 'No' }, { status: 422 }) : undefined

async function editing(options = {}) {
  const rig = await restRig(options)
  rig.seed('/notes/1', theirs)
  return { ...rig, draft: rig.outbox.draft('note/1') }
}

describe('no save loses its condition', () => {
  test('a draft that never saw the server’s value can only create', async () => {
    const { outbox, draft, stored } = await editing()
    await draft.set({ text: 'h' })
    await draft.submit(put)
    expect((await reviewOf(outbox)).review).toMatchObject({ mine: { text: 'h' }, theirs })
    expect(stored('/notes/1')).toEqual(theirs)
  })

  const typings = {
    'before load': (draft) => draft.set({ text: 'h' }).then(() => draft.load(server)),
    'after discard': (draft) =>
      draft
        .load(server)
        .then(draft.discard)
        .then(() => draft.set({ text: 'h' })),
  }
  test.each(Object.keys(typings))('a key pressed %s keeps both texts, and is not sent', async (when) => {
    const { outbox, draft, writes } = await editing()
    expect(await typings[when](draft)).toMatchObject({ value: { text: 'h' }, clashes: [theirs] })
    await draft.submit(put)
    const { operationId, review } = await reviewOf(outbox)
    expect([review.mine, review.theirs, writes()]).toEqual([{ text: 'h' }, theirs, []])
    await outbox.settled((await outbox.resolve(operationId, 'mine')).operationId)
    expect(writes()[0].headers['if-match']).toBe('"1"')
  })

  test('once the person has chosen, it saves on the server’s revision', async () => {
    const { outbox, draft, stored } = await editing()
    await typings['before load'](draft)
    await draft.resolveClash('mine')
    await outbox.settled((await draft.submit(put)).operationId)
    expect(stored('/notes/1')).toEqual({ text: 'h' })
  })

  test('after that choice it still follows its own save, which was being stored meanwhile', async () => {
    const { outbox, draft, stored } = await editing()
    await typings['before load'](draft)
    await Promise.all([draft.submit(put), draft.resolveClash('mine')])
    await draft.set({ text: 'hi' })
    await draft.submit(put)
    await outbox.resolve((await reviewOf(outbox)).operationId, 'mine')
    expect(await reviewOf(outbox)).toBeUndefined()
    expect(stored('/notes/1')).toEqual({ text: 'hi' })
  })

  test.each([
    ['mine', { text: 'h' }],
    ['theirs', { text: 'queued' }],
  ])('a clash with a queued save is asked about once, where the answer is %s', async (answer, shown) => {
    const { outbox, device, draft, stored } = await editing()
    device.setOnline(false)
    await outbox.submit(note({ text: 'queued' }, { baseRevision: '"1"' }))
    await typings['before load'](draft)
    await draft.submit(put)
    device.setOnline(true)
    await outbox.resolve((await reviewOf(outbox)).operationId, answer)
    expect(await reviewOf(outbox)).toBeUndefined()
    expect((await draft.get()).value).toEqual(shown)
    await draft.update({ more: 1 })
    await draft.submit(put)
    expect(await reviewOf(outbox)).toBeUndefined()
    expect(stored('/notes/1')).toEqual({ ...shown, more: 1 })
  })

  test.each(['in review', 'in the draft'])(
    'a text that was chosen %s over a queued save can only create once that is cancelled',
    async (where) => {
      const { outbox, device, draft, stored } = await editing()
      device.setOnline(false)
      const queued = await outbox.submit(note({ text: 'queued' }))
      await draft.set({ text: 'h' })
      await draft.load({ value: theirs })
      if (where === 'in the draft') await draft.resolveClash('mine')
      const { operationId } = await draft.submit(put)
      if (where === 'in review') await outbox.resolve(operationId, 'mine')
      await outbox.cancel(queued.operationId)
      device.setOnline(true)
      expect((await reviewOf(outbox))?.review.theirs).toEqual(theirs)
      expect(stored('/notes/1')).toEqual(theirs)
    },
  )

  test.each([
    ['goes on its revision', 'fine', 'later', 0],
    ['goes to review if the create was mended in the dialog', 'bad', 'mended', 1],
  ])('typing behind a create %s', async (_, text, result, reviews) => {
    const { outbox, server, stored, writes } = await restRig()
    server.onWrite = refuseBad
    const id = outbox.newId()
    const draft = outbox.draft(`note/${id}`)
    await draft.set({ text })
    await draft.submit({ method: 'POST', url: '/notes', creates: id })
    await draft.set({ text: 'later' })
    const rejected = await reviewOf(outbox)
    if (rejected)
      await outbox.settled(
        (await outbox.resolve(rejected.operationId, { body: { text: 'mended' } })).operationId,
      )
    await draft.submit({ method: 'PUT', url: `/notes/${id}` })
    await outbox.flush()
    expect([stored('/notes/1').text, outbox.status.needsReview]).toEqual([result, reviews])
    const { headers } = writes().at(-1)
    expect(headers['if-match'] ?? headers['if-none-match']).toBeDefined()
  })

  test('a save that waits behind a create goes to review if the create is mended in the dialog', async () => {
    const { outbox, server, stored } = await restRig()
    server.onWrite = refuseBad
    const id = outbox.newId()
    const [entityId, url] = [`note/${id}`, `/notes/${id}`]
    await outbox.submit({ entityId, method: 'POST', url: '/notes', body: { text: 'bad' }, creates: id })
    await outbox.submit({ entityId, method: 'PUT', url, body: { text: 'later' }, baseRevision: null })
    await outbox.resolve((await reviewOf(outbox)).operationId, { body: { text: 'mended' } })
    expect((await reviewOf(outbox)).review).toMatchObject({ reason: 'conflict', mine: { text: 'later' } })
    expect(stored('/notes/1')).toEqual({ text: 'mended' })
  })
})

describe('a corrected form', () => {
  test.each(['before', 'after'])('that is saved %s the rejection takes its place', async (when) => {
    const { outbox, server: rest, device, draft, stored } = await editing()
    rest.onWrite = refuseBad
    await draft.load(server)
    device.setOnline(when === 'after')
    await draft.set({ text: 'bad' })
    const first = await draft.submit(put)
    await outbox.flush()
    await draft.set({ text: 'good' })
    await draft.submit(put)
    expect(outbox.status.needsReview).toBe(0)
    device.setOnline(true)
    await outbox.flush()
    expect([stored('/notes/1'), await outbox.list()]).toEqual([{ text: 'good' }, []])
    expect((await outbox.receipt(first.operationId)).outcome).toBe('replaced')
    expect(await draft.get()).toMatchObject({ value: { text: 'good' }, dirty: false })
  })

  test.each(['POST', 'PUT'])(
    'takes the place of its create when saved by %s, and the photos follow',
    async (method) => {
      const { outbox, server } = await restRig()
      server.onWrite = refuseBad
      const id = outbox.newId()
      const create = { method: 'POST', url: '/notes', creates: id }
      const draft = outbox.draft(`note/${id}`)
      await draft.set({ text: 'bad' })
      await draft.submit(create)
      await outbox.submit({
        entityId: `photos/${id}`,
        method: 'POST',
        url: `/notes/${id}/photos`,
        body: 'photo',
      })
      await outbox.flush()
      await draft.set({ text: 'good' })
      await draft.submit(method === 'POST' ? create : { method, url: `/notes/${id}` })
      await outbox.flush()
      expect(server.effects.map(({ method, url, body }) => `${method} ${url} ${body}`)).toEqual([
        'POST /notes {"text":"good"}',
        'POST /notes/1/photos photo',
      ])
      expect(await outbox.list()).toEqual([])
    },
  )

  test.each([
    ['typed over its rejected POST takes its place', false, 0],
    ['that was emptied first leaves the rejected message for review', true, 1],
  ])('%s', async (_, empties, reviews) => {
    const { outbox, server } = await restRig()
    server.onWrite = refuseBad
    const draft = outbox.draft('contact')
    const send = { method: 'POST', url: '/messages' }
    outbox.pause()
    await draft.set('bad')
    await draft.submit(send)
    if (empties) await draft.set('')
    outbox.resume()
    await expect.poll(() => outbox.status.needsReview).toBe(1)
    await draft.set('good')
    await draft.submit(send)
    await outbox.flush()
    expect([outbox.status.needsReview, server.effects.length]).toEqual([reviews, 1 - reviews])
  })
})

describe('a draft is the difference from the view', () => {
  test('an undo makes it clean, and it then shows the newest value', async () => {
    const { outbox, draft } = await editing()
    await draft.load(server)
    await draft.set({ text: 'typed' })
    await draft.load({ value: { text: 'newer' }, baseRevision: '"2"' })
    expect(await draft.set(theirs)).toMatchObject({
      dirty: false,
      value: { text: 'newer' },
      baseRevision: '"2"',
    })
    expect(await outbox.drafts()).toEqual([])
  })

  test('a discard shows the saved text, offline and after a reload', async () => {
    const { outbox, device, draft } = await editing()
    await draft.load(server)
    await draft.set({ text: 'saved' })
    await outbox.settled((await draft.submit(put)).operationId)
    await device.clock.advance(3_600_000)
    const reopened = device.open().draft('note/1')
    await reopened.update({ text: 'unwanted' })
    await reopened.discard()
    expect(await reopened.get()).toMatchObject({ value: { text: 'saved' }, dirty: false })
  })

  test('a clean one shows an edited resolution, and another editor’s save until that is cancelled', async () => {
    const { outbox, draft, seed } = await editing()
    await draft.load(server)
    seed('/notes/1', { text: 'changed' }, 2)
    await draft.set({ text: 'mine' })
    await draft.submit(put)
    const { operationId } = await reviewOf(outbox)
    outbox.pause()
    await outbox.resolve(operationId, { body: { text: 'both' } })
    expect(await draft.get()).toMatchObject({ value: { text: 'both' }, dirty: false })
    const other = await outbox.submit(note({ text: 'other' }))
    expect((await draft.get()).value).toEqual({ text: 'other' })
    await outbox.cancel(other.operationId)
    expect(await draft.get()).toMatchObject({ value: { text: 'both' }, dirty: false })
  })

  test('two editors in one tab keep both texts', async () => {
    const { outbox, draft } = await editing()
    const second = outbox.draft('note/1')
    await draft.load(server)
    await second.get()
    await draft.set({ text: 'first' })
    expect((await second.set({ text: 'second' })).clashes).toEqual([{ text: 'first' }])
  })

  test.each([reactive, shallowReactive, readonly, proxy])(
    'it takes Vue’s and Svelte’s proxies, and copies them',
    async (wrap) => {
      const { outbox, draft, stored } = await editing()
      await draft.load(server)
      const form = { tags: [{ name: 'a' }], due: new Date(0) }
      const setting = draft.set(wrap(form))
      form.tags.push({ name: 'later' })
      expect((await setting).value).toEqual({ tags: [{ name: 'a' }], due: new Date(0) })
      await outbox.settled((await draft.submit(put)).operationId)
      expect(stored('/notes/1').tags).toEqual([{ name: 'a' }])
    },
  )

  test('it unwraps a ref inside a reactive value, and refuses a bare one by name', async () => {
    const { outbox, draft } = await editing()
    expect((await draft.set(reactive({ count: ref(1) }))).value).toEqual({ count: 1 })
    await expect(draft.set({ count: ref(1) })).rejects.toThrow('Vue ref')
    await expect(outbox.submit(note(ref({})))).rejects.toThrow('Vue ref')
  })

  test.each([
    ['under a key', (value) => ({ note: value }), '{"note":{"text":"mine"}}'],
    ['in any way', ({ text }) => new URLSearchParams({ t: text }), 't=mine'],
  ])('body wraps the value %s, and views still show the value', async (_, body, sent) => {
    const { outbox, draft, writes } = await editing()
    await draft.load(server)
    await draft.set({ text: 'mine' })
    await outbox.settled((await draft.submit({ ...put, body })).operationId)
    expect(writes()[0].body).toBe(sent)
    expect((await outbox.view('note/1', theirs, { revision: '"1"' })).value).toEqual({ text: 'mine' })
  })
})

describe('a composer', () => {
  const send = { method: 'POST', url: '/messages' }

  test.each([
    [1900, 1],
    [2100, 2],
  ])('that is given "ok" again after %i ms has sent %i', async (delay, count) => {
    const { outbox, device, writes } = await restRig()
    const draft = outbox.draft('chat')
    for (const _ of [1, 2]) {
      await draft.set({ text: 'ok' })
      await outbox.settled((await draft.submit(send)).operationId)
      await device.clock.advance(delay)
    }
    expect(writes().map(({ headers }) => headers['if-match'] ?? headers['if-none-match'])).toEqual(
      Array(count).fill(undefined),
    )
  })

  test('with clear is emptied, takes a double click for one, and owes nothing to its last message', async () => {
    const { outbox, writes } = await restRig()
    const draft = outbox.draft('chat')
    const clearing = { ...send, clear: true }
    for (const _ of [1, 2]) {
      await draft.set('ok')
      const clicks = [
        ...(await Promise.all([draft.submit(clearing), draft.submit(clearing)])),
        await draft.submit(clearing),
      ]
      expect(new Set(clicks.map(({ operationId }) => operationId)).size).toBe(1)
      expect(await draft.get()).toBeUndefined()
    }
    await outbox.flush()
    expect(writes().map(({ body, headers }) => [body, headers['if-match']])).toEqual(
      Array(2).fill(['ok', undefined]),
    )
  })
})

describe('two tabs on one draft', () => {
  async function twoTabs() {
    const rig = await editing()
    const other = rig.device.open().draft('note/1')
    await rig.draft.load(server)
    await other.load(server)
    return { ...rig, other }
  }

  test('that type in turns give one clash, and each tab knows its own text', async () => {
    const { outbox, draft, other } = await twoTabs()
    for (const count of [1, 2, 3]) {
      await draft.set({ text: 'a'.repeat(count) })
      await other.set({ text: 'b'.repeat(count) })
    }
    const both = { value: { text: 'bbb' }, clashes: [{ text: 'aaa' }] }
    expect(await outbox.drafts()).toMatchObject([{ ...both, isFirstClashOwn: true }])
    expect(await other.get()).not.toHaveProperty('isFirstClashOwn')
  })

  test('keep a clash whose editor has gone on with the other text', async () => {
    const { draft, other } = await twoTabs()
    await draft.set({ text: 'a' })
    await other.set({ text: 'b' })
    await draft.get()
    await other.set({ text: 'bb' })
    expect((await draft.set({ text: 'ba' })).clashes).toEqual([{ text: 'a' }, { text: 'bb' }])
  })

  test('text that the other tab has saved is the base of what is typed on it, after any third text', async () => {
    const { outbox, device, draft, other, stored } = await twoTabs()
    const third = device.open().draft('note/1')
    await third.get()
    await draft.set({ text: 'a' })
    await other.submit(put)
    await third.set({ text: 'c' })
    await draft.set({ text: 'aa' })
    await draft.submit(put)
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ text: 'aa' })
  })

  test('a save that was held up does not overwrite the later text that the other tab saved', async () => {
    const { outbox, device, draft, other, stored } = await twoTabs()
    device.setOnline(false)
    await draft.set({ text: 'a' })
    const meanwhile = async (value) => {
      await other.update({ text: 'ab' })
      await other.submit(put)
      await other.update({ text: 'abc' })
      await device.open().cancel((await other.submit(put)).operationId)
      return value
    }
    await draft.submit({ ...put, body: meanwhile })
    device.setOnline(true)
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ text: 'ab' })
  })

  test('typing goes on from its save, though a call that shared its transaction failed', async () => {
    const { outbox, draft, other, stored } = await twoTabs()
    let tries = 0
    // The failing call splits the group twice. The other tab gets in after the first half.
    const failing = () => {
      if (++tries === 2) void other.update({ text: 'b' })
      throw new Error('A bug')
    }
    await Promise.allSettled([
      draft.set({ text: 'a' }),
      draft.submit(put),
      draft.set({ text: 'aa' }),
      draft.update(failing),
    ])
    expect(await draft.get()).toMatchObject({ clashes: [{ text: 'b' }] })
    await draft.submit(put)
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ text: 'aa' })
  })

  test('a save that the other tab overtakes is still the base of its editor’s next', async () => {
    const { outbox, draft, other, stored } = await twoTabs()
    await draft.set({ text: 'a' })
    await draft.submit({ ...put, body: (value) => other.set({ text: 'b' }).then(() => value) })
    await draft.set({ text: 'aa' })
    await draft.submit(put)
    await outbox.flush()
    expect(stored('/notes/1')).toEqual({ text: 'aa' })
  })
})

test('a key pressed before load keeps both texts, though an earlier editor of this page had loaded', async () => {
  const { outbox, draft } = await editing()
  await draft.load(server)
  const reopened = outbox.draft('note/1')
  await outbox.list()
  expect(await reopened.set({ text: 'h' })).toMatchObject({ value: { text: 'h' }, clashes: [theirs] })
})

test('a key pressed after a discard keeps both texts, though a read of the draft was under way', async () => {
  const { draft } = await editing()
  await draft.load(server)
  await Promise.all([draft.get(), draft.discard()])
  expect(await draft.set({ text: 'h' })).toMatchObject({ clashes: [theirs] })
})

test('a draft that shows a queued save merges from that save, and so keeps what it hid', async () => {
  const { outbox, device, draft, seed, stored } = await editing({ onConflict: 'merge' })
  device.setOnline(false)
  await outbox.submit(note({ first: 1 }, { method: 'PUT', baseRevision: '"1"', baseValue: {} }))
  seed('/notes/1', { theirs: 1 }, 2)
  const { value, baseValue } = await draft.load({ value: { theirs: 1 }, baseRevision: '"2"' })
  expect([value, baseValue]).toEqual([{ first: 1 }, { first: 1 }])
  await draft.update({ second: 1 })
  await draft.submit(put)
  device.setOnline(true)
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ theirs: 1, first: 1, second: 1 })
})

test('a draft does not follow another editor’s save that took the place of its own', async () => {
  const { outbox, device, draft, stored } = await editing()
  device.setOnline(false)
  await draft.load(server)
  await draft.set({ text: 'a' })
  await draft.submit({ ...put, coalesce: true })
  await draft.set({ text: 'aa' })
  const { baseRevision } = await outbox.view('note/1', theirs, { revision: '"1"' })
  await outbox.submit(note({ text: 'ab' }, { baseRevision, coalesce: true }))
  await draft.submit(put)
  device.setOnline(true)
  expect((await reviewOf(outbox)).review.mine).toEqual({ text: 'aa' })
  expect(stored('/notes/1')).toEqual({ text: 'ab' })
})

test('the text of a cancelled save stays as an edit until a discard, though a view of it was loaded', async () => {
  const { outbox, device, draft } = await editing()
  device.setOnline(false)
  await draft.load(server)
  await draft.set({ text: 'mine' })
  const { operationId } = await draft.submit(put)
  await draft.load(await outbox.view('note/1', theirs, { revision: '"1"' }))
  await outbox.cancel(operationId)
  expect(await draft.get()).toMatchObject({ value: { text: 'mine' }, dirty: true })
  await draft.discard()
  expect(await draft.get()).toMatchObject({ value: theirs, dirty: false })
})

test('typing that missed an update still follows its own save of the same moment', async () => {
  const { outbox, draft, stored } = await editing()
  await draft.load(server)
  await Promise.all([
    draft.set({ text: 'a' }),
    draft.submit(put),
    draft.update({ agent: 1 }),
    draft.set({ text: 'ab' }),
    draft.submit(put),
  ])
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ text: 'ab' })
})
