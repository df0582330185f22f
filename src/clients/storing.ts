import type { DialectRules } from '../core/dialects.js'
import { demand, demandKnown, describeValue, ignore } from '../core/errors.js'
import { isPlainObject, parseJson } from '../core/json.js'
import type { Outbox } from '../outbox/api.js'
import { addDialect, extensionOf } from '../outbox/extension.js'
import type { Awaitable, WriteOptions } from '../outbox/options.js'

export type Fetch = (input: Request | URL | string, init?: RequestInit) => Promise<Response>

/** How one call of a client is delivered. */
export interface CallOptions
  extends Pick<WriteOptions, 'creates' | 'dependsOn' | 'safeToRepeat' | 'expiresAt'> {
  /** The call's lane. Without one, all calls share a lane, and so arrive in the order in which they were made. */
  entityId?: string
  /** The app's own JSON. `name` is the call's name, unless this gives another. */
  meta?: Record<string, unknown>
}

/** Says how a write is stored, or with `false` that it is not. */
export type Covers<Call> = (call: Call) => Awaitable<boolean | CallOptions | undefined>

export interface ClientRequest {
  url: string
  init: RequestInit
}

interface Write<Call> extends ClientRequest {
  call: Call
  /** What the app said of this one call. */
  options?: unknown
  /** Makes the request and its options final, once all earlier calls are stored. */
  prepare?(options: CallOptions): Promise<ClientRequest & { options: CallOptions }>
}

const CALL_OPTIONS = ['creates', 'dependsOn', 'safeToRepeat', 'expiresAt', 'entityId', 'meta']

export function checkOptions(options: unknown, names: string[], owner: string): asserts options is object {
  demand(isPlainObject(options), `The options of ${owner} are ${describeValue(options)}, not an object`)
  demandKnown(options, names, owner)
}

export function checkCallOptions(options: unknown, owner: string): asserts options is CallOptions {
  checkOptions(options, CALL_OPTIONS, owner)
  const { meta = {} } = options as CallOptions
  demand(isPlainObject(meta), `meta is ${describeValue(meta)}, not an object`)
}

export function checkNames(names: unknown, option: string): void {
  demand(
    Array.isArray(names) && names.every((name) => typeof name === 'string'),
    `${option} must be a list of names`,
  )
}

/** A request that is not stored, as without Holdpost. */
export function passThrough(outbox: Outbox): Fetch {
  const { fetch } = extensionOf(outbox)
  return (input, init) => fetch(input, init, false)
}

/** Gives a function that stores writes in the order of its calls, and waits for each one's real answer. */
export function storerFor<Call extends { name?: string }>(
  outbox: Outbox,
  rules: DialectRules,
  covers: Covers<Call> = () => true,
): (write: Write<Call>) => Promise<Response> {
  const { fetch } = extensionOf(outbox)
  demand(typeof covers === 'function', 'covers must be a function')
  addDialect(outbox, rules)
  const dialect = rules.name

  async function begin({
    call,
    options: own = {},
    prepare,
    ...given
  }: Write<Call>): Promise<[Promise<Response>]> {
    checkCallOptions(own, 'A call')
    const covered = (await covers(call)) ?? true
    if (covered === false) return [fetch(given.url, given.init, false)]
    const common: unknown = covered === true ? {} : covered
    demand(
      covered === true || isPlainObject(covered),
      `covers gave ${describeValue(covered)}, not true, false or options`,
    )
    checkCallOptions(common, 'The result of covers')
    const merged = { ...common, ...own, meta: { name: call.name, ...common.meta, ...own.meta } }
    const { url, init, options } = (await prepare?.(merged)) ?? { ...given, options: merged }
    const body = withoutId(init.body, options.creates)
    return [fetch(url, { ...init, body }, { ...options, dialect, optimistic: false, whenQueued: 'wait' })]
  }

  let last: Promise<unknown> = Promise.resolve()
  return (write) => {
    const begun = last.then(() => begin(write))
    last = begun.catch(ignore)
    return begun.then(([response]) => response)
  }
}

/** The server gives the record its id, so no field may hold the local one. */
function withoutId(body: RequestInit['body'], localId: string | undefined): RequestInit['body'] {
  if (localId && body instanceof FormData) {
    // A GraphQL upload has its variables in `operations`.
    const form = new FormData()
    for (const [name, value] of body) {
      if (value !== localId)
        form.append(name, name === 'operations' ? (withoutId(value, localId) as string) : value)
    }
    return form
  }
  const json = typeof body === 'string' && localId && body.includes(localId) && parseJson(body)
  if (!json) return body
  return JSON.stringify(json, (key, value) => {
    demand(
      key !== localId && !(Array.isArray(value) && value.includes(localId)),
      `This call creates ${localId}, which has no server id yet, so it cannot be a key or an item of a list. Use it in a later call`,
    )
    return value === localId ? undefined : value
  })
}
