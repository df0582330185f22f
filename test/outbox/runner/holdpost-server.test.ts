import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { gate } from '../../server/caller.js'
import { deviceFor, holdpostRig, note, restRig, reviewOf } from '../rig.js'

const save = (id, text, rest = {}) => ({
  entityId: `document/${id}`,
  method: 'PUT',
  url: `/api/documents/${id}`,
  body: { title: 'Title', text },
  ...rest,
})
const count = (text) => ({ entityId: 'counter', method: 'POST', url: '/api/counters/1', body: { text } })
const numbers = (length) => Array.from({ length }, (_, index) => `${index}`)

async function backlog({ outbox, device }, submissions) {
  device.setOnline(false)
  const stored = await Promise.all(submissions.map((submission) => outbox.submit(submission)))
  device.setOnline(true)
  await outbox.flush()
  return stored.map(({ operationId }) => operationId)
}

function loseWrites({ link, app }) {
  link.through = async (request) => {
    const response = await app.fetch(request)
    if (request.method === 'GET') return response
    link.through = app.fetch
    throw new TypeError('The reply is lost')
  }
}

describe('batches', () => {
  test('carry a chain of 600 saves in a few requests, in order', async () => {
    const rig = await holdpostRig()
    const ids = await backlog(
      rig,
      numbers(600).map((text) => save(1, text, { baseRevision: null })),
    )
    expect(await rig.texts()).toEqual(numbers(600))
    expect(rig.requests.length).toBeLessThanOrEqual(4)
    expect((await rig.outbox.receipt(ids[599])).committedRevision).toBe('"600"')
  })

  test('begin with a small one, which a brief connection can carry', async () => {
    const rig = await holdpostRig()
    await backlog(
      rig,
      numbers(600).map((text) => save(text % 60, text)),
    )
    expect(rig.requests.map(({ body }) => JSON.parse(body).operations.length)).toEqual([50, 250, 250, 50])
  })

  test('split no short lane, whose rest would wait a round trip', async () => {
    const rig = await holdpostRig()
    await backlog(
      rig,
      numbers(360).map((text) => save(text % 6, text)),
    )
    expect(rig.requests.map(({ body }) => JSON.parse(body).operations.length)).toEqual([60, 240, 60])
  })

  test('leave no mark of a lapsed session on a write that waits behind a review until the next lapse', async () => {
    const rig = await holdpostRig()
    const { outbox, link, app } = rig
    const signedOut = (request) =>
      request.method === 'GET' ? app.fetch(request) : new Response(null, { status: 401 })
    link.through = signedOut
    const [refused] = await backlog(rig, [save(1, 7), save(1, 'b')])
    link.through = app.fetch
    await outbox.resume()
    await outbox.settled((await outbox.submit(count('other'))).operationId)
    await reviewOf(outbox)
    link.through = signedOut
    await outbox.resolve(refused, 'theirs')
    await outbox.flush()
    expect(outbox.status).toMatchObject({ needsSignIn: true, needsReview: 0 })
  })

  test('halve on 413, at no cost to the operations', async () => {
    const rig = await holdpostRig()
    rig.link.through = async (request) =>
      (await request.clone().text()).length > 4000
        ? new Response(null, { status: 413 })
        : rig.app.fetch(request)
    await backlog(rig, numbers(80).map(count))
    expect(await rig.texts()).toEqual(numbers(80))
    expect(rig.requests.slice(0, 3).map(({ body }) => JSON.parse(body).operations.length)).toEqual([
      80, 40, 20,
    ])
  })

  test('leave a large body to go alone', async () => {
    const rig = await holdpostRig()
    await backlog(rig, [save(1, 'a'), save(1, 'b'), save(1, 'x'.repeat(100_000))])
    expect(rig.requests.map(({ body }) => JSON.parse(body).operations.length)).toEqual([2, 1])
  })

  test('give way to single requests when the server refuses the route', async () => {
    const rig = await holdpostRig()
    const body = JSON.stringify({ type: 'urn:holdpost:problem:not-batchable' })
    rig.link.through = (request) =>
      request.url.endsWith('/api/holdpost')
        ? Response.json({ results: [{ status: 400, headers: {}, body }, null] })
        : rig.app.fetch(request)
    await backlog(rig, numbers(2).map(count))
    expect(await rig.texts()).toEqual(numbers(2))
  })

  test('stop a lane at its failure, and no other', async () => {
    const rig = await holdpostRig()
    await backlog(rig, [save(1, 'a'), save(1, 7), save(1, 'c'), save(2, 'd')])
    expect(await rig.texts()).toEqual(['a', 'd'])
    expect((await rig.outbox.list()).map(({ status }) => status)).toEqual(['needs_review', 'pending'])
  })

  test('take effect once when the reply is lost and the retry regroups', async () => {
    const rig = await holdpostRig()
    loseWrites(rig)
    await backlog(rig, numbers(10).map(count))
    await rig.outbox.flush()
    expect(await rig.texts()).toEqual(numbers(10))
    expect(
      (await rig.outbox.receipts()).map(({ response }) => JSON.parse(response.body).count - 1).join(),
    ).toBe(numbers(10).join())
    expect(rig.requests.length).toBeGreaterThan(2)
  })
})

