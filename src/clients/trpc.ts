import { trpc } from '../core/dialect-rules.js'
import { demand } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { type CallOptions, type Covers, checkOptions, type Fetch, storerFor } from './storing.js'

export type { CallOptions }

export interface TrpcMutation {
  /** The procedure's path, such as `note.create`. */
  name: string
  input: unknown
}

export interface TrpcOptions {
  /** Asked about each mutation. Without it, all are stored. */
  covers?: Covers<TrpcMutation>
}

/** As much of a tRPC link as this needs, so that no type comes from tRPC's packages. */
interface Step {
  op: { type: string; path: string; input: unknown; context: Record<string, unknown> }
  next(op: Step['op']): unknown
}
type AnyLink = (runtime: never) => (step: never) => unknown

/**
 * A tRPC link that stores each mutation as one operation, and waits for its real result. All else goes on to
 * the next link. A call takes options as `{ context: { holdpost: { creates } } }`.
 *
 * @example
 * links: [outboxLink(outbox, (fetch) => httpLink({ url, fetch })), httpBatchLink({ url })]
 */
export function outboxLink<Link extends AnyLink>(
  outbox: Outbox,
  linkWith: (fetch: Fetch) => Link,
  options: TrpcOptions = {},
): Link {
  demand(typeof linkWith === 'function', 'outboxLink needs a function: (fetch) => httpLink({ url, fetch })')
  checkOptions(options, ['covers'], 'outboxLink')
  const store = storerFor(outbox, trpc, options.covers)
  const link = (runtime: never) => (step: Step) => {
    const { type, path, input, context } = step.op
    if (type !== 'mutation') return step.next(step.op)
    const fetch: Fetch = async (given, init = {}) => {
      const url = `${given}`
      demand(!/[?&]batch=1\b/.test(url), 'outboxLink needs an httpLink. Put the link that batches after it')
      return store({ url, init, call: { name: path, input }, options: context.holdpost })
    }
    return linkWith(fetch)(runtime)(step as never)
  }
  return link as AnyLink as Link
}
