/** Takes secrets out of what leaves the device. A needless blank costs little, so more names count than for storing. */
import { field, isObject, type JsonObject, parseJson } from './json.js'
import { isSecretField, isSignIn, secretFieldIn } from './secrets.js'

const BLANK = '[secret]'
const CREDENTIAL =
  /(token|secret|jwt|signature|credentials?|authorization|cookie|(api|access|private|secret)[-_]?key|session[-_]?(id|key))]?$|^sig$/i
const JWT = /\beyJ[\w-]+\.[\w-]+\.[\w-]*/g
/** A parameter of a form, or of a URL's query or fragment. */
const PARAMETER = /(^|[?&#])([^\s=?&#"]{1,200})=([^&#\n]+)/g
/** GraphQL's `password: $p` says what the variable `p` holds. */
const ARGUMENT = /\b(\w{1,64})\s*:\s*\$(\w+)/g
/** The answer to a secret may hold a token under any name, and a short secret can be guessed from its hash. */
const TELLTALES = ['response', 'payloadHash']
/** The fields that hold the server's words, in which a field's error reads `password: …`. */
const SERVER_WORDS = ['explanation', 'lastError', 'conflictReason']
const FIELD_ERROR = /(\w{1,64}): /g

interface Context {
  inSignIn: boolean
  /** More names to blank. */
  hidden: string[]
}

/** A draft, an operation, a receipt or the status as JSON data, with bytes in base64 and no secret. */
export function withoutSecrets(record: object): unknown {
  const url = `${field(record, 'url')}`
  const request = field(record, 'body') ?? field(record, 'value')
  const path = `${field(record, 'entityId')} ${url.replace(/^\w+:\/\/[^/]*|\?.*/g, '')}`
  const inSignIn = isSignIn(path, typeof request === 'string' ? request : `${field(request, 'query')}`)
  // A receipt keeps no multipart body, so there only the path tells of a secret.
  const hasSecret = inSignIn || toJson([url, request], { inSignIn, hidden: [] }).includes(BLANK)
  return JSON.parse(toJson(record, { inSignIn, hidden: hasSecret ? [...TELLTALES, ...SERVER_WORDS] : [] }))
}

function toJson(data: unknown, context: Context): string {
  return JSON.stringify(data, (name, value) => {
    if (isBlanked(name, value, context)) return BLANK
    if (SERVER_WORDS.includes(name) && namesSecret(`${value}`, context)) return BLANK
    if (typeof value === 'string') return name === 'base64' ? value : blankText(value, context)
    if (value instanceof ArrayBuffer) return holdsSecret(value, context) ? BLANK : { base64: base64Of(value) }
    return isObject(value) ? blankByNeighbours(value, context) : value
  })
}

function isBlanked(name: string, value: unknown, { inSignIn, hidden }: Context): boolean {
  const isSecret = isSecretField(name, inSignIn) || CREDENTIAL.test(name) || hidden.includes(name)
  return isSecret && !!value && value !== true
}

function namesSecret(words: string, context: Context): boolean {
  return [...words.matchAll(FIELD_ERROR)].some(([, name = '']) => isBlanked(name, words, context))
}

/** Blanks the secrets whose own name does not give them away, such as `{ name: 'password', value }`. */
function blankByNeighbours(object: JsonObject, context: Context): JsonObject {
  const { query, variables } = object
  if ([object.id, object.name, object.type].includes('password')) return { ...object, value: BLANK }
  if (typeof query !== 'string' || !isObject(variables)) return object
  const blanks = [...query.matchAll(ARGUMENT)]
    .filter(([, argument = '', name = '']) => isBlanked(argument, field(variables, name), context))
    .map(([, , name]) => [name, BLANK])
  return { ...object, variables: { ...variables, ...Object.fromEntries(blanks) } }
}

/** JSON, forms and URLs lose only the field. Other text that holds a secret, such as XML, goes whole. */
function blankText(text: string, context: Context): string {
  const json = /^\s*[{[]/.test(text) ? parseJson(text) : undefined
  if (json) {
    const blanked = toJson(json, context)
    return blanked.includes(BLANK) ? blanked : text
  }
  const blanked = text.replace(JWT, BLANK).replace(PARAMETER, (whole, before, given, encoded) => {
    const [[name, value] = ['', '']] = new URLSearchParams(`${given}=${encoded}`)
    const isSecret = isBlanked(name, value, context) || holdsSecret(value, context)
    return isSecret ? `${before}${given}=${BLANK}` : whole
  })
  return blanked === text && holdsSecret(text, context) ? BLANK : blanked
}

function holdsSecret(body: string | ArrayBuffer, { inSignIn }: Context): boolean {
  const path = inSignIn ? '/login' : '/'
  return !!(secretFieldIn(path, 'bytes', body) ?? secretFieldIn(path, 'multipart', body))
}

function base64Of(bytes: ArrayBuffer): string {
  return btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(''))
}
