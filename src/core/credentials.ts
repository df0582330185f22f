import type { Reply } from './types.js'

const CREDENTIAL = /authorization|cookie|api[-_]?key|[cx]srf|(?<!idempotency.)token$/

/** Takes a header's name in lower case. */
export function isCredential(name: string): boolean {
  return CREDENTIAL.test(name)
}

/** Servers rotate tokens through response headers, and those must not rest in the ledger. */
export function withoutCredentials(reply: Reply): Reply {
  if (!Object.keys(reply.headers).some(isCredential)) return reply
  const kept = Object.entries(reply.headers).filter(([name]) => !isCredential(name))
  return { ...reply, headers: Object.fromEntries(kept) }
}
