/** What comes between a claim and its request: a close, a slow hook, a pause, another tab's news. */
import { expect, test } from 'vitest'
import { diskFull, isRead, json, later, portsRig, status } from './ports-rig.js'

const MINUTE = 60_000

function fail(): never {
  throw diskFull()
}

async function afterTicks(count: number) {
  for (let tick = 0; tick < count; tick++) await undefined
}

test('a close at any instant around the token’s arrival leaves a write in doubt only if it left', async () => {
  const seen = new Set()
  for (let ticks = 0; ticks < 80; ticks++) {
    let closed: Promise<void>
    const rig = portsRig()
    rig.answer = () => new Promise(() => {})
    const headers = async () => {
      closed ??= outbox.close()
      await afterTicks(ticks)
      return {}
    }
    const { outbox, send } = rig.open({ headers })
    await send('PUT', '/notes/1', {})
    await rig.elapse()
    await closed
    const hasLeft = rig.writes().length > 0
    rig.tabs.setOnline(false)
    expect(await rig.open().outbox.list()).toMatchObject([{ mayHaveBeenSent: hasLeft }])
    seen.add(hasLeft)
  }
  expect(seen.size).toBe(2)
})

test('a close while the claim is being stored hands the write back, and asks for no token', async () => {
  const rig = portsRig()
  let tokens = 0
  let closed: Promise<void>
  const { outbox, send } = rig.open({ headers: () => ({ 'x-count': `${++tokens}` }) })
  rig.onPut = (table, record) => {
    if (table === 'lanes' && record.state === 'sending') closed ??= outbox.close()
  }
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  await closed
  expect([rig.requests, tokens, outbox.status.problem]).toEqual([[], 0, undefined])
  rig.tabs.setOnline(false)
  expect(await rig.open().outbox.list()).toMatchObject([{ mayHaveBeenSent: false, retryCount: 0 }])
})

test('flush() on an outbox that closes meanwhile ends', async () => {
  const rig = portsRig()
  rig.answer = () => new Promise(() => {})
  const { outbox, send } = rig.open()
  await send('PUT', '/notes/1', {})
  const flushed = outbox.flush().then(() => 'ended')
  await rig.elapse()
  await outbox.close()
  expect(await flushed).toBe('ended')
})

test.each([
  ['a plain server', {}],
  ['a server with keys', { idempotencyWindowMs: 60 * MINUTE }],
])('a token that takes five seconds each time gets a write to %s', async (_, options) => {
  const rig = portsRig(options)
  const headers = () => new Promise((resolve) => rig.clock.after(5000, () => resolve({})))
  const { outbox, send } = rig.open({ headers })
  const id = await send('PUT', '/notes/1', {})
  await rig.elapse(5000)
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
})

const refusePause = (table, meta) => (table === 'meta' && meta.pausedBy?.length ? fail() : undefined)

test.each([
  ['is stored', 5000, () => {}],
  ['is stored', 100, () => {}],
  ['the disk refuses', 5000, refusePause],
  ['the disk refuses', 100, refusePause],
])('a pause that %s holds a write whose token takes %i ms, at no cost to it', async (_, ms, onPut) => {
  const rig = portsRig()
  const token = later<HeadersInit>()
  const { outbox, send, listed } = rig.open({ headers: () => token.promise })
  const id = await send('PUT', '/notes/1', {})
  await rig.elapse(ms)
  rig.onPut = onPut
  outbox.pause()
  await rig.elapse()
  token.give({})
  await rig.elapse()
  expect(rig.writes()).toEqual([])
  expect(await listed(id)).toMatchObject({ mayHaveBeenSent: false, retryCount: 0, lastError: undefined })
})

test('a pause while a write is under way does not keep its conflict from being read', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  rig.answer = (request) => {
    if (isRead(request)) return json({ title: 'theirs' })
    outbox.pause()
    return status(412)
  }
  await send('PUT', '/notes/1', { title: 'mine' }, { baseRevision: '"1"' })
  await rig.elapse()
  expect(await outbox.list()).toMatchObject([{ review: { theirs: { title: 'theirs' } } }])
})

