/** Time-outs, the lease, pauses and what a waiting write says. */
import { describe, expect, test, vi } from 'vitest'
import { cut, MINUTE } from '../memory-rig.js'
import { isRead, json, later, portsRig, status } from '../ports-rig.js'

function serverRig(answer = (_, __) => status(204), options = {}) {
  const rig = portsRig(options)
  rig.answer = (request, signal) => (isRead(request) ? status(200) : answer(request, signal))
  return { rig, ...rig.open() }
}
const hang = () => later().promise

test.each([
  [0, 500],
  [199, 1500],
  [200, 2500],
])('a body of %i bytes at 100 a second times out after %i ms', async (size, limitMs) => {
  const signals = []
  const options = { timeoutMs: 500, minBytesPerSecond: 100 }
  const { rig, send } = serverRig((_, signal) => signals.push(signal) && hang(), options)
  await send('PUT', '/a', 'x'.repeat(size))
  await rig.elapse(limitMs - 1)
  expect(signals[0].aborted).toBe(false)
  await rig.elapse(1)
  expect(signals[0].aborted).toBe(true)
})

test.each([1, 4])('a concurrency of %i is used, and not passed', async (concurrency) => {
  const { rig, outbox, send } = serverRig(hang, { concurrency })
  await Promise.all([...'abcde'].map((name) => send('PUT', `/${name}`)))
  await rig.elapse()
  expect(outbox.status).toMatchObject({ sending: concurrency, pending: 5 - concurrency })
  expect((await outbox.list()).map(({ status }) => status).lastIndexOf('sending')).toBe(concurrency - 1)
})

test('with one slot an upload still goes', async () => {
  const { outbox, send } = serverRig(undefined, { concurrency: 1 })
  await send('PUT', '/a', new Uint8Array(2 ** 18))
  await outbox.flush()
  expect(outbox.status.pending).toBe(0)
})

test('a write behind 60 lanes that cannot go still goes', async () => {
  const { rig, outbox, send } = serverRig()
  outbox.pause()
  await Promise.all(Array.from({ length: 60 }, (_, at) => send('PUT', `/${at}`, 1, { expiresAt: 0 })))
  await send('PUT', '/last')
  outbox.resume()
  await rig.elapse()
  expect([rig.writes().length, outbox.status.needsReview]).toEqual([1, 60])
})

test('a call that hangs on a live server is stuck after five minutes, and is not sent again', async () => {
  const { rig, outbox } = serverRig(hang)
  void outbox.fetch('/a', { method: 'PUT' })
  await rig.elapse(5 * MINUTE - 1)
  expect(outbox.status).toMatchObject({ sending: 1, stuck: 0 })
  await rig.elapse(3001)
  expect(await outbox.list()).toMatchObject([{ stuck: true, lastError: 'No reply has come yet.' }])
  expect(rig.writes()).toHaveLength(1)
})

test('a cancel aborts only its own request, in whichever tab that is', async () => {
  const signals = []
  const { rig, send, listed } = serverRig((_, signal) => signals.push(signal) && hang())
  const [first] = [await send('PUT', '/a'), await send('PUT', '/b')]
  await rig.elapse()
  expect(await rig.open().outbox.cancel(first)).toBe('unknown')
  await rig.elapse()
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false])
  expect((await listed(first)).review).toMatchObject({ cause: 'cancel_unconfirmed', inDoubt: true })
})

test.each([
  ['committed', 204, undefined, 'too_late'],
  ['replaced', 422, 'mine', 'too_late'],
  ['discarded', 422, 'theirs', 'cancelled'],
  ['discarded in doubt', 500, 'theirs', 'unknown'],
])('a cancel of a write that was %s', async (_, code, choice, expected) => {
  const { outbox, send } = serverRig(() => status(code))
  const id = await send('POST', '/a')
  await outbox.flush()
  if (choice) await outbox.resolve(id, choice)
  expect(await outbox.cancel(id)).toBe(expected)
})

test('a write behind one that is cancelled does not cut its lane’s backoff short', async () => {
  const { rig, outbox, send } = serverRig(() => status(429))
  await send('PUT', '/a', 1)
  const second = await send('PUT', '/a', 2)
  await rig.elapse()
  await outbox.cancel(second)
  await rig.elapse(999)
  expect(rig.writes()).toHaveLength(1)
})

