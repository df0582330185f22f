/** The waits between failing requests, to the millisecond. */
import { describe, expect, test } from 'vitest'
import * as pace from '../../src/core/pace.js'
import { afterRetry, hasStrikesLeft } from '../../src/core/retry.js'
import { BatchSize } from '../../src/outbox/runner/choosing/batch-size.js'
import { storeTimeAt } from '../../src/outbox/store/time.js'

const ORIGIN = 'https://app.test'
const [A, B, C] = ['a', 'b', 'c'].map((path) => `${ORIGIN}/${path}`)
const backoff = { initialMs: 1000, maxMs: 60_000 }
const fail = (paces, url, operationId, now = 0, more = {}) =>
  pace.pacesAfterFailure(paces, { url, operationId, tookUnsafeTurn: false, ...more }, now, backoff, 1)
const until = (paces, url, unsafe = false, now = 0, busy = []) =>
  pace.paceHolding(paces, url, unsafe, now, new Set(busy))?.until

describe('failures', () => {
  const once = fail({}, `${A}?query`, '1', 50)
  const twice = fail(once, A, '2', 100)

  test('of one write slow nobody', () => {
    const again = fail(once, A, '1')
    expect([until(again, A, true, 0, [A]), pace.isPaced(again, A), pace.slowedSince(again, A, 900)]).toEqual([
      undefined,
      false,
      900,
    ])
  })

  test('of two slow their URL, and what is unsafe eight times as much', () => {
    expect([until(twice, A), until(twice, A, true), until(twice, A, false, 1100)]).toEqual([
      1100,
      8100,
      undefined,
    ])
    expect([until(twice, A, false, 9000, [A]), until(twice, B, false, 0, [ORIGIN])]).toEqual([
      Infinity,
      undefined,
    ])
    expect([pace.isPaced(twice, A), pace.slowedSince(twice, A, 900)]).toEqual([true, 50])
    expect(pace.paceHolding(twice, A, true, 0, new Set()).hold).toBe(`unsafe ${A}`)
    expect(until(pace.pacesHurried(twice), A, true)).toBeUndefined()
  })

  test('double the gap, and an unsafe turn’s failure makes that gap fourfold', () => {
    expect([false, true].map((unsafe) => until(fail(twice, A, '3'), A, unsafe))).toEqual([2000, 8100])
    expect(until(fail(twice, A, '3', 0, { tookUnsafeTurn: true }), A, true)).toBe(32_000)
    expect(until(fail(once, A, '2', 0, { needsNoGap: true }), A)).toBeUndefined()
  })

  test('at two URLs slow the origin, and the last of them yields its turn', () => {
    const paces = fail(twice, B, '3', 200)
    expect([until(paces, C), until(paces, C, true)]).toEqual([1200, 8200])
    expect(paces[B]).toMatchObject({ nextAt: 1232, nextUnsafeAt: 8450 })
    expect(until(pace.pacesAfterRead(paces, B, 0), C)).toBeUndefined()
    expect(until(pace.pacesAfterRead(paces, B, 0), A)).toBe(1100)
    expect(until(pace.pacesAfterRead(paces, C, 0), C)).toBe(1200)
    expect(pace.pacesAfterRead(twice, A, 0)).toEqual({})
    expect(pace.pacesAfterRead({}, A, 0)).toEqual({})
  })

  test('take bounded room, in which the newest stay', () => {
    let paces = {}
    for (let at = 0; at < 40; at++) paces = fail(fail(paces, `${A}/${at}`, '1'), B, `${at}`)
    expect(Object.keys(paces)).toHaveLength(33)
    expect(Object.keys(paces).slice(-3)).toEqual([`${A}/39`, B, ORIGIN])
    expect(paces[B].failed).toHaveLength(16)
  })
})

test('Retry-After holds its URL, and the origin while two of its URLs wait', () => {
  const wait = pace.pacesAfterRetryAfter
  const one = wait({}, A, 500, 0)
  expect([until(wait(one, A, 300, 0), A), until(wait(one, A, 900, 0), C)]).toEqual([500, undefined])
  expect([until(wait(one, B, 900, 0), C), until(wait(one, B, 300, 0), C)]).toEqual([500, 300])
  expect(until(wait(wait(one, B, 700, 0), `${ORIGIN}/d`, 900, 0), C)).toBe(700)
  expect(wait(one, B, 900, 500)).not.toHaveProperty([ORIGIN])
  expect(Object.keys(wait(one, 'https://other.test/a', 900, 0))).toHaveLength(2)
  const failing = fail(fail(one, A, '1'), A, '2')
  expect([until(pace.withoutGaps(failing, 0), A, true), pace.withoutGaps(failing, 500)]).toEqual([500, {}])
})

