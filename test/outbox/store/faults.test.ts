/** A disk that is full, fails, is cleared or holds damaged records. */
import { HoldpostError, readEntity } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { diskFull, isRead, json, portsRig, status } from '../ports-rig.js'

const broken = () => new HoldpostError('storage_failed', 'The disk is broken')
const throwing = (error) => {
  throw error
}

describe('a damaged operation', () => {
  async function damaged(damage, body: unknown = 'text') {
    const rig = portsRig()
    const { outbox, send, listed } = rig.open()
    outbox.pause()
    const id = await send('PUT', '/a', body)
    damage(rig.records('operations')[0], rig)
    await send('PUT', '/b', 'whole')
    outbox.resume()
    await rig.elapse()
    return { rig, outbox, id, operation: await listed(id) }
  }

  async function expectOnlyDiscarding({ rig, outbox, id, operation }) {
    expect(operation.review).toMatchObject({ reason: 'unreadable', cause: 'damaged', inDoubt: false })
    expect(rig.writes()).toMatchObject([{ body: 'whole' }])
    for (const choice of ['mine', { body: 'new' }])
      await expect(outbox.resolve(id, choice)).rejects.toThrow('can only be discarded')
    await outbox.resolve(id, 'theirs')
    expect(await outbox.receipt(id)).toMatchObject({ outcome: 'discarded' })
  }

  test.each([
    { url: 'ftp://localhost/a' },
    { method: 7 },
    { headers: 'none' },
    { size: -1 },
    { payload: 'text' },
    { payload: { body: 7 } },
    { uses: 'a' },
    { dependsOn: 7 },
    { uses: [], dependsOn: 7 },
  ])('with %j goes to review, and holds up no other', async (fields) => {
    await expectOnlyDiscarding(await damaged((record) => Object.assign(record, fields)))
  })

  test.each([
    ['is gone', (rig) => rig.databaseOf().tables.get('payloads').clear()],
    ['is no body', (rig) => Object.assign(rig.records('payloads')[0], { body: 7 })],
    [
      'cannot be read',
      (rig) => {
        const error = new HoldpostError('storage_failed', 'Gone', { name: 'NotReadableError' })
        rig.onGet = (table) => (table === 'payloads' ? throwing(error) : undefined)
      },
    ],
  ])('whose large body %s goes to review', async (_, damage) => {
    await expectOnlyDiscarding(await damaged((_, rig) => damage(rig), 'x'.repeat(40_000)))
  })

  test('is not what a passing failure to read its body makes of it', async () => {
    const { rig, outbox, id, operation } = await damaged((_, rig) => {
      rig.onGet = (table) => (table === 'payloads' ? throwing(broken()) : undefined)
    }, 'x'.repeat(40_000))
    expect(operation).toMatchObject({
      status: 'pending',
      lastError: 'The disk is broken',
      mayHaveBeenSent: false,
    })
    rig.onGet = () => {}
    await outbox.flush()
    expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
  })

  test('that has vanished leaves no lane behind', async () => {
    const { rig, outbox } = await damaged((_, rig) => rig.databaseOf().tables.get('operations').clear())
    expect(rig.writes()).toMatchObject([{ body: 'whole' }])
    expect(outbox.status.pending).toBe(0)
    expect(rig.records('lanes')).toEqual([])
  })
})

test('a write with no body and a large base is whole', async () => {
  const { outbox, send } = portsRig().open()
  const id = await send('DELETE', '/a', undefined, { baseValue: 'x'.repeat(40_000) })
  await outbox.flush()
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
})

describe('a full disk', () => {
  test('fails only the write that does not fit', async () => {
    const rig = portsRig()
    const { outbox, send } = rig.open()
    outbox.pause()
    rig.onPut = (_, { entityId }) => (entityId === '/2' ? throwing(diskFull()) : undefined)
    const results = await Promise.allSettled([0, 1, 2, 3, 4].map((at) => send('PUT', `/${at}`, at)))
    expect(results.map(({ reason }) => reason?.code).join()).toBe(',,storage_full,,')
    expect((await outbox.list()).map(({ entityId }) => entityId).join('')).toBe('/0/1/3/4')
    expect(outbox.status.pending).toBe(4)
  })

  test('gives up kept reads for a write, and not for another read', async () => {
    const rig = portsRig()
    rig.answer = () => json({ a: 1 })
    const { outbox, send } = rig.open()
    const read = (url, deviceOnly = false) => readEntity(outbox, { entityId: url, url, deviceOnly })
    await read('/kept')
    const hasReads = () => rig.records('reads').length > 0
    rig.onPut = (table) => (table !== 'meta' && hasReads() ? throwing(diskFull()) : undefined)
    expect(await read('/other')).toMatchObject({ source: 'server' })
    expect(await read('/kept', true)).toMatchObject({ source: 'device' })
    await send('PUT', '/a', 1)
    expect(hasReads()).toBe(false)
  })

  test('keeps a receipt without its answer, which the caller still gets', async () => {
    const rig = portsRig()
    rig.answer = () => new Response('the answer')
    rig.onPut = (table, { response }) =>
      table === 'receipts' && response.body ? throwing(diskFull()) : undefined
    const { outbox } = rig.open()
    expect(await (await outbox.fetch('/a', { method: 'PUT', body: 'a' })).text()).toBe('the answer')
    expect(await outbox.receipts()).toMatchObject([{ response: { body: '', bodyOmitted: true } }])
    expect(rig.writes()).toHaveLength(1)
  })
})

