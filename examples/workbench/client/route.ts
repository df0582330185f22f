/** The open document is in the address, so that a reload and the Back button keep their meaning. */
import { useSyncExternalStore } from 'react'

export const linkTo = (id: string): string => `#${new URLSearchParams({ document: id })}`

function subscribe(listener: () => void): () => void {
  addEventListener('hashchange', listener)
  return () => removeEventListener('hashchange', listener)
}

export function useOpenId(): string | undefined {
  return useSyncExternalStore(
    subscribe,
    () => new URLSearchParams(location.hash.slice(1)).get('document') ?? undefined,
  )
}
