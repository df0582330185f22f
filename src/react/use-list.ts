import { type Outbox, type View, type ViewListOptions, viewList } from '../index.js'
import { concernsPrefix } from './concerns.js'
import { keepRows } from './same-data.js'
import { useLiveRead } from './use-live-read.js'

/** `viewList`, kept current. A row that did not change keeps its identity. */
export function useList<Item>(outbox: Outbox, options: ViewListOptions<Item>): View<Item>[] | undefined {
  return useLiveRead<View<Item>[]>(outbox, {
    key: options.prefix,
    inputs: [options.items, options.fetchedAt],
    read: async (previous) => keepRows(previous, await viewList(outbox, options), (view) => view.entityId),
    concerns: (change) => concernsPrefix(change, options.prefix),
  })
}
