import { ignore } from '../core/errors.js'

/** Each open outbox holds a lock of its own, which shows that it lives. A frozen tab keeps it. */
export function lockOf(instanceId: string): string {
  return `holdpost/${instanceId}`
}

/** How many outboxes are open on this origin, whatever their names. */
export async function countOutboxes(): Promise<number> {
  const { held = [] } = await navigator.locks.query()
  return held.filter(({ name }) => name?.startsWith(lockOf(''))).length
}

/** A page that holds a lock is closed when the person leaves it, and not frozen in the back/forward cache. */
export function stayOutOfCache(until: Promise<unknown>): void {
  navigator.locks?.request('holdpost-busy', { mode: 'shared' }, () => until).catch(ignore)
}
