import type { OutboxOptions } from '../../../src/outbox/api.js'
import type { Random } from './random.js'

/** How likely each fault is at each chance that it gets: a request, a commit, or a step of the workload. */
export const FAULT_RATES = {
  'lost request': 0.08,
  'lost reply': 0.15,
  'late request': 0.08,
  'late reply': 0.08,
  'repeated request': 0.12,
  'gateway error': 0.08,
  '503': 0.06,
  '429': 0.05,
  'sign-in page': 0.06,
  'batch too large': 0.1,
  'handler throws': 0.06,
  'handler refuses': 0.06,
  'slow handler': 0.06,
  'crash before commit': 0.012,
  'crash after commit': 0.012,
  'failed commit': 0.02,
  'freeze at a transaction': 0.008,
  'slow hook': 0.1,
  crash: 0.04,
  reload: 0.04,
  freeze: 0.04,
  offline: 0.08,
  'full disk': 0.04,
  'clock jump': 0.05,
  '401': 0.04,
  'user switch': 0.05,
  pause: 0.03,
  'foreign edit': 0.1,
  'worker wakes': 0.08,
}

export type Fault = keyof typeof FAULT_RATES
export type Activity = 'notes' | 'drafts' | 'counters' | 'items' | 'settings' | 'fetch'

/** What a seed fixes before the run begins. */
export interface Scenario {
  server: 'holdpost' | 'key' | 'plain'
  /** How a request shows who sends it. All but `token` share one cookie among a device's tabs. */
  signIn: 'token' | 'currentUser' | 'cookie'
  devices: number
  tabs: number
  entities: number
  steps: number
  longestPauseMs: number
  activities: Activity[]
  faults: Partial<Record<Fault, number>>
  /** How long the server keeps a key or a receipt. */
  retentionMs: number
  batches: boolean
  /** The Holdpost server leaves the route for events unwrapped. */
  forgetsRoute: boolean
  confirms: boolean
  /** What the app tells a view about its reads. */
  reads: { revision: boolean; fetchedAt: boolean }
  options: Pick<OutboxOptions, 'concurrency' | 'timeoutMs' | 'ledger' | 'onConflict'>
}

/** Each seed leaves most faults and activities out, so that the rest meet each other often. */
export function scenarioOf(random: Random): Scenario {
  const server = random.pick(['holdpost', 'holdpost', 'key', 'plain'] as const)
  const offered: Activity[] = ['notes', 'drafts', 'counters', 'items', 'fetch']
  if (server === 'holdpost') offered.push('settings')
  const share = random.pick([0.15, 0.35, 0.7])
  const faults = Object.entries(FAULT_RATES)
    .filter(() => random.chance(share))
    .map(([name, rate]) => [name, rate * random.pick([0.5, 1, 2.5])])
  return {
    server,
    signIn: random.pick(['token', 'currentUser', 'cookie'] as const),
    devices: random.pick([1, 1, 2, 3]),
    tabs: random.pick([1, 2, 2, 3]),
    entities: random.pick([1, 1, 2, 3]),
    steps: random.chance(0.02) ? random.between(60, 200) : random.between(6, 28),
    longestPauseMs: random.pick([100, 3000, 30_000]),
    activities: [...new Set([random.pick(offered), ...offered.filter(() => random.chance(0.25))])],
    faults: Object.fromEntries(faults),
    // A key's window needs a tenth of it as a margin for the seconds between claiming and sending.
    retentionMs: random.pick([server === 'key' ? 45_000 : 20_000, 60_000, 86_400_000]),
    batches: random.chance(0.7),
    forgetsRoute: server === 'holdpost' && random.chance(0.3),
    confirms: random.chance(0.3),
    reads: { revision: random.chance(0.6), fetchedAt: random.chance(0.5) },
    options: {
      concurrency: random.pick([1, 2, 4]),
      timeoutMs: random.pick([5000, 30_000]),
      ledger: random.pick([{}, {}, { maxReceipts: 3 }, { maxAgeMs: 30_000 }]),
      onConflict: random.pick(['review', 'merge'] as const),
    },
  }
}
