import { describe, expect, test } from 'vitest'
import { describeFailure, simulate } from './launch.mjs'
import { PLANTED_BUGS } from './planted-bugs.mjs'

describe('a planted bug', () => {
  test.each(Object.entries(PLANTED_BUGS))('is caught: %s', async (_, bug) => {
    const { check, scenario } = bug
    const { failures } = await simulate({ first: 1, last: 1000, maxFailures: 1, bug, check, scenario })
    expect(failures.map(describeFailure)).toEqual([
      expect.stringMatching(`^Seed \\d+ fails the check "${check}"`),
    ])
  })

  test('that no longer fits the source is refused', async () => {
    const bug = { file: 'src/outbox/runner/choosing/claim.ts', find: 'no such text', replace: '' }
    await expect(simulate({ first: 1, bug })).rejects.toThrow('Cannot plant the bug')
  })
})
