import { knownAt } from '../../core/bases.js'
import { copyOfValue } from '../../core/copy.js'
import { demandKnown } from '../../core/errors.js'
import type { DraftRecord, Known, Snapshot } from '../../core/records.js'
import { snapshotOfAppData } from '../../core/snapshots.js'
import type { Draft } from '../api.js'
import type { Transaction } from '../store/transaction.js'
import type { Views } from '../views/views.js'

export function knownFrom(server: Parameters<Draft<unknown>['load']>[0]): Known {
  // The result of `readEntity` or `view` can be passed whole.
  demandKnown(
    server,
    ['value', 'baseRevision', 'fetchedAt', 'entityId', 'state', 'source', 'readAt', 'error'],
    'load',
  )
  return knownAt(server?.baseRevision, copyOfValue(server?.value))
}

/** The draft with newer data under it. `at` is when `load` was called. */
export async function afterLoad(
  tx: Transaction,
  views: Pick<Views, 'projectEntity'>,
  draft: DraftRecord,
  { known: loaded, fetchedAt, at }: { known: Known; fetchedAt?: number; at: number },
): Promise<DraftRecord> {
  const { entityId, known: before, knownBefore } = draft
  const { fetchedAt: last = -Infinity } = before ?? {}
  if (fetchedAt !== undefined && fetchedAt < last && last <= tx.time.wall) return draft
  const earlier = [before, knownBefore].filter((snapshot) => !!snapshot)
  const data: Pick<Snapshot, 'entities' | 'fetchedAt'> = { entities: [[entityId, loaded]], fetchedAt }
  const known = snapshotOfAppData(data, earlier, tx, Math.min(at, tx.time.wall))
  if (loaded.shows)
    return { ...draft, known, knownBefore: earlier.find(({ entities }) => !entities[0]?.[1].shows) }
  const { snapshot } = await views.projectEntity(tx, entityId, [known, ...earlier])
  return { ...draft, known, knownBefore: snapshot === known ? undefined : snapshot }
}
