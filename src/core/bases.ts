import type { Base, Known } from './records.js'

type Token = Base['baseRevision']

// holdpost:<operation followed>@<submits before the read>.<read's id>:<revision>. Stored tokens may have +<patch>.
const TOKEN = /^holdpost:([\w-]*)(?:@(\d+))?[^+:]*\+?([\w-]*)[^:]*:(.*)$/s

/** A base as apps hold it. A base with no condition stays `undefined`, so that an app can give its own. */
export function tokenOf({ baseRevision, follows = '', beside, read }: Base & { read?: string }): Token {
  if (beside) return `"${beside[0]}"`
  if (!follows && (!read || baseRevision === undefined)) return baseRevision
  return `holdpost:${follows}${read ? `@${read}` : ''}:${baseRevision === undefined ? '' : baseRevision}`
}

export function baseFrom(token: Token): Base {
  const [, follows, , patch, revision] = token?.match(TOKEN) ?? []
  if (follows === undefined || patch) return { baseRevision: patch ? `"${patch}"` : token }
  return { baseRevision: revision === 'null' ? null : revision || undefined, follows: follows || undefined }
}

/** Whether two tokens differ at most in the read that they name. */
export function isSameBase(a: Token, b: Token): boolean {
  const unnamed = (token: Token): Token => token?.replace(/^(holdpost:[\w-]*)@[^:]*/, '$1')
  return !!a && unnamed(a) === unnamed(b)
}

/** What a save on this base is conditional on. The three belong together, so each is there even if unset. */
export function conditionOf({ baseRevision, follows, beside }: Base): Omit<Base, 'baseValue'> {
  return { baseRevision, follows, beside }
}

/** Data as it is kept, where its revision may be a view's token. */
export function knownAt(token: Token, value: unknown): Known {
  const { baseRevision: revision, follows: shows } = baseFrom(token)
  const submits = token?.match(TOKEN)?.[2]
  return { value, revision, shows, submits: submits ? +submits : undefined }
}

/** A stored base's patches that this operation's result does not account for. A save with any must conflict. */
export function besideAfter({ beside }: Base, operationId = ''): Base['beside'] {
  return beside?.some((patch) => patch > operationId) ? beside : undefined
}
