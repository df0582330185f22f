/** What an operation needs next, and the neighbours of the verdict table's rows. */
import { expect, test } from 'vitest'
import { isInWindow, readinessOf, reviewDue } from '../../src/core/readiness.js'
import { healthOf, rulingOn } from '../../src/core/verdict.js'

const OPERATION = { method: 'POST', url: 'https://app.test/a', headers: {}, size: 0, payload: {} }
const listed = { batch: true, lastWriteWins: false }
const readiness = (operation, attempt, route) =>
  readinessOf({ ...OPERATION, ...operation }, attempt, {
    ...{ hasSession: true, signInMayHelp: true, mustProbe: () => false, paceHold: () => undefined },
    ...route,
  })

test.each([
  [{}, {}, {}, { purpose: 'send', guarantee: 'plain', unsafe: true, batchable: false }],
  [{}, {}, { honoursKey: true }, { guarantee: 'key', unsafe: false }],
  [{}, {}, { listed }, { guarantee: 'holdpost', batchable: true }],
  [{}, {}, { listed: { batch: false } }, { batchable: false }],
  [{ credentials: 'omit' }, {}, { listed }, { batchable: false }],
  [{ isForm: true }, {}, { listed }, { batchable: false }],
  [{}, { lapse: { answer: 'unauthenticated' } }, { listed }, { purpose: 'send', batchable: false }],
  [
    {},
    { inDoubt: true, guarantee: 'key' },
    { listed },
    { purpose: 'verify', unsafe: false, batchable: false },
  ],
  [{}, { inDoubt: true, guarantee: 'holdpost' }, { listed }, { purpose: 'send' }],
  [{ method: 'PUT' }, { inDoubt: true, owesRead: true }, {}, { purpose: 'verify' }],
  [{ method: 'PUT' }, { owesRead: true }, {}, { purpose: 'send' }],
  [{}, { cancel: true, guarantee: 'holdpost' }, { listed }, { purpose: 'cancel', batchable: false }],
  [{}, { cancel: true, guarantee: 'holdpost' }, {}, { review: { cause: 'cancel_unconfirmed' } }],
  [
    { onConflict: 'last-write-wins' },
    {},
    { listed },
    { review: { cause: 'no_last_write_wins', inDoubt: false } },
  ],
  [{ onConflict: 'last-write-wins' }, { inDoubt: true }, {}, { review: { reason: 'outcome_unknown' } }],
  [{ onConflict: 'last-write-wins' }, { task: {} }, {}, { purpose: 'poll' }],
  [{}, {}, { finding: { shows: 'forbidden' } }, { purpose: 'send' }],
  [{}, {}, { finding: { shows: 'forbidden' }, lacksManifest: true }, { finding: { shows: 'forbidden' } }],
  [{}, {}, { finding: { shows: 'redirect' } }, { finding: { shows: 'redirect' } }],
  [{}, {}, { finding: { shows: 'redirect' }, hasSession: false }, { purpose: 'send' }],
  [{}, {}, { finding: { shows: 'up', status: 429 } }, { purpose: 'send' }],
  [{}, { lapse: { answer: 'redirect' } }, { finding: { shows: 'up', status: 200 } }, { purpose: 'send' }],
  [
    {},
    { lapse: { answer: 'forbidden' } },
    { finding: { shows: 'forbidden' }, signInMayHelp: false },
    { purpose: 'send' },
  ],
])('%j after %j on the route %j needs %j', (operation, attempt, route, expected) => {
  expect(readiness(operation, attempt, route)).toMatchObject(expected)
})

test.each([
  [{}, 'unsafe'],
  [{ lacksManifest: true }, 'paced'],
  [{ lacksManifest: true, finding: { shows: 'up' } }, 'unsafe'],
])('a POST on the route %j waits in the hold "%s"', (route, hold) => {
  expect(readiness({}, {}, { ...route, paceHold: (unsafe) => (unsafe ? 'unsafe' : 'paced') })).toEqual({
    hold,
  })
})

test.each([
  [{}, 'expired'],
  [{ inDoubt: true }, undefined],
  [{ cancel: true, guarantee: 'holdpost' }, undefined],
  [{ cancel: true, guarantee: 'key' }, 'cancel_unconfirmed'],
])('past its time and after %j, its review is for %s', (attempt, cause) => {
  expect(reviewDue({ ...OPERATION, expiresAt: 5 }, attempt, 6)?.cause).toBe(cause)
})

