import { multipartFields } from './multipart.js'
import type { BodyFormat, Payload, ReceiptRecord } from './records.js'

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

// `SECRET_FIELD` and `SIGN_IN` are tested on what `wordsIn` gives.
const SECRET_FIELD =
  /pass(word|wd|phrase|code)|\b(pwd|pw|[th]?otp)\b|(^|(user|login|new|old|current) )pass$|one time (code|token)|(verif\w+|confirm\w*|security|sms|mfa|2 ?fa|factor|auth\w*|login|recovery|backup) code|refresh token|client secret/
const SIGN_IN =
  /\b(o?auth(?!or(?!i[sz]))|((log|sign) ?(in|on|up)|[th]?otp|mfa|2 ?fa|sso)\b|session|verif|two factor|magic link|password)/
// `mapPin` and `productCode` are ordinary fields. A form or XML may put a prefix before a name: `user[pin]`.
const WHOLE_NAME = /(?:^|[[.:])(?:(pin)|code|token)]?$/i

// The `IN_` patterns capture a field's name and the start of its value. JSON may stand escaped inside a JSON string.
const IN_JSON = /"([^"\\]{1,64})\\{0,3}"\s*:\s*(?:\\{0,3}"|(?=\d))([^"]{1,9})/g
const IN_GRAPHQL = /\b(\w{1,64})\s*:\s*\\?"([^"]{1,9})/g
const IN_XML = /<([\w:-]{1,64})>([^<]{1,9})/g
const MUTATION_NAMES = /\bmutation\b(\s\w+)?[^{]{0,999}{([^({]{0,99})|"operationName":\s*("\w+)/g
const JSON_START = /^\s*[{[]/

type Field = [name: string, value: string]

function fieldsInText(text: string): Field[] {
  const found = (pattern: RegExp): Field[] =>
    [...text.matchAll(pattern)].map(([, name = '', value = '']) => [name, value])
  if (JSON_START.test(text)) return found(IN_JSON).concat(text.includes('"query"') ? found(IN_GRAPHQL) : [])
  if (/^\s*</.test(text)) return found(IN_XML)
  if (/^\s*mutation\b/.test(text)) return found(IN_GRAPHQL)
  return /^[^\s=]{1,200}=/.test(text) ? withNested([...new URLSearchParams(text)]) : []
}

function withNested(fields: Field[]): Field[] {
  return fields.flatMap((field) => (JSON_START.test(field[1]) ? [field, ...fieldsInText(field[1])] : [field]))
}

/** `newPassword`, `new_password` and `/new/password` all give "new password". */
function wordsIn(text: string): string {
  return text
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/(\\[nt]|[^a-z\d])+/gi, ' ')
    .trim()
    .toLowerCase()
}

/** Whether a path, or the name of a mutation in `text`, speaks of a sign-in. */
export function isSignIn(path: string, text: string): boolean {
  const names = [...text.matchAll(MUTATION_NAMES)].map((match) => match.slice(1))
  return SIGN_IN.test(wordsIn(`${path} ${names}`))
}

export function isSecretField(name: string, inSignIn: boolean): boolean {
  const whole = name.match(WHOLE_NAME)
  return SECRET_FIELD.test(wordsIn(name)) || (!!whole && (!!whole[1] || inSignIn))
}

/** The name of a field, in a request's query or body, that holds a password or a one-time code. */
export function secretFieldIn(
  url: string,
  format: BodyFormat | undefined,
  body: Payload['body'] = '',
): string | undefined {
  // The URL of a damaged record may not parse.
  const [, path = '', query] = /^(?:\w+:\/\/[^/]*)?([^?]*)(.*)/.exec(url) ?? []
  // Sign-in bodies are short, whatever type they claim. A file need not be decoded.
  const text =
    typeof body === 'string' ? body : body.byteLength > 2 ** 16 ? '' : new TextDecoder().decode(body)
  const inBody =
    typeof body === 'object' && format === 'multipart'
      ? withNested(multipartFields(body).map(({ name, value }) => [name, value]))
      : fieldsInText(text)
  const inSignIn = isSignIn(path, text)
  for (const [name, value] of withNested([...new URLSearchParams(query)]).concat(inBody)) {
    // A form may come as a list, such as `[{ "id": "password", "value": "…" }]`.
    if (value === 'password' && /^(id|name|type)$/i.test(name)) return value
    if (value && isSecretField(name, inSignIn)) return name
  }
}

/** Adds to the failure of a `fetch` why the call was not stored. The error stays the TypeError that `fetch` gives. */
export function failAsUnstored(secretField: string): (error: Error) => never {
  return (error) => {
    if (error?.name !== 'TypeError') throw error
    throw new TypeError(
      `${error.message}. The call was not stored, since its field '${secretField}' may be a secret. To store it, use outbox.submit`,
    )
  }
}

/**
 * Format 1's `outbox.fetch` stored sign-ins. Its receipts have no `endedAt`, and kept no body of a form, so
 * their response counts too. A call that it left unsent ends later, in the lane of `outbox.fetch`.
 */
export function holdsOldSecret({ endedAt, entityId, url, body, response }: ReceiptRecord): boolean {
  const bodies = endedAt === undefined ? [body, response?.body] : entityId === 'fetch' ? [body] : []
  return bodies.some((text) => secretFieldIn(url, 'text', text))
}
