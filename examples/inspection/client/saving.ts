import type { Draft, Outbox } from 'holdpost'
import type { Inspection } from '../shared.js'
import { INSPECTION, PHOTOS, urlOf } from './entities.js'

type Submit = Draft<Inspection>['submit']

/** After the first save a PUT will do, even offline: it waits for the server's id. */
export function saveChange(submit: Submit, id: string, name: string): Promise<unknown> {
  return submit({ method: 'PUT', url: urlOf(id), meta: { name } })
}

/** Also for an inspection whose first save was cancelled or discarded, and whose other writes are left. */
export async function saveNew(outbox: Outbox, submit: Submit, id: string, name: string): Promise<void> {
  // The form holds all that the later saves held.
  for (const { operationId, lacksId } of (await outbox.list({ entityId: INSPECTION + id })).toReversed())
    if (lacksId) await outbox.cancel(operationId)
  await submit({ method: 'POST', url: '/api/inspections', creates: id, meta: { name } })
  for (const { operationId, review } of await outbox.list({ entityId: PHOTOS + id, needsReview: true }))
    if (review?.cause === 'parent_failed') await outbox.resolve(operationId, 'mine')
}
