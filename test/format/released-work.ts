/** One of everything that the released code can leave behind, and what today's code must make of it. */
import { expect } from 'vitest'
import type { Tab } from '../support/browser.js'
import { until } from '../support/until.js'
import { accept, never, outcomesOf, type Rig, reviewOf, statusOf } from './rig.js'

// Large enough to count as an upload. Three go at a time, and the rest are held.
const UPLOAD_BYTES = 300_000
const UPLOADS = [1, 2, 3, 4, 5]

const fileOf = (size: number, seed: number) =>
  Buffer.from(Uint8Array.from({ length: size }, (_, at) => 255 - ((at * seed) % 251)))

/** All that an app can ask of its outbox, but for what the next attempt changes. */
const shownBy = (tab: Tab, localId: string) =>
  tab.evaluate(async (localId) => {
    const operations = await outbox.list({ withBodies: true })
    return withHashes({
      operations: operations.map(({ status, nextAttemptAt, lastError, waitingFor, ...lasting }) => ({
        ...lasting,
        // The released code names only a parent, and today's also the write before it in its lane.
        waitsFor: ['review', 'earlier'].includes(waitingFor?.cause) ? undefined : waitingFor?.operationId,
      })),
      receipts: await outbox.receipts(),
      // Behind a queued save, today's `baseRevision` is a token. What it stands for shows in the requests.
      drafts: (await outbox.drafts()).map(({ baseRevision, ...lasting }) => lasting),
      serverId: await outbox.serverId(localId),
    })
  }, localId)

/** Works in a released tab, and closes it while a POST and three uploads are in mid-request. */
export async function leaveReleasedWork(rig: Rig, options: { user?: string }) {
  const theirs = () => Response.json({ text: 'theirs' }, { headers: { etag: '"5"' } })
  const answers = {
    '/notes': () => Response.json({ id: 7 }, { status: 201, headers: { etag: '"1"' } }),
    '/stale': () => new Response(null, { status: 412 }),
    '/refused': () => Response.json({ detail: 'The title is too long.' }, { status: 422 }),
    '/unknown': () => new Response(null, { status: 502 }),
  }
  rig.answer = ({ path }) => answers[path]?.() ?? never()
  rig.read = ({ url }) => (url.endsWith('/stale') ? theirs() : new Response(null, { status: 404 }))
  const tab = await rig.openReleased()

  const answered = await tab.evaluate(async (options) => {
    start(options)
    const note = outbox.newId()
    await outbox.settled(
      await send('POST', '/notes', { text: 'made' }, { entityId: `note/${note}`, creates: note }),
    )
    const base = { baseRevision: '"1"', baseValue: { text: 'base' } }
    const conflict = await send('PUT', '/stale', { text: 'mine' }, base)
    return {
      note,
      conflict,
      dependant: await send('PUT', '/dependant', 'after the conflict', { dependsOn: conflict }),
      refused: await send('POST', '/refused', { title: 'long' }),
      unknown: await send('POST', '/unknown', { amount: 1 }),
    }
  }, options)
  await until(async () => (await statusOf(tab)).needsReview === 3)

  const uploads = await tab.evaluate(
    (seeds, size) => Promise.all(seeds.map((seed) => send('PUT', `/uploads/${seed}`, fileOf(size, seed)))),
    UPLOADS,
    UPLOAD_BYTES,
  )
  const cutOff = await tab.evaluate(() => send('POST', '/payments', { amount: 2 }))
  await until(() => rig.writesTo('/payments').length && rig.writes.length === 8)

  // Every slot is taken now, so none of these is sent.
  const unsent = await tab.evaluate(
    async (options, note) => {
      const album = outbox.newId()
      // Encoded here, since in WebKit the released code cannot read a FormData that holds a file.
      const head = (disposition) => `--edge\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`
      const caption = `${head('name="caption"')}é😀\r\n`
      const photo = [head('name="photo"; filename="photo.jpg"'), fileOf(40_000, 6), '\r\n']
      const form = new Blob([caption, ...photo, '--edge--\r\n'], {
        type: 'multipart/form-data; boundary=edge',
      })
      const ids = [
        await send('POST', '/albums', { note }, { entityId: `album/${album}`, creates: album }),
        await send('POST', `/albums/${album}/photos`, form, { entityId: `album/${album}` }),
        await send('PUT', '/behind', 'first', { headers: { 'x-tenant': 'north' } }),
        await send('PUT', '/behind', 'second'),
      ]
      await outbox.cancel(await send('PUT', '/cancelled', 'never sent'))

      const chain = outbox.draft('chain')
      await chain.load({ value: 'zero', baseRevision: '"1"' })
      for (const text of ['one', 'two']) {
        await chain.set(text)
        ids.push((await chain.submit({ method: 'PUT', url: '/chain' })).operationId)
      }
      await chain.set('typed later')

      const otherEditor = start(options)
      await otherEditor.draft('clash').set({ text: 'typed there', due: new Date(0) })
      await otherEditor.close()
      await outbox.draft('clash').set({ text: 'typed here' })
      return ids
    },
    options,
    answered.note,
  )
  const shown = await shownBy(tab, answered.note)
  const databaseName = ['holdpost', rig.name, options.user ?? []].flat().join('/')
  const records = await tab.evaluate((name) => stored(name), databaseName)
  await tab.close()

  expect(records).toMatchObject({
    version: 1,
    meta: [{ counts: { sending: 4, uploadLanes: 2, blockedLanes: 1 } }],
  })
  expect(shown).toMatchObject({
    serverId: 7,
    receipts: [{ outcome: 'committed', entityId: 'note/7' }, { outcome: 'cancelled' }],
    drafts: [
      { value: 'typed later' },
      { clashes: [{ text: 'typed there', due: { date: expect.any(String) } }] },
    ],
  })
  expect(shown.operations).toHaveLength(16)
  rig.writes.length = 0
  rig.answer = accept
  return { ...answered, uploads, cutOff, unsent, shown, records }
}

