import { describe, expect, test } from 'vitest'
import { describeFailure, ratesOf, simulate } from './launch.mjs'
import { PLANTED_BUGS } from './planted-bugs.mjs'

describe('a planted bug', () => {
  const bugs = Object.entries(PLANTED_BUGS)

  test.each(bugs.filter(([, { check }]) => check))('is caught: %s', async (_, bug) => {
    const { check, scenario } = bug
    const { failures } = await simulate({ first: 1, last: 1000, maxFailures: 1, bug, check, scenario })
    expect(failures.map(describeFailure)).toEqual([
      expect.stringMatching(`^Seed \\d+ fails the check "${check}"`),
    ])
  })

  test.each(bugs.filter(([, { rate }]) => rate))('doubles a rate: %s', async (_, bug) => {
    const seeds = { first: 1, last: 150, maxFailures: 150, scenario: bug.scenario }
    const [before, after] = [await simulate(seeds), await simulate({ ...seeds, bug })].map(ratesOf)
    expect(after[bug.rate].times).toBeGreaterThan(2 * before[bug.rate].times + 5)
  })

  test('that no longer fits the source is refused', async () => {
    const bug = { file: 'src/outbox/runner/choosing/claim.ts', find: 'no such text', replace: '' }
    await expect(simulate({ first: 1, bug })).rejects.toThrow('Cannot plant the bug')
  })
})
