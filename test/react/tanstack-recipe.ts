import { type QueryClient, useQuery } from '@tanstack/react-query'
import type { Outbox, View } from 'holdpost'
import { useEntity } from 'holdpost/react'

/** Call it once: a receipt makes the entity's query stale. */
export function refetchOnReceipts(outbox: Outbox, client: QueryClient): () => void {
  return outbox.subscribe(({ receipts }) => {
    for (const entityId of new Set(receipts.map((receipt) => receipt.entityId))) {
      void client.invalidateQueries({ queryKey: [entityId] })
    }
  })
}

export function useResource<Value>(outbox: Outbox, entityId: string, url: string): View<Value> | undefined {
  const { data } = useQuery({
    queryKey: [entityId],
    async queryFn({ signal }) {
      const fetchedAt = Date.now()
      const response = await fetch(url, { signal, cache: 'no-cache' })
      if (!response.ok) throw new Error(`GET ${url} answered ${response.status}.`)
      return { value: (await response.json()) as Value, revision: response.headers.get('etag'), fetchedAt }
    },
  })
  const view = useEntity(outbox, entityId, data?.value, data)
  return view?.value === undefined && !data ? undefined : view
}
