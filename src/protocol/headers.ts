/** Header names on the wire, in lower case as `Headers` gives them. */
export const KEY = 'idempotency-key'
export const REPLAYED = 'idempotent-replayed'
/** `<client id>/<send number>`: lets a server that pruned a receipt know that it did. */
export const SEND = 'holdpost-send'
/** The percent-encoded user whose outbox holds the operation. */
export const USER = 'holdpost-user'
/** Whole milliseconds since the edit. Its presence asks for last write wins. */
export const AGE = 'holdpost-age'
/** On every stored answer: when it was stored, in milliseconds since 1970 by the server's clock. */
export const RECEIPT = 'holdpost-receipt'

/** A proxy that compresses a response weakens its ETag, so `W/` is ignored. */
export function sameRevision(a: string, b: string): boolean {
  return a.replace(/^W\//, '') === b.replace(/^W\//, '')
}
