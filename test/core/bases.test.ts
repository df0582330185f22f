/** Tokens, and the patches that format 2's first release stored beside a base. */
import { expect, test } from 'vitest'
import { baseFrom, besideAfter, isSameBase, knownAt, tokenOf } from '../../src/core/bases.js'

test.each([
  [{ baseRevision: '"1"' }],
  [{ baseRevision: null }],
  [{ baseRevision: undefined }],
  [{ baseRevision: 'W/"a:b"', follows: 'op-1' }],
  [{ baseRevision: null, follows: 'op-1' }],
  [{ baseRevision: undefined, follows: 'op-1' }],
])('%o comes back from its token, with a read or without', (base) => {
  expect([baseFrom(tokenOf(base)), baseFrom(tokenOf({ ...base, read: '3.abc' }))]).toEqual([base, base])
})

test('data at a token knows how many submits its view held', () => {
  const token = tokenOf({ baseRevision: '"1"', follows: 'op-1', read: '3.abc' })
  expect(knownAt(token, 5)).toEqual({ value: 5, revision: '"1"', shows: 'op-1', submits: 3 })
  expect(knownAt('"1"', 5)).toEqual({ value: 5, revision: '"1"' })
})

test('tokens of two reads are the same base only on the same state', () => {
  const at = (baseRevision, read) => tokenOf({ baseRevision, read })
  expect(isSameBase(at('"1"', '1.a'), at('"1"', '2.b'))).toBe(true)
  expect(isSameBase(at('"1"', '1.a'), at('"2"', '1.a'))).toBe(false)
  expect(isSameBase(undefined, undefined)).toBe(false)
})

test('a stored base with a patch beside it is on a revision that no record has', () => {
  expect(tokenOf({ baseRevision: '"1"', follows: 'op-1', beside: ['op-2'] })).toBe('"op-2"')
  expect(baseFrom('holdpost:op-1+op-2:"1"')).toEqual({ baseRevision: '"op-2"' })
})

test.each([
  [undefined, true],
  ['op-2', true],
  ['op-3', false],
  ['op-4', false],
])('after the result of %s, the patches op-1 and op-3 are still beside it: %s', (operationId, areBeside) => {
  const beside = ['op-1', 'op-3']
  expect(besideAfter({ beside }, operationId)).toBe(areBeside ? beside : undefined)
})
