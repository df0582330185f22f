import { demand } from '../core/errors.js'
import { LAST_ID } from '../core/ids.js'
import type { View } from '../core/types.js'
import type { Outbox } from './api.js'
import { isDirty } from './draft-records.js'
import { editsOf } from './edits.js'
import { insideOf } from './inside.js'
import { storedName } from './local-ids.js'
import { syncState } from './views.js'

export interface ViewListOptions<Item> {
  /** An item's `entityId` is this and then its id. */
  prefix: string
  items: readonly Item[] | undefined
  idOf(item: Item): string | number
  /** The item's revision, in the form of its ETag. */
  revisionOf?(item: Item): string | undefined
  /** `Date.now()` when the read began. */
  fetchedAt?: number
}

export interface Row<Item> extends View<Item> {
  /** The end of `entityId`: a local id until the server has given one. */
  id: string
  /** As the server listed it. After a queued PUT or create, `value` is only the body that was submitted. */
  item?: Item
}

/** The server's list with the edits, deletes and creates that it lacks. New items come last. */
export async function viewList<Item>(outbox: Outbox, list: ViewListOptions<Item>): Promise<Row<Item>[]> {
  const { items = [], idOf, revisionOf, fetchedAt } = list
  demand(typeof list.prefix === 'string', 'prefix must be a string')
  const { context, views } = insideOf(outbox)
  await context.queue.caughtUp()
  return context.database.read(async (tx) => {
    const prefix = await storedName(tx, list.prefix)
    const entities = new Map(
      items.map((value) => [prefix + idOf(value), { value, revision: revisionOf?.(value) }]),
    )
    // `note/7/comment/1` is no note.
    const isItem = ({ entityId }: { entityId: string }): boolean =>
      entities.has(entityId) || !entityId.includes('/', prefix.length)
    const names = { from: prefix, to: prefix + LAST_ID }
    const pairs = { from: [names.from], to: [names.to] }
    const [lanes, drafts, operations, receipts] = await Promise.all([
      tx.store.range('lanes', names),
      tx.store.range('drafts', names),
      tx.store.range('operations', pairs),
      tx.store.range('receipts', { ...pairs, byIndex: true }),
    ])
    const laneOf = new Map(lanes.map((lane) => [lane.entityId, tx.adopt(lane)]))
    const dirty = new Set(drafts.filter(isDirty).map(({ entityId }) => entityId))
    const edits = await editsOf(tx, receipts.filter(isItem), operations.filter(isItem), views.mutations)
    const { values } = views.project(tx, `${prefix}${LAST_ID}`, entities, fetchedAt, edits)
    return [...values]
      .filter(([, value]) => value !== undefined)
      .map(([entityId, value]) => ({
        entityId,
        id: entityId.slice(prefix.length),
        item: entities.get(entityId)?.value,
        value: value as Item,
        state: syncState(laneOf.get(entityId), dirty.has(entityId)),
      }))
  })
}
