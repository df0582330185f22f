import { LAST_ID } from '../core/ids.js'
import type { Snapshot } from '../core/records.js'
import type { Projection } from '../core/view.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { storedName } from '../outbox/ledger/local-ids.js'
import { hasFieldsOf } from '../outbox/views/views.js'
import { Holder } from './holder.js'
import { projectList } from './lists.js'
import { OtherReads } from './other-reads.js'
import type { RowMemory } from './row-memory.js'
import { checkListShape, entitiesOf, type ListShape, type Row, type RowRules, rowsOf } from './rows.js'

export interface ViewListOptions<Item> extends ListShape<Item>, Pick<RowRules<Item>, 'where'> {
  items: readonly Item[] | undefined
  /** `Date.now()` when the read began. */
  fetchedAt?: number
}

/** What a live view of a list remembers from one change to the next. */
export interface ViewMemory<Item> {
  holder: Holder
  rows?: RowMemory<Item>
  last?: { items: unknown; prefix: string; entities: Snapshot['entities'] }
}

/** The app's own list with the edits, deletes and creates that it lacks. New items come last. */
export function viewList<Item>(outbox: Outbox, list: ViewListOptions<Item>): Promise<Row<Item>[]> {
  return viewWith(outbox, list, { holder: new Holder() })
}

export async function viewWith<Item>(
  outbox: Outbox,
  list: ViewListOptions<Item>,
  memory: ViewMemory<Item>,
): Promise<Row<Item>[]> {
  checkListShape(list)
  const { items, fetchedAt, where } = list
  const extension = extensionOf(outbox)
  return extension.read(async (tx) => {
    const prefix = await storedName(tx, list.prefix)
    const { last } = memory
    const isSame = last?.prefix === prefix && last.items === items && last.entities.length === items?.length
    const entities = isSame ? last.entities : entitiesOf(prefix, items ?? [], list)
    const projectOn = (snapshots: Snapshot[]): Promise<Projection> =>
      withStandIns(snapshots, (some) => projectList(tx, extension, prefix, some))
    const projection = await extension.views.onAppData(
      tx,
      prefix + LAST_ID,
      { entities, fetchedAt },
      (snapshots) => {
        // Where the app gave equal data before, that array is in use, and comparing it with itself costs nothing.
        memory.last = { items, prefix, entities: snapshots[0]?.entities ?? entities }
        return memory.rows?.project(tx, prefix, snapshots, projectOn) ?? projectOn(snapshots)
      },
    )
    const others = new OtherReads(tx, extension, memory.holder, prefix)
    const keptOf: RowRules<Item>['keptOf'] = (entityId) => others.recordOf(entityId, items?.[0])
    const rows = await rowsOf<Item>(tx, prefix, projection, { where, keptOf })
    return memory.rows?.merge(projection, rows) ?? rows
  })
}

/** The app's earlier data may be another page or filter, so each row in doubt stands in for itself alone. */
async function withStandIns(
  snapshots: Snapshot[],
  projectOn: (newestFirst: Snapshot[]) => Promise<Projection>,
): Promise<Projection> {
  const newest = await projectOn(snapshots.slice(0, 1))
  let inDoubt = newest.isCertain ? [] : [...newest.entities].filter(([, { isInDoubt }]) => isInDoubt)
  if (inDoubt.some(([, { known }]) => !known)) {
    // Any new row may be that of a create in doubt, so a list that has only gained rows since says which to show.
    const stays = ([entityId]: [string, unknown]): boolean => {
      const row = newest.entities.get(entityId)
      return !!row?.known || row?.edits.at(-1)?.effect === 'delete'
    }
    const standIns = snapshots.filter(({ entities }) => entities.every(stays))
    // A shorter list may be a search in a longer one.
    const earlier = await projectOn(standIns.sort((a, b) => b.entities.length - a.entities.length))
    if (earlier.isCertain) {
      for (const [entityId, row] of newest.entities)
        if (row.known && !row.isInDoubt && earlier.entities.get(entityId)?.known)
          earlier.entities.set(entityId, row)
      return earlier
    }
  }
  for (const snapshot of snapshots.slice(1)) {
    if (!inDoubt.length) break
    const { entities } = await projectOn([snapshot])
    inDoubt = inDoubt.filter(([entityId, { known }]) => {
      const row = entities.get(entityId)
      const standsIn = row && !row.isInDoubt && hasFieldsOf(row.known?.value, known?.value)
      if (standsIn) newest.entities.set(entityId, row)
      return !standsIn
    })
  }
  return newest
}
