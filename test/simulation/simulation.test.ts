import { beforeAll, describe, expect, test } from 'vitest'
import { describeFailure, ratesOf, simulate } from './launch.mjs'
import { FAULT_RATES, GATEWAY_FAULT_RATES } from './world/scenario.js'

const QUICK_SEEDS = { first: 1, last: 250 }

const prefixed = (prefix: string, names: string[]) => names.map((name) => `${prefix}: ${name}`)

describe('the quick seeds', () => {
  let report: Awaited<ReturnType<typeof simulate>>
  beforeAll(async () => {
    report = await simulate(QUICK_SEEDS)
  })

  test('violate no check', () => {
    expect(report.failures.map(describeFailure)).toEqual([])
    expect(report.seeds).toBe(QUICK_SEEDS.last)
  })

  test.each([
    ['flicker', 0.02],
    ['needless conflict', 0.02],
  ])('seldom show a %s', (name, limit) => {
    const { of, share } = ratesOf(report)[name]
    expect(of).toBeGreaterThan(100)
    expect(share).toBeLessThan(limit)
  })

  test('reach every fault, every outcome and the hard case of every check', () => {
    const wanted = [
      ...prefixed('fault', Object.keys(FAULT_RATES)),
      ...prefixed('long body', ['in an envelope', 'on its own URL']),
      ...prefixed('receipt', ['committed', 'superseded', 'rejected', 'cancelled', 'replaced', 'discarded']),
      ...prefixed('review', ['conflict', 'rejected', 'outcome_unknown']),
      ...prefixed('resolution', ['mine', 'theirs', 'edit', 'arrived']),
      ...prefixed('cancel', ['cancelled', 'too_late', 'unknown']),
      ...prefixed('server', ['ran in a batch', 'replayed', 'replayed a key', 'cancelled', 'pruned']),
      ...prefixed('obstacle', ['blocked URL', 'failing URL', 'unauthorised URL', 'lapsed session']),
      ...prefixed('fetch', ['201', '202']),
      ...prefixed('checked', [
        'listing',
        'awaited receipt',
        'unsafe request repeated',
        'order in a lane',
        'dependency',
        'report of no effect',
        'conflict within a device',
        'edit time',
        'view in doubt',
        'draft with a clash',
        'write after a user switch',
        'progress',
        'row of a list',
        'last view',
        'write after a removal',
        'request rate',
        'write after a Retry-After',
        'write while requests fail',
        'write that met a lapsed session',
        'write that met a lapsed session in a batch',
        'read after a redirect',
        'pause with work waiting',
      ]),
      ...prefixed('read from', ['server', 'device', 'none']),
      ...prefixed('read', ['summary', 'pages', 'filters']),
      'merged',
      'ledger: pruned',
    ]
    expect(wanted.filter((name) => !report.reached[name])).toEqual([])
  })
})

test('seeds with a gateway that meets all its faults violate no check, and reach each of its answers', async () => {
  const ofLink = { 'lost reply': 0.2, 'late request': 0.1, 'repeated request': 0.2, 'lapsed session': 0.1 }
  const scenario = {
    server: 'gateway',
    signIn: 'token',
    steps: 25,
    faults: { ...GATEWAY_FAULT_RATES, ...ofLink, 'app hangs': 0.08 },
  }
  const { failures, reached } = await simulate({ first: 1, last: 40, scenario })
  expect(failures.map(describeFailure)).toEqual([])
  const wanted = [
    ...prefixed('fault', Object.keys(GATEWAY_FAULT_RATES)),
    ...prefixed('gateway', [
      'first in a batch',
      'replayed',
      'no-answer',
      'busy',
      'key-running',
      'signed-out',
      'cancelled',
      'outcome-unknown',
      'pruned',
    ]),
    ...prefixed('checked', ['later try', 'write that names no try', 'unknown outcome at a gateway']),
  ]
  expect(wanted.filter((name) => !reached[name])).toEqual([])
})

test('a refusal reaches a caller of fetch', async () => {
  const scenario = { activities: ['fetch'], faults: { 'handler refuses': 0.3 } }
  const { failures, reached } = await simulate({ first: 1, last: 10, scenario })
  expect(failures).toEqual([])
  expect(reached['fetch: 422']).toBeGreaterThan(0)
})

test('a key server replays a failure that it has stored', async () => {
  const keys = { onPostAlone: false, storesFailures: true, marksReplays: true }
  const scenario = { server: 'key', keys, activities: ['counters'], faults: { 'handler throws': 0.3 } }
  const { failures, reached } = await simulate({ first: 1, last: 5, scenario })
  expect(failures).toEqual([])
  expect(reached['server: replayed a stored 500']).toBeGreaterThan(0)
})

test('a seed gives the same trace, whatever ran before it', async () => {
  const { trace: all } = await simulate({ first: 1, last: 15, trace: true })
  const { trace: later } = await simulate({ first: 4, last: 15, trace: true })
  expect(later.length).toBeGreaterThan(1000)
  expect(later).toEqual(all.slice(-later.length))
  expect(later[0]).not.toEqual(all[0])
})
