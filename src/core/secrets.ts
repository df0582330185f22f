import type { BodyFormat, Payload } from './records.js'

const ANTI_FORGERY = /[cx]srf|nonce|verification|forgery/
const APP_KEY = /(api|app|subscription)-?key/
const CREDENTIAL_NAME =
  /auth(?!or(?!i[sz]))|cookie|key|token|secret|dpop|session|passw|credential|signature|jwt|bearer|assertion|\botp\b/
const CREDENTIAL_VALUE = /^(bearer |basic |eyJ[\w-]+\.)/i

/** Whether a header may be a credential, and so must not be stored. Names are in lower case. */
export function isSecretHeader(name: string, value: string, storeHeaders: string[]): boolean {
  const isSuspect = CREDENTIAL_NAME.test(name) || ANTI_FORGERY.test(name) || CREDENTIAL_VALUE.test(value)
  return isSuspect && !name.includes('idempoten') && !storeHeaders.includes(name)
}

/** An anti-forgery token or the app's own key goes with whichever cookie is there, and says nothing of whose that is. */
export function provesUser(headers: Record<string, string>): boolean {
  return Object.entries(headers).some(
    ([name, value]) =>
      value &&
      // Supabase's clients send the project's public key as the token when nobody is signed in.
      value !== `Bearer ${headers.apikey}` &&
      isSecretHeader(name, value, []) &&
      !ANTI_FORGERY.test(name) &&
      !APP_KEY.test(name),
  )
}

const SECRET_FIELD =
  /pass(word|wd|phrase|code)|(^| )(pwd|pw|[th]?otp|pin)( |$)|(^|(user|login|new|old|current) )pass$|one time (code|token)|(verif\w+|confirm\w*|security|sms|mfa|2 ?fa|factor|auth\w*|login|recovery|backup) code|refresh token|client secret/
// A field that is only called `code` is a one-time code when little else stands beside it.
const MAX_FIELDS_BESIDE_A_CODE = 4
const LONG_CODE = /^\d{3,4}[ -]?\d{3,4}\b/
// Shorter and lettered ones look like an article's number, unless the request also names an account.
const ANY_CODE = /^(?=.*\d)[a-z\d-]{4,}$/i
const ACCOUNT_FIELD = /mail|phone|user_?name/i

// Each takes a name and the start of its value. JSON may stand escaped inside a JSON string.
const IN_JSON = /"([^"\\]{1,64})\\{0,3}"\s*:\s*(?:\\{0,3}"|(?=\d))([^"]{1,9})/g
const IN_GRAPHQL = /\b(\w{1,64})\s*:\s*\\?"([^"]{1,9})/g
const IN_XML = /<([\w:-]{1,64})>([^<]{1,9})/g
const JSON_START = /^\s*[{[]/

type Field = [name: string, value: string]

function fieldsInText(text: string): Field[] {
  const found = (pattern: RegExp): Field[] =>
    [...text.matchAll(pattern)].map(([, name = '', value = '']) => [name, value])
  if (JSON_START.test(text)) return found(IN_JSON).concat(text.includes('"query"') ? found(IN_GRAPHQL) : [])
  if (/^\s*</.test(text)) return found(IN_XML)
  if (/^\s*mutation\b/.test(text)) return found(IN_GRAPHQL)
  return /^[^\s=]+=/.test(text) ? withNested([...new URLSearchParams(text)]) : []
}

function withNested(fields: Field[]): Field[] {
  return fields.flatMap((field) => (JSON_START.test(field[1]) ? [field, ...fieldsInText(field[1])] : [field]))
}

function fieldsInMultipart(body: ArrayBuffer): Field[] {
  const bytes = new Uint8Array(body)
  const decoder = new TextDecoder()
  const fields: Field[] = []
  for (let quote = bytes.indexOf(34); quote >= 0; quote = bytes.indexOf(34, quote + 1)) {
    if (bytes[quote - 1] !== 61) continue
    const head = decoder.decode(bytes.subarray(Math.max(0, quote - 7), quote + 90))
    const name = head.match(/^; name="([^"]+)"\r\n\r\n/)?.[1]
    if (!name) continue
    const start = bytes.indexOf(13, quote) + 4
    fields.push([name, decoder.decode(bytes.subarray(start, bytes.indexOf(13, start)))])
  }
  return withNested(fields)
}

/** Whether a request has a password or a one-time code in a field of its query or body. */
export function holdsSecret(url: string, format: BodyFormat | undefined, body: Payload['body']): boolean {
  const fields = withNested([...new URL(url).searchParams])
  const inBody =
    typeof body === 'object' && format === 'multipart'
      ? fieldsInMultipart(body)
      : fieldsInText(typeof body === 'object' ? textIfShort(body) : (body ?? ''))
  return fields.concat(inBody).some(([given, value], _, all) => {
    const name = given
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replace(/[^a-z\d]+/gi, ' ')
      .trim()
      .toLowerCase()
    if (/^(code|token)$/.test(name)) return isOneTimeCode(value, all)
    // A form may come as a list, such as `[{ "id": "password", "value": "…" }]`.
    return /^(id|name|type)$/.test(name) ? value === 'password' : !!value && SECRET_FIELD.test(name)
  })
}

function isOneTimeCode(value: string, fields: Field[]): boolean {
  if (fields.length > MAX_FIELDS_BESIDE_A_CODE + 1) return false
  return LONG_CODE.test(value) || (ANY_CODE.test(value) && fields.some(([name]) => ACCOUNT_FIELD.test(name)))
}

// Sign-in bodies are short, whatever type they claim. A file need not be decoded.
function textIfShort(body: ArrayBuffer): string {
  return body.byteLength > 2 ** 16 ? '' : new TextDecoder().decode(body)
}
