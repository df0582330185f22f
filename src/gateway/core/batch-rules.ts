import { findRoute, type WrappedRoute } from '../../protocol/endpoint.js'
import { REDIRECT } from '../../protocol/tries.js'
import type { Answer } from '../../server/core/answer.js'
import { holdsWebPage, pathOf } from './app-call.js'

/** Servers decode these before they route, or cut a path at them. */
const PATH_TRICK = /;|%(2f|5c|25|3b|3f|23|[01][\da-f])/i
/** `_method`, and the names that PHP and Rack read as it. */
const METHOD_FIELD = /^[\s[\]]*[_. []method\b/i
/** Bodies in which the gateway could not see a `_method`. */
const OPAQUE_TYPE = /multipart\/|charset\s*=(?!\s*"?utf-?8)/i
const NOT_ABOUT_ONE_OPERATION = new Set([401, 403, 404, 408, 419, 425, 429])

/** Whether every router gives this normalised path and query to a `--batch` route. */
export function isBatchTarget(routes: WrappedRoute[], method: string, target: string): boolean {
  const path = pathOf(target)
  const isListed = !!findRoute(routes, method, path)?.batch
  return isListed && !PATH_TRICK.test(path) && !hasMethodField(target.slice(path.length + 1))
}

/** Reads the body both as a form and as JSON, because frameworks do not all heed its type. */
export function mayOverrideMethod(body: string, contentType = ''): boolean {
  if (OPAQUE_TYPE.test(contentType) || hasMethodField(body)) return true
  try {
    const json = JSON.parse(body.trimStart())
    return (
      typeof json === 'object' &&
      !Array.isArray(json) &&
      Object.keys(json).some((name) => METHOD_FIELD.test(name))
    )
  } catch {
    return false
  }
}

function hasMethodField(form: string): boolean {
  for (const [, name] of form.matchAll(/(?:^|[&;])([^&;=]+)/g)) {
    const decoded = (name as string)
      .replaceAll('+', ' ')
      .replace(/%([\da-f]{2})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    if (METHOD_FIELD.test(decoded)) return true
  }
  return false
}

/** Whether the next operation might get the same answer for the same reason, such as an outage or a lapsed session. */
export function stopsBatch(answer: Answer): boolean {
  const { status, headers } = answer
  return status >= 500 || NOT_ABOUT_ONE_OPERATION.has(status) || REDIRECT in headers || holdsWebPage(answer)
}
