/** The smallest scenario for each fault in verdicts, pace and stalls that a seed has found. */
import { expect, test, vi } from 'vitest'
import { Notifier } from '../../src/outbox/events/notifier.js'
import { Guard } from '../../src/outbox/guard/guard.js'
import { scripted } from './scripted.js'

/** Submits a PUT of the first note, and gives its write. */
function put(tab, options = {}) {
  const write = tab.world.history.newWrite(tab)
  const request = { entityId: 'notes/0', method: 'PUT', url: '/api/notes/0', headers: write.headers }
  void tab.outbox.submit({ ...request, body: { title: write.id }, baseRevision: '"1"', ...options })
  return write
}

const outcomeOf = (write) => write.operations[0].receipt?.outcome

test('a lane that waits for a sign-in still says so after a later write in it is cancelled', () =>
  scripted({ server: 'plain' }, async ({ device, sleep }) => {
    device.lapse()
    const tab = device.open()
    const [first, second] = [put(tab), put(tab)]
    await sleep(2000)
    await tab.outbox.cancel(second.operations[0].id)
    await sleep(2000)
    expect(tab.outbox.status.needsSignIn).toBe(true)
    device.signIn()
    tab.resume()
    await sleep(2000)
    expect(outcomeOf(first)).toBe('committed')
  }))

test('the plain spelling of a revision gets past the 412 that a key server has stored', () =>
  scripted({ server: 'key', etags: 'weak', retentionMs: 60_000 }, async ({ device, sleep }) => {
    const write = put(device.open(), { baseRevision: 'W/"1"' })
    await sleep(5000)
    expect(write.operations).toMatchObject([{ receipt: { outcome: 'committed' }, effects: { length: 1 } }])
  }))

test("a Retry-After for a batch holds the next batch, whatever its writes' URLs", () =>
  scripted({ server: 'holdpost', batches: true }, async ({ world, device, sleep, post }) => {
    const tab = device.open()
    put(tab)
    await sleep(2000)
    world.proxy.begin('rate limit', 30_000)
    const held = [post(tab), post(tab)]
    await sleep(3000)
    const later = put(tab)
    await sleep(20_000)
    expect(later.operations[0].firstSentAt).toBeUndefined()
    await sleep(20_000)
    expect([...held, later].map(outcomeOf)).toEqual(['committed', 'committed', 'committed'])
  }))

test('an edit that was made after the clock was set back is not aged by an older timer', () =>
  scripted({ server: 'holdpost' }, async ({ world, device, sleep, post }) => {
    const tab = device.open()
    put(tab)
    await sleep(2000)
    world.proxy.begin('rate limit', 20_000)
    post(tab)
    await sleep(5000)
    device.jump(-100_000)
    // As the tab thaws, the edit is stored just ahead of the look that the timer asks for.
    tab.freeze(30_000)
    const edit = { entityId: 'settings/0', url: '/api/settings/0', baseRevision: undefined }
    const write = put(tab, { ...edit, onConflict: 'last-write-wins' })
    await sleep(100_000)
    expect(outcomeOf(write)).toBe('committed')
  }))

test('a write becomes stuck though the clock was set back after the link was down', () =>
  scripted({ server: 'plain' }, async ({ world, device, sleep }) => {
    const tab = device.open()
    await sleep(100)
    device.setOnline(false, true)
    put(tab)
    await sleep(1000)
    device.jump(-86_400_000)
    world.proxy.begin('broken release', 600_000)
    device.setOnline(true, true)
    await sleep(400_000)
    expect(tab.outbox.status.stuck).toBe(1)
  }))

test('a 403 from an endpoint that has never answered is a lapsed session, and no plain server', () =>
  scripted({ server: 'holdpost', signIn: 'cookie', lapse: '403' }, async ({ device, sleep, post }) => {
    device.lapse()
    const tab = device.open()
    const write = post(tab)
    await sleep(5000)
    expect(tab.outbox.status).toMatchObject({ needsSignIn: true, problem: undefined })
    device.signIn()
    await sleep(60_000)
    expect(outcomeOf(write)).toBe('committed')
  }))