test('closing hands a write in flight to the next tab, in doubt, and flush then ends at once', async () => {
  const { rig, outbox, send } = serverRig(hang)
  await send('POST', '/a')
  await rig.elapse()
  const flushed = outbox.flush()
  await rig.elapse()
  const other = rig.open()
  await outbox.close()
  await flushed
  await rig.elapse()
  expect(await other.outbox.list()).toMatchObject([
    { review: { reason: 'outcome_unknown', cause: 'no_reply' } },
  ])
  expect(rig.records('meta')[0]).toMatchObject({ lease: undefined, paces: {} })
})

test('a sender renews its lease for as long as its request takes, and flush in another tab waits', async () => {
  const answer = later()
  const { rig, send } = serverRig(() => answer.promise)
  await send('PUT', '/a')
  await rig.elapse()
  const flushed = vi.fn()
  rig.open().outbox.flush().then(flushed)
  await rig.elapse(25_000)
  expect([rig.writes().length, flushed.mock.calls.length]).toEqual([1, 0])
  answer.give(status(204))
  await rig.elapse()
  expect(flushed).toHaveBeenCalled()
})

test('two pauses end when both tabs have closed, or by one resume()', async () => {
  const { rig, outbox, send } = serverRig()
  const pausing = () => [rig.open().outbox, rig.open().outbox].map((each) => each.pause() ?? each)
  for (const end of ['close', 'resume']) {
    const [first, second] = pausing()
    await rig.elapse()
    await send('PUT', '/a')
    if (end === 'close') await first.close()
    await rig.elapse()
    expect(outbox.status).toMatchObject({ paused: true, pending: 1 })
    await second[end]()
    await rig.elapse()
    expect(outbox.status).toMatchObject({ paused: false, pending: 0 })
    if (end === 'resume') expect(first.status.paused).toBe(false)
  }
})

test.each([
  ['stream', ['stream']],
  ['task', ['task']],
  ['safeToRepeat', undefined],
])('a write with %s needs %j of an older tab', async (option, capabilities) => {
  const { rig, outbox, send } = serverRig()
  outbox.pause()
  await send('POST', '/a', 1, { [option]: true })
  expect(rig.records('operations')[0].capabilities).toEqual(capabilities)
})

test('a write that needs a later version waits for it, and holds no other lane', async () => {
  const { rig, outbox, send } = serverRig()
  outbox.pause()
  await send('PUT', '/a')
  rig.records('operations')[0].capabilities = ['stream', 'teleport']
  await send('PUT', '/b')
  outbox.resume()
  await rig.elapse(MINUTE)
  const waitingFor = { cause: 'newer_version', explanation: expect.stringContaining("'teleport'") }
  expect(await outbox.list()).toMatchObject([{ entityId: '/a', waitingFor, mayHaveBeenSent: false }])
})

test('a write that takes its parent’s place is waited for in turn', async () => {
  const { rig, outbox, send, listed } = serverRig(({ body }) => (body === 'bad' ? status(422) : status(204)))
  const parent = await send('PUT', '/parent', 'bad')
  const child = await send('PUT', '/child', 'good', { dependsOn: parent })
  await rig.elapse()
  const { operationId } = await outbox.resolve(parent, 'mine')
  await rig.elapse()
  expect(await listed(child)).toMatchObject({ dependsOn: [operationId], stuck: false, lacksId: undefined })
  await outbox.resolve(operationId, { body: 'good' })
  expect(await outbox.settled(child)).toMatchObject({ outcome: 'committed' })
  expect(rig.records('meta')[0]).toMatchObject({ dependants: 0, origins: {}, counts: { blockedLanes: 0 } })
})