describe('last write wins', () => {
  const DAY = 86_400_000
  test.each([
    ['Doe', 'superseded', +DAY, false],
    ['Doe', 'superseded', -DAY, false],
    ['John', 'committed', +DAY, true],
    ['John', 'committed', -DAY, true],
  ])('%s stays and A is %s, with A’s clock off by %i', async (winner, outcome, skew, isJohnLater) => {
    vi.useFakeTimers({ toFake: ['Date'] })
    try {
      const { outbox: a, device, app, texts } = await holdpostRig({ now: Date.now() + skew })
      const other = deviceFor(app.fetch, { endpoint: '/api/holdpost' })
      const b = other.open()
      const fiveMinutes = async () => {
        vi.setSystemTime(Date.now() + 300_000)
        await Promise.all([device.clock.advance(300_000), other.clock.advance(300_000)])
      }
      await b.settled((await b.submit(save(1, 'Start'))).operationId)
      await fiveMinutes()
      const rename = (text) => save(1, text, { baseRevision: '"1"', onConflict: 'last-write-wins' })
      device.setOnline(false)
      const doe = async () => b.settled((await b.submit(rename('Doe'))).operationId)
      if (isJohnLater) await doe().then(fiveMinutes)
      const { operationId } = await a.submit(rename('John'))
      await fiveMinutes()
      if (!isJohnLater) await doe().then(fiveMinutes)
      device.setOnline(true)
      expect(await a.settled(operationId)).toMatchObject({ outcome, value: { text: 'John' } })
      expect((await texts()).at(-1)).toBe(winner)
    } finally {
      vi.useRealTimers()
    }
  })

  test('is refused with the reason where the server cannot give it', async () => {
    const policy = { onConflict: 'last-write-wins' }
    await expect((await restRig()).outbox.submit(note({}, policy))).rejects.toThrow('needs an endpoint')
    const { outbox } = await holdpostRig()
    await outbox.submit({ ...count('1'), ...policy })
    expect((await reviewOf(outbox)).review.explanation).toContain('does not offer last write wins')
  })
})

describe('cancelling what may have been sent', () => {
  test('is too late when it landed', async () => {
    const rig = await holdpostRig()
    loseWrites(rig)
    const [id] = await backlog(rig, [count('1')])
    expect(await rig.outbox.cancel(id)).toBe('too_late')
    expect((await rig.outbox.receipt(id)).outcome).toBe('committed')
  })

  test('is certain even when asked offline, and stops a delayed copy', async () => {
    const rig = await holdpostRig()
    let delayed: Request
    rig.link.through = (request) => {
      if (request.method === 'GET') return rig.app.fetch(request)
      delayed = new Request(request, { signal: null })
      throw new TypeError('Stuck in the network')
    }
    const [id] = await backlog(rig, [count('1')])
    rig.device.setOnline(false)
    expect(await rig.outbox.cancel(id)).toBe('unknown')
    expect(await rig.outbox.list()).toMatchObject([{ cancelling: true }])
    await rig.outbox.close()
    rig.link.through = rig.app.fetch
    rig.device.setOnline(true)
    expect((await rig.device.open().settled(id)).outcome).toBe('cancelled')
    expect((await rig.app.fetch(delayed)).status).toBe(410)
    expect(await rig.texts()).toEqual([])
  })
})

