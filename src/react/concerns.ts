import type { Change } from '../index.js'

/** Takes several ids, because a local id and the server's id spell one entity. */
export function concernsEntity(change: Change, ...spellings: (string | undefined)[]): boolean {
  return change.entityIds?.some((entityId) => spellings.includes(entityId)) ?? true
}

export function concernsPrefix(change: Change, prefix: string): boolean {
  return change.entityIds?.some((entityId) => entityId.startsWith(prefix)) ?? true
}
