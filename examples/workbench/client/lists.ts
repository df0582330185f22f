/** The server's lists, with the operations that they lack. */
import type { View } from 'holdpost'
import { useList } from 'holdpost/react'
import { outbox } from './outbox.js'
import { useRead } from './reads.js'

export function useServerList<Item extends { id: string; revision?: string }>(
  prefix: string,
  url: string,
): { views: View<Item>[] | undefined; items: Item[] | undefined } {
  const { data, isLoading } = useRead<Item[]>(url)
  const items = data?.value
  const views = useList(outbox, {
    prefix,
    items,
    idOf: (item) => item.id,
    revisionOf: (item) => item.revision,
    // Before the first read, the empty list is older than every receipt.
    fetchedAt: data?.fetchedAt ?? 0,
  })
  return {
    views: isLoading && !views?.length ? undefined : views,
    items: isLoading ? undefined : (items ?? []),
  }
}
