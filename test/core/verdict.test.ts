import { expect, test } from 'vitest'
import { readinessOf } from '../../src/core/readiness.js'
import { type Facts, mayRepeat, type Ruling, rulingOn } from '../../src/core/verdict.js'

const BOTH = [false, true]
const REFUSALS = ['refused', 'gone', 'forbidden', 'unauthenticated', 'conflict', 'stale']
const DOUBTFUL = ['server_error', 'no_reply', 'running', 'redirect', 'page', 'partial', 'forgotten']
const GIVEN = {
  answer: [
    ...REFUSALS,
    ...DOUBTFUL,
    ...['none', 'success', 'later', 'superseded', 'cancelled', 'wrong_user', 'not_batchable'],
  ],
  server: ['plain', 'key', 'holdpost'],
  method: ['POST', 'PUT', 'PATCH', 'DELETE'],
  safeToRepeat: BOTH,
  inDoubt: BOTH,
  metCopy: BOTH,
  isStored: BOTH,
  signInMayHelp: BOTH,
  isWatched: BOTH,
  hasStrikesLeft: BOTH,
  isStuck: BOTH,
  canConfirm: BOTH,
}
const EVIDENCE = {
  probe: ['trusted', 'untried', 'own', 'differs', 'failed'],
  read: ['result', 'base', 'other', 'failed', 'unauthenticated'],
  confirm: ['yes', 'no', 'unknown', 'failed'],
}

/** Follows every answer to every question. A question that is asked twice stays as the ruling. */
function rulingsFrom(facts: Facts): [Facts, Ruling][] {
  const ruling = rulingOn(facts)
  if (ruling?.is !== 'question' || facts[ruling.ask]) return [[facts, ruling]]
  return EVIDENCE[ruling.ask].flatMap((found) => rulingsFrom({ ...facts, [ruling.ask]: found }))
}

const TABLE = Object.entries(GIVEN)
  .reduce(
    (all, [name, values]) => all.flatMap((facts) => values.map((value) => ({ ...facts, [name]: value }))),
    [{}],
  )
  // Without a request there is no stored answer, and only doubt is looked into.
  .filter(({ answer, inDoubt, isStored }) => answer !== 'none' || (inDoubt && !isStored))
  .filter(({ answer, metCopy }) => !metCopy || ['conflict', 'later', 'running'].includes(answer))
  .flatMap(rulingsFrom)

/** The rule holds in each row that it is about, and there are such rows. */
function always(isAbout: (facts: Facts, ruling) => unknown, holds: (facts: Facts, ruling) => unknown) {
  const rows = TABLE.filter((row) => isAbout(...row))
  expect(rows.length).toBeGreaterThan(0)
  expect(rows.find((row) => !holds(...row))).toBeUndefined()
}

const wasInDoubt = ({ inDoubt, metCopy, isStored }: Facts) => (inDoubt || metCopy) && !isStored
const mayHaveLanded = (facts: Facts) => wasInDoubt(facts) || DOUBTFUL.includes(facts.answer)

test('every combination of facts ends in a ruling', () => {
  always(
    () => true,
    (_, ruling) => ['ending', 'review', 'retry'].includes(ruling?.is),
  )
})

test('committed needs a success, confirm, or a read after an attempt that may have landed', () => {
  always(
    (_, { outcome }) => outcome === 'committed',
    (facts) => {
      const { answer, method, read, confirm, isStored } = facts
      // A browser may have repeated the request unasked, and a 412 is then the copy's.
      const mayBeCopy = answer === 'stale' && !isStored
      const isShown = read === 'result' || (answer === 'gone' && method === 'DELETE')
      return (
        answer === 'success' ||
        confirm === 'yes' ||
        (isShown && method !== 'POST' && (mayHaveLanded(facts) || mayBeCopy))
      )
    },
  )
})

test('a success always commits', () => {
  always(
    ({ answer }) => answer === 'success',
    (_, { outcome }) => outcome === 'committed',
  )
})

