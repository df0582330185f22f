import { parseArgs } from 'node:util'
import { gunzipSync } from 'node:zlib'
import { GZIPPED_ENVELOPE } from '../protocol/endpoint.js'

export const USAGE = `Usage: holdpost check <url> [options]

Sends real writes to one route and prints which promises of the protocol hold. Use test data.

  -X, --method <name>   the route's method (default PUT)
  -d, --body <text>     a body that the route accepts, sent as JSON unless a header says otherwise
  -H, --header <line>   a header such as "Authorization: Bearer ...", as often as needed
  -e, --endpoint <url>  the server's or gateway's endpoint; also checks the manifest, cancels and batches

Exit code: 0 if all that was tried holds, 1 if something fails, 2 if the check could not run.`

/** The route under test. */
export interface Target {
  url: URL
  method: string
  body: string | undefined
  headers: Headers
  endpoint: URL | undefined
}

export interface Seen {
  status: number
  headers: Headers
  body: string
}

const TIMEOUT_MS = 30_000

export function parseTarget(args: string[]): Target | 'help' {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      method: { type: 'string', short: 'X', default: 'PUT' },
      body: { type: 'string', short: 'd' },
      header: { type: 'string', short: 'H', multiple: true, default: [] },
      endpoint: { type: 'string', short: 'e' },
      help: { type: 'boolean', short: 'h' },
    },
  })
  if (values.help) return 'help'
  const [address] = positionals
  if (address === undefined || positionals.length > 1) throw new Error(`Give one URL.\n\n${USAGE}`)
  const url = httpUrl(address)
  const method = values.method.toUpperCase()
  if (!['POST', 'PUT', 'PATCH', 'DELETE'].includes(method)) {
    throw new Error('--method must be POST, PUT, PATCH or DELETE.')
  }
  const headers = new Headers(values.header.map(splitHeader))
  if (values.body !== undefined && !headers.has('content-type'))
    headers.set('content-type', 'application/json')
  const endpoint = values.endpoint === undefined ? undefined : httpUrl(values.endpoint, url)
  return { url, method, body: values.body, headers, endpoint }
}

function httpUrl(address: string, base?: URL): URL {
  const url = URL.canParse(address, base) ? new URL(address, base) : undefined
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`"${address}" is no http or https URL.`)
  return url
}

function splitHeader(line: string): [string, string] {
  const colon = line.indexOf(':')
  if (colon < 1) throw new Error('--header must look like "Name: value".')
  return [line.slice(0, colon), line.slice(colon + 1)]
}

/** Follows no redirect, so that the credentials go only where the user said. */
export async function send(
  { url, method, body: text, headers }: Target,
  more: Record<string, string>,
  body: BodyInit | undefined = text,
): Promise<Seen> {
  try {
    const response = await fetch(url, {
      method,
      body,
      headers: { ...Object.fromEntries(headers), ...more },
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    })
    const bytes = Buffer.from(await response.arrayBuffer())
    const isGzipped = response.headers.get('content-type')?.startsWith(GZIPPED_ENVELOPE)
    return {
      status: response.status,
      headers: response.headers,
      body: `${isGzipped ? gunzipSync(bytes) : bytes}`,
    }
  } catch (error) {
    const reason = ((error as Error).cause ?? error) as Error
    throw new Error(`${url.origin} did not answer: ${reason.message}`, { cause: error })
  }
}
