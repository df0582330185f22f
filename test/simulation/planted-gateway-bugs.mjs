const withFaults = (faults, more) => ({ server: 'gateway', faults, ...more })
const POSTS = {
  activities: ['counters'],
  redirects: 'none',
  gateway: { appHasKeys: false, hasOldTabs: false },
}

/** The share of `planted-bugs.mjs` that is in the gateway, and in the client's tries. */
export const GATEWAY_BUGS = {
  'forward-again-after-a-crash': {
    scenario: withFaults({ 'gateway crashes as it forwards': 0.2 }),
    check: 'tries',
    file: 'src/gateway/core/tries.ts',
    find: 'entry.runner = undefined',
    replace: 'return { record: { ...record, tries: [] } }',
  },
  'a-cut-answer-was-not-sent': {
    scenario: withFaults({ 'app crashes': 0.2 }, POSTS),
    check: 'once',
    file: 'src/gateway/core/forward.ts',
    find: 'heard = { answer: noAnswer(reason) }',
    replace: '',
  },
  'gateway-has-no-floor': {
    scenario: withFaults(
      { 'repeated request': 0.5 },
      { longestPauseMs: 30_000, gateway: { retentionMs: 20_000 } },
    ),
    check: 'tries',
    file: 'src/gateway/core/standing.ts',
    find: 'send.number <= floor',
    replace: 'false',
  },
  'cancel-leaves-the-key-open': {
    scenario: withFaults({ 'late request': 0.5 }),
    check: 'refusals',
    file: 'src/gateway/core/tries.ts',
    find: 'state.record?.isClosed ? undefined : { record: found.record }',
    replace: 'undefined',
  },
  'lane-goes-on-at-the-gateway': {
    scenario: withFaults({ 'handler refuses': 0.3, offline: 0.3 }, { ...POSTS, batches: true }),
    check: 'order',
    file: 'src/gateway/core/batch.ts',
    find: 'if (this.#endedLanes.has(lane)) continue',
    replace: '',
  },
  'gateway-takes-any-user': {
    scenario: withFaults({ 'user switch': 0.3, offline: 0.2 }, { signIn: 'cookie', reads: { by: 'app' } }),
    check: 'user',
    file: 'src/gateway/core/users.ts',
    find: '(name) => headers[name])',
    replace: '() => undefined)',
  },
  'a-new-try-each-time': {
    scenario: withFaults({ 'lost reply': 0.3 }, POSTS),
    check: 'once',
    file: 'src/core/readiness.ts',
    find: 'number: 1, store, ...attempt.try',
    replace: 'store, ...attempt.try, number: (attempt.try?.number ?? 0) + 1,',
  },
  'name-the-newest-store': {
    scenario: withFaults({ 'lost reply': 0.5, 'store replaced': 0.2 }, POSTS),
    check: 'once',
    file: 'src/core/readiness.ts',
    find: '{ number: 1, store, ...attempt.try }',
    replace: '{ number: 1, ...attempt.try, store }',
  },
  'the-gateway-covers-any-doubt': {
    scenario: withFaults({ 'handler throws after its commit': 0.3 }, { ...POSTS, confirms: true }),
    check: 'once',
    file: 'src/core/tries.ts',
    find: 'if (leavesDoubt) attempt.guarantee = appGuarantee',
    replace: '',
  },
  'ask-after-a-lost-try': {
    scenario: withFaults({ 'lost reply': 0.3 }, POSTS),
    check: 'link',
    file: 'src/core/readiness.ts',
    find: "store && attempt.guarantee === 'gateway'",
    replace: 'false',
  },
}
