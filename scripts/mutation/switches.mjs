/** What the switched source calls. It turns one change on, and notes each change that would alter a value. */

export const OTHER_OPERATORS = {
  '===': ['!=='],
  '!==': ['==='],
  '<': ['<=', '>='],
  '<=': ['<', '>'],
  '>': ['>=', '<='],
  '>=': ['>', '<'],
  '+': ['-'],
  '-': ['+'],
  '*': ['/'],
  '/': ['*'],
  '%': ['*'],
}
const OPERATIONS = Object.fromEntries(
  Object.keys(OTHER_OPERATORS).map((operator) => [
    operator,
    new Function('a', 'b', `return a ${operator} b`),
  ]),
)
const CALLS_PER_CHECK = 100_000

/** `check` is called now and then, also from a loop that never yields. */
export function createSwitches(count, check) {
  const reached = new Uint8Array(count)
  let active
  let calls = 0

  function isOn(id, differs = true) {
    if (++calls % CALLS_PER_CHECK === 0) check()
    if (differs) reached[id] = 1
    return differs && id === active
  }

  return {
    isOn,
    same: (value) => value,
    negate: (id, value) => (isOn(id) ? !value : value),
    replace: (id, constant, value) => (isOn(id, value !== constant) ? constant : value),
    decide: (id, constant, value) => (isOn(id, Boolean(value) !== constant) ? constant : value),
    operate(firstId, operator, a, b) {
      const usual = OPERATIONS[operator](a, b)
      let result = usual
      let id = firstId
      for (const other of OTHER_OPERATORS[operator]) {
        const changed = OPERATIONS[other](a, b)
        if (isOn(id++, changed !== usual)) result = changed
      }
      return result
    },
    turnOn(id) {
      active = id
    },
    /** The changes that were reached since the last call. */
    takeReached() {
      const ids = []
      for (let id = reached.indexOf(1); id >= 0; id = reached.indexOf(1, id + 1)) ids.push(id)
      reached.fill(0)
      return ids
    },
  }
}
