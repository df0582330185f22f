/** Live views over data that the app reads and keeps itself. */

import type { ReadInfo, View } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { Holder } from '../reads/holder.js'
import { type ViewListOptions, viewWith } from '../reads/list-view.js'
import { RowMemory } from '../reads/row-memory.js'
import type { Row } from '../reads/rows.js'
import type { Live } from './live.js'
import { keepRows, keepToken, sameData } from './same-data.js'
import { followStored, type StoredQuery, sameFields } from './stored.js'

export interface ViewOptions<Value> extends ReadInfo {
  entityId: string
  /** The server's data, or `undefined` while the app has none. */
  value: Value | undefined
}

/**
 * `outbox.view`, kept current. It is `undefined` until storage has answered, because the bare data
 * would show an edit as undone for a moment.
 */
export function liveView<Value>(
  outbox: Outbox,
  options: ViewOptions<Value>,
): Live<View<Value> | undefined, ViewOptions<Value>> {
  return followView<View<Value>, ViewOptions<Value>>(outbox, options, {
    names: { entityId: options.entityId },
    keyOf: ({ entityId }) => [entityId],
    inputsOf: ({ value, revision, fetchedAt }) => [value, revision, fetchedAt],
    hasData: ({ value }) => value !== undefined,
    isEmpty: ({ value }) => value === undefined,
    async read({ entityId, value, revision, fetchedAt }, previous) {
      const view = keepToken(previous, await outbox.view(entityId, value, { revision, fetchedAt }))
      return previous && sameData(previous, view) ? previous : view
    },
  })
}

/** `viewList`, kept current. A row that did not change keeps its identity. */
export function liveViewList<Item>(
  outbox: Outbox,
  options: ViewListOptions<Item>,
): Live<Row<Item>[] | undefined, ViewListOptions<Item>> {
  const rows = new RowMemory<Item>((previous, next) => keepRows(previous, next, (row) => row.entityId))
  const memory = { holder: new Holder(), rows }
  return followView<Row<Item>[], ViewListOptions<Item>>(outbox, options, {
    names: { prefix: options.prefix },
    keyOf: ({ prefix }) => [prefix],
    inputsOf: ({ items, fetchedAt, where }) => [items, fetchedAt, where],
    rests: true,
    hasData: ({ items }) => items !== undefined,
    isEmpty: (rows) => rows.length === 0,
    read: (options) => viewWith(outbox, options, memory),
  })
}

interface ViewQuery<Result, Options>
  extends Pick<StoredQuery<Result, Options>, 'names' | 'keyOf' | 'inputsOf' | 'rests'> {
  read(options: Options, previous: Result | undefined): Promise<Result>
  hasData(options: Options): boolean
  isEmpty(result: Result): boolean
}

interface Computed<Result> {
  result?: Result
  /** Empty, and made before the server's data was there. */
  isProvisional?: boolean
}

/** Data that has just arrived is never shown as "there is nothing". */
function followView<Result, Options>(
  outbox: Outbox,
  first: Options,
  query: ViewQuery<Result, Options>,
): Live<Result | undefined, Options> {
  const { live, options } = followStored<Computed<Result>, Options>(outbox, first, {
    ...query,
    initial: {},
    isSame: sameFields,
    async read(options, previous) {
      const result = await query.read(options, previous.result)
      return { result, isProvisional: !query.hasData(options) && query.isEmpty(result) }
    },
  })
  return {
    ...live,
    initial: undefined,
    get(current = options()) {
      const { result, isProvisional } = live.get()
      return isProvisional && query.hasData(current) ? undefined : result
    },
  }
}