describe('a stuck write', () => {
  async function stuck(code: number) {
    const tab = serverRig(({ body }) => status(body === 'new' ? 204 : code))
    const id = await tab.send('PUT', '/a', 'old')
    await tab.rig.elapse(MINUTE)
    await expect(tab.outbox.resolve(id, { body: 'new' })).rejects.toMatchObject({ code: 'not_in_review' })
    await tab.rig.elapse(6 * MINUTE)
    return { ...tab, id }
  }

  test('can be edited, under the same key, but not answered', async () => {
    const { rig, outbox, id } = await stuck(429)
    for (const choice of ['mine', 'theirs'])
      await expect(outbox.resolve(id, choice)).rejects.toMatchObject({ code: 'not_in_review' })
    await outbox.settled((await outbox.resolve(id, { body: 'new' })).operationId)
    expect(rig.writes().at(-1).headers['idempotency-key']).toBe(`"${id}"`)
  })

  test('cannot be edited while it is in doubt', async () => {
    const { outbox, id } = await stuck(500)
    await expect(outbox.resolve(id, { body: 'new' })).rejects.toMatchObject({ code: 'in_doubt' })
  })
})

describe('the hooks', () => {
  test.each([
    [() => undefined, '"7"'],
    [() => 8, '8'],
    [() => 'a\nb', undefined],
    [cut, undefined],
  ])('revisionOf as %o gives the revision %s', async (revisionOf, revision) => {
    const { outbox, send } = serverRig(() => status(200, { etag: '"7"' }), { revisionOf })
    expect((await outbox.settled(await send('PUT', '/a'))).committedRevision).toBe(revision)
  })

  test.each([
    [undefined, 7],
    [() => undefined, 7],
    [({ json }) => json.key, 'k'],
    [() => 1.5, undefined],
  ])('idOf as %o gives the id %s', async (idOf, id) => {
    const { outbox, send } = serverRig(() => json({ id: 7, key: 'k' }), { idOf })
    const created = await outbox.settled(await send('POST', '/a', 1, { creates: outbox.newId() }))
    const plain = await outbox.settled(await send('POST', '/a', 1))
    expect([created.createdId, plain.createdId]).toEqual([id, undefined])
  })

  test.each([
    [412, 'committed'],
    [400, undefined],
  ])(
    'a %i that classify calls a conflict, with the write’s result in place, ends as %s',
    async (code, outcome) => {
      const { rig, outbox, send } = serverRig(undefined, { classify: () => 'conflict' })
      rig.answer = (request) => (isRead(request) ? json({ a: 1 }) : status(code))
      const id = await send('PUT', '/a', { a: 1 })
      await outbox.flush()
      expect((await outbox.receipt(id))?.outcome).toBe(outcome)
    },
  )

  test('a hook’s problem ends when it works again', async () => {
    const results = ['nonsense', undefined]
    const { outbox, send } = serverRig(undefined, { classify: () => results.shift() })
    await send('PUT', '/a').then(() => outbox.flush())
    expect(outbox.status.problem).toContain("classify option failed: it gave 'nonsense'")
    await send('PUT', '/b').then(() => outbox.flush())
    expect(outbox.status.problem).toBeUndefined()
  })

  test('beforeSend is asked once for a request that it changed, and again after 30 seconds', async () => {
    let count = 0
    const { rig, outbox, send } = serverRig(undefined, {
      beforeSend: ({ url }) => ({ url: `${url}?n=${++count}` }),
    })
    await outbox.settled(await send('PUT', '/a'))
    const { onPut } = rig
    rig.onPut = (table, { url }) => void (table === 'operations' && url.endsWith('n=2') && outbox.pause())
    await send('PUT', '/b')
    await rig.elapse(30_000)
    rig.onPut = onPut
    outbox.resume()
    await rig.elapse()
    expect(rig.writes().map(({ url }) => url.slice(16))).toEqual(['/a?n=1', '/b?n=3'])
  })

  test('beforeSend sees a form with the server’s ids, and may add an id that has yet to come', async () => {
    const seen = []
    const beforeSend = ({ url, body }) => {
      if (url.endsWith('/form')) seen.push(new TextDecoder().decode(body))
      return url.endsWith('/late') ? { body: { id: late } } : undefined
    }
    const { rig, outbox, send } = serverRig(() => json({ id: 77 }), { beforeSend })
    const [early, late] = [outbox.newId(), outbox.newId()]
    const form = new FormData()
    form.set('id', early)
    await send('POST', '/early', 1, { creates: early })
    await send('POST', '/form', form)
    await send('PUT', '/late', {})
    await rig.elapse()
    expect(seen[0]).toContain('\r\n77\r\n')
    expect(await outbox.list()).toMatchObject([{ entityId: '/late', waitingFor: { cause: 'no_creator' } }])
  })

  test('an edit of what beforeSend has made is of today’s version', async () => {
    const { rig, outbox, send } = serverRig(() => status(422), { version: 1 })
    outbox.pause()
    const ids = [await send('PUT', '/migrated', 1), await send('PUT', '/kept', 1)]
    await outbox.close()
    const next = rig.open({
      version: 2,
      beforeSend: ({ url }) => (url.endsWith('migrated') ? { body: 2 } : undefined),
    })
    await rig.elapse()
    next.outbox.pause()
    for (const id of ids) await next.outbox.resolve(id, { body: 3 })
    expect((await next.outbox.list()).map(({ version }) => version)).toEqual([2, 1])
  })
})

