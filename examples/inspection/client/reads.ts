import type { Listed } from '../shared.js'
import { currentUser } from './sign-in.js'

export interface Read {
  items: Listed[]
  /** When the read began. It tells the outbox which writes the items include. */
  fetchedAt: number
}

// Holdpost carries writes only, so the app keeps the last list for offline use.

export function lastRead(user: string): Read {
  const kept = localStorage.getItem(`inspections/${user}`)
  return kept ? JSON.parse(kept) : { items: [], fetchedAt: 0 }
}

export async function refetch(user: string): Promise<void> {
  const fetchedAt = Date.now()
  const items: Listed[] | undefined = await fetch('/api/inspections', { cache: 'no-store' })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined)
  if (!items || currentUser() !== user || fetchedAt < lastRead(user).fetchedAt) return
  localStorage.setItem(`inspections/${user}`, JSON.stringify({ items, fetchedAt }))
}
