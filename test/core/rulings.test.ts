/** One example of each ruling, in full. `verdict.test.ts` has the rules that hold for all of them. */
import { expect, test } from 'vitest'
import { healthOf, rulingOn } from '../../src/core/verdict.js'

const USUAL = { server: 'plain', method: 'PUT', inDoubt: false, signInMayHelp: true, hasStrikesLeft: true }
const [POST, PATCH, DELETE] = ['POST', 'PATCH', 'DELETE'].map((method) => ({ method }))
const DOUBT = { inDoubt: true }
const SPENT = { hasStrikesLeft: false }
const LIVES = { signInMayHelp: false }
const KEY = { server: 'key' }
const HOLDPOST = { server: 'holdpost' }

const retry = (more = {}) => ({ is: 'retry', ...more })
const ask = (what: string) => ({ is: 'question', ask: what })
const ends = (outcome: string, shownBy?: string) => ({ is: 'ending', outcome, shownBy })
const unknown = (cause?: string) => ({ is: 'review', reason: 'outcome_unknown', cause, inDoubt: true })
const rejected = (cause = 'refused') => ({ is: 'review', reason: 'rejected', cause, inDoubt: false })
const conflict = (inDoubt = false) => ({ is: 'review', reason: 'conflict', cause: 'changed', inDoubt })
const STRIKE = retry({ strike: true })
const BY_READ = ends('committed', 'read')

const EXAMPLES = {
  later: [
    [{}, retry(), 'failed'],
    [KEY, retry(), 'failed'],
    [{ metCopy: true }, retry(), 'failed'],
    [{ ...KEY, metCopy: true }, retry({ doubt: 'no_reply' }), 'failed'],
  ],
  not_batchable: [[HOLDPOST, retry({ next: 'alone' }), undefined]],
  server_error: [
    [{}, retry({ doubt: 'server_error' }), 'failed'],
    [PATCH, retry({ doubt: 'server_error', forCaller: true }), 'failed'],
    [POST, unknown('server_error'), 'failed'],
    [{ ...POST, canConfirm: true }, retry({ doubt: 'server_error', forCaller: true }), 'failed'],
    [{ ...DELETE, dialect: 'postgrest' }, retry({ doubt: 'server_error', forCaller: true }), 'failed'],
  ],
  running: [
    [KEY, retry({ doubt: 'no_reply' }), 'served'],
    [{ ...KEY, isStuck: true }, unknown('no_reply'), 'served'],
    [{ ...HOLDPOST, isStuck: true }, retry({ doubt: 'no_reply' }), 'served'],
  ],
  gone: [
    [{}, rejected(), 'served'],
    [DELETE, ends('superseded'), 'served'],
    [{ ...DELETE, ...HOLDPOST, isStored: true }, ends('superseded'), 'served'],
    [{ ...DELETE, ...HOLDPOST }, retry({ strike: true, forCaller: true }), 'served'],
    [{ ...DELETE, ...HOLDPOST, ...SPENT }, ends('superseded'), 'served'],
    [{ ...DELETE, ...DOUBT }, ends('committed'), 'served'],
    [{ ...DELETE, ...DOUBT, ...HOLDPOST, ...SPENT }, unknown('refused_in_doubt'), 'served'],
  ],
  unauthenticated: [
    [{}, retry({ lapse: 'unauthenticated' }), undefined],
    [{ ...LIVES, probe: 'differs' }, rejected('unauthenticated'), 'failed'],
    [{ ...LIVES, probe: 'trusted' }, retry({ lapse: 'unauthenticated', forCaller: false }), undefined],
  ],
  forbidden: [
    [{ isStored: true }, rejected(), 'served'],
    [{ probe: 'differs' }, rejected(), 'failed'],
    [{ probe: 'failed' }, retry({ strike: true, forCaller: true }), 'failed'],
    [{ probe: 'failed', ...SPENT }, rejected(), 'failed'],
    [{ probe: 'own' }, retry({ lapse: 'forbidden', forCaller: true }), undefined],
    [{ probe: 'own', ...LIVES }, rejected(), 'failed'],
    [{ probe: 'untried', ...LIVES }, retry({ lapse: 'forbidden', forCaller: false }), undefined],
    [{ probe: 'untried', ...LIVES, ...SPENT }, rejected(), 'failed'],
  ],
  redirect: [
    [{ isWatched: true }, unknown('redirect'), 'failed'],
    [{ read: 'result' }, BY_READ, 'served'],
    [{ ...POST, probe: 'own' }, retry({ lapse: 'redirect', doubt: 'redirect', forCaller: false }), undefined],
    [{ ...POST, probe: 'differs' }, unknown('redirect'), 'failed'],
    [{ ...POST, probe: 'failed' }, unknown('redirect'), 'failed'],
  ],
  page: [
    [{ read: 'other' }, retry({ doubt: 'page', strike: true, forCaller: true }), 'failed'],
    [{ read: 'other', ...SPENT }, unknown('page'), 'failed'],
  ],
  none: [
    [{ read: 'other' }, retry({ next: 'after_read' }), undefined],
    [{ ...POST, canConfirm: true }, ask('confirm'), undefined],
    [{ ...POST, confirm: 'yes' }, ends('committed', 'confirm'), 'served'],
    [{ ...POST, confirm: 'no' }, retry({ doubt: false, next: 'anew' }), undefined],
    [{ ...POST, confirm: 'failed' }, STRIKE, undefined],
    [{ ...POST, confirm: 'failed', ...SPENT }, unknown('app_error'), undefined],
    [{ ...POST, confirm: 'unknown' }, unknown(), undefined],
    [{ ...PATCH, read: 'unauthenticated' }, retry({ lapse: 'unauthenticated' }), undefined],
    [{ ...PATCH, read: 'unauthenticated', ...LIVES }, unknown(), undefined],
    [{ ...PATCH, read: 'failed' }, STRIKE, undefined],
    [{ ...PATCH, read: 'failed', ...SPENT }, unknown(), undefined],
  ],
  conflict: [
    [{ ...KEY, ...DOUBT }, STRIKE, 'served'],
    [{ ...KEY, ...DOUBT, ...SPENT, read: 'other' }, conflict(true), 'served'],
    [{ ...KEY, read: 'other' }, conflict(), 'served'],
    [{ ...DOUBT, read: 'result' }, BY_READ, 'served'],
    [{ read: 'result' }, conflict(), 'served'],
    [{ read: 'base' }, conflict(), 'served'],
  ],
  stale: [
    [{ read: 'base' }, retry({ next: 'plain_revision' }), 'served'],
    [{ read: 'result' }, BY_READ, 'served'],
    [{ read: 'result', isStored: true }, conflict(), 'served'],
    [{ read: 'result', ...DELETE }, conflict(), 'served'],
    [{ read: 'result', ...HOLDPOST }, conflict(), 'served'],
    [{ read: 'other', ...KEY, ...DOUBT }, conflict(true), 'served'],
    [{ read: 'other', ...PATCH }, conflict(), 'served'],
    [{ read: 'other', ...PATCH, ...DOUBT }, unknown('refused_in_doubt'), 'served'],
    [{ ...HOLDPOST, ...DOUBT }, unknown('refused_in_doubt'), 'served'],
  ],
}

test.each(Object.keys(EXAMPLES))('the answer %s', (answer) => {
  for (const [given, expected, health] of EXAMPLES[answer]) {
    const facts = { ...USUAL, answer, metCopy: false, ...given }
    const ruling = rulingOn(facts)
    expect([ruling, healthOf(facts, ruling)], JSON.stringify(given)).toEqual([expected, health])
  }
})