test('no write leaves while the probe is asked whether a 403 is about the session', async () => {
  const rig = portsRig()
  const probe = later()
  const { outbox, send } = rig.open()
  rig.answer = (request) => (isRead(request) ? probe.promise : status(request.url.endsWith('1') ? 403 : 204))
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  const id = await send('PUT', '/notes/2', {})
  await rig.elapse(2000)
  expect(rig.writes()).toHaveLength(1)
  probe.give(status(200))
  await rig.elapse()
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
})

test.each(['beforeSend', 'classify'])('a close while %s works is no failure of that hook', async (name) => {
  const rig = portsRig()
  const { outbox, send } = rig.open({ [name]: () => new Promise(() => {}) })
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  await outbox.close()
  expect(outbox.status.problem).toBeUndefined()
  rig.tabs.setOnline(false)
  if (name === 'beforeSend')
    expect(await rig.open().outbox.list()).toMatchObject([{ retryCount: 0, lastError: undefined }])
})

test('another user’s sign-in before beforeSend is no failure of the write', async () => {
  const rig = portsRig({ user: 'ann', currentUser: () => 'bob' })
  let calls = 0
  const { send, listed } = rig.open({ beforeSend: () => void calls++ })
  const id = await send('PUT', '/notes/1', {})
  await rig.elapse()
  expect([await listed(id), calls]).toMatchObject([{ retryCount: 0, lastError: undefined }, 0])
})

test.each(['visible', 'restored'])('a page that is %s again probes a dead link at once', async (hint) => {
  const rig = portsRig()
  const { tab, send, outbox } = rig.open()
  rig.answer = () => Promise.reject(new TypeError('Failed to fetch'))
  const id = await send('PUT', '/notes/1', {})
  await rig.elapse(MINUTE)
  rig.answer = () => status(204)
  tab.listener.hint(hint)
  await rig.elapse()
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
})

test.each([
  ['visible', 1],
  ['online', 0],
])('after another user’s opening, the hint "%s" lets currentUser send %i writes', async (hint, count) => {
  const rig = portsRig()
  const ann = rig.open({ user: 'ann', currentUser: () => 'ann' })
  await rig.elapse()
  rig.open({ user: 'bob', currentUser: () => 'bob' })
  await rig.elapse()
  await ann.send('PUT', '/notes/1', {})
  await rig.elapse()
  ann.tab.listener.hint(hint)
  await rig.elapse()
  expect([rig.writes().length, ann.outbox.status.needsSignIn]).toEqual([count, !count])
})

test('a tab that freezes just after its opening has still told the others of the sign-in', async () => {
  let current = null
  const rig = portsRig({ user: 'ann', currentUser: () => current })
  const { tab, send } = rig.open()
  await send('PUT', '/notes/1', {})
  await rig.elapse(MINUTE)
  current = 'ann'
  tab.listener.message({ user: 'ann', opened: true })
  await rig.elapse()
  expect(rig.writes()).toHaveLength(1)
})

test('a call of fetch that is no form’s follows redirects', async () => {
  const rig = portsRig()
  await rig.open().outbox.fetch('/notes/1', { method: 'PUT', body: '{}' })
  expect(rig.writes().map(({ redirect }) => redirect)).toEqual([undefined])
})

test('a 412 on the very revision that the server shows is a conflict, and is not sent again', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? json({ text: 'theirs' }, 200, { etag: '"1"' }) : status(412))
  const { send, listed } = rig.open()
  const id = await send('PUT', '/notes/1', { text: 'mine' }, { baseRevision: '"1"' })
  await rig.elapse(MINUTE)
  expect([rig.writes().length, (await listed(id)).review.reason]).toEqual([1, 'conflict'])
})

test('one success ends the slow pace of an outage', async () => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  // An empty queue forgets its paces anyway, so one write stays in review.
  rig.answer = () => status(422)
  await send('PUT', '/refused', {})
  await rig.elapse()
  rig.answer = (request) => status(isRead(request) ? 204 : 500)
  for (let id = 1; id <= 6; id++) await send('PUT', `/notes/${id}`, {})
  await rig.elapse(MINUTE)
  rig.answer = () => status(204)
  await outbox.flush()
  const before = rig.writes().length
  const answer = later()
  rig.answer = () => answer.promise
  for (let id = 1; id <= 3; id++) await send('PUT', `/notes/${id}`, {})
  await rig.elapse()
  expect([rig.writes().length - before, outbox.status.sending]).toEqual([3, 3])
})

