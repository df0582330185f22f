import { type DialectRules, recordIn, unwrapped } from './dialects.js'
import { fieldErrors } from './field-errors.js'
import type { ServerId } from './ids.js'
import { field, isObject, parseJson } from './json.js'
import { isSecretHeader } from './secrets.js'
import type { Reply } from './types.js'

const MAX_EXPLANATION_LENGTH = 500
/** A longer response body is not stored. A caller who waits still gets all of it. */
export const MAX_STORED_RESPONSE_SIZE = 2 ** 20

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status < 300
}

export function isGone({ status }: Reply): boolean {
  return status === 404 || status === 410
}

/** What a gateway says when the app behind it is away. */
export function isDown({ status }: Reply): boolean {
  return status >= 502 && status <= 504
}

export function isRedirect({ status, redirected }: Reply): boolean {
  return !!redirected || (status >= 300 && status < 400)
}

/** For a redirect: false if it ended in an error, or is a 307 or 308, which asks for the write to go elsewhere. */
export function leadsToPage({ status }: Reply): boolean {
  return status < 400 && status !== 307 && status !== 308
}

export function isWebPage({ body }: Reply): boolean {
  return (
    typeof body === 'string' &&
    /^\s*(<[!?][^>]*>\s*)*<(!doctype html|html|head|body)\b/i.test(body.slice(0, 1024))
  )
}

/** Whether a redirect led to a path that is named as sign-in pages are, or that means to lead back to `url`. */
export function leadsToSignIn({ redirectedTo }: Reply, url: string): boolean {
  if (!redirectedTo) return false
  const { pathname, searchParams } = new URL(redirectedTo)
  const own = new URL(url).pathname
  if (pathname.replace(/\/$/, '') === own.replace(/\/$/, '')) return false
  const leadsBack = own !== '/' && [...searchParams.values()].some((value) => value.includes(own))
  return leadsBack || /\b(log[-_]?in|sign[-_]?in|sso|o?auth2?|authorize|sessions?\/new)\b/i.test(pathname)
}

/** The server's own words, for people to read. */
export function explain(reply: Reply, rules?: Pick<DialectRules, 'wordsIn'>): string {
  const json = parseJson(reply.body)
  const [error, errors] = [field(json, 'error'), field(json, 'errors')]
  // Laravel and ASP.NET put a general sentence beside the fields' errors.
  const words = isObject(json)
    ? [
        isObject(errors) && fieldErrors(errors),
        json.detail,
        json.message,
        error,
        fieldErrors(errors) ?? fieldErrors([errors].flat()[0]),
        json.title,
      ]
    : []
  const text = [
    rules?.wordsIn(reply, json),
    field(unwrapped(error), 'message'),
    ...words,
    fieldErrors(json),
    isWebPage(reply) || reply.body,
  ].find((word) => typeof word === 'string' && word.trim() && word !== '{}') as string | undefined
  return text?.slice(0, MAX_EXPLANATION_LENGTH) ?? `The server answered ${reply.status}.`
}

export function isServerId(id: unknown): id is ServerId {
  return (typeof id === 'string' && id !== '') || Number.isSafeInteger(id)
}

/** The reply's JSON `id`, else the segment of its `Location` that follows the last one of `url`. */
export function createdIdOf(reply: Reply, url: string, rules?: DialectRules): ServerId | undefined {
  // What a 202 names is the job.
  if (reply.status === 202) return
  const id = field(recordIn(rules, parseJson(reply.body)), 'id')
  if (isServerId(id)) return id
  const segmentsOf = (given: string): string[] => new URL(given, url).pathname.split('/').filter(Boolean)
  try {
    const path = segmentsOf(reply.headers.location ?? url)
    const collection = path.lastIndexOf(segmentsOf(url).at(-1) ?? '')
    const segment = collection < 0 ? undefined : path[collection + 1]
    return segment && decodeURIComponent(segment)
  } catch {
    return undefined
  }
}

export function sizeOf(body: Reply['body'] = ''): number {
  return typeof body === 'string' ? body.length : body.byteLength
}

/** A reply as it may rest on disk. Servers rotate tokens through response headers. */
export function storable(reply: Reply, storeHeaders: string[], maxSize: number): Reply {
  const isSecret = ([name, value]: [string, string]): boolean => isSecretHeader(name, value, storeHeaders)
  const headers = Object.entries(reply.headers)
  const isLarge = sizeOf(reply.body) > maxSize
  if (!isLarge && !headers.some(isSecret)) return reply
  return {
    ...reply,
    headers: Object.fromEntries(headers.filter((header) => !isSecret(header))),
    ...(isLarge && { body: '', bodyOmitted: true }),
  }
}
