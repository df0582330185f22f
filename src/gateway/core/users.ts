import { USER } from '../../protocol/headers.js'
import { isSuccess } from '../../server/core/answer.js'
import { busy, Refusal } from '../../server/core/problems.js'
import { requireUser } from '../../server/core/request-headers.js'
import { AppCall, holdsWebPage, pathOf, withOtherSlash } from './app-call.js'
import type { CookieJar } from './cookies.js'
import { callerHeaders, publicHost, siteName } from './headers.js'
import type { GatewaySettings, HeaderMap } from './ports.js'

/** Who sent a request. */
export interface Caller {
  host: string
  /** The name in the `Host` header, which differs from `host` behind a proxy that rewrites it. */
  via: string
  /** Empty for an app without accounts. */
  user: string
  jar: CookieJar
}

/** `away` shows that the app is not there. `failed` is an app that is there and does not say who calls. */
type LookUp = { user: string | undefined } | 'away' | 'failed'

const SIGNED_OUT_STATUSES = new Set([401, 403, 419])
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g
const MAX_ID_LENGTH = 255

/** Asks the app who is calling. Throws the gateway's own answer unless that is the user whose write it is. */
export async function identify(
  settings: GatewaySettings,
  headers: HeaderMap,
  jar: CookieJar,
): Promise<Caller> {
  const site = { host: siteName(publicHost(headers)), via: siteName(headers.host), jar }
  if (settings.userUrl === undefined) {
    if (headers[USER] === undefined) return { ...site, user: '' }
    const detail =
      'The write names a user, but the gateway runs with --no-users and cannot check one. Give it --user-url.'
    settings.onEvent({ type: 'warning', message: detail })
    throw new Refusal('wrong-user', detail)
  }
  const found = await lookUp(settings, settings.userUrl, headers, jar)
  if (typeof found === 'string') throw busy('The app did not say who is signed in.')
  return { ...site, user: requireUser(found.user, (name) => headers[name]) }
}

export async function isAppThere(
  settings: GatewaySettings,
  headers: HeaderMap,
  jar: CookieJar,
): Promise<boolean> {
  if (settings.userUrl === undefined) return settings.app.isUp()
  return (await lookUp(settings, settings.userUrl, headers, jar)) !== 'away'
}

async function lookUp(
  settings: GatewaySettings,
  target: string,
  given: HeaderMap,
  jar: CookieJar,
): Promise<LookUp> {
  const warn = (words: string, error?: unknown) =>
    settings.onEvent({ type: 'warning', message: `--user-url ${pathOf(target)} ${words}`, error })
  const call = new AppCall(settings, jar, settings.limits.lookUpMs)
  const headers = { ...callerHeaders(given), accept: 'application/json' }
  try {
    let response = await call.send({ method: 'GET', target, headers, body: undefined })
    // Django and others redirect a path to the same one with or without its last slash.
    const twin = withOtherSlash(target)
    if (isRedirect(response.status) && response.headers.location?.replace(/^https?:\/\/[^/]+/, '') === twin)
      response = await call.send({ method: 'GET', target: twin, headers, body: undefined })
    const { status } = response
    const body = await call.readAll(response.body)
    if (SIGNED_OUT_STATUSES.has(status)) return { user: undefined }
    if (isRedirect(status)) {
      const where = pathOf(response.headers.location ?? 'nowhere')
      warn(
        `redirects to ${where}, which counts as signed out. If that is no sign-in page, mend the path or X-Forwarded-Proto.`,
      )
      return { user: undefined }
    }
    if (!isSuccess(status)) {
      warn(`answered ${status}, so writes wait. It must give JSON with the user's "id", or 401.`)
      return status === 404 || status === 410 || status >= 500 ? 'away' : 'failed'
    }
    const user = idIn(new TextDecoder().decode(body))
    if (user === undefined) {
      const what = holdsWebPage({ status, headers: response.headers, body }) ? 'a web page' : 'no id'
      warn(
        `gave ${what}, which counts as signed out. For a signed-in user it must give JSON such as {"id": 7}.`,
      )
    }
    return { user }
  } catch (error) {
    warn('gave no answer, so writes wait. Check that the app runs at --upstream.', error)
    return 'away'
  } finally {
    call.end()
  }
}

export function isRedirect(status: number): boolean {
  return status >= 300 && status < 400
}

function idIn(json: string): string | undefined {
  try {
    let { id } = JSON.parse(json)
    // A 64-bit id would be rounded to its neighbour's, so its digits are read as text.
    if (typeof id === 'number' && !Number.isSafeInteger(id))
      id = JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`))).id
    if (typeof id === 'number') return String(id)
    return typeof id === 'string' && id.trim() && id.length <= MAX_ID_LENGTH ? id : undefined
  } catch {
    return undefined
  }
}
