/** The reads and probes that a verdict needs, when they fail in their turn. */
import { expect, test } from 'vitest'
import { landedOn, MINUTE, webPage } from './memory-rig.js'
import { isRead, json, later, portsRig, status } from './ports-rig.js'

const cut = () => Promise.reject(new TypeError('Failed to fetch'))

function task(onPoll, options = {}) {
  const rig = portsRig(options)
  rig.answer = (request) => {
    if (request.method === 'GET' && request.url.endsWith('/jobs/1')) return onPoll()
    return isRead(request) ? status(204) : status(202, { location: '/jobs/1' })
  }
  const tab = rig.open()
  const start = async () => {
    const id = await tab.send('POST', '/exports', {}, { task: true })
    await rig.elapse(1000)
    return tab.listed(id)
  }
  return { rig, ...tab, start }
}

test.each([
  ['no reply', cut, { cause: 'no_reply' }, 'No reply: Failed to fetch'],
  ['a 500', () => json({ detail: 'Oops' }, 500), { cause: 'server_error', status: 500 }, '500: Oops'],
  ['a 400', () => json({ detail: 'Odd' }, 400), { cause: 'odd_answer', status: 400 }, '400: Odd'],
  ['a sign-in page', () => landedOn('/login', webPage()), { cause: 'sign_in' }, expect.any(String)],
])(
  'a poll that gets %s says so, and the task is still followed',
  async (_, onPoll, lastFailure, lastError) => {
    const { rig, outbox, start } = task(onPoll)
    expect(await start()).toMatchObject({ status: 'pending', lastFailure, lastError })
    expect([rig.writes().length, outbox.status.needsSignIn]).toEqual([1, lastFailure.cause === 'sign_in'])
  },
)

test('a poll that the app’s own hook holds back is not blamed on the server', async () => {
  const headers = () => {
    if (rig.writes().length) throw new Error('No token')
    return {}
  }
  const { rig, start } = task(() => json({ status: 'done' }), { headers })
  expect(await start()).toMatchObject({ lastFailure: { cause: 'app_error' }, lastError: 'No token' })
})

test.each([
  ['no reply', cut],
  ['a 429', () => status(429)],
  ['a 500', () => status(500)],
  ['a sign-in page', () => landedOn('/login', webPage())],
])('a conflict whose read gets %s is read again, and then shows theirs', async (_, failing) => {
  const rig = portsRig()
  const reads = [failing]
  const theirs = () => json({ text: 'theirs' }, 200, { etag: '"2"' })
  rig.answer = ({ method }) =>
    method === 'GET' ? (reads.shift() ?? theirs)() : status(method === 'PUT' ? 412 : 204)
  const { send, listed } = rig.open()
  const id = await send('PUT', '/notes/1', { text: 'mine' }, { baseRevision: '"1"' })
  await rig.elapse(MINUTE)
  expect((await listed(id)).review).toMatchObject({ reason: 'conflict', theirs: { text: 'theirs' } })
})

test('a 404 at the end of a redirect does not show that the record is gone', async () => {
  const rig = portsRig()
  rig.answer = ({ method }) => (method === 'GET' ? landedOn('/elsewhere', status(404)) : status(412))
  const { send, listed } = rig.open()
  const id = await send('PUT', '/notes/1', {}, { baseRevision: '"1"' })
  await rig.elapse(MINUTE)
  expect((await listed(id)).review).toMatchObject({ reason: 'conflict', theirs: undefined })
})

test('a close during a conflict’s read costs the write nothing', async () => {
  const rig = portsRig()
  rig.answer = ({ method }) => (method === 'GET' ? later().promise : status(412))
  const { outbox, send } = rig.open()
  await send('PUT', '/notes/1', {}, { baseRevision: '"1"' })
  await rig.elapse()
  await outbox.close()
  expect(Object.values(rig.records('lanes')[0].attempts)).toMatchObject([{ retryCount: 0, inFlight: false }])
})

