import type { Backoff } from '../core/backoff.js'
import { demand, demandKnown } from '../core/errors.js'
import { SERVER_FIELDS } from '../core/read-back.js'
import { originOf } from '../core/urls.js'
import type { Capability, OutboxOptions, WhenQueued } from './options.js'
import type { Ports } from './ports.js'

const DEFAULTS = {
  timeoutMs: 30_000,
  silenceMs: 600_000,
  minBytesPerSecond: 8192,
  // Of a browser's six connections to an HTTP/1.1 host, two stay free for the app.
  concurrency: 4,
  maxBodyBytes: 100 * 2 ** 20,
  maxReadBytes: 16 * 2 ** 20,
  fetchWaitMs: 3000,
}
const BACKOFF: Backoff = { initialMs: 1000, maxMs: 60_000 }
const LEDGER = { maxAgeMs: 30 * 86_400_000, maxReceipts: 10_000, maxBytes: 64 * 2 ** 20 }

const HOOKS = [
  'headers',
  'currentUser',
  'mergeText',
  'classify',
  'idOf',
  'revisionOf',
  'confirm',
  'beforeSend',
  'onEvent',
  'taskState',
] as const
const OPTIONS = [
  ...HOOKS,
  ...'name user endpoint idempotencyWindowMs bareKey origins credentials probe backoff ledger onConflict covers whenQueued safeToRepeat serverFields storeHeaders version capabilities encryption'.split(
    ' ',
  ),
  ...Object.keys(DEFAULTS),
]

export type Settings = Omit<OutboxOptions, 'backoff' | 'ledger' | 'user' | 'capabilities'> &
  typeof DEFAULTS & {
    /** Absent in an app without accounts. */
    user?: string
    serverFields: string[]
    storeHeaders: string[]
    whenQueued: WhenQueued
    capabilities: Map<string, Capability>
    backoff: Backoff
    ledger: typeof LEDGER
    baseUrl: string
    pageOrigin: string
    uuid: Ports['uuid']
    /** Every origin that may get credentials. */
    origins: string[]
  }

function withDefaults<Numbers extends object>(
  defaults: Numbers,
  given: Partial<Numbers> | undefined,
): Numbers {
  const entries = Object.entries(defaults).map(([name, fallback]) => {
    const value = given?.[name as keyof Numbers] ?? fallback
    const usable = typeof value === 'number' && (value > 0 || (value === 0 && name === 'fetchWaitMs'))
    demand(usable, `${name} must be a number above 0`)
    return [name, value]
  })
  return Object.fromEntries(entries)
}

export function isName(value: unknown): value is string {
  return typeof value === 'string' && value !== ''
}

// `URL.canParse` came only with Safari 17.
export function parseUrl(url: string | URL, baseUrl: string): URL | undefined {
  try {
    return new URL(url, baseUrl)
  } catch {
    return undefined
  }
}

/**
 * Where a reply from `from` says to go on, or else words that name its `Location` and why that cannot work.
 * An origin that is not listed gets no credentials, and is most often the server's own behind a proxy.
 */
export function followLocation(
  location: string,
  from: string,
  origins: string[],
): { url: string } | { problem: string } {
  const [url = location] = parseUrl(location, from)?.href.split('#') ?? []
  return [originOf(from), ...origins].includes(originOf(url))
    ? { url }
    : { problem: `The server gave the URL ${url}, whose origin is not in the origins option.` }
}

export function httpUrl(url: unknown, baseUrl: string, name: string): URL {
  const parsed = isName(url) || url instanceof URL ? parseUrl(url, baseUrl) : undefined
  demand(parsed, `${name} must be a URL`)
  demand(/^https?:$/.test(parsed.protocol), `${name} must be an http or https URL`)
  demand(!parsed.username && !parsed.password, `${name} must not hold credentials`)
  parsed.hash = ''
  return parsed
}

