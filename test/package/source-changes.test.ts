/** The score of `npm run mutate` is true only if each change does what its report says, and nothing while it is off. */
import { expect, test } from 'vitest'
import { addSwitches } from '../../scripts/mutation/changes.mjs'
import { createSwitches } from '../../scripts/mutation/switches.mjs'

/** What `body` returns with no change, and with each. A change that was not reached is marked with `?`. */
function resultsOf(body: string) {
  const { text, changes } = addSwitches('a.ts', `function run() { ${body} }`)
  const switches = createSwitches(changes.length, () => {})
  const run = new Function('__switches', `${text}; return run`)(switches)
  const usual = `${run()}`
  const reached = switches.takeReached()
  const changed = changes.map(({ id, action }) => {
    switches.turnOn(id)
    return `${action}: ${run()}${reached.includes(id) ? '' : '?'}`
  })
  return [usual, ...changed]
}

test.each([
  ['return 2 * (3 - 1)', ['4', '* to /: 1', '- to +: 8']],
  ['return 1 < 2', ['true', '< to <=: true?', '< to >=: false', 'always true: true?', 'always false: false']],
  ['return 1 ? "a" + 1 : !0', ['a1', 'always true: a1?', 'always false: true', 'negate: a1?']],
  [
    'return 0 || 7',
    [
      '7',
      'always false: 7?',
      'always false: false',
      '|| to &&: 0',
      'always true: true',
      'always false: false',
    ],
  ],
  ['return null ?? 7', ['7', 'remove the fallback: undefined']],
  ['let a = 1\na += 2\nreturn a', ['3', '+= to -=: -1', 'remove: 1']],
  ['return ([1, 2]).slice(Math.min(1, 2))', ['2', 'remove the call: 1,2', 'min to max: ']],
  ['return null?.trim().length', ['undefined', 'remove the call: undefined?']],
])('%j', (body, expected) => {
  expect(resultsOf(body)).toEqual(expected)
})

test('types hold no change, and a change keeps its key when lines move', () => {
  const source = 'type A = true\nconst a: { b: false } = f(1 + 1, 1 + 1)'
  const keysOf = (text: string) => addSwitches('a.ts', text).changes.map(({ key }) => key)
  expect(new Set(keysOf(source)).size).toBe(2)
  expect(keysOf(`\n${source}`)).toEqual(keysOf(source))
})
