/** Comparing, copying, patching and merging the app's values. */
import { diffFields } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { copyOfValue, sharing } from '../../src/core/copy.js'
import { Emitter } from '../../src/core/emitter.js'
import { describeValue, messageOf } from '../../src/core/errors.js'
import { applyPatch, equal, field, keysOf, parseJson, textOrBytes } from '../../src/core/json.js'
import { remember } from '../../src/core/memory.js'
import { mergeValues, patchStillApplies } from '../../src/core/merge.js'
import { equalBut, ignoredFields, showsResult } from '../../src/core/read-back.js'

test.each([
  [{ a: [1, { b: 2 }] }, { a: [1, { b: 2 }] }, true],
  [{ a: 1, b: undefined }, { a: 1 }, true],
  [{ a: 1, b: null }, { a: 1 }, false],
  [{ a: 1, b: 2 }, { a: 1, b: 3 }, false],
  [[1, 2], [1, 3], false],
  [[1], [1, 2], false],
  [['a'], 'a', false],
  [[], {}, false],
  [{}, null, false],
  [{}, 0, false],
  [new Date(5), new Date(5), true],
  [new Date(5), new Date(6), false],
  [new Date(5), 5, false],
  [new Map(), new Map(), false],
  [new Map(), {}, false],
  [{ constructor: undefined }, {}, true],
])('%o equals %o, both ways: %s', (a, b, expected) => {
  expect([equal(a, b), equal(b, a)]).toEqual([expected, expected])
})

test('only an object’s own fields are data', () => {
  expect([field({}, 'constructor'), field([1], '0'), field('a', 'length'), field(null, 'a')].join('')).toBe(
    '',
  )
  expect(keysOf({ a: 1 }, [1], 'text', { a: 1, b: 1 })).toEqual(['a', 'b'])
})

test('JSON is read from text alone, with or without a byte order mark', () => {
  expect([parseJson('\uFEFF1'), parseJson('{'), parseJson(1)]).toEqual([1, undefined, undefined])
  expect(textOrBytes(new TextEncoder().encode('\uFEFFa').buffer)).toBe('\uFEFFa')
  expect(textOrBytes(Uint8Array.of(255).buffer)).toBeInstanceOf(ArrayBuffer)
})

test.each([
  [{ a: { b: 1, c: 1 }, d: 1 }, { a: { b: null } }, { a: { c: 1 }, d: 1 }, { a: { b: null }, d: 1 }],
  [{ a: 1 }, [1], [1], [1]],
  [['x'], { a: 1 }, { a: 1 }, { a: 1 }],
  ['text', { a: null }, {}, { a: null }],
])('%j patched by %j is %j as a merge patch, and else %j', (target, patch, deep, shallow) => {
  expect(applyPatch(target, patch, true)).toStrictEqual(deep)
  expect(applyPatch(target, patch, false)).toStrictEqual(shallow)
})

describe('a copy for a draft', () => {
  const proxy = (value: object) => new Proxy(value, {})

  test('sees through proxies, also in maps and sets', () => {
    const valueWith = (wrap) => ({
      list: wrap([wrap({ a: null })]),
      map: new Map([['key', wrap({ b: 1 })]]),
      set: new Set([wrap({ c: 1 })]),
      date: new Date(5),
    })
    const value = valueWith(proxy)
    const copy = copyOfValue(proxy(value))
    expect(structuredClone(copy)).toEqual(valueWith((part) => part))
    expect(copy.date).not.toBe(value.date)
  })

  test('keeps the name of a file', () => {
    const { photo } = copyOfValue({ photo: new File(['a'], 'roof.jpg') })
    expect(photo.name).toBe('roof.jpg')
  })

  test.each([
    [undefined, 'needs a value'],
    [{ a() {} }, 'cannot be stored'],
    [[Symbol('a')], 'cannot be stored'],
    [{ a: { __v_isRef: true } }, 'is a Vue ref'],
  ])('refuses %o', (value, words) => {
    expect(() => copyOfValue(value)).toThrow(words)
  })

  test.each([
    ['arrays', (inner) => [inner], 200],
    ['objects', (inner) => ({ inner }), 200],
    ['sets', (inner) => new Set([inner]), 100],
    ['maps', (inner) => new Map([[1, inner]]), 66],
  ])('takes %s up to a depth', (_, wrap, depth) => {
    const deepest = Array.from({ length: depth }).reduce(wrap, 1)
    expect(copyOfValue(deepest)).not.toBe(deepest)
    expect(() => copyOfValue(wrap(deepest))).toThrow('over 200 levels')
  })

  test('shares the parts that are as before, and changes neither value', () => {
    const before = { same: { a: [1] }, list: [{ b: 1 }, { c: 1 }, { d: 1 }] }
    const value = { same: { a: [1] }, list: [{ b: 1 }, { c: 2 }, { d: 1 }] }
    const result = sharing(value, before)
    expect(result).toStrictEqual(value)
    expect(result.same).toBe(before.same)
    expect(result.list.map((item, at) => item === before.list[at])).toEqual([true, false, true])
    expect(value.same).not.toBe(before.same)
    expect(sharing(structuredClone(before), before)).toBe(before)
  })

  test.each([
    [
      { a: 1, b: 1 },
      { b: 1, a: 1 },
    ],
    [
      { a: {}, b: {} },
      { b: {}, a: {} },
    ],
    [{ a: 1 }, { a: 1, b: 1 }],
    [{ a: 1 }, { a: 2 }],
    [[], {}],
    [{}, []],
    [new Date(1), {}],
    [{}, new Date(1)],
    [null, {}],
  ])('%o shares nothing with %o', (value, other) => {
    expect(sharing(value, other)).toBe(value)
  })
})

