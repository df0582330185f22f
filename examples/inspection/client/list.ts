import type { Operation, Outbox, View } from 'holdpost'
import { liveDrafts, liveOperations, liveReadList } from 'holdpost/live'
import { type Inspection, type Listed, RESULTS } from '../shared.js'
import { chip, element, find, renderOn, showRows, withPhotos } from './dom.js'
import { INSPECTION, PHOTOS, urlOf } from './entities.js'
import { nameOf } from './form.js'

/** Shows the server's list with the writes that it lacks, and the drafts that were never saved. */
export function openList(outbox: Outbox): () => void {
  const list = liveReadList<Listed>(outbox, {
    prefix: INSPECTION,
    url: '/api/inspections',
    idOf: (item) => item.id,
    revisionOf: (item) => item.etag,
    // Keeps each inspection on the device, so that it opens offline.
    urlOf: (item) => urlOf(String(item.id)),
  })
  const drafts = liveDrafts<Inspection>(outbox, { prefix: INSPECTION })
  const operations = liveOperations(outbox)

  return renderOn([list, drafts, operations], () => {
    const { rows, source, error } = list.get()
    const unsaved = (drafts.get() ?? [])
      .filter((draft) => !rows.some((row) => row.entityId === draft.entityId))
      .map(({ entityId, value }) => ({ entityId, value, state: 'draft' as const }))
    const all = [...rows, ...unsaved]
    showRows(
      find('#rows'),
      all.toReversed().map((row) => rowElement(row, operations.get() ?? [])),
    )
    find('#empty').hidden = all.length > 0 || source === 'none' || !!error
    find('#unread').hidden = error?.code !== 'read_failed'
  })
}

function rowElement(
  { entityId, value, state }: View<Omit<Inspection, 'notes'>>,
  operations: Operation[],
): HTMLElement {
  const id = entityId.slice(INSPECTION.length)
  const photos = operations.filter((photo) => photo.entityId === PHOTOS + id)
  const link = element(
    'a',
    { className: 'card', href: `#/${id}` },
    element('strong', {}, nameOf(value)),
    chip(withPhotos(state, photos)),
    element('span', { className: 'hint' }, RESULTS[value?.result ?? 'open']),
  )
  return element('li', { id: entityId }, link)
}
