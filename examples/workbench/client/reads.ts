/** Holdpost handles writes only. Reads go through TanStack Query, and the last of each is kept for offline use. */
import { QueryClient, type UseQueryResult, useQuery } from '@tanstack/react-query'
import type { ListedDocument } from '../shared.js'
import { recall, remember } from './device-store.js'
import { documentUrl } from './entities.js'
import { outbox } from './outbox.js'
import { authorization, user } from './session.js'

const REFETCH_DELAY_MS = 150
const DOCUMENTS_READ_AHEAD = 50

export interface Read<Value> {
  value: Value
  revision: string | null
  /** When the read began, which tells a view what the data can include. */
  fetchedAt: number
}

export const queryClient = new QueryClient({
  defaultOptions: { queries: { networkMode: 'always', retry: false, structuralSharing: false } },
})

async function fetchAndKeep<Value>(url: string, signal: AbortSignal): Promise<Read<Value>> {
  const fetchedAt = Date.now()
  const response = await fetch(url, { headers: authorization(), signal })
  if (!response.ok) throw new Error(`GET ${url} answered ${response.status}.`)
  const result = { value: await response.json(), revision: response.headers.get('etag'), fetchedAt }
  remember(['read', user, url], result).catch(reportError)
  return result
}

export function useRead<Value>(url: string, enabled = true): UseQueryResult<Read<Value>> {
  return useQuery({
    queryKey: [url],
    enabled,
    async queryFn({ signal }) {
      if (!queryClient.getQueryData([url])) queryClient.setQueryData([url], await recall(['read', user, url]))
      return fetchAndKeep<Value>(url, signal)
    },
  })
}

/** Reads the newest documents ahead, so that they open offline. Gives the function that stops it. */
export function keepDocuments(listed: ListedDocument[]): () => void {
  const stopper = new AbortController()
  async function keepAll(): Promise<void> {
    for (const { id, revision } of listed.slice(-DOCUMENTS_READ_AHEAD)) {
      const kept = await recall<Read<unknown>>(['read', user, documentUrl(id)])
      if (kept?.revision !== revision) await fetchAndKeep(documentUrl(id), stopper.signal)
    }
  }
  // Failing is normal offline. The next list starts it again.
  keepAll().catch(() => {})
  return () => stopper.abort()
}

let refetchTimer: ReturnType<typeof setTimeout> | undefined

/** Waits for a quiet moment, so that a drain causes one refetch and not one for each receipt. */
export function refetchSoon(): void {
  clearTimeout(refetchTimer)
  refetchTimer = setTimeout(() => queryClient.invalidateQueries(), REFETCH_DELAY_MS)
}

let wasOffline = false
outbox.subscribe(({ receipts, status }) => {
  if (receipts.length > 0 || (wasOffline && status.link === 'online')) refetchSoon()
  wasOffline = status.link === 'offline'
})