test.each([
  [500, 'Broken.', 'It is not known whether this took effect. 500: Broken.'],
  [500, 'Error 500', 'It is not known whether this took effect. Error 500'],
  [207, 'Half.', 'It is not known whether this took effect. Half.'],
  [422, 'No.', 'No.'],
])('a %i that says %j is explained as %j', async (code, detail, explanation) => {
  const { outbox, send } = serverRig(() => json({ detail }, code))
  await send('POST', '/a').then(() => outbox.flush())
  expect(await outbox.list()).toMatchObject([{ review: { explanation, response: { status: code } } }])
})

test('a stream that classify rejects is let go', async () => {
  const cancel = vi.fn()
  const stream = () =>
    new Response(new ReadableStream({ cancel }), { headers: { 'content-type': 'text/event-stream' } })
  const { outbox, send } = serverRig(stream, { classify: () => 'rejected' })
  await send('POST', '/a').then(() => outbox.flush())
  expect(await outbox.list()).toMatchObject([{ status: 'needs_review' }])
  expect(cancel).toHaveBeenCalled()
})

test('a write whose key has run out while its token was fetched is not sent again', async () => {
  const tokens = [{}, later()]
  const options = {
    idempotencyWindowMs: 10_000,
    headers: () => (tokens.length > 1 ? tokens.shift() : tokens[0].promise),
  }
  const { rig, outbox, send } = serverRig(() => status(500), options)
  await send('POST', '/a')
  await rig.elapse(9000)
  tokens[0].give({})
  await rig.elapse()
  expect([rig.writes().length, outbox.status.needsReview]).toEqual([1, 1])
})

test('a failure without Retry-After sets no wait of the server’s, and a lapse is named as one', async () => {
  const { rig, outbox, send } = serverRig(({ url }) => status(url.endsWith('a') ? 429 : 401))
  await send('PUT', '/a').then(() => rig.elapse())
  await send('PUT', '/b').then(() => rig.elapse())
  expect((await outbox.list()).map(({ lastFailure }) => lastFailure.cause)).toEqual(['later', 'sign_in'])
  expect(Object.values(rig.records('meta')[0].paces).map(({ notBefore }) => notBefore)).toEqual([0, 0])
})

test('a write lacks an id only once that id’s create has failed', async () => {
  const { outbox, send, listed } = serverRig()
  outbox.pause()
  const creates = outbox.newId()
  const parent = await send('POST', '/a', 1, { creates })
  const child = await send('PUT', `/a/${creates}`)
  expect((await listed(child)).lacksId).toBeUndefined()
  await outbox.cancel(parent)
  expect((await listed(child)).lacksId).toBe(true)
})

test('a write behind one that is given up does not wait out that one’s backoff', async () => {
  const codes = [429, 204]
  const { rig, outbox, send } = serverRig(() => status(codes.shift()))
  const first = await send('PUT', '/a', 1)
  const second = await send('PUT', '/a', 2)
  await rig.elapse()
  await outbox.cancel(first)
  await outbox.resolve(first, 'theirs')
  await rig.elapse()
  expect(await outbox.receipt(second)).toMatchObject({ outcome: 'committed' })
})

test('a POST creates its entity in a view only if it says so', async () => {
  const { outbox, send } = serverRig()
  outbox.pause()
  await send('POST', '/a', { a: 1 }, { entityId: 'answer/undefined' })
  expect((await outbox.view('answer/undefined', { a: 0 })).value).toEqual({ a: 0 })
})