test('"no effect" needs a refusal of every copy, or the key’s stored answer', () => {
  always(
    (_, { is, inDoubt }) => is === 'review' && !inDoubt,
    (facts) => REFUSALS.includes(facts.answer) && !wasInDoubt(facts),
  )
  always(
    (_, { outcome }) => outcome && outcome !== 'committed',
    (facts, { outcome }) =>
      facts.answer === outcome ||
      (facts.answer === 'gone' && facts.method === 'DELETE' && !wasInDoubt(facts)),
  )
})

test('a review’s reason agrees with its doubt', () => {
  always(
    (_, { is }) => is === 'review',
    ({ method }, { reason, inDoubt }) =>
      reason === 'conflict'
        ? !inDoubt || ['PUT', 'DELETE'].includes(method)
        : inDoubt === (reason === 'outcome_unknown'),
  )
})

test('an attempt that may have landed is never retried without its doubt', () => {
  always(
    ({ answer, metCopy, server }, { is }) =>
      (DOUBTFUL.includes(answer) || (answer === 'later' && metCopy && server === 'key')) && is === 'retry',
    (_, { doubt }) => doubt,
  )
})

test('only confirm’s "no" lets a write in doubt start anew', () => {
  always(
    (_, { is, doubt, next }) => is === 'retry' && (doubt === false || next === 'anew'),
    ({ confirm }) => confirm === 'no',
  )
})

test('what is safe to repeat outlasts any 5xx or lost reply', () => {
  always(
    (facts) => ['server_error', 'no_reply'].includes(facts.answer) && mayRepeat(facts),
    (_, { is, strike }) => is === 'retry' && !strike,
  )
})

test('a redirect or a page never commits by itself, and is read back before it is tried again', () => {
  always(
    ({ answer, method, server }, { is, lapse }) =>
      ['redirect', 'page'].includes(answer) &&
      method !== 'POST' &&
      server !== 'holdpost' &&
      is !== 'review' &&
      !lapse,
    ({ read }) => read,
  )
})

test('a 403 or a redirect is a lapsed session only if the probe gets the same', () => {
  always(
    (_, { lapse }) => lapse === 'forbidden' || lapse === 'redirect',
    ({ probe }) => ['trusted', 'untried', 'own'].includes(probe),
  )
})

test('a write that is turned away as a trusted probe is never goes to review', () => {
  always(
    ({ probe }) => probe === 'trusted',
    ({ answer }, { lapse }) => lapse === answer,
  )
})

test('once the session is shown to live, only a trusted probe can hold a write for ever', () => {
  always(
    ({ signInMayHelp }, { lapse }) => lapse && !signInMayHelp,
    ({ probe, hasStrikesLeft }) => probe === 'trusted' || hasStrikesLeft,
  )
})

test('odd answers cannot go on for ever', () => {
  always(
    (_, { strike, lapse }) => strike && !lapse,
    ({ hasStrikesLeft }) => hasStrikesLeft,
  )
})

test('nothing in doubt that is unsafe to repeat is ever sent again', () => {
  const rows = [false, true].flatMap((isWrapped) =>
    [false, true].flatMap((honoursKey) =>
      GIVEN.server.flatMap((before) =>
        ['POST', 'PATCH'].map((method) => ({ isWrapped, honoursKey, before, method })),
      ),
    ),
  )
  for (const { isWrapped, honoursKey, before, method } of rows) {
    const { purpose } = readinessOf(
      { method, headers: {} },
      { retryCount: 1, inDoubt: true, guarantee: before },
      { listed: isWrapped ? {} : undefined, honoursKey, mustProbe: () => false, paceHold: () => undefined },
    )
    // Only the guarantee that covered the earlier copy can absorb another.
    const isAbsorbed = isWrapped ? before === 'holdpost' : honoursKey && before === 'key'
    expect([before, isWrapped, honoursKey, purpose]).toEqual([
      before,
      isWrapped,
      honoursKey,
      isAbsorbed ? 'send' : 'verify',
    ])
  }
})

test('a save that was stored with patches beside it joins no batch, which would give it a revision', () => {
  const route = { listed: { batch: true }, mustProbe: () => false, paceHold: () => undefined }
  const save = { method: 'PUT', headers: {}, payload: { body: '{}' } }
  expect(readinessOf(save, { retryCount: 0 }, route).batchable).toBe(true)
  expect(readinessOf({ ...save, beside: ['patch'] }, { retryCount: 0 }, route).batchable).toBe(false)
})
