import { tokenOf } from '../core/bases.js'
import { demand, describeValue } from '../core/errors.js'
import type { Snapshot } from '../core/records.js'
import { isServerId } from '../core/replies.js'
import type { View } from '../core/types.js'
import { baseOf, type Projection, type Shown, syncState } from '../core/view.js'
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

/** What decides about a row that has writes which the list lacks. */
export interface RowRules<Item> {
  /** Whether a value belongs in the list. */
  where?(value: Item): boolean
  /** A record that the list lacks, as another kept read shows it with its writes. */
  keptOf?(entityId: string): Promise<Shown | undefined>
}

/** The server's items in their order, and then those that writes add. */
export async function rowsOf<Item>(
  tx: Transaction,
  prefix: string,
  { entities }: Projection,
  { where, keptOf }: RowRules<Item> = {},
): Promise<Row<Item>[]> {
  const unlisted = [...entities].filter(([, { known, overlay }]) => !known && overlay.length)
  const [lanes, dirtyIds, kept] = await Promise.all([
    tx.lanes.withPrefix(prefix),
    tx.drafts.dirtyIds(prefix),
    Promise.all(unlisted.map(async ([entityId]) => [entityId, await keptOf?.(entityId)] as const)),
  ])
  const laneOf = new Map(lanes.map((lane) => [lane.entityId, lane]))
  const dirty = new Set(dirtyIds)
  const elsewhere = new Map(kept)
  const rows: Row<Item>[] = []
  for (const [entityId, listed] of entities) {
    const other = elsewhere.get(entityId)
    const shown = other ?? listed
    const value = shown.value as Item | undefined
    if (value === undefined) continue
    const isIn = where && listed.overlay.length ? where(value) : listed.known || isNew(listed, other)
    if (!isIn) continue
    rows.push({
      entityId,
      id: entityId.slice(prefix.length),
      item: listed.known?.value as Item | undefined,
      value,
      state: syncState(laneOf.get(entityId), dirty.has(entityId)),
      baseRevision: tokenOf(baseOf(shown)),
    })
  }
  return rows
}

/** Its first write that the list lacks creates it, or nothing shows that the record existed before that write. */
function isNew({ overlay: [first] }: Shown, elsewhere: Shown | undefined): boolean {
  if (!first || first.effect === 'create' || first.base === null) return !!first
  return !first.base && elsewhere?.known?.value === undefined
}
