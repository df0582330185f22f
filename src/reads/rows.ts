import { tokenOf } from '../core/bases.js'
import { replacesValue } from '../core/edits.js'
import { demand, describeValue, HoldpostError, messageOf } from '../core/errors.js'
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

export function checkListShape(shape: ListShape<never> & Pick<RowRules<never>, 'where'>): void {
  demand(typeof shape?.prefix === 'string', 'prefix must be a string')
  demand(typeof shape.idOf === 'function', 'idOf must be a function that gives the id of an item')
  demand(!shape.where || typeof shape.where === 'function', 'where must be a function that takes an item')
}

/** Calls one of the app's functions, and names it if it throws. */
export function named<Result>(option: string, call: () => Result): Result {
  try {
    return call()
  } catch (error) {
    throw new HoldpostError('invalid_input', `${option} failed: ${messageOf(error)}`, error)
  }
}

export function entitiesOf<Item>(
  prefix: string,
  items: readonly Item[],
  shape: ListShape<Item>,
): Snapshot['entities'] {
  return items.map((value, index) => {
    const id = named('idOf', () => shape.idOf(value))
    if (!isServerId(id))
      demand(false, `idOf gave ${describeValue(id)} for item ${index}, not a string or a whole number`)
    return [prefix + id, { value, revision: named('revisionOf', () => shape.revisionOf?.(value)) }]
  })
}

/** What decides about a row that has writes which the list lacks. */
export interface RowRules<Item> {
  /** Whether a row with unsent writes belongs in the list, by its new value. */
  where?(value: Item): boolean
  /** Takes the error of a `where` that throws. The row is then where it would be without one. */
  onError?(error: HoldpostError): void
  /** A record that the list lacks, as another kept read shows it with its writes. */
  keptOf?(entityId: string): Promise<Shown | undefined>
  /** A row that the list has, as later reads of its record show it. */
  later?: Map<string, Shown>
  /** Rows whose writes have been pruned into the list's data. */
  folded?: Set<string>
  /** The list goes on after these rows. */
  hasMore?: boolean
}

/** The server's items in their order, and then those that writes add. */
export async function rowsOf<Item>(
  tx: Transaction,
  prefix: string,
  { entities }: Projection,
  rules: RowRules<Item> = {},
): Promise<Row<Item>[]> {
  const unlisted = [...entities].filter(([, { known, overlay }]) => !known && overlay.length)
  const [lanes, dirtyIds, kept] = await Promise.all([
    tx.lanes.withPrefix(prefix),
    tx.drafts.dirtyIds(prefix),
    Promise.all(unlisted.map(async ([entityId]) => [entityId, await rules.keptOf?.(entityId)] as const)),
  ])
  const laneOf = new Map(lanes.map((lane) => [lane.entityId, lane]))
  const dirty = new Set(dirtyIds)
  const elsewhere = new Map(kept)
  const rows: Row<Item>[] = []
  for (const [entityId, listed] of entities) {
    const other = elsewhere.get(entityId)
    const shown = other ?? rules.later?.get(entityId) ?? listed
    const value = shown.value as Item | undefined
    if (value === undefined) continue
    const isIn = !!listed.known || isNew(listed, other)
    // A patch on a record that the device does not know gives only some of its fields.
    if (!isIn && other?.known?.value === undefined && !listed.overlay.some(replacesValue)) continue
    // A record that matched the filter before its writes is on a later page.
    const before = other?.known?.value as Item | undefined
    if (!isIn && rules.hasMore && before !== undefined && belongs(before, entityId, rules)) continue
    const isWritten = listed.overlay.length || rules.folded?.has(entityId)
    if (!((isWritten ? belongs(value, entityId, rules) : undefined) ?? isIn)) continue
    rows.push({
      entityId,
      id: entityId.slice(prefix.length),
      item: (listed.known && shown.known?.value) as Item | undefined,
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
  return !first.base && first.effect !== 'patch' && elsewhere?.known?.value === undefined
}

function belongs<Item>(
  value: Item,
  entityId: string,
  { where, onError }: RowRules<Item>,
): boolean | undefined {
  try {
    return where && named(`where, for ${entityId},`, () => !!where(value))
  } catch (error) {
    if (!onError) throw error
    onError(error as HoldpostError)
  }
}