test('a redirected PUT is read back before any probe can take its redirect for a sign-in', () =>
  scripted({ server: 'plain', redirects: 'moved' }, async ({ world, device, sleep }) => {
    const methods: string[] = []
    const left = world.history.left.bind(world.history)
    world.history.left = (exchange) => {
      methods.push(exchange.request.method)
      left(exchange)
    }
    const write = put(device.open())
    await sleep(5000)
    expect([outcomeOf(write), methods]).toEqual(['committed', ['PUT', 'GET']])
  }))

test('a sign of life that ends the wait for the next probe wakes the runner', async () => {
  const clock = { now: () => 0, after: () => () => {} }
  let finding = { shows: 'down' }
  const guard = new Guard({
    settings: { backoff: { initialMs: 1000, maxMs: 1000 } },
    ports: { clock, random: () => 0 },
    notifier: new Notifier(clock),
    prober: { namedFor: () => '/probe', underWay() {}, ask: async () => finding },
    post() {},
  })
  await guard.probe('https://app.test/notes/1')
  expect(guard.waiting).toBe(true)
  const wake = vi.fn()
  guard.ready.listen(wake)
  finding = { shows: 'up' }
  await guard.ping('https://app.test')
  expect([guard.waiting, wake.mock.calls.length]).toEqual([false, 1])
})

test('a request that hangs while its caller waits is shown as stuck, and still gets its answer', () =>
  scripted({ server: 'plain' }, async ({ world, device, sleep }) => {
    const serve = world.backend.serve.bind(world.backend)
    world.backend.serve = (request) =>
      request.method === 'POST' ? sleep(400_000).then(() => serve(request)) : serve(request)
    const tab = device.open()
    const { headers } = world.history.newWrite(tab)
    const answer = tab.outbox.fetch('/api/events', { method: 'POST', headers, body: '{}' })
    await sleep(310_000)
    expect(tab.outbox.status.stuck).toBe(1)
    expect([(await answer).status, tab.outbox.status.stuck]).toEqual([201, 0])
  }))

test('a POST that `confirm` lets go again does not take every turn of a failing origin', () =>
  scripted({ server: 'plain', confirms: true }, async ({ world, device, sleep }) => {
    const tab = device.open()
    world.proxy.begin('broken release', 3_600_000)
    const writes = ['/api/likes/1', '/api/likes/2', '/api/likes/3'].map((url, index) => {
      const write = world.history.newWrite(tab)
      const request = { entityId: url, method: 'POST', url, headers: write.headers, body: {} }
      void sleep(index === 2 ? 5000 : 0).then(() => tab.outbox.submit(request))
      return write
    })
    await sleep(3_000_000)
    expect(writes.map(({ operations }) => operations[0].firstSentAt > 0)).toEqual([true, true, true])
  }))

test("a new database's first write is not rejected for meeting a lapsed session twice", () =>
  scripted({ server: 'plain' }, async ({ device, sleep }) => {
    device.lapse()
    const tab = device.open()
    await sleep(100)
    // The write and its claim then share the first transaction that changes anything.
    tab.freeze(100)
    const write = put(tab)
    await sleep(10)
    tab.listener.hint('visible')
    await sleep(2000)
    tab.resume()
    await sleep(2000)
    expect([write.operations[0].review, tab.outbox.status.needsSignIn]).toEqual([undefined, true])
  }))

test('a 403 is not called a refusal while the probe that could tell is rate limited', () =>
  scripted({ server: 'plain', lapse: '403', hasProbe: true }, async ({ world, device, sleep }) => {
    device.lapse()
    const write = put(device.open())
    while (write.operations[0]?.firstSentAt === undefined) await sleep(1)
    world.proxy.begin('rate limit', 400)
    await sleep(5000)
    expect(write.operations[0].review).toBeUndefined()
    device.signIn()
    await sleep(60_000)
    expect(outcomeOf(write)).toBe('committed')
  }))
