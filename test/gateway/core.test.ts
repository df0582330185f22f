import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Gateway } from '../../src/gateway/core/gateway.js'
import { type AppRequest, DEFAULT_LIMITS, NotSent } from '../../src/gateway/core/ports.js'
import type { GatewayStore } from '../../src/gateway/core/store.js'
import { setRealTimer } from '../../src/server/core/options.js'
import { MemoryGatewayDatabase, spoolInMemory } from './memory-store.js'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

/** Gateways on one database, in front of an app that takes `delayMs` for a write. */
function rig() {
  const database = new MemoryGatewayDatabase()
  const state = { seen: [] as AppRequest[], delayMs: 0, isDown: false, commits: 0 }
  /** The fate of each coming commit that changes something. */
  const faults: ('lost' | 'unacknowledged' | 'fine')[] = []
  function start() {
    const inner = database.open()
    const store: GatewayStore = {
      ...inner,
      async update(steps) {
        let fault: string | undefined
        await inner.update(
          steps.map((step) => ({
            ...step,
            decide(known) {
              const change = step.decide(known)
              if (change) fault ??= faults.shift() ?? 'fine'
              if (fault === 'lost') throw new Error('The disk is full.')
              return change
            },
          })),
        )
        if (fault) state.commits++
        if (fault === 'unacknowledged') throw new Error('The connection broke.')
      },
    }
    const gateway = new Gateway({
      store,
      app: {
        isUp: async () => !state.isDown,
        async send(request) {
          if (state.isDown) throw new NotSent()
          const id = state.seen.push(request)
          if (state.delayMs) await new Promise((resolve) => setTimeout(resolve, state.delayMs))
          const headers = { 'content-type': 'application/json' }
          return { status: 201, headers, cookies: [], body: [Buffer.from(`{"id":${id}}`)] }
        },
      },
      spool: spoolInMemory,
      now: () => Date.now(),
      setTimer: setRealTimer,
      onEvent() {},
      routes: [{ method: 'POST', path: '/jobs', batch: true, lastWriteWins: false }],
      endpoint: '/holdpost',
      userUrl: undefined,
      retentionMs: 3_600_000,
      limits: DEFAULT_LIMITS,
    })
    const named = (send: number, number = 1) => ({
      'idempotency-key': `k${send}`,
      'holdpost-send': `phone/${send}`,
      'holdpost-try': `memory/${number}`,
    })
    const summary = (status: number, headers: Record<string, string>, body: string) => {
      const { id, type } = JSON.parse(body)
      return `${status} ${headers['holdpost-result'] ?? 'own'} ${id ?? type.split(':').at(-1)}`
    }
    async function post(envelope: unknown) {
      const { body } = await gateway.serve({
        method: 'POST',
        target: '/holdpost',
        headers: { 'content-type': 'application/json' },
        body: [Buffer.from(JSON.stringify(envelope))],
      })
      const { results } = JSON.parse(`${body}`)
      return results.map((result) => result && summary(result.status, result.headers, result.body))
    }
    return {
      crash: inner.close,
      async write(send: number, number = 1) {
        const answer = await gateway.serve({
          method: 'POST',
          target: '/jobs',
          headers: named(send, number),
          body: [],
        })
        return summary(answer.status, answer.headers, `${answer.body}`)
      },
      batch: (...sends: number[]) =>
        post({
          operations: sends.map((send) => ({ lane: 0, method: 'POST', url: '/jobs', headers: named(send) })),
        }),
      cancel: async (send: number) =>
        (await post({ cancel: { key: `k${send}`, send: `phone/${send}`, try: 'memory/1' } }))[0],
    }
  }
  return { state, faults, start }
}

async function after<Value>(ms: number, work: Promise<Value>): Promise<Value> {
  await vi.advanceTimersByTimeAsync(ms)
  return work
}

