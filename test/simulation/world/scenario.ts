import type { OutboxOptions } from '../../../src/outbox/options.js'
import { LONGEST_REPLICA_LAG_MS } from '../checks/views.js'
import type { ObstacleKind } from './obstacle.js'
import type { Random } from './random.js'

/** How likely each fault is at each chance that it gets: a request, a commit, or a step of the workload. */
export const FAULT_RATES = {
  'lost request': 0.08,
  'lost reply': 0.15,
  'late request': 0.08,
  'late reply': 0.08,
  'repeated request': 0.12,
  'proxy error': 0.08,
  '5xx after the answer': 0.08,
  '403': 0.04,
  '503': 0.06,
  '429': 0.05,
  'sign-in page': 0.06,
  'batch too large': 0.1,
  'handler throws': 0.06,
  'handler throws after its commit': 0.08,
  'handler half fails': 0.03,
  'key left running': 0.04,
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
  'lapsed session': 0.04,
  'lapse in a batch': 0.08,
  outage: 0.03,
  'no back end': 0.05,
  'rate limit': 0.03,
  'broken release': 0.03,
  'user switch': 0.05,
  pause: 0.03,
  'foreign edit': 0.1,
  'worker wakes': 0.08,
}

/** The faults of a world with a gateway, at each commit, forwarded request or step of the workload. */
export const GATEWAY_FAULT_RATES = {
  'gateway crashes': 0.04,
  'gateway crashes at a commit': 0.012,
  'gateway crashes as it forwards': 0.04,
  "gateway's store fails": 0.02,
  "gateway's store is slow": 0.03,
  'store replaced': 0.02,
  'routes change': 0.03,
  'app goes down': 0.03,
  'app crashes': 0.025,
  'app hangs': 0.02,
  'look-up fails': 0.05,
  'middleware refuses': 0.08,
}

export type Fault = keyof typeof FAULT_RATES | keyof typeof GATEWAY_FAULT_RATES
export type Activity =
  'notes' | 'drafts' | 'counters' | 'items' | 'settings' | 'fetch' | 'tasks' | 'backlog' | 'lists'

export interface GatewayScenario {
  /** It asks the app who is calling. */
  hasUsers: boolean
  /** The app behind it honours keys as `Scenario.keys` says. */
  appHasKeys: boolean
  processes: 1 | 2
  retentionMs: number
  /** Some tabs run a release that knows no gateway. */
  hasOldTabs: boolean
}

/** What a seed fixes before the run begins. */
export interface Scenario {
  server: 'holdpost' | 'key' | 'plain' | 'gateway'
  gateway?: GatewayScenario
  /**
   * How a request shows who sends it. `currentUser` and `cookie` share one cookie among a device's tabs, and
   * `cookie` proves nothing unless the server checks. `none` is an app without accounts.
   */
  signIn: 'token' | 'currentUser' | 'cookie' | 'none'
  /** What a request gets once its session has lapsed. */
  lapse: '401' | '403' | '419' | 'sign-in page' | 'sign-in site'
  hasProbe: boolean
  /** How a key server goes about it. */
  keys: { onPostAlone: boolean; storesFailures: boolean; marksReplays: boolean }
  /** How a compressing proxy spells the app's ETags: `"7"`, `W/"7"` or `"7-gzip"`. */
  etags: 'plain' | 'weak' | 'suffixed'
  /** `moved` answers every URL with a 308. `see other` answers every write that succeeds with a 303. */
  redirects: 'none' | 'moved' | 'see other'
  obstacle: ObstacleKind | undefined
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
  /** The Holdpost server leaves the route for events unwrapped, or the gateway does not list it. */
  forgetsRoute: boolean
  confirms: boolean
  /**
   * Who reads: the app, for `view` and `viewList`, or `readEntity` and `readList` by a `url` or through `load`.
   * The rest is what the app tells a view about its own data.
   */
  reads: { by: 'app' | 'url' | 'load'; revision: boolean; fetchedAt: boolean }
  /** How far the replica that serves the app's reads can lag. */
  replicaLagMs: number
  /** What an ETag is. Those of `content` come back after an undo, and those of `record` are alike across URLs. */
  revisions: 'serial' | 'record' | 'content'
  /** Edits remove fields too, and other people undo edits and delete rows. */
  removes: boolean
  /** A note's lane also carries the writes to its labels. */
  sharesLanes: boolean
  /** How many editors of one note a tab has open. */
  editors: 1 | 2
  /** People type into a draft before it is loaded, and after it is discarded. */
  typesEarly: boolean
  /** Notes are also read as summaries, from a second URL. */
  summaries: boolean
  /** How items are listed: at once, by pages with a cursor, or as two lists, of the even and of the odd titles. */
  listing: 'whole' | 'pages' | 'filters'
  /** Some bodies are long enough to be gzipped, or to count as uploads. */
  longBodies?: boolean
  /** An agent proposes writes and starts tasks. No seed picks this: it takes `--scenario`. */
  agents?: boolean
  options: Pick<OutboxOptions, 'concurrency' | 'timeoutMs' | 'ledger' | 'onConflict'>
}

export function hasKeys({ server, gateway }: Scenario): boolean {
  return server === 'key' || !!gateway?.appHasKeys
}

