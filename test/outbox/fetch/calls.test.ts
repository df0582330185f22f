/** What `outbox.fetch` keeps of a call, and makes of its answer. */
import { describe, expect, test, vi } from 'vitest'
import { webPage } from '../memory-rig.js'
import { isRead, json, later, portsRig, status } from '../ports-rig.js'

const POST = { method: 'POST', body: 'text' }

function fetchRig(answer = (_) => status(204), options = {}) {
  const rig = portsRig(options)
  rig.answer = (request) => (isRead(request) ? status(200) : answer(request))
  return { rig, ...rig.open() }
}

test('a Request keeps its body, its referrer and its credentials', async () => {
  const { rig, outbox } = fetchRig()
  const referrer = 'http://localhost/page'
  await outbox.fetch(new Request('http://localhost/a', { ...POST, referrer, credentials: 'omit' }))
  await outbox.fetch(new Request('http://localhost/a', POST))
  expect(rig.writes()).toMatchObject([
    { body: 'text', referrer, credentials: 'omit' },
    { body: 'text', referrer: undefined, credentials: undefined },
  ])
  expect(rig.writes()[0]).not.toHaveProperty('redirect')
})

test.each([
  ['/api', 'GET', false],
  ['/api#holdpost', 'POST', false],
  ['/apis', 'POST', false],
  ['http://other.test/api', 'POST', false],
  ['/api', 'POST', true],
  ['/api/a?b', 'DELETE', true],
  ['http://pattern.test/', 'POST', true],
])('%s by %s is stored: %s', async (url, method, isStored) => {
  const { rig, outbox } = fetchRig(undefined, { covers: ['/api', /^http:\/\/pattern/] })
  await outbox.fetch(url, { method })
  expect([rig.writes().length, rig.passedThrough.length]).toEqual(isStored ? [1, 0] : [0, 1])
})

test('a call whose signal has fired stores nothing', async () => {
  const { rig, outbox } = fetchRig()
  await expect(outbox.fetch('/a', { ...POST, signal: AbortSignal.abort('left') })).rejects.toBe('left')
  await rig.elapse()
  expect([await outbox.list(), await outbox.receipts()]).toEqual([[], []])
})

test('the response is as fetch gives it', async () => {
  const headers = { 'content-encoding': 'gzip', 'content-length': '9', 'x-kept': 'yes' }
  const { outbox } = fetchRig(() => json({ a: 1 }, 201, headers))
  const response = await outbox.fetch('/a', POST)
  expect(response).toMatchObject({ status: 201, url: 'http://localhost/a', redirected: false })
  expect([...response.headers.keys()]).toEqual(['content-type', 'x-kept'])
  expect(await response.json()).toEqual({ a: 1 })
})

test('with fetchWaitMs: 0 a call is queued at once', async () => {
  const { rig, outbox } = fetchRig(() => later().promise, { fetchWaitMs: 0 })
  const call = outbox.fetch('/a', POST)
  await rig.elapse()
  const response = await call
  const [{ operationId }] = await outbox.list()
  expect([response.status, response.headers.get('holdpost-queued')]).toEqual([202, operationId])
  expect(await response.json()).toEqual({ queued: true, operationId })
})

test('a silent server is asked twice, and the call is queued after exactly fetchWaitMs', async () => {
  const { rig, outbox } = fetchRig(undefined, { fetchWaitMs: 900 })
  rig.answer = () => later().promise
  const answered = vi.fn()
  outbox.fetch('/a', { method: 'PUT' }).then(answered)
  await rig.elapse(299)
  expect(rig.requests).toHaveLength(1)
  await rig.elapse(600)
  expect(rig.requests.some(isRead)).toBe(true)
  expect(answered).not.toHaveBeenCalled()
  await rig.elapse(1)
  expect(answered).toHaveBeenCalledWith(expect.objectContaining({ status: 202 }))
})

test('closing fails a call that waits to the end, and queues any other', async () => {
  const covers = ({ url }) => ({ whenQueued: url.endsWith('wait') ? 'wait' : 'accepted' })
  const { rig, outbox } = fetchRig(() => later().promise, { covers })
  const calls = Promise.allSettled(['/accepted', '/wait'].map((url) => outbox.fetch(url, { method: 'PUT' })))
  await rig.elapse()
  await outbox.close()
  expect(await calls).toMatchObject([{ value: { status: 202 } }, { reason: { code: 'closed' } }])
})

test.each([
  [422, { outcome: 'rejected', inDoubt: false, conflictReason: 'No.' }],
  [500, { outcome: 'discarded', inDoubt: true }],
])('a %i that the caller takes ends as %j', async (code, receipt) => {
  const { outbox } = fetchRig(() => json({ detail: 'No.' }, code))
  expect((await outbox.fetch('/a', POST)).status).toBe(code)
  expect(await outbox.receipts()).toMatchObject([receipt])
})

describe('a plain HTML form', () => {
  const navigation = () =>
    Object.defineProperty(new Request('http://localhost/a', POST), 'mode', { value: 'navigate' })

  test.each([
    ['a redirect', () => status(303, { location: '/done' }), 'committed'],
    ['a page', () => webPage(), 'committed'],
    ['a page that refuses', () => webPage(400), 'rejected'],
    ['a success that holds a failure', () => status(207), 'discarded'],
  ])('whose sender sees %s', async (_, answer, outcome) => {
    const { rig, outbox } = fetchRig(answer)
    expect((await outbox.fetch(navigation())).status).toBe(answer().status)
    expect(rig.writes()).toMatchObject([{ redirect: 'manual' }])
    expect(await outbox.receipts()).toMatchObject([{ outcome }])
  })

  test('that was queued follows redirects itself, and a page proves nothing', async () => {
    const { rig, outbox } = fetchRig(() => webPage())
    outbox.pause()
    await rig.elapse()
    await outbox.fetch(navigation())
    outbox.resume()
    await rig.elapse()
    expect(rig.writes()[0]).not.toHaveProperty('redirect')
    expect(await outbox.list()).toMatchObject([{ review: { reason: 'outcome_unknown', cause: 'page' } }])
  })

  test('is not what a script’s call is, when a page answers it', async () => {
    const { outbox } = fetchRig(() => webPage())
    await outbox.fetch('/a', POST)
    expect(await outbox.receipts()).toMatchObject([{ outcome: 'discarded', inDoubt: true }])
  })
})
