/**
 * What a back end's error code says, whatever the HTTP status. `later` and `unauthenticated` say that
 * nothing ran, so the write goes again. `server_error` says that it may have run.
 */
export type Meaning = 'later' | 'unauthenticated' | 'refused' | 'server_error'

/** The first pattern that matches a code gives its meaning. A code that none matches is left to the status. */
type Codes = Partial<Record<Meaning, RegExp>>

/**
 * https://docs.postgrest.org/en/stable/references/errors.html, and for the SQLSTATE classes
 * https://www.postgresql.org/docs/current/errcodes-appendix.html. A request is one transaction, which an
 * error undoes. The app's own `PTxyz` is left to the status that it names, and so is class 28.
 */
export const POSTGREST: Codes = {
  // The connection broke (PGRST001, 08, 57P), the database did (58, XX), or it cannot tell (40003).
  // PGRST103, PGRST111 and PGRST112 are about the response, which may be made after the commit.
  server_error: /^(PGRST(001|103|11[12]|X00)|08|40003|57P0[^3]|58|XX)/,
  // No connection or no JWT secret yet, a deadlock, no disk or memory, a lock that is taken, a start-up.
  later: /^(PGRST(00.|300)|40(00[01]|P01)|53[0-3]|55(006|P03)|57P03)/,
  unauthenticated: /^PGRST30/,
  // A statement's time-out (57014) is here, since a write that is too slow would be so for ever.
  refused: /^(PGRST[12]..|(?!28)([02-5].|P0)...)$/,
}

/**
 * https://www.apollographql.com/docs/apollo-server/data/errors, with the two codes that it has apps throw.
 * Its codes for a request that cannot run come without `data`, which is a refusal already.
 * INTERNAL_SERVER_ERROR says nothing: every error without a code gets it, also one that names the status 401.
 */
export const APOLLO: Codes = {
  unauthenticated: /^UNAUTHENTICATED$/,
  refused: /^(BAD_USER_INPUT|FORBIDDEN)$/,
}

/**
 * `Code` in https://github.com/hasura/graphql-engine/blob/master/server/src-lib/Hasura/Base/Error.hs, and
 * the two limits of Hasura Cloud. Hasura sends no `data` with an error, even if something has run.
 */
export const HASURA: Codes = {
  // An Action or a remote schema failed, or the database's connection did.
  server_error: /^(unexpected|(postgres|mssql|remote-schema)-error|time-limit-exceeded)$/,
  later: /^(postgres-max-connections-error|rate-limit-exceeded)$/,
  unauthenticated: /^(invalid-(jwt|headers)|jwt-.*-claims|access-denied)$/,
  refused: /^(validation|parse)-failed$/,
}

/**
 * https://trpc.io/docs/rpc#error-codes---json-rpc-20-error-codes. Numbers, since an `errorFormatter` may drop
 * the names. FORBIDDEN, CONFLICT and PRECONDITION_FAILED are left to their statuses, which say more.
 */
export const TRPC: Codes = {
  // TIMEOUT, CLIENT_CLOSED_REQUEST and the 5xx codes: a procedure may throw them after it has written.
  server_error: /^-32(008|099|603)$/,
  later: /^-32029$/,
  unauthenticated: /^-32001$/,
  refused: /^-32(?!003|009|012)/,
}

export function meaningOf(codes: Codes, code: unknown): Meaning | undefined {
  return Object.entries(codes).find(([, pattern]) => pattern.test(String(code)))?.[0] as Meaning | undefined
}