describe('after an attempt that settled nothing', () => {
  const context = { now: 400_000, liveSince: 0, backoff, random: 1 }
  const retried = (before, retry, more = {}) =>
    afterRetry({ retryCount: 2, ...before }, retry, { ...context, ...more })

  test('a turn that never came costs nothing', () => {
    expect(retried({ inFlight: true, inDoubt: true, owesRead: true }, {})).toEqual({
      attempt: { retryCount: 2, inFlight: false, inDoubt: true, owesRead: true },
      waitMs: 0,
    })
  })

  test('a failure backs off, and only an odd answer is a strike', () => {
    expect(retried({ strikes: 1 }, { error: 'No', status: 500 })).toMatchObject({
      attempt: { retryCount: 3, strikes: 1, lastError: 'No', failure: { cause: 'unreachable', status: 500 } },
      waitMs: 4000,
    })
    expect(retried({}, { error: 'No', strike: true }).attempt.strikes).toBe(1)
    expect([2, 3].map((strikes) => hasStrikesLeft({ strikes }))).toEqual([true, false])
    expect(retried({ inDoubt: true, doubt: 'page' }, { doubt: false }).attempt).toMatchObject({
      inDoubt: false,
      doubt: undefined,
    })
  })

  test.each([
    [100_000, 0, true],
    [100_001, 0, false],
    [0, 100_001, false],
  ])('failing since %i on a link that is live since %i is stuck: %s', (failingSince, liveSince, stuck) => {
    expect(retried({ failingSince }, { error: 'No' }, { liveSince }).attempt.stuck).toBe(stuck)
  })

  test.each([
    [1, 'redirect', true],
    [2, 'redirect', false],
    [1, 'unauthenticated', false],
  ])('a long failure, %i lapses by %s and another failure are stuck: %s', (lapses, answer, stuck) => {
    let attempt = { failingSince: 0, stuck: true }
    for (let count = 0; count < lapses; count++) {
      attempt = retried(attempt, { error: 'Sign in', lapse: { answer } }).attempt
      expect(attempt.stuck).toBe(false)
    }
    expect(retried(attempt, { error: 'No' }).attempt.stuck).toBe(stuck)
  })

  test.each([
    [undefined, 0, 1],
    [5, 6, 1],
    [5, 5, 3],
  ])('an upload from %s to %i bytes has failed %i times', (from, sentBytes, retryCount) => {
    const before = { stuck: true, progress: from && { sentBytes: from } }
    const { attempt } = retried(before, { error: 'Cut', progress: { sentBytes } })
    expect(attempt).toMatchObject({ retryCount, stuck: retryCount > 1, progress: { sentBytes } })
  })
})

describe('a batch’s size', () => {
  function link(probeMs: number) {
    const clock = { time: 0, now: () => clock.time }
    const size = new BatchSize({ probeMs }, clock)
    function learn(sent: number, envelope: string, tookMs = 0, more = {}) {
      clock.time += tookMs
      size.learn(sent, { envelope, tookMs, ...more })
      return size.current
    }
    return { size, learn, clock }
  }

  test('begins by the probe’s round trip', () => {
    expect([269, 270].map((ms) => [link(ms).size.current, link(ms).size.atOnce]).join(' ')).toBe(
      '250,Infinity 50,2',
    )
  })

  test.each([
    [300, 40, 250, 98],
    [300, 40, 4000, 26],
    [300, 4, 500, 50],
    [300, 1, 9000, 50],
    [300, 2, 90_000, 10],
    [300, 40, 0, 250],
    [300, 40, 36_000, 14],
    [1600, 40, 500, 89],
    [0, 250, 2000, 194],
  ])('at a round trip of %i ms, %i writes in %i ms make it %i', (probeMs, sent, tookMs, expected) => {
    const { size, learn } = link(probeMs)
    expect(learn(sent, 'passed', tookMs)).toBe(expected)
    expect(size.atOnce).toBe(probeMs && expected < 250 ? 2 : Infinity)
  })

  test('grows on a link that has held, and not after a failure', () => {
    const sizeAfter = (envelope: string) => {
      const { learn, clock } = link(300)
      learn(40, 'passed', 1000)
      clock.time += 4000
      learn(500, envelope === 'failed' ? envelope : undefined)
      return learn(40, 'passed', 1000)
    }
    expect(['held', 'failed'].map(sizeAfter)).toEqual([63, 50])
  })

  test('halves after a failure and doubles again, but stays below a refused size', () => {
    const { learn } = link(0)
    const sizes = [learn(8, 'failed'), learn(1, 'failed'), learn(1, 'refused'), learn(1, undefined)]
    expect([...sizes, learn(10, 'refused'), learn(40, 'refused')]).toEqual([4, 1, 2, 4, 5, 5])
  })

  test('goes without gzip for five minutes after gzip was blamed', () => {
    const { size, learn, clock } = link(0)
    expect([learn(10, 'refused', 0, { blamesGzip: true }), size.mayGzip]).toEqual([250, false])
    clock.time += 300_000
    expect(size.mayGzip).toBe(true)
  })
})

test.each([
  [6000, undefined, 6100, 100],
  [3900, undefined, 5000, 100],
  [3899, undefined, 5000, 1101],
  [4900, { clientId: 'own', version: 1, at: 9000 }, 9000, 4100],
  [4900, { clientId: 'own', version: 0, at: 9000 }, 5000, 100],
  [4900, { clientId: 'cleared', version: 1, at: 9000 }, 5000, 100],
])('at %i by the wall, after the timer %j, store time is %i and its shift %i', (wall, alarm, now, shift) => {
  const meta = { clientId: 'own', version: 1, lastNow: 5000, clockShift: 100 }
  expect([storeTimeAt(wall, meta, alarm).now, meta.clockShift]).toEqual([now, shift])
})
