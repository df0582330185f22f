import { expect, test } from 'vitest'
import { describeFailure, simulate } from './launch.mjs'

const prefixed = (prefix: string, names: string[]) => names.map((name) => `${prefix}: ${name}`)

test('seeds with an agent violate no check, and reach every end of a proposal and of a task', async () => {
  const { failures, reached } = await simulate({ first: 1, last: 100, scenario: { agents: true } })
  expect(failures.map(describeFailure)).toEqual([])
  const wanted = [
    ...prefixed('proposal', [
      'approved',
      'edited',
      'declined',
      'answered offline',
      'answered on a full disk',
    ]),
    ...['holdpost', 'gateway', 'key', 'plain'].map((server) => `task: accepted by a ${server} server`),
    ...prefixed('task', ['committed', 'review task_failed', 'review forgotten', 'review no_task_location']),
    ...prefixed('checked', [
      'proposal approved twice',
      'decline against an approval',
      'listing of proposals',
      'base of a proposal',
      'dependant of a task',
      'poll after a Retry-After',
      'poll rate',
    ]),
  ]
  expect(wanted.filter((name) => !reached[name])).toEqual([])
})
