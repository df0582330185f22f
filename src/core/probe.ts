import { type Manifest, PROTOCOL_VERSION } from '../protocol/endpoint.js'
import { retryAfterMs } from './backoff.js'
import { parseJson } from './json.js'
import type { Lapse } from './records.js'
import { isDown, isRedirect, isWebPage, leadsToSignIn } from './replies.js'
import type { Witness } from './session.js'
import type { Reply } from './types.js'

/** What a probe found. `up` is a live server, whatever its status, and a `Lapse` one that turned the probe away. */
export type Finding = (
  | { shows: 'up'; manifest?: Manifest }
  | { shows: Lapse['answer'] }
  | { shows: 'down'; error: string; isMisconfigured?: boolean; isOutage?: boolean; retryAfterMs?: number }
) & { status?: number; witness?: Witness }

function down(url: string, reply: Reply, now: number): Finding {
  const what = isWebPage(reply) && reply.status < 400 ? 'a web page, such as a sign-in page' : reply.status
  const error = `The probe of ${url} got ${what}`
  return {
    shows: 'down',
    error,
    isMisconfigured: true,
    isOutage: isDown(reply),
    retryAfterMs: retryAfterMs(reply.headers, now),
  }
}

/**
 * Reads the answer to a HEAD. A write's own URL may well redirect a HEAD, so there only a redirect that
 * leads to a sign-in, or out of sight, counts. The `probe` URL is not meant to lead to a page at all.
 */
export function readProbe(reply: Reply, url: string, isProbeUrl: boolean, now: number): Finding {
  if (isRedirect(reply)) {
    const isPage = isProbeUrl && /html/.test(reply.headers['content-type'] ?? 'html')
    if (isPage || !reply.redirectedTo || leadsToSignIn(reply, url)) return { shows: 'redirect' }
  }
  if (isDown(reply)) return down(url, reply, now)
  return { shows: reply.status === 403 ? 'forbidden' : 'up' }
}

/** Whether the probe got a 2xx. */
export function isWell({ shows, status = 0 }: Finding): boolean {
  return shows === 'up' && status >= 200 && status < 300
}

/** Whether a probe was turned away as a write was. A rate limit says nothing of the session. */
export function compareProbe(finding: Finding | undefined, answer: string): Witness | 'differs' | 'failed' {
  if (!finding || finding.shows === 'down' || finding.status === 429) return 'failed'
  const { shows, status, witness = 'own' } = finding
  if (shows === answer || (status === 401 && witness !== 'own')) return witness
  return witness === 'trusted' && !isWell(finding) ? 'failed' : 'differs'
}

/** Without a manifest, `up` is a live server that vouches for nothing. */
export function readEndpointProbe(
  reply: Reply,
  { url, nonce, hadManifest }: { url: string; nonce: string; hadManifest: boolean },
  now: number,
): Finding {
  const { status } = reply
  const manifest = parseJson(reply.body) as Manifest | undefined
  if (manifest?.holdpost === PROTOCOL_VERSION)
    return manifest.probe === nonce ? { shows: 'up', manifest } : { shows: 'down', error: 'A cache answered' }
  if (isRedirect(reply)) return { shows: 'redirect' }
  if (status === 401 || status === 419) return { shows: 'unauthenticated' }
  if (status === 403) return { shows: 'forbidden' }
  // An endpoint that has answered before is only out of reach for now.
  const isAway = hadManifest || status >= 500 || status === 408 || status === 429
  return isAway || (status < 400 && isWebPage(reply)) ? down(url, reply, now) : { shows: 'up' }
}

/** What URLs that differ only in their ids and queries have in common. */
export function routeOf(url: string): string {
  const { origin, pathname } = new URL(url)
  return origin + pathname.replace(/[^/]+/g, (segment) => (/\d/.test(segment) ? '*' : segment))
}
