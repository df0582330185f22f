import { LAST_ID } from '../core/ids.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { storedName } from '../outbox/ledger/local-ids.js'
import { projectList } from './lists.js'
import { checkListShape, entitiesOf, type ListShape, type Row, type RowRules, rowsOf } from './rows.js'

export interface ViewListOptions<Item> extends ListShape<Item>, Pick<RowRules<Item>, 'where'> {
  items: readonly Item[] | undefined
  /** `Date.now()` when the read began. */
  fetchedAt?: number
}

/** The app's own list with the edits, deletes and creates that it lacks. New items come last. */
export async function viewList<Item>(outbox: Outbox, list: ViewListOptions<Item>): Promise<Row<Item>[]> {
  checkListShape(list)
  const { read, views } = extensionOf(outbox)
  return read(async (tx) => {
    const prefix = await storedName(tx, list.prefix)
    const key = prefix + LAST_ID
    const snapshots = views.bracket(tx, key, entitiesOf(prefix, list.items ?? [], list), list.fetchedAt)
    const projection = await projectList(tx, extensionOf(outbox), prefix, snapshots)
    views.standsOn(key, projection.snapshot)
    return rowsOf<Item>(tx, prefix, projection, { where: list.where })
  })
}
