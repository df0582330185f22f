import type { HoldpostError } from '../../core/errors.js'
import { secretFieldIn } from '../../core/secrets.js'
import type { WriteOptions } from '../options.js'
import type { Ports } from '../ports.js'
import { FETCH_LANE } from '../queue/chains.js'
import { capture, type Frozen, freeze } from '../queue/freeze.js'
import type { Queue } from '../queue/queue.js'
import type { Callers } from '../runner/callers.js'
import type { Settings } from '../settings.js'

export interface StoringParts {
  settings: Settings
  ports: Pick<Ports, 'hash'>
  queue: Queue
  callers: Callers
}

/** A call of `outbox.fetch`, with what a new `Request` does not keep of it. */
export interface Call {
  request: Request
  /** WebKit cannot read a form with a file back out of a `Request`. */
  form?: FormData
  referrer?: string
  /** In a service worker, a navigation is a plain HTML form, whose answer is a page. */
  isForm?: true
}

export function callOf(request: Request, input: Request | URL | string, init?: RequestInit): Call {
  const call: Call = { request }
  if (input instanceof Request) {
    if (input.referrer.startsWith('http')) call.referrer = input.referrer
    if (input.mode === 'navigate') call.isForm = true
  }
  if (init?.body instanceof FormData) {
    call.form = new FormData()
    for (const [name, value] of init.body) call.form.append(name, value)
  }
  return call
}

/**
 * Stores a call and gives its operation, or else the field that holds a secret. Storing uses the request up,
 * so `requestAgain` makes a copy.
 */
export async function storeCall(
  { settings, ports, queue, callers }: StoringParts,
  { request, form, referrer, isForm }: Call,
  { entityId = FETCH_LANE, ...options }: WriteOptions & { entityId?: string },
): Promise<{ operationId?: string; secretField?: string; requestAgain(): Request }> {
  const { method, url, credentials, referrerPolicy } = request
  const captured = capture(
    { ...options, entityId, method, url, headers: request.headers, body: form },
    settings,
  )
  // A Request has encoded its body already, and set the type that goes with it.
  captured.body ??= request
  Object.assign(captured.operation, { hasCaller: true, isForm, referrer })
  if (credentials !== 'same-origin') captured.operation.credentials = credentials

  let read: Frozen | undefined
  let secretField: string | undefined
  const findSecret = (frozen: Frozen): string | undefined => {
    read = frozen
    secretField = secretFieldIn(url, frozen.format, frozen.payload.body)
    return secretField
  }
  const requestAgain = (): Request => {
    const headers = new Headers(request.headers)
    if (form) headers.set('content-type', captured.operation.headers['content-type'] as string)
    const body = new Blob([read?.payload.body ?? ''])

    return new Request(request, { headers, body, referrer: referrer ?? request.referrer, referrerPolicy })
  }
  captured.inspect = (frozen) => {
    if (findSecret(frozen)) throw new Error(secretField)
  }
  try {
    return await queue.inOrder(captured, async (tx, frozen) => {
      const operationId = await queue.append(tx, frozen)
      callers.set(operationId, { isLive: true })
      tx.onRollback(() => callers.delete(operationId))
      return { operationId, requestAgain }
    })
  } catch (error) {
    // A sign-in follows the sign-out that closed the outbox.
    const isUnread = (error as HoldpostError).code === 'closed' && !read
    if (secretField || (isUnread && findSecret(await freeze(captured, settings, ports))))
      return { secretField, requestAgain }
    throw error
  }
}
