import { isStuck } from '../../core/lanes.js'
import type { Lane } from '../../core/records.js'
import type { StoreTransaction } from './schema.js'

type MarkerKind = 'review' | 'stuck'

/** A key in `extras`, by which a page of reviews or stuck operations finds its lanes. */
export type Marker = [kind: MarkerKind, operationId: string, entityId: string]

/** Stands for the operation in a marker, where only reading the lane can tell which operation shows the review. */
export const UNPLACED = ''

export function markersOf({ entityId, size, attempts, shownOn }: Lane): Marker[] {
  const markers = (shownOn ?? []).map((operationId): Marker => ['review', operationId, entityId])
  for (const [operationId, attempt] of Object.entries(attempts)) {
    const { review } = attempt
    // A conflict is shown on the newest of the saves that share it.
    if (review && !shownOn)
      markers.push(['review', size > 1 && review.reason === 'conflict' ? UNPLACED : operationId, entityId])
    if (isStuck(attempt)) markers.push(['stuck', operationId, entityId])
  }
  return markers
}

export function putMarker(store: StoreTransaction, key: Marker): void {
  store.put('extras', { key, value: key[2] })
}