test.each([
  [{ 'retry-after': '30' }, 29_000, 0],
  [{ 'retry-after': '30' }, 31_000, 1],
  [{}, 5000, 1],
])(
  'a POST whose own URL fails its probe with %j has after %i ms left %i times',
  async (headers, ms, count) => {
    const rig = portsRig()
    rig.answer = ({ url }) => (url.endsWith('/orders') ? status(503, headers) : status(204))
    const { send, listed } = rig.open()
    const id = await send('POST', '/orders', {})
    await rig.elapse()
    expect(await listed(id)).toMatchObject({ mayHaveBeenSent: false, nextAttemptAt: expect.any(Number) })
    rig.answer = () => status(204)
    await rig.elapse(ms)
    expect(rig.writes()).toHaveLength(count)
  },
)

test('a write that is cancelled in flight and then refused ends with no review', async () => {
  const rig = portsRig()
  const verdict = later<string>()
  rig.answer = () => json({ detail: 'No.' }, 422)
  const { outbox, send } = rig.open({ classify: () => verdict.promise })
  const id = await send('PUT', '/notes/1', {})
  await rig.elapse()
  rig.losesMessages = true
  expect(await rig.open().outbox.cancel(id)).toBe('unknown')
  verdict.give('rejected')
  await rig.elapse()
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'cancelled', conflictReason: 'No.' })
})

test.each([
  ['visible', 1],
  ['online', 2],
])('after a failure on a live link, the hint "%s" makes %i attempts in all', async (hint, count) => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 204 : 500)
  const { tab, send } = rig.open()
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  tab.listener.hint(hint)
  await rig.elapse()
  expect(rig.writes()).toHaveLength(count)
})

test.each([
  ['an edit of a stuck write goes at once', (outbox, id) => outbox.resolve(id, { body: { b: 1 } }), 1],
  ['the write behind one that is cancelled keeps the lane’s wait', (outbox, id) => outbox.cancel(id), 0],
])('%s', async (_, act, count) => {
  const rig = portsRig()
  let hasToken = false
  const { outbox, send } = rig.open({ headers: () => (hasToken ? {} : Promise.reject(new Error('None'))) })
  const id = await send('PUT', '/notes/1', {})
  if (!count) await send('PUT', '/notes/1', {})
  await rig.elapse(6 * MINUTE)
  hasToken = true
  await act(outbox, id)
  await rig.elapse()
  expect(rig.writes()).toHaveLength(count)
})

test('a pause shows at once, before it is stored', () => {
  const { outbox } = portsRig().open()
  outbox.pause()
  expect(outbox.status.paused).toBe(true)
})

test('a write that no session has turned away goes before those that one has', async () => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 204 : 401)
  const { outbox, send } = rig.open()
  await send('PUT', '/first', {})
  await rig.elapse()
  outbox.pause()
  outbox.resume()
  outbox.pause()
  await rig.elapse(1000)
  await send('PUT', '/second', {})
  rig.answer = () => status(204)
  outbox.resume()
  await rig.elapse()
  expect(rig.writes().map(({ url }) => url.slice(16))).toEqual(['/first', '/second', '/first'])
})

test('a success that the disk takes only later does not end the slow pace of the failures since', async () => {
  const rig = portsRig({ timeoutMs: 60 * MINUTE })
  const { outbox, send } = rig.open()
  const writesGet = (answer) => {
    rig.answer = (request) => (isRead(request) ? status(204) : answer())
  }
  writesGet(() => status(500))
  const id = await send('PUT', '/notes/a', {})
  await rig.elapse()
  writesGet(() => status(204))
  rig.onPut = (table) => (table === 'receipts' ? fail() : undefined)
  void outbox.flush()
  await rig.elapse()
  writesGet(() => status(500))
  await Promise.all([...'bcd'].map((name) => send('PUT', `/notes/${name}`, {})))
  await rig.elapse()
  const before = rig.writes().length
  writesGet(() => new Promise(() => {}))
  rig.onPut = () => {}
  await rig.elapse(5 * MINUTE)
  expect([(await outbox.receipt(id))?.outcome, rig.writes().length - before]).toEqual(['committed', 1])
})
