import { AGENT_BUGS } from './planted-agent-bugs.mjs'
import { GATEWAY_BUGS } from './planted-gateway-bugs.mjs'
import { SERVER_BUGS } from './planted-server-bugs.mjs'
import { VIEW_BUGS } from './planted-view-bugs.mjs'

/**
 * Bugs that the simulator has to catch, each with the check that catches it. `launch.mjs` puts one into
 * the bundle, and fails if `find` is no longer in the file. Ordinary seeds catch them all; where that takes
 * hundreds, `scenario` lets the test go straight to the circumstances.
 */
export const PLANTED_BUGS = {
  ...AGENT_BUGS,
  ...GATEWAY_BUGS,
  ...SERVER_BUGS,
  ...VIEW_BUGS,
  'delete-before-send': {
    check: 'kept',
    file: 'src/outbox/runner/choosing/claim.ts',
    find: 'attempt.inFlight = true',
    replace: `attempt.inFlight = true
      tx.operations.remove(operation)`,
  },
  'acknowledge-before-commit': {
    check: 'kept',
    file: 'src/outbox/store/database.ts',
    find: 'return writes && tx.save()',
    replace: `group.forEach((job, index) => job.resolve(results[index]))
      return writes && tx.save()`,
  },
  'settled-forgets-the-queue': {
    check: 'errors',
    file: 'src/outbox/events/receipt-waiters.ts',
    find: 'else if (!queued) throw',
    replace: 'else if (!queued || !ifMissing) throw',
  },
  'trust-a-sign-in-page': {
    check: 'committed',
    file: 'src/core/answer.ts',
    find: "return acceptPage && leadsToPage(reply) && !leadsToSignIn(reply, url) ? 'success'",
    replace: "return status === 200 ? 'success'",
  },
  'read-back-ignores-extra-fields': {
    scenario: { server: 'plain', activities: ['tasks'], faults: { 'foreign edit': 0.3 } },
    check: 'committed',
    file: 'src/core/read-back.ts',
    find: 'return keysOf(a, b).every(',
    replace: 'return keysOf(a).every(',
  },
  'a-5xx-is-no-doubt': {
    check: 'once',
    file: 'src/core/verdict.ts',
    find: 'return afterDoubt(facts, answer)',
    replace: "return answer === 'server_error' ? { is: 'retry' } : afterDoubt(facts, answer)",
  },
  'a-refusal-ends-doubt': {
    scenario: { server: 'plain', faults: { 'lost reply': 0.3, 403: 0.3 } },
    check: 'refusals',
    file: 'src/core/verdict.ts',
    find: "if (!facts.inDoubt) return { is: 'review', reason: 'rejected'",
    replace: "return { is: 'review', reason: 'rejected'",
  },
  'a-419-is-a-refusal': {
    scenario: { lapse: '419', faults: { 'lapsed session': 0.2 } },
    check: 'session',
    file: 'src/core/answer.ts',
    find: "419: 'unauthenticated',",
    replace: '',
  },
  'its-own-batch-proves-the-session': {
    scenario: {
      server: 'holdpost',
      redirects: 'none',
      batches: true,
      lapse: '419',
      activities: ['backlog'],
      faults: { 'lapse in a batch': 0.1 },
    },
    check: 'session',
    file: 'src/outbox/runner/judging/envelopes.ts',
    find: 'const own = replies[index]',
    replace: `const own = replies[index]
      sending.item.signInMayHelp &&= !replies.some((reply) => reply?.status === 200)`,
  },
  'believe-any-404': {
    scenario: { hasProbe: true, faults: { 'no back end': 0.2 } },
    check: 'verdicts',
    file: 'src/outbox/guard/missing.ts',
    find: 'if (!witness) return reply',
    replace: 'return reply',
  },
  'keep-the-compressed-spelling': {
    scenario: { server: 'plain', etags: 'weak' },
    check: 'verdicts',
    file: 'src/core/verdict.ts',
    find: "read === 'base' &&",
    replace: 'false &&',
  },
  'never-stuck': {
    scenario: { obstacle: 'failing URL' },
    check: 'stalls',
    file: 'src/core/retry.ts',
    find: 'attempt.stuck ||=',
    replace: 'attempt.stuck &&=',
  },
  'ignore-retry-after': {
    scenario: { faults: { 'rate limit': 0.2 } },
    check: 'pace',
    file: 'src/core/pace.ts',
    find: 'Math.max(pace.notBefore, gapEnd)',
    replace: 'gapEnd',
  },
  'flood-a-failing-origin': {
    scenario: { server: 'plain', activities: ['backlog'], faults: { 'broken release': 0.5 } },
    check: 'pace',
    file: 'src/core/pace.ts',
    find: 'pace.failed.length > 1',
    replace: 'false',
  },
  'one-pause-for-all-tabs': {
    scenario: { faults: { pause: 0.2 } },
    check: 'pause',
    file: 'src/outbox/life-cycle.ts',
    find: '[...new Set([...tx.meta.pausedBy, instanceId])]',
    replace: '[instanceId]',
  },
  'new-key-on-retry': {
    check: 'once',
    file: 'src/outbox/runner/sending/requests.ts',
    find: 'const headers = { ...operation.headers }',
    replace:
      "const headers = { ...operation.headers, [KEY]: operation.operationId + '-' + attempt.retryCount }",
  },
  'repeat-any-post': {
    check: 'once',
    file: 'src/core/verdict.ts',
    find: "method === 'PUT' ||",
    replace: "method === 'PUT' || method === 'POST' ||",
  },
  'cancel-locally-in-doubt': {
    check: 'refusals',
    file: 'src/outbox/queue/cancel.ts',
    find: '!attempt?.first ||',
    replace: '!attempt?.inFlight ||',
  },
  'never-ask-who-is-signed-in': {
    scenario: {
      server: 'plain',
      signIn: 'currentUser',
      faults: { 'user switch': 0.2, 'full disk': 0.2, offline: 0.2 },
    },
    check: 'user',
    file: 'src/outbox/guard/session.ts',
    find: 'if (user && currentUser) this.#checkCurrentUser(await currentUser())',
    replace: '',
  },
  'a-csrf-token-proves-the-user': {
    scenario: { server: 'plain', signIn: 'cookie' },
    check: 'user',
    file: 'src/outbox/guard/session.ts',
    find: '!provesUser(given)',
    replace: '!Object.keys(given).length',
  },
  'dependants-never-wake': {
    scenario: { activities: ['items'] },
    check: 'progress',
    file: 'src/outbox/ledger/dependencies.ts',
    find: 'if (!tx.meta.counts.blockedLanes) return',
    replace: 'return',
  },
}