/** Every fourth seed has a gateway and every fifth has long bodies, unless `overrides` says otherwise. */
export function scenarioOf(seed: number, random: Random, overrides?: Partial<Scenario>): Scenario {
  const given = { longBodies: seed % 5 === 3, ...overrides }
  const hasGateway = given.server ? given.server === 'gateway' : seed % 4 === 0
  if (!hasGateway) return { ...draw(random, random.pick(['holdpost', 'holdpost', 'key', 'plain'])), ...given }
  const app = draw(random, random.pick(['plain', 'plain', 'plain', 'key']))
  const faults = drawFaults(random, GATEWAY_FAULT_RATES, random.pick([0, 0.2, 0.5]))
  // With a bare cookie, a write that names no try would wait for good.
  const isBare = random.chance(0.2) || app.signIn === 'cookie'
  if (isBare) delete faults['routes change']
  const scenario: Scenario = {
    ...app,
    ...(isBare && { signIn: 'cookie', reads: { ...app.reads, by: 'app' } }),
    server: 'gateway',
    forgetsRoute: random.chance(0.2),
    faults: { ...app.faults, ...faults },
    ...given,
  }
  scenario.gateway = {
    hasUsers: scenario.signIn !== 'none' || random.chance(0.3),
    appHasKeys: app.server === 'key',
    processes: random.pick([1, 1, 2] as const),
    retentionMs: random.pick([20_000, 60_000, 86_400_000, 86_400_000]),
    hasOldTabs: scenario.signIn !== 'cookie' && random.chance(0.25),
    ...given.gateway,
  }
  return scenario
}

function drawFaults(random: Random, rates: Scenario['faults'], share: number): Scenario['faults'] {
  const faults = Object.entries(rates)
    .filter(() => random.chance(share))
    .map(([name, rate]) => [name, rate * random.pick([0.5, 1, 2.5])])
  return Object.fromEntries(faults)
}

/** Each seed leaves most faults and activities out, so that the rest meet each other often. */
function draw(random: Random, server: Scenario['server']): Scenario {
  const offered: Activity[] = ['notes', 'drafts', 'counters', 'items', 'fetch', 'tasks']
  if (server === 'holdpost') offered.push('settings')
  const faults = drawFaults(random, FAULT_RATES, random.pick([0.15, 0.35, 0.7]))
  const mostly = <Value>(usual: Value, chance: number, others: readonly Value[]) =>
    random.chance(chance) ? usual : random.pick(others)
  // Where the server does not check the user, a bare cookie sends nothing at all.
  const signIn = mostly<Scenario['signIn']>('cookie', server === 'holdpost' ? 0.35 : 0.05, [
    'token',
    'token',
    'currentUser',
    'currentUser',
    'none',
  ])
  const activities = new Set([random.pick(offered), ...offered.filter(() => random.chance(0.2))])
  if (random.chance(0.08)) activities.add('backlog')
  if (activities.has('items') && random.chance(0.5)) activities.add('lists')
  // A bare cookie proves nothing for a read, which no Holdpost route checks.
  const readsBy = mostly<Scenario['reads']['by']>('app', signIn === 'cookie' ? 1 : 0.45, ['load', 'url'])
  return {
    server,
    signIn,
    lapse: random.pick(['401', '403', '419', 'sign-in page', 'sign-in site'] as const),
    hasProbe: random.chance(0.4),
    keys: {
      onPostAlone: random.chance(0.4),
      storesFailures: random.chance(0.5),
      marksReplays: random.chance(0.5),
    },
    etags: mostly<Scenario['etags']>('plain', 0.7, ['weak', 'suffixed']),
    // A 303 would hide the receipt of a Holdpost route.
    redirects: mostly<Scenario['redirects']>('none', 0.85, [
      'moved',
      server === 'holdpost' ? 'moved' : 'see other',
    ]),
    obstacle: mostly<Scenario['obstacle']>(undefined, 0.85, [
      'blocked URL',
      'failing URL',
      'unauthorised URL',
      'lapsed session',
    ]),
    devices: random.pick([1, 1, 2, 3]),
    tabs: random.pick([1, 2, 2, 3]),
    entities: random.pick([1, 1, 2, 3]),
    steps: random.chance(0.02) ? random.between(60, 200) : random.between(6, 28),
    longestPauseMs: random.pick([100, 3000, 30_000]),
    activities: [...activities],
    faults,
    // A key's window needs a tenth of it as a margin for the seconds between claiming and sending.
    retentionMs: random.pick([server === 'key' ? 45_000 : 20_000, 60_000, 86_400_000]),
    batches: random.chance(0.7),
    forgetsRoute: server === 'holdpost' && random.chance(0.3),
    confirms: random.chance(0.3),
    reads: { by: readsBy, revision: random.chance(0.6), fetchedAt: random.chance(0.5) },
    replicaLagMs: readsBy !== 'url' && random.chance(0.25) ? LONGEST_REPLICA_LAG_MS : 0,
    revisions: random.pick(['serial', 'record', 'content'] as const),
    removes: random.chance(0.5),
    sharesLanes: random.chance(0.3),
    editors: random.pick([1, 1, 2] as const),
    typesEarly: random.chance(0.3),
    options: {
      concurrency: random.pick([1, 2, 4]),
      timeoutMs: random.pick([5000, 30_000]),
      ledger: random.pick([{}, {}, { maxReceipts: 3 }, { maxAgeMs: 30_000 }]),
      onConflict: random.pick(['review', 'merge'] as const),
    },
    summaries: random.chance(0.3),
    listing: random.pick(['whole', 'pages', 'filters'] as const),
  }
}
