export interface Backoff {
  initialMs: number
  maxMs: number
}

// A wrong date from a server must not park a write for years.
const MAX_RETRY_AFTER_MS = 86_400_000

/** A delay that doubles with each failure. Jitter takes off up to half, so that devices spread out but never hammer. */
export function backoffMs(failures: number, { initialMs, maxMs }: Backoff, random: number): number {
  return Math.ceil((Math.min(maxMs, initialMs * 2 ** (failures - 1)) * (1 + random)) / 2)
}

export function retryAfterMs(headers: Record<string, string>, now: number): number {
  const value = headers['retry-after'] ?? ''
  // `Date.parse` accepts "120". A date is measured by the server's own clock where it shows it.
  const delay = /^[\d.]+$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - (Date.parse(headers.date ?? '') || now)
  return Math.min(Math.max(delay || 0, 0), MAX_RETRY_AFTER_MS)
}

/** Whether `since` is less than `spanMs` from `now`, either way, since a wall clock may have been set back. */
export function isWithin(since: number | undefined, spanMs: number, now: number): boolean {
  return since !== undefined && Math.abs(now - since) < spanMs
}