test.each([
  ['a page', webPage, ['PUT', 'GET']],
  ['a redirect', () => landedOn('/notes', webPage()), ['PUT', 'GET']],
  ['a 412', () => status(412), ['PUT', 'PUT']],
])('after %s whose read could not leave, the requests are %j', async (_, first, methods) => {
  const rig = portsRig()
  let hasToken = true
  rig.answer = ({ method }) => {
    if (method === 'HEAD') return status(204)
    if (rig.requests.length > 1) return json({ text: 'mine' })
    hasToken = false
    return first()
  }
  const headers = () => (hasToken ? {} : Promise.reject(new Error('No token')))
  const { outbox, send } = rig.open({ headers })
  const id = await send('PUT', '/notes/1', { text: 'mine' }, { baseRevision: '"1"' })
  await rig.elapse()
  hasToken = true
  await rig.elapse(MINUTE)
  expect(rig.requests.map(({ method }) => method).filter((method) => method !== 'HEAD')).toEqual(methods)
  expect((await outbox.receipt(id)).outcome).toBe('committed')
})

test('a probe URL is not tried out on a failure, when it could prove nothing', async () => {
  const rig = portsRig({ probe: '/health' })
  rig.answer = () => status(422)
  await rig.open().send('PUT', '/notes/1', {})
  await rig.elapse()
  expect(rig.requests.map(({ method }) => method)).toEqual(['PUT'])
})

test('a write waits for the link while its probe hangs, and the probe is not made twice', async () => {
  const rig = portsRig()
  rig.answer = ({ url }) => (url.endsWith('/orders') ? later().promise : status(204))
  const { send, listed } = rig.open()
  const id = await send('POST', '/orders', {})
  await rig.elapse(2000)
  await send('PUT', '/notes/1', {})
  await rig.elapse(2000)
  expect((await listed(id)).waitingFor.cause).toBe('link')
  expect(rig.requests.map(({ method, url }) => `${method} ${url.slice(16)}`)).toEqual([
    'HEAD /orders',
    'HEAD /',
    'PUT /notes/1',
  ])
})

test('a browser that claims to be offline costs one probe a second, not one for each write', async () => {
  const rig = portsRig()
  const hostFor = rig.tabs.hostFor.bind(rig.tabs)
  rig.tabs.hostFor = (name) => ({ ...hostFor(name), seemsOnline: () => false })
  const { send } = rig.open()
  for (const waitMs of [500, 2000, 0]) {
    await send('PUT', '/notes/1', {})
    await rig.elapse(waitMs)
  }
  expect(rig.requests.map(({ method }) => method)).toEqual(['HEAD', 'PUT', 'PUT', 'HEAD', 'PUT'])
})

test('a write that waits for a slow pace says so, and when its turn may come', async () => {
  const rig = portsRig()
  rig.answer = (request) => (isRead(request) ? status(204) : status(429, { 'retry-after': '30' }))
  const { send, listed } = rig.open()
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  const id = await send('PUT', '/notes/1', {}, { entityId: 'other' })
  await rig.elapse()
  expect(await listed(id)).toMatchObject({
    waitingFor: { cause: 'pace' },
    nextAttemptAt: rig.clock.now() + 30_000,
  })
})

test.each([
  [200, 'committed'],
  [422, undefined],
])('a %i that comes after another tab has taken over gives the outcome %s', async (code, outcome) => {
  const rig = portsRig()
  const first = later()
  rig.answer = (request) =>
    isRead(request) ? status(204) : rig.writes().length > 1 ? later().promise : first.promise
  const frozen = rig.open()
  const id = await frozen.send('PUT', '/notes/1', {})
  await rig.elapse()
  rig.losesMessages = true
  rig.wallOffsetMs = 11_000
  const { outbox } = rig.open()
  await rig.elapse()
  first.give(status(code))
  await rig.elapse()
  expect([rig.writes().length, (await outbox.receipt(id))?.outcome]).toEqual([2, outcome])
  expect(await outbox.list({ needsReview: true })).toEqual([])
})

