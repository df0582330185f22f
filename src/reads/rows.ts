import { tokenOf } from '../core/bases.js'
import { demand, describeValue } from '../core/errors.js'
import type { Snapshot } from '../core/records.js'
import { isServerId } from '../core/replies.js'
import type { View } from '../core/types.js'
import { baseOf, type Projection, syncState } from '../core/view.js'
import type { Transaction } from '../outbox/store/transaction.js'

export interface ListShape<Item> {
  /** An item's `entityId` is this and then its id. */
  prefix: string
  idOf(item: Item): string | number
  /** The item's revision, in the form of its ETag. */
  revisionOf?(item: Item): string | undefined
}

export interface Row<Item> extends View<Item> {
  /** The end of `entityId`: a local id until the server has given one. */
  id: string
  value: Item
  /** As the server listed it. After a queued PUT or create, `value` is only the body that was submitted. */
  item?: Item
}

export function checkListShape({ prefix, idOf }: ListShape<never>): void {
  demand(typeof prefix === 'string', 'prefix must be a string')
  demand(typeof idOf === 'function', 'idOf must be a function that gives the id of an item')
}

export function entitiesOf<Item>(
  prefix: string,
  items: readonly Item[],
  shape: ListShape<Item>,
): Snapshot['entities'] {
  return items.map((value) => {
    const id = shape.idOf(value)
    demand(isServerId(id), `idOf gave ${describeValue(id)}, not a string or a whole number`)
    return [prefix + id, { value, revision: shape.revisionOf?.(value) }]
  })
}

/** The server's items in their order, and then the new ones. */
export async function rowsOf<Item>(
  tx: Transaction,
  prefix: string,
  { entities }: Projection,
): Promise<Row<Item>[]> {
  const [lanes, dirtyIds] = await Promise.all([tx.lanes.withPrefix(prefix), tx.drafts.dirtyIds(prefix)])
  const laneOf = new Map(lanes.map((lane) => [lane.entityId, lane]))
  const dirty = new Set(dirtyIds)
  return [...entities]
    .filter(([, { value }]) => value !== undefined)
    .map(([entityId, shown]) => ({
      entityId,
      id: entityId.slice(prefix.length),
      item: shown.known?.value as Item | undefined,
      value: shown.value as Item,
      state: syncState(laneOf.get(entityId), dirty.has(entityId)),
      baseRevision: tokenOf(baseOf(shown)),
    }))
}
