import type { Snapshot } from '../core/records.js'
import type { Projection } from '../core/view.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { recentReceipts } from './recent-receipts.js'
import type { Row } from './rows.js'

type Entities = Snapshot['entities']
type Keep<Item> = (previous: Row<Item>[], next: Row<Item>[]) => Row<Item>[]

const indexes = new WeakMap<Entities, Map<string, number>>()

export function positionsIn(entities: Entities): Map<string, number> {
  let positions = indexes.get(entities)
  if (!positions) {
    positions = new Map(entities.map(([entityId], position) => [entityId, position]))
    indexes.set(entities, positions)
  }
  return positions
}

/**
 * The rows that a live list showed last. While its data stays the same, only the rows that have or had a write are
 * worked out again, so a write costs no more beside a long list. Calls must not overlap.
 */
export class RowMemory<Item> {
  readonly #keep: Keep<Item>
  #rows: Row<Item>[] = []
  /** The data that they were made from, each of its rows in its place, and the rows that writes added. */
  #entities?: Entities
  #places: (Row<Item> | undefined)[] = []
  #added: Row<Item>[] = []
  #touched: string[] = []
  /** The newest data, for which earlier data may stand in. */
  #newest?: Entities
  /** From `project` to `merge`: the rows that are touched now, and those being worked out unless all are. */
  #turn: { touched: string[]; only?: Set<string>; newest?: Entities } = { touched: [] }

  /** `keep` gives the new rows, with the previous object for each that has not changed. */
  constructor(keep: Keep<Item>) {
    this.#keep = keep
  }

  /** Projects only the rows that may have changed, if the data is still the same. `others` may have too. */
  async project(
    tx: Transaction,
    prefix: string,
    snapshots: Snapshot[],
    projectOn: (snapshots: Snapshot[]) => Promise<Projection>,
    others: string[] = [],
  ): Promise<Projection> {
    const touchedOn = async (snapshot: Snapshot): Promise<string[]> => {
      const [dirtyIds, ...written] = await Promise.all([
        tx.drafts.dirtyIds(prefix),
        tx.lanes.withPrefix(prefix),
        recentReceipts(tx, prefix, narrowed(snapshot, new Set())),
      ])
      return [...others, ...dirtyIds, ...written.flat().map(({ entityId }) => entityId)]
    }
    const newest = snapshots[0]?.entities
    const inUse = snapshots.find(({ entities }) => entities === this.#entities)
    if (inUse && newest === this.#newest) {
      const touched = await touchedOn(inUse)
      const only = new Set([...touched, ...this.#touched])
      const narrow = snapshots.map((snapshot) => narrowed(snapshot, only))
      const projection = await projectOn(narrow)
      this.#turn = { touched, only, newest }
      if (projection.snapshot === narrow[snapshots.indexOf(inUse)]) return { ...projection, snapshot: inUse }
    }
    const projection = await projectOn(snapshots)
    this.#turn = { touched: await touchedOn(projection.snapshot), newest }
    return projection
  }

  /** All rows, given those that were made from the projection. */
  merge({ snapshot: { entities } }: Projection, made: Row<Item>[]): Row<Item>[] {
    const { touched, only, newest } = this.#turn
    const positions = positionsIn(entities)
    const places = [...(only ?? [])].flatMap((entityId) => positions.get(entityId) ?? [])
    const before = only ? [...places.flatMap((at) => this.#places[at] ?? []), ...this.#added] : this.#rows
    const rows = only ? made.filter(({ entityId }) => only.has(entityId)) : made
    const kept = this.#keep(before, rows)
    if (!only) this.#places = new Array(entities.length).fill(undefined)
    for (const at of places) this.#places[at] = undefined
    this.#added = []
    for (const row of kept) {
      const at = positions.get(row.entityId)
      if (at === undefined) this.#added.push(row)
      else this.#places[at] = row
    }
    this.#entities = entities
    this.#touched = touched
    this.#newest = newest
    const all: Row<Item>[] = []
    for (const row of this.#places) if (row) all.push(row)
    for (const row of this.#added) all.push(row)
    const previous = this.#rows
    if (all.length !== previous.length || all.some((row, at) => row !== previous[at])) this.#rows = all
    return this.#rows
  }
}

/** The first row stays, since it tells whether the list has revisions. */
function narrowed(snapshot: Snapshot, only: Set<string>): Snapshot {
  const positions = [...only].flatMap((entityId) => positionsIn(snapshot.entities).get(entityId) ?? [])
  const entities = [...new Set([0, ...positions])].map((at) => snapshot.entities[at])
  return { ...snapshot, entities: entities.filter((entity) => !!entity) }
}