test('a tab that lost its lease while it fetched a token sends nothing', async () => {
  const rig = portsRig()
  const token = later<HeadersInit>()
  await rig.open({ headers: () => token.promise }).send('PUT', '/notes/1', {})
  await rig.elapse()
  rig.wallOffsetMs = 11_000
  rig.open()
  await rig.elapse()
  token.give({})
  await rig.elapse()
  expect(rig.writes()).toHaveLength(1)
})

test('a copy whose key ran out while a token was fetched does not leave', async () => {
  const rig = portsRig({ idempotencyWindowMs: 20_000 })
  rig.answer = (request) => (isRead(request) ? status(204) : status(500))
  const headers = () =>
    rig.writes().length ? new Promise((resolve) => rig.clock.after(19_000, () => resolve({}))) : {}
  const { send, listed } = rig.open({ headers })
  const id = await send('POST', '/orders', {})
  await rig.elapse(2 * MINUTE)
  expect([rig.writes().length, (await listed(id)).review.reason]).toEqual([1, 'outcome_unknown'])
})

test('the answer that is kept for a caller is dropped once a later attempt has had its own', async () => {
  const rig = portsRig()
  rig.answer = () => status(403)
  const id = await rig.open().send('PUT', '/notes/1', {})
  const kept = () => rig.records('lanes')[0].attempts[id].answer?.status
  await rig.elapse()
  expect(kept()).toBe(403)
  rig.answer = (request) => (isRead(request) ? status(204) : status(429, { 'retry-after': '600' }))
  await rig.elapse(MINUTE)
  expect([rig.writes().length, kept()]).toEqual([2, undefined])
})

test('POSTs to a URL that fails its probes share one slow pace', async () => {
  const rig = portsRig()
  rig.answer = ({ url }) => (url.endsWith('/orders') ? cut() : status(204))
  const { outbox, send } = rig.open()
  for (let lane = 0; lane < 5; lane++) {
    await send('POST', '/orders', {}, { entityId: `order/${lane}` })
    await rig.elapse()
  }
  const causes = (await outbox.list()).map(({ waitingFor }) => waitingFor.cause)
  expect(causes).toEqual(['retry', 'retry', 'pace', 'pace', 'pace'])
})

test('a probe that fails after the person came back is made again at once', async () => {
  const rig = portsRig()
  const first = later<void>()
  rig.answer = cut
  const { tab, outbox, send } = rig.open()
  const id = await send('POST', '/orders', {})
  await rig.elapse()
  rig.answer = () => first.promise.then(cut)
  await rig.elapse(1000)
  tab.listener.hint('visible')
  let failures = 1
  rig.answer = () => (failures-- > 0 ? cut() : status(204))
  first.give()
  await rig.elapse()
  expect(await outbox.receipt(id)).toMatchObject({ outcome: 'committed' })
})

test.each(['POST', 'PUT'])('a %s that a slow pace holds leaves when its listing says', async (method) => {
  const rig = portsRig()
  rig.answer = (request) => status(isRead(request) ? 204 : 500)
  const { send, listed } = rig.open()
  for (const url of ['/a', '/b']) await send('POST', url, {})
  await rig.elapse()
  const id = await send(method, '/c', {})
  await rig.elapse()
  const { waitingFor, nextAttemptAt } = await listed(id)
  await rig.elapse(nextAttemptAt - rig.clock.now() - 1)
  expect([waitingFor.cause, rig.writes().length]).toEqual(['pace', 2])
  await rig.elapse(1)
  expect(rig.writes()).toHaveLength(3)
})

test('a conflict’s read that gets no reply is the server’s failure, and says so', async () => {
  const rig = portsRig()
  rig.answer = ({ method }) => (method === 'GET' ? cut() : status(method === 'PUT' ? 412 : 204))
  const { send, listed } = rig.open()
  const id = await send('PUT', '/notes/1', {}, { baseRevision: '"1"' })
  await rig.elapse()
  expect((await listed(id)).lastError).toBe('No reply: Failed to fetch')
  await rig.elapse(MINUTE)
  expect((await listed(id)).review).toMatchObject({ reason: 'conflict', cause: 'changed' })
})