type Work = Awaited<ReturnType<typeof leaveReleasedWork>>

export async function expectToOpenWhole(rig: Rig, work: Work, options: { user: string | null }) {
  const tab = await rig.openToday()
  await tab.evaluate((options) => start(options).pause(), options)
  expect(await shownBy(tab, work.note)).toMatchObject(work.shown)

  await tab.evaluate(() => outbox.resume())
  const due = [...work.uploads, ...work.unsent]
  expect(await outcomesOf(tab, due)).toEqual(due.map(() => 'committed'))
  await expect.poll(() => reviewOf(tab, work.cutOff)).toMatchObject({ reason: 'outcome_unknown' })
  await tab.evaluate(() => outbox.flush())
  // Each under its old key, once; and nothing that is in doubt or in review.
  expect(rig.writes.map(({ key }) => key).sort()).toEqual(due.toSorted())
  expect(await statusOf(tab)).toMatchObject({ pending: 1, sending: 0, needsReview: 4 })

  const sentTo = (path: string, header: string) =>
    rig.writesTo(path).map(({ bytes, headers }) => [`${bytes}`, headers[header]])
  for (const seed of UPLOADS)
    expect(rig.writesTo(`/uploads/${seed}`)[0].bytes.equals(fileOf(UPLOAD_BYTES, seed))).toBe(true)
  expect(sentTo('/albums', 'content-type')).toEqual([['{"note":7}', 'application/json']])
  const [{ bytes, headers }] = rig.writesTo('/albums/8/photos')
  const form = await new Response(bytes, { headers }).formData()
  expect(form.get('caption')).toBe('é😀')
  expect(Buffer.from(await form.get('photo').arrayBuffer()).equals(fileOf(40_000, 6))).toBe(true)
  expect(sentTo('/behind', 'x-tenant')).toEqual([
    ['first', 'north'],
    ['second', undefined],
  ])
  expect(sentTo('/chain', 'if-match')).toEqual([
    ['one', '"1"'],
    ['two', '"9"'],
  ])
  expect(await tab.evaluate(() => outbox.draft('chain').get())).toMatchObject({
    value: 'typed later',
    baseRevision: '"9"',
    dirty: true,
  })

  // The reviews and the clash can still be answered.
  await tab.evaluate(
    async (conflict, others) => {
      await outbox.resolve(conflict, 'mine')
      for (const id of others) await outbox.resolve(id, 'theirs')
    },
    work.conflict,
    [work.refused, work.unknown, work.cutOff],
  )
  expect(await outcomesOf(tab, [work.dependant])).toEqual(['committed'])
  expect(sentTo('/stale', 'if-match')).toEqual([['{"text":"mine"}', '"5"']])
  expect(await tab.evaluate(() => outbox.draft('clash').resolveClash('theirs'))).toMatchObject({
    value: { text: 'typed there' },
    clashes: [],
  })
  await expect.poll(() => statusOf(tab)).toMatchObject({ pending: 0, sending: 0, needsReview: 0 })
  expect((await statusOf(tab)).problem).toBeUndefined()
}