test('a copy at another gateway waits for the result, and gives up on a slow one', async () => {
  const { state, start } = rig()
  const [a, b] = [start(), start()]
  state.delayMs = 15_000
  const first = a.write(1)
  await vi.advanceTimersByTimeAsync(1)
  const waiting = Promise.all([b.write(1), b.write(1, 2), b.cancel(1)])
  expect(await after(10_500, waiting)).toEqual([
    '409 own key-running',
    '410 replayed cancelled',
    '409 own key-running',
  ])
  expect(await after(5000, Promise.all([first, b.write(1), b.cancel(1)]))).toEqual([
    '201 first 1',
    '201 replayed 1',
    '201 replayed 1',
  ])
  expect(state.seen).toHaveLength(1)
})

test('a higher try is not forwarded while a lower one runs, and a lower one never after it', async () => {
  const { state, start } = rig()
  const gateway = start()
  state.delayMs = 15_000
  void gateway.write(1, 2)
  await vi.advanceTimersByTimeAsync(1)
  expect(await after(10_500, gateway.write(1, 3))).toBe('409 own key-running')
  expect(await gateway.write(1, 1)).toBe('410 own outcome-unknown')
  expect(state.seen).toHaveLength(1)
})

test("a dead gateway's begun try ends as no-answer, and only the next try is forwarded", async () => {
  const { state, start } = rig()
  const [a, b] = [start(), start()]
  state.delayMs = 1000
  void a.write(1)
  await vi.advanceTimersByTimeAsync(1)
  await a.crash()
  expect(await b.write(1)).toBe('500 replayed no-answer')
  expect(await after(1000, b.write(1, 2))).toBe('201 first 2')
})

test('a try that met no app can be forwarded later', async () => {
  const { state, start } = rig()
  const gateway = start()
  state.isDown = true
  expect(await gateway.batch(1, 2)).toEqual(['503 own busy', null])
  state.isDown = false
  expect(await gateway.write(1)).toBe('201 first 1')
})

test.each(['lost', 'unacknowledged'] as const)(
  'a commit of "begun" that is %s forwards nothing, and blocks nothing',
  async (fault) => {
    const { state, faults, start } = rig()
    const gateway = start()
    faults.push(fault)
    expect(await gateway.write(1)).toBe('503 own busy')
    expect(state.seen).toHaveLength(0)
    expect(await start().write(1)).toBe('201 first 1')
  },
)

test.each(['lost', 'unacknowledged'] as const)(
  'a result whose commit is %s is still stored',
  async (fault) => {
    const { state, faults, start } = rig()
    faults.push('fine', fault)
    expect(await after(1000, start().batch(1, 2, 3))).toEqual(['201 first 1', '503 own busy', null])
    expect(await start().batch(1, 2, 3)).toEqual(['201 replayed 1', '201 first 2', '201 first 3'])
    expect(state.seen).toHaveLength(3)
  },
)

test('a result that cannot be stored is not given out, and is not called busy', async () => {
  const { faults, start } = rig()
  const gateway = start()
  faults.push('fine', ...Array(15).fill('lost'))
  expect(await after(10_000, gateway.write(1))).toBe('409 own key-running')
  expect(await after(6000, gateway.write(1))).toBe('201 replayed 1')
})

test('a write costs two commits, a copy none, and a batch one for each operation and one more', async () => {
  const { state, start } = rig()
  const gateway = start()
  await gateway.write(1)
  await gateway.write(1)
  expect(state.commits).toBe(2)
  await gateway.batch(2, 3, 4, 5, 6)
  expect(state.commits).toBe(2 + 6)
})

test('a batch starts nothing after ten seconds', async () => {
  const { state, start } = rig()
  state.delayMs = 6000
  expect(await after(12_000, start().batch(1, 2, 3))).toEqual(['201 first 1', '201 first 2', null])
})

test('a pruned try is never forwarded again, and is not called cancelled', async () => {
  const { state, start } = rig()
  const gateway = start()
  await gateway.write(1)
  await vi.advanceTimersByTimeAsync(3_600_001)
  await gateway.write(2)
  const copies = [await gateway.write(1), await gateway.write(1, 2), await gateway.cancel(1)]
  expect(copies).toEqual(Array(3).fill('410 own outcome-unknown'))
  expect(state.seen).toHaveLength(2)
})