export function checkPolicy(policy: unknown, endpoint: string | undefined): void {
  const isLastWrite = policy === 'last-write-wins'
  demand(
    !policy || isLastWrite || policy === 'review' || policy === 'merge',
    "onConflict must be 'review', 'merge' or 'last-write-wins'",
  )
  demand(
    !isLastWrite || endpoint,
    "'last-write-wins' needs an endpoint: only a Holdpost server knows edit times",
  )
}

export function checkWhenQueued(whenQueued: unknown): void {
  demand(
    whenQueued === 'accepted' || whenQueued === 'wait' || typeof whenQueued === 'function',
    "whenQueued must be 'accepted', 'wait' or a function that makes the Response",
  )
}

function namesIn(list: unknown, option: string): string[] {
  demand(Array.isArray(list) && list.every(isName), `${option} must be a list of names`)
  return list
}

export function settingsFrom(options: OutboxOptions, ports: Ports): Settings {
  const { baseUrl, origin: pageOrigin = new URL(baseUrl).origin } = ports
  demand(isName(options?.name), 'name must be a non-empty string')
  demandKnown(options, OPTIONS, 'createOutbox')
  const { user, covers, idempotencyWindowMs = 1, whenQueued = 'accepted' } = options
  demand(
    user !== undefined,
    'createOutbox needs to know whose writes it keeps. Add user: idOfWhoIsSignedIn, or user: null if the app has no accounts',
  )
  demand(user === null || isName(user), 'user must be a non-empty string, or null')
  demand(
    !user || options.endpoint || options.headers || options.currentUser,
    'With user, give headers or currentUser, so that no write goes out as someone else',
  )
  for (const hook of HOOKS)
    demand(!options[hook] || typeof options[hook] === 'function', `${hook} must be a function`)
  const isRoute = (route: unknown): boolean => isName(route) || route instanceof RegExp
  demand(
    !covers || typeof covers === 'function' || (Array.isArray(covers) && covers.every(isRoute)),
    'covers must be a list of paths and patterns, or a function',
  )
  checkWhenQueued(whenQueued)
  demand(
    options.version === undefined || isName(options.version) || Number.isFinite(options.version),
    'version must be a string or a number',
  )
  demand(idempotencyWindowMs > 0, 'idempotencyWindowMs must be a number above 0')
  const endpoint = options.endpoint && httpUrl(options.endpoint, baseUrl, 'endpoint').href
  checkPolicy(options.onConflict, endpoint)
  const { capabilities = [] } = options
  demand(
    Array.isArray(capabilities) && capabilities.every((each) => typeof each?.attempt === 'function'),
    'capabilities must be a list of what a subpath exports, such as uploads from holdpost/uploads',
  )
  // `null` too, since an app that means to encrypt must not store in the clear by a slip.
  demand(
    options.encryption === undefined || options.encryption?.wrap,
    'encryption must be what encryptWith from holdpost/encryption gives',
  )
  const named = [endpoint ?? [], options.origins ?? []].flat()
  return {
    ...options,
    ...withDefaults(DEFAULTS, options),
    backoff: withDefaults(BACKOFF, options.backoff),
    ledger: withDefaults(LEDGER, options.ledger),
    user: user ?? undefined,
    serverFields: namesIn(options.serverFields ?? SERVER_FIELDS, 'serverFields'),
    storeHeaders: namesIn(options.storeHeaders ?? [], 'storeHeaders').map((name) => name.toLowerCase()),
    whenQueued,
    capabilities: new Map(capabilities.map((each) => [each.name, each])),
    endpoint,
    probe: options.probe && httpUrl(options.probe, baseUrl, 'probe').href,
    get baseUrl() {
      return ports.baseUrl
    },
    pageOrigin,
    uuid: ports.uuid,
    origins: [pageOrigin, ...named.map((url) => httpUrl(url, baseUrl, 'origins').origin)],
  }
}
