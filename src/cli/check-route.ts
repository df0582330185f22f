import { randomUUID } from 'node:crypto'
import { KEY, REPLAYED, sameRevision } from '../protocol/headers.js'
import { REDIRECT } from '../protocol/tries.js'
import { type Seen, send, type Target } from './check-target.js'

/** Nothing if the promise holds, else what was seen in its place. */
type Finding = string | undefined | { skipped: string }

export interface Check {
  promise: string
  run(): Finding | Promise<Finding>
}

/** The write that the route accepted at the start. */
export interface FirstWrite {
  key: string
  seen: Seen
}

export function keyHeader(key: string = randomUUID()): Record<string, string> {
  return { [KEY]: `"${key}"` }
}

export function requireAccepted(seen: Seen): Seen {
  const status = Number(seen.headers.get(REDIRECT) ?? seen.status)
  if (status < 300) return seen
  throw new Error(
    `The route must accept a first write, but answered ${status}. Check --method, --body and ` +
      `--header. It said: ${JSON.stringify(seen.body.slice(0, 300))}`,
  )
}

export function expectStatus(seen: Seen, status: number): string | undefined {
  return seen.status === status ? undefined : `got ${seen.status}, not ${status}`
}

export function expectReplay(
  copy: Seen,
  original: Seen,
  [name, value] = ['Idempotent-Replayed', 'true'],
): string | undefined {
  if (copy.status !== original.status) return `the copy got ${copy.status}, the original ${original.status}`
  if (copy.body !== original.body) return 'the copy got another body'
  const etagOf = ({ headers }: Seen) => headers.get('etag') ?? ''
  if (!sameRevision(etagOf(copy), etagOf(original))) return 'the copy got another ETag'
  return copy.headers.get(name) === value ? undefined : `the copy lacks ${name}: ${value}`
}

/** What any server that honours `Idempotency-Key` can keep. */
export function routeChecks(target: Target, first: FirstWrite): Check[] {
  const stale = { 'if-match': `"${randomUUID()}"` }
  const hasRevisions = first.seen.headers.has('etag') && target.method !== 'POST'
  return [
    {
      promise: 'A copy gets the first answer',
      run: async () => expectReplay(await send(target, keyHeader(first.key)), first.seen),
    },
    {
      promise: 'A bare key is the same as a quoted one',
      run: async () => expectReplay(await send(target, { [KEY]: first.key }), first.seen),
    },
    {
      promise: 'The key is looked up before If-Match',
      run: async () => expectReplay(await send(target, { ...keyHeader(first.key), ...stale }), first.seen),
    },
    {
      promise: 'Of copies that arrive together, one runs',
      async run() {
        const key = keyHeader()
        const copies = await Promise.all(Array.from({ length: 5 }, () => send(target, key)))
        const waits = ({ status, headers }: Seen) => status === 409 && headers.has('retry-after')
        const ran = copies.filter((copy) => !waits(copy) && !copy.headers.has(REPLAYED))
        return ran.length === 1 ? undefined : `${ran.length} of ${copies.length} were answered as new`
      },
    },
    {
      promise: 'The same key on another request gets 422',
      run: async () => expectStatus(await send(altered(target), keyHeader(first.key)), 422),
    },
    {
      promise: 'A key of over 255 characters gets 400',
      run: async () => expectStatus(await send(target, keyHeader(randomUUID().padEnd(256, '0'))), 400),
    },
    {
      promise: 'A stale revision gets 412, and that answer is stored',
      async run() {
        if (!hasRevisions) return { skipped: 'the route is a POST or sends no ETag' }
        const key = keyHeader()
        const refused = await send(target, { ...key, ...stale })
        return expectStatus(refused, 412) ?? expectReplay(await send(target, key), refused)
      },
    },
  ]
}

/** The same request with one more field in its JSON object, or else with one more query parameter. */
export function altered(target: Target): Target {
  if (target.body && /^\s*\{\s*"/.test(target.body)) {
    return { ...target, body: target.body.replace('{', '{"holdpostCheck":true,') }
  }
  const url = new URL(target.url)
  url.searchParams.append('holdpost-check', 'true')
  return { ...target, url }
}