describe('a disk that fails', () => {
  test('keeps an answer until it can be stored, and sends nothing twice', async () => {
    const rig = portsRig()
    rig.onPut = (table) => (table === 'receipts' ? throwing(broken()) : undefined)
    const { outbox, send } = rig.open()
    const id = await send('POST', '/a', 1)
    await outbox.flush()
    await rig.elapse(30_000)
    expect(await outbox.receipt(id)).toBeUndefined()
    rig.onPut = () => {}
    await rig.elapse(3000)
    expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
    expect(rig.writes()).toHaveLength(1)
  })

  test('at the opening shows as a problem, and is tried again with a backoff', async () => {
    const rig = portsRig()
    const first = rig.open()
    first.outbox.pause()
    await first.send('PUT', '/a', 1)
    await first.outbox.close()
    rig.onGet = () => throwing(broken())
    const { outbox } = rig.open()
    await rig.elapse(3000)
    expect(outbox.status).toMatchObject({ ready: false, problem: 'The disk is broken' })
    rig.onGet = () => {}
    await rig.elapse(60_000)
    expect(outbox.status).toMatchObject({ ready: true, pending: 0, problem: undefined })
  })

  test('still lets a read through that shared the transaction', async () => {
    const rig = portsRig()
    const { outbox } = rig.open()
    await rig.elapse()
    rig.onPut = (table) => (table === 'meta' ? throwing(broken()) : undefined)
    const results = await Promise.allSettled([outbox.draft('a').set(1), outbox.serverId('a')])
    expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled'])
  })
})

describe('cleared storage', () => {
  test.each([
    [1, 'unsent changes that it held are lost'],
    [0, undefined],
  ])('that held %i writes, after a reload: %s', async (count, words) => {
    const rig = portsRig()
    const first = rig.open()
    await first.outbox.settled(await first.send('PUT', '/a', 1))
    first.outbox.pause()
    if (count) await first.send('PUT', '/a', 2)
    await first.outbox.close()
    rig.databaseOf().clear()
    const { outbox } = rig.open()
    await rig.elapse()
    expect(outbox.status.problem).toEqual(words && expect.stringContaining(words))
  })

  test('ends the wait for a receipt', async () => {
    const rig = portsRig()
    rig.answer = (request) => status(isRead(request) ? 200 : 422)
    const { outbox, send } = rig.open()
    const waiting = outbox.settled(await send('PUT', '/a', 1))
    await outbox.flush()
    rig.databaseOf().clear()
    await expect(waiting).rejects.toMatchObject({ code: 'storage_lost' })
    expect(outbox.status).toMatchObject({ needsReview: 0, problem: expect.stringContaining('cleared') })
  })

  test.each(['open', 'closed'])(
    'by destroy() of an outbox that is %s closes other tabs, and is no loss',
    async (state) => {
      const rig = portsRig()
      const [first, second] = [rig.open(), rig.open()]
      first.outbox.pause()
      second.outbox.pause()
      await first.send('PUT', '/a', 1)
      if (state === 'closed') await first.outbox.close()
      await first.outbox.destroy()
      await rig.elapse()
      expect(second.outbox.status.problem).toContain('destroyed elsewhere')
      await expect(second.send('PUT', '/a', 1)).rejects.toMatchObject({ code: 'closed' })
      const { outbox } = rig.open()
      await rig.elapse()
      expect(outbox.status).toMatchObject({ pending: 0, problem: undefined })
    },
  )
})

test.each([
  [1, 0, 'Unsent changes (1) and drafts (0)'],
  [0, 1, 'Unsent changes (0) and drafts (1)'],
  [0, 0, undefined],
])('an app that gains accounts with %i writes and %i drafts is told: %s', async (writes, drafts, words) => {
  const rig = portsRig()
  const before = rig.open()
  before.outbox.pause()
  if (writes) await before.send('PUT', '/a', 1)
  if (drafts) await before.outbox.draft('a').set(1)
  await before.outbox.close()
  const { outbox } = rig.open({ user: 'ann', currentUser: () => 'ann' })
  await rig.elapse()
  expect(outbox.status.problem).toEqual(words && expect.stringContaining(words))
})

test.each([
  ['unsupported', undefined],
  ['storage_failed', 'It cannot open'],
])('an opening that fails as %s has the problem %s', async (code, problem) => {
  const rig = portsRig()
  const fail = () => throwing(new HoldpostError(code, 'It cannot open'))
  const hostFor = rig.tabs.hostFor.bind(rig.tabs)
  rig.tabs.hostFor = (name) => ({ ...hostFor(name), join: async () => fail() })
  rig.onGet = fail
  const { outbox } = rig.open()
  await rig.elapse()
  expect(outbox.status).toMatchObject({ ready: false, problem })
})

test('a save that could not be stored is not what the next one follows', async () => {
  const rig = portsRig()
  rig.answer = () => status(200, { etag: '"2"' })
  const { outbox, send } = rig.open()
  const save = (text) => send('PUT', '/a', text, { baseRevision: '"1"' })
  await outbox.settled(await save('stored'))
  rig.onPut = (table) => (table === 'operations' ? throwing(diskFull()) : undefined)
  await expect(save('lost')).rejects.toMatchObject({ code: 'storage_full' })
  rig.onPut = () => {}
  await outbox.settled(await save('again'))
  expect(rig.writes()[1].headers['if-match']).toBe('"2"')
})
