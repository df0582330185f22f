import { AGE, KEY, SEND, USER } from '../../protocol/headers.js'
import type { UserId } from './options.js'
import { Refusal } from './problems.js'
import type { Claim } from './store.js'

export type HeaderReader = (name: string) => string | undefined

const MAX_KEY_LENGTH = 255
const QUOTED_KEY = /^"([ !#-[\]-~]*(?:\\["\\][ !#-[\]-~]*)*)"$/
/** No comma, so that two headers that a proxy joined are not taken for one key or revision. */
const BARE_WORD = /^[!#-+\--~]+$/
const SEND_NUMBER = /^([\w.~-]{1,64})\/(\d{1,15})$/
const ETAG = /(?:W\/)?"[!#-~\x80-\xff]*"/g

/** `*`, or the listed entity tags. */
export type Precondition = '*' | string[] | undefined

export interface Conditions {
  ifMatch: Precondition
  ifNoneMatch: Precondition
  ageMs: number | undefined
}

export function parseClaim(user: string, key: string, send: string | undefined): Claim {
  if (send === undefined) return { user, key: parseKey(key) }
  const [, clientId, number] = SEND_NUMBER.exec(send) ?? []
  if (clientId === undefined) throw malformed(SEND, 'a client id, a slash and a whole number')
  return { user, key: parseKey(key), send: { clientId, number: Number(number) } }
}

function parseKey(value: string): string {
  const key =
    value[0] === '"' ? QUOTED_KEY.exec(value)?.[1]?.replace(/\\(.)/g, '$1') : BARE_WORD.exec(value)?.[0]
  if (!key || key.length > MAX_KEY_LENGTH) {
    throw malformed(KEY, `1 to ${MAX_KEY_LENGTH} printable ASCII characters, quoted or bare`)
  }
  return key
}

export function parseConditions(header: HeaderReader): Conditions {
  const age = header(AGE)
  if (age !== undefined && !/^\d{1,15}$/.test(age)) throw malformed(AGE, 'a whole number of milliseconds')
  return {
    ifMatch: parsePrecondition('if-match', header),
    ifNoneMatch: parsePrecondition('if-none-match', header),
    ageMs: age === undefined ? undefined : Number(age),
  }
}

function parsePrecondition(name: string, header: HeaderReader): Precondition {
  const value = header(name)
  if (value === undefined || value === '*') return value
  if (BARE_WORD.test(value)) return [`"${value}"`]
  const tags = value.match(ETAG)
  if (!tags || /[^ \t,]/.test(value.replace(ETAG, ''))) throw malformed(name, '* or a list of entity tags')
  return tags
}

/** Gives the signed-in user, who must be the one whose outbox sent the request. */
export function requireUser(signedIn: UserId, header: HeaderReader): string {
  if (signedIn === undefined || signedIn === null || signedIn === '') {
    throw new Refusal('signed-out', 'Sign in and send the request again.')
  }
  if (typeof signedIn !== 'string') {
    throw new TypeError(
      `The \`user\` option must give a string, but gave a value of type ${typeof signedIn}.`,
    )
  }
  // SQL text cannot keep these, so two users could end up with one set of keys.
  if (signedIn.includes('\0') || /\p{Surrogate}/u.test(signedIn)) {
    throw new TypeError('The `user` option gave an id with a NUL or a lone surrogate.')
  }
  const owner = header(USER)
  if (owner !== undefined && decodeUser(owner) !== signedIn) {
    throw new Refusal(
      'wrong-user',
      "The user who made this write is not the one signed in. The client's user option must be the id that the server gives.",
    )
  }
  return signedIn
}

function decodeUser(value: string): string {
  try {
    return decodeURIComponent(value)
  } catch {
    throw malformed(USER, 'percent-encoded UTF-8')
  }
}

function malformed(name: string, expected: string): Refusal {
  return new Refusal('malformed-header', `The ${name} header must be ${expected}.`)
}
