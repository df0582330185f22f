import { tokenOf } from '../../core/bases.js'
import { committedEdits, type Edit, type Mutations } from '../../core/edits.js'
import { demandKnown, ignore } from '../../core/errors.js'
import { isObject } from '../../core/json.js'
import { remember } from '../../core/memory.js'
import type { Known, Snapshot } from '../../core/records.js'
import { beganAfter, hasData, mayLag, NOTHING_KNOWN, snapshotOfAppData } from '../../core/snapshots.js'
import type { ReadInfo, View } from '../../core/types.js'
import { baseOf, type Projection, project, type Shown, syncState } from '../../core/view.js'
import { storedName } from '../ledger/local-ids.js'
import type { Ports } from '../ports.js'
import { checkEntityId } from '../queue/freeze.js'
import type { Queue } from '../queue/queue.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import { editsOf } from './edits.js'

const SNAPSHOTS_KEPT = 4
const FIRST_RECEIPTS = 8

interface ViewParts {
  database: Database
  queue: Pick<Queue, 'caughtUp'>
  ports: Pick<Ports, 'uuid'>
}

/** Lays operations over the server's data. */
export class Views {
  readonly mutations: Mutations = new Map()
  readonly #parts: ViewParts
  /** For each view, the data that the app gave it lately, with the one that it stands on first. */
  readonly #given = new Map<string, Snapshot[]>()
  #clockShift = 0

  constructor(parts: ViewParts) {
    this.#parts = parts
  }

  async view<Value>(name: string, value: Value | undefined, read: ReadInfo = {}): Promise<View<Value>> {
    checkEntityId(name)
    // Apps pass their whole read, value and all.
    demandKnown(read, ['revision', 'fetchedAt', 'value'], 'view')
    await this.#parts.queue.caughtUp()
    return this.#parts.database.read(async (tx) => {
      const entityId = await storedName(tx, name)
      const entities: Snapshot['entities'] = [[entityId, { value, revision: read.revision }]]
      const projection = await this.onAppData(
        tx,
        entityId,
        { entities, fetchedAt: read.fetchedAt },
        (snapshots) => this.projectEntity(tx, entityId, snapshots),
      )
      return viewOf<Value>(tx, entityId, projection)
    })
  }

  /** Projects the data that the app has just given to a view, with what it gave before to stand in. */
  async onAppData(
    tx: Transaction,
    key: string,
    data: Pick<Snapshot, 'entities' | 'fetchedAt'>,
    projectOn: (newestFirst: Snapshot[]) => Promise<Projection>,
  ): Promise<Projection> {
    // After the clock was set back, store time stands still until a write records that, and so no data would age.
    if (this.#clockShift !== tx.meta.clockShift) this.#parts.database.writeIfRoom(ignore).catch(ignore)
    this.#clockShift = tx.meta.clockShift
    const keepFirst = (first: Snapshot): Snapshot[] => {
      const others = (this.#given.get(key) ?? []).filter(({ entities }) => entities !== first.entities)
      remember(this.#given, key, [first, ...others].slice(0, SNAPSHOTS_KEPT))
      return others
    }
    const newest = snapshotOfAppData(data, this.#given.get(key) ?? [], tx)
    // A view without data may have been waiting for its first read.
    const projection = await projectOn([newest, ...keepFirst(newest).filter(hasData)])
    keepFirst(projection.snapshot)
    return projection
  }

  /** What an entity's view stands on, to be stored with an edit that must not be applied twice. */
  snapshotOf(entityId: string): string | undefined {
    return JSON.stringify(this.#given.get(entityId)?.[0])
  }

  /** Projects the newest snapshot that leaves no doubt, or else the newest. */
  async projectEntity(tx: Transaction, entityId: string, newestFirst: Snapshot[]): Promise<Projection> {
    const [newest = NOTHING_KNOWN, ...earlier] = newestFirst
    const operations = await tx.operations.ofLane(entityId)
    for (let limit = FIRST_RECEIPTS; ; limit *= FIRST_RECEIPTS) {
      const receipts = await tx.receipts.latest(entityId, limit)
      const edits = await editsOf(tx, receipts, operations, this.mutations)
      const projectOn = (snapshot: Snapshot): Projection => this.project(tx, named(snapshot, entityId), edits)
      let projection = projectOn(newest)
      if (!projection.isCertain) {
        const standIns = newest.isCounted ? earlier : standInsFor(newest, earlier, edits)
        projection = standIns.map(projectOn).find(({ isCertain }) => isCertain) ?? projection
      }
      if (receipts.length < limit || !mayLackEarlier(projection, entityId, edits)) return projection
    }
  }

  project(tx: Transaction, snapshot: Snapshot, edits: Edit[]): Projection {
    // Only the app's code can apply a typed mutation, so pruning has left those beside the value.
    const whole = (known: Known): Known => ({
      ...known,
      value: committedEdits(known.lacks ?? [], this.mutations).reduce(
        (value, edit) => edit.apply(value),
        known.value,
      ),
    })
    const entities = snapshot.entities.some(([, { lacks }]) => lacks)
      ? snapshot.entities.map(([entityId, known]): [string, Known] => [entityId, whole(known)])
      : snapshot.entities
    const read = `${tx.meta.submits}.${this.#parts.ports.uuid()}`
    return { ...project({ ...snapshot, entities }, edits, read), snapshot }
  }
}

/** A snapshot may be from before the entity had the server's id. */
function named(snapshot: Snapshot, entityId: string): Snapshot {
  const [name, known] = snapshot.entities[0] ?? []
  return known && name !== entityId ? { ...snapshot, entities: [[entityId, known]] } : snapshot
}

/** The app's earlier data, also that which its mutations carry. Data that lacks a field may be a summary. */
function standInsFor(newest: Snapshot, earlier: Snapshot[], edits: Edit[]): Snapshot[] {
  const carried = edits.flatMap(({ sent, snapshot }): Snapshot[] =>
    sent && snapshot ? [JSON.parse(snapshot)] : [],
  )
  return [...earlier, ...carried.reverse()].filter((other) =>
    hasFieldsOf(other.entities[0]?.[1].value, newest.entities[0]?.[1].value),
  )
}

export function hasFieldsOf(value: unknown, other: unknown): boolean {
  return (
    value !== undefined && (!isObject(other) || Object.keys(other).every((name) => name in Object(value)))
  )
}

/** Whether receipts from before these edits can still change the view. */
function mayLackEarlier(projection: Projection, entityId: string, edits: Edit[]): boolean {
  const { snapshot } = projection
  const [oldest] = edits
  if (oldest?.committed && beganAfter(snapshot, oldest.committed) && !mayLag(snapshot, oldest)) return false
  return !shownIn(projection, entityId).overlay.some(
    ({ effect, committed }) => effect === 'replace' && committed,
  )
}

export function shownIn({ entities }: Projection, entityId: string): Shown {
  return entities.get(entityId) ?? { value: undefined, overlay: [], edits: [] }
}

export async function viewOf<Value>(
  tx: Transaction,
  entityId: string,
  projection: Projection,
): Promise<View<Value>> {
  const [lane, dirtyIds] = await Promise.all([tx.lanes.get(entityId), tx.drafts.dirtyIds(entityId, entityId)])
  const shown = shownIn(projection, entityId)
  const state = syncState(lane, dirtyIds.length > 0)
  return { entityId, value: shown.value as Value | undefined, state, baseRevision: tokenOf(baseOf(shown)) }
}