test.each([
  [30, 1069, 0, true],
  [30, 1070, 0, false],
  [500, 999, 0, true],
  [500, 1000, 0, false],
  [30, 100, 1, false],
])(
  'with a time-out of %i, a key from 100 with a window of 1000 holds at %i, shifted by %i: %s',
  (timeoutMs, now, clockShift, holds) => {
    const first = { at: 100, clockShift: 0 }
    expect(isInWindow({ first }, { now, clockShift }, { idempotencyWindowMs: 1000, timeoutMs })).toBe(holds)
  },
)

const FACTS = { server: 'plain', method: 'PUT', signInMayHelp: true, hasStrikesLeft: true, inDoubt: false }
const DOUBT = { inDoubt: true }

test.each([
  [{ answer: 'later', metCopy: true }, { is: 'retry' }],
  [{ answer: 'later', server: 'key' }, { is: 'retry' }],
  [
    { answer: 'running', isStuck: true, server: 'holdpost' },
    { is: 'retry', doubt: 'no_reply' },
  ],
  [
    { answer: 'conflict', server: 'key' },
    { is: 'question', ask: 'read' },
  ],
  [
    { answer: 'conflict', ...DOUBT },
    { is: 'question', ask: 'read' },
  ],
  [
    { answer: 'stale', server: 'key', ...DOUBT },
    { is: 'question', ask: 'read' },
  ],
  [
    { answer: 'conflict', server: 'key', ...DOUBT },
    { is: 'retry', strike: true },
  ],
  [
    { answer: 'conflict', server: 'key', hasStrikesLeft: false, ...DOUBT },
    { is: 'question', ask: 'read' },
  ],
  [
    { answer: 'server_error', method: 'PATCH' },
    { is: 'retry', doubt: 'server_error', forCaller: true },
  ],
  [
    { answer: 'page', read: 'other' },
    { is: 'retry', doubt: 'page', strike: true, forCaller: true },
  ],
  [
    { answer: 'forbidden', probe: 'failed' },
    { is: 'retry', strike: true, forCaller: true },
  ],
  [
    { answer: 'forbidden', probe: 'own' },
    { is: 'retry', lapse: 'forbidden', forCaller: true },
  ],
  [
    { answer: 'forbidden', probe: 'trusted' },
    { is: 'retry', lapse: 'forbidden', forCaller: false },
  ],
  [
    { answer: 'redirect', probe: 'own', read: 'other' },
    { is: 'retry', lapse: 'redirect', doubt: 'redirect', forCaller: false },
  ],
  [
    { answer: 'none', method: 'POST', confirm: 'no' },
    { is: 'retry', doubt: false, next: 'anew' },
  ],
  [
    { answer: 'none', method: 'POST', confirm: 'unknown' },
    { is: 'review', reason: 'outcome_unknown', inDoubt: true },
  ],
])('%j is ruled %j', (facts, ruling) => {
  expect(rulingOn({ ...FACTS, ...facts })).toEqual(ruling)
})

test.each([
  [{ answer: 'conflict', read: 'base' }],
  [{ answer: 'conflict', read: 'result' }],
  [{ answer: 'stale', read: 'result', method: 'DELETE' }],
  [{ answer: 'stale', read: 'result', isStored: true }],
  [{ answer: 'stale', read: 'result', server: 'holdpost' }],
  [{ answer: 'stale', read: 'other', method: 'PATCH' }],
  [{ answer: 'stale', read: 'unauthenticated', signInMayHelp: false }],
  [{ answer: 'stale', read: 'failed', hasStrikesLeft: false }],
])('%j is a conflict', (facts) => {
  expect(rulingOn({ ...FACTS, ...facts })).toMatchObject({ is: 'review', reason: 'conflict' })
})

test.each([
  [{ answer: 'page' }, { is: 'ending' }, 'served'],
  [{ answer: 'none' }, { is: 'review' }, undefined],
  [{ answer: 'unauthenticated' }, { is: 'retry', lapse: 'unauthenticated' }, undefined],
  [{ answer: 'stale' }, { is: 'retry', next: 'plain_revision' }, 'served'],
  [{ answer: 'forbidden' }, { is: 'review' }, 'failed'],
  [{ answer: 'forbidden', isStored: true }, { is: 'review' }, 'served'],
  [{ answer: 'refused' }, { is: 'review' }, 'served'],
])('%j, ruled %j, shows an origin that has %s', (facts, ruling, health) => {
  expect(healthOf(facts, ruling)).toBe(health)
})