describe('while the first write is still being stored', () => {
  async function submitSlowFile(prepare = () => {}) {
    const rig = await holdpostRig()
    const methods: string[] = []
    rig.link.through = (request) => methods.push(request.method) && rig.app.fetch(request)
    await rig.outbox.flush()
    await prepare(rig)
    const reading = gate()
    onTestFinished(reading.open)
    const body = new Blob(['{"text":"slow"}'], { type: 'application/json' })
    body.arrayBuffer = () => reading.opened.then(() => Blob.prototype.arrayBuffer.call(body))
    const stored = rig.outbox.submit({ ...count(''), body })
    const finish = async () => {
      reading.open()
      await stored
      await rig.outbox.flush()
    }
    return { methods, finish }
  }

  test('its probe is under way, and the write itself waits for the disk', async () => {
    const { methods, finish } = await submitSlowFile()
    await expect.poll(() => methods).toEqual(['GET'])
    await finish()
    expect(methods).toEqual(['GET', 'POST'])
  })

  test('an outbox that another tab has paused asks nothing', async () => {
    const { methods, finish } = await submitSlowFile(async ({ device, outbox }) => {
      device.open().pause()
      await expect.poll(() => outbox.status.paused).toBe(true)
    })
    await finish()
    expect(methods).toEqual([])
  })
})

test('a device that was away for months causes no second effect', async () => {
  const rig = await holdpostRig()
  loseWrites(rig)
  await backlog(rig, [count('1')])
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 90 * 86_400_000 })
  try {
    expect(await rig.app.prune()).toBe(1)
    expect((await reviewOf(rig.outbox)).review.reason).toBe('outcome_unknown')
  } finally {
    vi.useRealTimers()
  }
  expect(await rig.texts()).toEqual(['1'])
})

test('a route that the server does not wrap is plain', async () => {
  const rig = await holdpostRig()
  loseWrites(rig)
  await backlog(rig, [{ ...count('1'), url: '/api/forgotten' }])
  expect((await reviewOf(rig.outbox)).review.reason).toBe('outcome_unknown')
  expect(rig.requests).toHaveLength(1)
})

test('a route that answers without a receipt is plain from then on, whatever the manifest says', async () => {
  const rig = await holdpostRig()
  const statuses = [200, 502, 200]
  rig.link.through = (request) =>
    request.method === 'GET' ? rig.app.fetch(request) : new Response(null, { status: statuses.shift() })
  await backlog(rig, [count('1')])
  await backlog(rig, [count('2')])
  expect((await reviewOf(rig.outbox)).review.reason).toBe('outcome_unknown')
})

test('the server refuses another user’s operation, which then waits for a sign-in', async () => {
  const { device, texts } = await holdpostRig()
  let signedIn = 'bob'
  const outbox = device.open({ user: 'ann', headers: () => ({ authorization: `Bearer ${signedIn}` }) })
  const { operationId } = await outbox.submit(count('1'))
  await outbox.flush()
  expect([outbox.status.needsSignIn, await texts()]).toEqual([true, []])
  expect(outbox.status.problem).toMatch(/user/)
  signedIn = 'ann'
  outbox.resume()
  expect((await outbox.settled(operationId)).outcome).toBe('committed')
})

test('an endpoint that is not there shows in the status, while writes go on as plain', async () => {
  const { device, texts } = await holdpostRig()
  const outbox = device.open({ name: 'other', endpoint: '/api' })
  await outbox.settled((await outbox.submit(count('1'))).operationId)
  expect([outbox.status.problem, await texts()]).toEqual([
    expect.stringContaining('No Holdpost endpoint'),
    ['1'],
  ])
})

test('an endpoint that is away during a deploy turns no write in doubt into a review', async () => {
  const rig = await holdpostRig()
  loseWrites(rig)
  const [id] = await backlog(rig, [count('1')])
  rig.link.through = () => new Response(null, { status: 404 })
  await rig.outbox.flush()
  rig.link.through = rig.app.fetch
  await rig.outbox.flush()
  expect([(await rig.outbox.receipt(id))?.outcome, await rig.texts()]).toEqual(['committed', ['1']])
})

test('an app shell that answers for the endpoint holds the queue, and the status says why', async () => {
  const rig = await holdpostRig()
  rig.link.through = () => new Response('<!doctype html><title>App</title>')
  await backlog(rig, [count('1')])
  expect(rig.outbox.status).toMatchObject({ pending: 1, problem: expect.stringContaining('a web page') })
  expect(rig.requests).toEqual([])
})
