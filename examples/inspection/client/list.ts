import { type Outbox, type View, viewList } from 'holdpost'
import { type Inspection, RESULTS } from '../shared.js'
import { chip, element, find } from './dom.js'
import type { Read } from './reads.js'

export const PREFIX = 'inspection/'

/** The server's list with the writes that it lacks, and the drafts that were never saved. */
async function rowsOf(outbox: Outbox, read: Read): Promise<View<Inspection>[]> {
  const saved = await viewList(outbox, {
    ...read,
    prefix: PREFIX,
    idOf: (item) => item.id,
    revisionOf: (item) => item.etag,
  })
  const unsaved = (await outbox.drafts<Inspection>({ prefix: PREFIX }))
    .filter((draft) => !saved.some((row) => row.entityId === draft.entityId))
    .map(({ entityId, value }) => ({ entityId, value, state: 'draft' as const }))
  return [...saved, ...unsaved]
}

export async function renderList(outbox: Outbox, read: Read): Promise<void> {
  const rows = await rowsOf(outbox, read)
  find('#rows').replaceChildren(...rows.toReversed().map(rowElement))
  find('#empty').hidden = rows.length > 0
}

function rowElement({ entityId, value, state }: View<Inspection>): HTMLElement {
  const link = element(
    'a',
    { className: 'card', href: `#/${entityId.slice(PREFIX.length)}` },
    element('strong', {}, value?.site || 'No site yet'),
    chip(state),
    element('span', { className: 'hint' }, RESULTS[value?.result ?? 'open']),
  )
  return element('li', {}, link)
}
