import { resolve } from 'node:path'
import { findRoute, type WrappedRoute } from '../../protocol/endpoint.js'
import { parseRoute, shapeOf, withRoute } from '../../server/core/routes.js'
import { DEFAULT_LIMITS } from '../core/ports.js'
import type { GatewayOptions } from '../node/server.js'
import { isPostgresUrl } from '../stores/open.js'
import { type Flags, URL_SCHEME } from './flags.js'

const MIB = 1024 * 1024
const DAY_MS = 24 * 60 * 60 * 1000

/** Checks the flags. Each error says what to give instead. */
export function optionsOf(flags: Flags): GatewayOptions {
  const { port = '8080', host = '127.0.0.1', endpoint = '/api/holdpost' } = flags
  const upstream = parseUpstream(flags.upstream)
  if (!/^\d+$/.test(port) || Number(port) > 65_535)
    throw new Error(`--port must be a number up to 65535, not "${port}".`)
  // Node would listen on every address.
  if (!host) throw new Error('--host is empty. Give an address, such as 127.0.0.1 or 0.0.0.0.')
  if (!/^(\/[\w.~-]+)+\/?$/.test(endpoint))
    throw new Error(`--endpoint must be a path such as /api/holdpost, not "${endpoint}".`)
  const amount = (
    name: 'timeout' | 'max-body' | 'max-answer' | 'retention',
    unit: string,
    scale: number,
    max: number,
  ) => {
    const text = flags[name]
    if (text === undefined) return undefined
    if (Number(text) > 0 && Number(text) <= max) return Math.ceil(Number(text) * scale)
    throw new Error(`--${name} must be a number of ${unit}, above 0 and up to ${max}, not "${text}".`)
  }
  return {
    upstream,
    userUrl: parseUserUrl(flags, upstream),
    routes: parseRoutes(flags, endpoint),
    host,
    port: Number(port),
    endpoint,
    database: parseDatabase(flags.database ?? 'holdpost-gateway.db'),
    origins: (flags.origin ?? []).map(parseOrigin),
    retentionMs: amount('retention', 'days', DAY_MS, 36_500) ?? 30 * DAY_MS,
    limits: {
      ...DEFAULT_LIMITS,
      answerMs: amount('timeout', 'seconds', 1000, 86_400) ?? DEFAULT_LIMITS.answerMs,
      bodyBytes: amount('max-body', 'MiB', MIB, 1024 * 1024) ?? DEFAULT_LIMITS.bodyBytes,
      answerBytes: amount('max-answer', 'MiB', MIB, 128) ?? DEFAULT_LIMITS.answerBytes,
    },
  }
}

function parseUpstream(text = ''): URL {
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined
  if (url && url.href === `${url.origin}/`) return url
  throw new Error(
    "--upstream must be your app's origin, with no path or password, such as http://127.0.0.1:8000.",
  )
}

function parseUserUrl(
  { 'user-url': text, 'no-users': hasNoUsers }: Flags,
  upstream: URL,
): string | undefined {
  if ((text === undefined) !== !!hasNoUsers) {
    throw new Error(
      'Give either --user-url, a path where your app names the signed-in user, or --no-users if it has no accounts.',
    )
  }
  if (text === undefined) return undefined
  const url = /^(\/|https?:)/.test(text) && URL.canParse(text, upstream) ? new URL(text, upstream) : undefined
  if (url?.origin !== upstream.origin)
    throw new Error('--user-url must be a path on --upstream, such as /api/me.')
  return url.pathname + url.search
}

function parseRoutes(flags: Flags, endpoint: string): WrappedRoute[] {
  let routes: WrappedRoute[] = []
  for (const flag of ['route', 'batch'] as const) {
    for (const pattern of flags[flag] ?? []) {
      const route = { ...parsePattern(flag, pattern), batch: flag === 'batch', lastWriteWins: false }
      const twin = routes.find(
        ({ method, path }) => method === route.method && shapeOf(path) === shapeOf(route.path),
      )
      if (twin && twin.batch !== route.batch)
        throw new Error(`"${pattern}" is both a --route and a --batch. Keep one.`)
      if (findRoute([route], route.method, endpoint)) {
        throw new Error(`"${pattern}" takes the endpoint's path, ${endpoint}. Give another --endpoint.`)
      }
      routes = withRoute(routes, route)
    }
  }
  if (routes.length === 0) throw new Error("List your app's writes, such as --batch 'POST /api/jobs/'.")
  return routes
}

function parsePattern(flag: string, pattern: string): { method: string; path: string } {
  try {
    const { method, path } = parseRoute(pattern.trim().replace(/\s+/, ' '), {}, 1)
    return { method, path }
  } catch {
    throw new Error(
      `--${flag} "${pattern}" is no pattern. Give POST, PUT, PATCH or DELETE and a full path, with :name for a ` +
        `segment that varies and no wildcard or query, as in --${flag} 'PATCH /api/jobs/:id/'.`,
    )
  }
}

function parseDatabase(text: string): string {
  if (isPostgresUrl(text)) return text
  if (text && text !== ':memory:' && !URL_SCHEME.test(text)) return resolve(text)
  throw new Error('--database must be the path of an SQLite file, or a URL that starts with postgres://.')
}

function parseOrigin(text: string): string {
  if (!/^[a-z][a-z\d+.-]*:\/\/[^\s/*?#@,]+\/?$/i.test(text) || !URL.canParse(text)) {
    throw new Error(
      `--origin must be one origin, with no path or wildcard, such as https://app.example.com, not "${text}".`,
    )
  }
  // `origin` is "null" for a scheme such as capacitor:.
  const { protocol, host } = new URL(text)
  return `${protocol}//${host}`
}
