/** Finds out whether the tests catch one change. */
import { testsReaching } from './survey.mjs'

/** Cheap tests come first, and so do those that reach what few others reach in the change's file. */
function inOrder(tests, { neighbours }) {
  const promise = new Map(tests.map((test) => [test, 0.01]))
  for (const id of neighbours) {
    const reaching = tests.filter(({ reached }) => reached.has(id))
    for (const test of reaching) promise.set(test, promise.get(test) + 1 / reaching.length)
  }
  const price = (test) => (test.cpuMs + 10) / promise.get(test)
  return tests.toSorted((a, b) => price(a) - price(b))
}

/** The rounds grow, since each file of a round must be collected again. */
function* roundsOf(sorted) {
  for (let size = 2; sorted.length; size = Math.min(size * 2, 64)) {
    const round = sorted.splice(0, size)
    for (const file of new Set(round.map(({ file }) => file)))
      yield round.filter((test) => test.file === file)
  }
}

function failureIn(result) {
  const failed = result.tests.find(({ message }) => message)
  const message = failed?.message ?? result.message
  // A busy machine can cause Vitest's own time-outs, so they prove nothing.
  return message && !/^(Test|Hook) timed out/.test(message) && { index: failed?.index, message }
}

/** Gives the change's `fate`, the test that caught it, and the processor time that it took. */
export async function tryChange(tester, allTests, change, budgetMs) {
  const reaching = testsReaching(allTests, change)
  const runsAtLoad = reaching.some(({ atLoad }) => atLoad.has(change.id))
  let cpuMs = 0

  async function run(tests, id) {
    const usual = Object.fromEntries(tests.map(({ index, cpuMs, idleMs }) => [index, { cpuMs, idleMs }]))
    const loadedWith = runsAtLoad ? id : undefined
    const result = await tester.run({ file: tests[0].file, tests: usual, change: id, loadedWith })
    cpuMs += result.cpuMs
    const failure = failureIn(result)
    return failure && { ...failure, isHang: failure.message.startsWith('It hangs') }
  }

  /** A failure counts if the test passes without the change, and then fails with it again. */
  async function isCausedByChange(test, { isHang }) {
    if (await run([test])) {
      await tester.restart()
      if (await run([test])) return false
    }
    return isHang || run([test], change.id)
  }

  for (let round of roundsOf(inOrder(reaching, change))) {
    if (cpuMs > budgetMs) return { fate: 'out of time', cpuMs }
    while (round.length) {
      const failure = await run(round, change.id)
      if (!failure) break
      const test = round.find(({ index }) => index === failure.index) ?? round[0]
      if (await isCausedByChange(test, failure)) {
        return {
          fate: 'caught',
          by: `${test.file}: ${test.name}`,
          message: failure.message.slice(0, 200),
          cpuMs,
        }
      }
      round = round.filter((other) => other !== test)
    }
  }
  return { fate: reaching.length ? 'survived' : 'unreached', cpuMs }
}
