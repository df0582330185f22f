/** The server's share of `planted-bugs.mjs`. */
export const SERVER_BUGS = {
  'no-floor': {
    scenario: {
      server: 'holdpost',
      retentionMs: 20_000,
      faults: { 'repeated request': 0.5 },
      longestPauseMs: 30_000,
    },
    check: 'once',
    file: 'src/server/core/receipts.ts',
    find: 'claim.send.number <= state.floor',
    replace: 'false',
  },
  'batch-goes-on-after-a-failure': {
    check: 'order',
    file: 'src/server/core/batch.ts',
    find: 'if (!isWholeSuccess(answer)) return',
    replace: '',
  },
  'forget-refusals': {
    scenario: { server: 'holdpost', faults: { 'repeated request': 0.5, 'handler refuses': 0.3 } },
    check: 'refusals',
    file: 'src/server/core/receipts.ts',
    find: 'if (!isFinal(answer.status))',
    replace: 'if (answer.status === 422 || !isFinal(answer.status))',
  },
  'last-arrival-wins': {
    scenario: { server: 'holdpost', activities: ['settings'], faults: { offline: 0.3 } },
    check: 'revisions',
    file: 'src/server/core/service.ts',
    find: '(conditions.ageMs ?? 0)',
    replace: '0',
  },
}
