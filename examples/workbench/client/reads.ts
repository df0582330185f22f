/** Holdpost keeps what is read through it, so all of this shows offline, with the unsent edits on top. */
import type { LiveEntityRead, LiveListRead } from 'holdpost/live'
import { useReadEntity, useReadList } from 'holdpost/react'
import { useEffect } from 'react'
import type { Document } from '../shared.js'
import { DOCUMENT, documentUrl, IMPORT } from './entities.js'
import { outbox } from './outbox.js'

const POLL_MS = 30_000

const mounted = new Set<() => Promise<void>>()

/** Holdpost reads again after this device's writes, and when the page is back in view. Other devices' writes have to be asked for. */
export function refreshAll(): void {
  if (!document.hidden) for (const refresh of mounted) void refresh()
}

setInterval(refreshAll, POLL_MS)
// An import makes documents that Holdpost does not know of.
outbox.subscribe(({ receipts }) => {
  if (receipts.some(({ entityId }) => entityId.startsWith(IMPORT))) refreshAll()
})

function useRefreshed<Read extends { refresh(): Promise<void> }>(read: Read): Read {
  useEffect(() => {
    mounted.add(read.refresh)
    return () => void mounted.delete(read.refresh)
  }, [read.refresh])
  return read
}

export function useDocument(id: string): LiveEntityRead<Document> {
  return useRefreshed(useReadEntity<Document>(outbox, { entityId: DOCUMENT + id, url: documentUrl(id) }))
}

export function useServerList<Item extends { id: string; revision?: string }>(
  prefix: string,
  url: string,
  urlOf?: (item: Item) => string,
): LiveListRead<Item> {
  const options = { prefix, url, urlOf }
  return useRefreshed(
    useReadList<Item>(outbox, { ...options, idOf: (item) => item.id, revisionOf: (item) => item.revision }),
  )
}
