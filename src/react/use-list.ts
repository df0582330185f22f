import { type Outbox, type ViewListOptions, viewList } from '../index.js'
import { concernsPrefix } from './concerns.js'
import { keepRows } from './same-data.js'
import { useView } from './use-view.js'

type Rows<Item> = Awaited<ReturnType<typeof viewList<Item>>>

/** `viewList`, kept current. A row that did not change keeps its identity. */
export function useList<Item>(outbox: Outbox, options: ViewListOptions<Item>): Rows<Item> | undefined {
  return useView<Rows<Item>>(outbox, {
    key: options.prefix,
    inputs: [options.items, options.fetchedAt],
    hasData: options.items !== undefined,
    isEmpty: (views) => views.length === 0,
    read: async (previous) => keepRows(previous, await viewList(outbox, options), (view) => view.entityId),
    concerns: (change) => concernsPrefix(change, options.prefix),
  })
}
