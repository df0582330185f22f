const scenario = { agents: true }

/** The share of `planted-bugs.mjs` in proposals and tasks. */
export const AGENT_BUGS = {
  'proposing-queues-the-write': {
    scenario,
    check: 'proposals',
    file: 'src/agent/proposals.ts',
    find: 'return { proposalId }',
    replace: 'await queue.append(tx, frozen); return { proposalId }',
  },
  'approval-leaves-the-proposal-open': {
    scenario,
    check: 'proposals',
    file: 'src/agent/proposals.ts',
    find: 'await closeProposal(tx, record, proposal.answer, operationId)',
    replace: '',
  },
  'an-edit-trusts-its-earlier-read': {
    scenario,
    check: 'proposals',
    file: 'src/agent/proposals.ts',
    find: "await findProposal(tx, proposalId)\n        if (!('frozen' in record))",
    replace: "found ?? (await findProposal(tx, proposalId))\n        if (!('frozen' in record))",
  },
  'a-late-decline-seems-to-work': {
    scenario,
    check: 'proposals',
    file: 'src/agent/proposals.ts',
    find: 'else if (record.replacedBy)',
    replace: 'else if (false)',
  },
  'a-task-is-sent-again': {
    scenario,
    check: 'tasks',
    file: 'src/core/readiness.ts',
    find: 'const purpose = attempt.task',
    replace: "const purpose = attempt.task && attempt.lastError ? 'send' : attempt.task",
  },
  'a-202-commits-a-task': {
    scenario,
    check: 'tasks',
    file: 'src/outbox/runner/judging/replies.ts',
    find: 'reply.status === 202 && item.operation.task',
    replace: 'false',
  },
  'any-redirect-ends-a-task': {
    scenario: { ...scenario, server: 'holdpost', redirects: 'moved' },
    check: 'tasks',
    file: 'src/core/tasks.ts',
    find: 'endOf(redirectedTo) !== endOf(taskUrl)',
    replace: 'true',
  },
  'an-unclear-task-is-done': {
    scenario,
    check: 'tasks',
    file: 'src/core/tasks.ts',
    find: "own ?? 'unclear'",
    replace: "own ?? 'done'",
  },
  'dependants-leave-at-the-202': {
    scenario,
    check: 'tasks',
    file: 'src/outbox/ledger/dependencies.ts',
    find: '!receipt && (await tx.operations.get(operationId))',
    replace: '!receipt && (await tx.operations.get(operationId).then((parent) => parent && !parent.task))',
  },
  'polls-ignore-retry-after': {
    scenario,
    check: 'tasks',
    file: 'src/outbox/runner/judging/tasks.ts',
    find: '...heard, taskUrl: item.url',
    replace: 'taskUrl: item.url',
  },
  'polls-never-slow-down': {
    scenario,
    check: 'tasks',
    file: 'src/core/retry.ts',
    find: 'backoffMs(polls,',
    replace: 'backoffMs(1,',
  },
  'a-forgotten-task-is-polled-for-ever': {
    scenario,
    check: 'progress',
    file: 'src/outbox/runner/judging/tasks.ts',
    find: "answer === 'gone'",
    replace: 'false',
  },
}