test.each([
  ['mine', { base: { a: 0 }, mine: { a: 1 }, theirs: { a: 0 } }, ['a mine']],
  ['theirs', { base: { a: 0 }, mine: { a: 0 }, theirs: { a: 1, b: 1 } }, ['a theirs', 'b theirs']],
  ['both', { base: { a: { b: 0 } }, mine: { a: { b: 1 } }, theirs: { a: { b: 2 } } }, ['a.b both']],
  ['nobody, alike', { base: { a: 0 }, mine: { a: 1 }, theirs: { a: 1 } }, []],
  ['theirs, unread', { base: { a: 0, b: 0 }, mine: { a: 1, b: 0 } }, ['a mine']],
  ['theirs, gone', { base: { a: 0, b: 0 }, mine: { a: 1, b: 0 }, theirs: null }, ['a both', 'b theirs']],
  ['mine, with no base', { mine: { a: { b: 1 } } }, ['a mine']],
  ['theirs, to text', { base: { a: 0 }, mine: { a: 0 }, theirs: 'text' }, [' theirs']],
  ['mine, to text', { base: { a: 0 }, mine: 'text', theirs: { a: 0 } }, [' mine']],
  [
    'the server',
    { mine: { id: { a: 1 }, b: { id: 1 } }, theirs: { id: {}, b: {} }, serverFields: ['id'] },
    ['b.id mine'],
  ],
])('diffFields: changed by %s', (_, review, expected) => {
  expect(diffFields(review).map(({ path, changedBy }) => `${path.join('.')} ${changedBy}`)).toEqual(expected)
})

test.each([
  [{ a: 0, b: 0 }, { b: 0 }, { a: 0, b: 1 }, { b: 1 }],
  [{ a: 0 }, { a: 1 }, { a: 1 }, { a: 1 }],
  [{}, { a: { b: 1 } }, { a: { c: 1 } }, { a: { b: 1, c: 1 } }],
  [{ a: 0 }, { a: {} }, { a: 1 }, undefined],
  [{ a: 0 }, { a: 1 }, { a: {} }, undefined],
  [{ a: 0, b: 'x' }, { a: 1, b: 'y' }, { a: 2, b: 'z' }, undefined],
  [{ a: 'x' }, { a: 'y' }, { a: 'z' }, { a: 'xyz' }],
  [{}, { a: 'y' }, { a: 'z' }, undefined],
])('from %j, %j and %j merge to %j', (base, mine, theirs, merged) => {
  expect(mergeValues(base, mine, theirs, (...texts) => texts.join(''))).toStrictEqual(merged)
})

test.each([
  [{ a: 1 }, true, true],
  [{ b: { x: 1, y: 0 } }, true, true],
  [{ b: { y: 5 } }, true, false],
  [{ a: 1, b: { x: 5 } }, false, false],
  [[], false, false],
])('after they changed b.x, the patch %j still applies: deeply %s, else %s', (patch, deep, shallow) => {
  const applies = (isDeep) =>
    patchStillApplies({ a: 0, b: { x: 0, y: 0 } }, patch, { a: 0, b: { x: 1, y: 0 } }, isDeep)
  expect([applies(true), applies(false)]).toEqual([deep, shallow])
})

test.each([
  ['DELETE', undefined, null, true],
  ['DELETE', undefined, undefined, false],
  ['DELETE', undefined, {}, false],
  ['PUT', null, null, false],
  ['PUT', 'text', 'text', true],
  ['PUT', 'text', 'other', false],
  ['PUT', [], {}, false],
  ['PUT', {}, [], false],
  ['PUT', { a: 1 }, { a: 1, version: 2 }, true],
  ['PUT', { a: 1, version: 1 }, { a: 1, version: 2 }, true],
  ['PUT', { a: 1, version: 5 }, { a: 1, version: 2 }, false],
  ['PUT', { a: 1 }, { a: 1, b: 1 }, false],
  ['PATCH', { a: 1 }, { a: 1, b: 1 }, true],
  ['PATCH', { a: 1 }, { a: 2 }, false],
  ['PATCH', [1], [1], false],
  ['PATCH', {}, 'text', false],
  ['POST', { a: 1 }, { a: 1 }, false],
])('a %s of %j shows in %j: %s', (method, value, theirs, expected) => {
  expect(showsResult({ method, value, base: { version: 1 }, isMergePatch: false }, theirs, ['version'])).toBe(
    expected,
  )
})

test('a value that could not be read equals nothing, and without a base any field may be an edit', () => {
  expect(equalBut([], undefined, undefined)).toBe(false)
  expect(ignoredFields(['id', 'rev'], undefined, { id: 1 })).toEqual(['rev'])
})

test('messages describe a value without its content', () => {
  const values = ['x'.repeat(41), { secret: 1 }, [], null, 7]
  expect(values.map(describeValue)).toEqual([
    `'${'x'.repeat(40)}'`,
    '[object Object]',
    '[object Array]',
    'null',
    '7',
  ])
  expect([new Error('words'), new Error(), 'text', undefined].map(messageOf).join()).toBe(
    'words,Error,text,undefined',
  )
})

test('a bounded map keeps the 2000 entries that were used last', () => {
  const map = new Map()
  for (let at = 0; at < 2000; at++) remember(map, `${at}`, at)
  remember(map, '0', 0)
  remember(map, 'new', 0)
  expect([map.size, map.has('0'), map.has('1')]).toEqual([2000, true, false])
})

test('an emitter tells a listener until it leaves', () => {
  const [emitter, heard] = [new Emitter<number>(), []]
  const stop = emitter.listen((value) => heard.push(value))
  emitter.emit(1)
  stop()
  emitter.emit(2)
  expect(heard).toEqual([1])
})
