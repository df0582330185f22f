import { type Outbox, type View, type ViewListOptions, viewList } from '../index.js'
import { concernsPrefix } from './concerns.js'
import { keepRows } from './same-data.js'
import { useView } from './use-view.js'

/** `viewList`, kept current. A row that did not change keeps its identity. */
export function useList<Item>(outbox: Outbox, options: ViewListOptions<Item>): View<Item>[] | undefined {
  return useView<View<Item>[]>(outbox, {
    key: options.prefix,
    inputs: [options.items, options.fetchedAt],
    hasData: options.items !== undefined,
    isEmpty: (views) => views.length === 0,
    read: async (previous) => keepRows(previous, await viewList(outbox, options), (view) => view.entityId),
    concerns: (change) => concernsPrefix(change, options.prefix),
  })
}
