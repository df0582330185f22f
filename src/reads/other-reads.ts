/** What the other kept reads know of a list's rows. */

import { isObject, type JsonObject } from '../core/json.js'
import type { Known, Snapshot } from '../core/records.js'
import type { Projection, Shown } from '../core/view.js'
import type { OutboxExtension } from '../outbox/extension.js'
import { keptRead, keysOfReads } from '../outbox/store/reads.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { shownIn } from '../outbox/views/views.js'
import { sameRevision } from '../protocol/headers.js'
import type { Holder } from './holder.js'
import { type KeptRead, keysOf, keysUnder, markOf, newerFirst, parseKey, type ReadKey } from './keys.js'
import type { Listing } from './listings.js'
import { positionsIn } from './row-memory.js'

export class OtherReads {
  readonly #tx: Transaction
  readonly #views: OutboxExtension['views']
  readonly #holder: Holder
  readonly #prefix: string
  #records?: Promise<ReadKey[]>
  #lists?: Promise<KeptRead[]>

  constructor(tx: Transaction, { views }: OutboxExtension, holder: Holder, prefix: string) {
    this.#tx = tx
    this.#views = views
    this.#holder = holder
    this.#prefix = prefix
  }

  /** The reads of single records under the list's prefix, oldest first. */
  #recordKeys(): Promise<ReadKey[]> {
    this.#records ??= this.#holder
      .keys(this.#tx, keysUnder(this.#prefix))
      .then((keys) => keys.map(parseKey).sort((a, b) => a.at - b.at))
    return this.#records
  }

  /** The reads of these lists' rows, but for those that `urlOf` made for a row just as it is. */
  async unlike(lists: Snapshot[]): Promise<ReadKey[]> {
    return (await this.#recordKeys()).filter(({ name, mark }) =>
      lists.some(({ entities }) => {
        const row = entities[positionsIn(entities).get(name) ?? -1]?.[1]
        return row && mark !== markOf(row)
      }),
    )
  }

  /** The rows whose record was read after their page, as those reads show them. */
  async later({ snapshot, entities }: Projection): Promise<Map<string, Shown>> {
    const { pages, ends = [], at, folded } = snapshot as Partial<Listing>
    const readAt = (entityId: string): number => {
      const position = positionsIn(snapshot.entities).get(entityId) ?? Infinity
      return pages?.[ends.findIndex((end) => position < end)]?.at ?? at ?? Infinity
    }
    const keys = (await this.unlike([snapshot])).filter(
      ({ name, at }) => entities.get(name)?.known && at > readAt(name),
    )
    const exampleOf = (name: string): unknown => {
      const fieldIn = ([, { value }]: [string, Known]): unknown => (isObject(value) ? value[name] : null)
      const example = snapshot.entities.find((entity) => !isBlank(fieldIn(entity)))
      return example && fieldIn(example)
    }
    const rows = new Map<string, Shown>()
    const reads = await this.#holder.load(
      this.#tx,
      keys.map(({ key }) => key),
    )
    for (const read of reads) {
      const [entityId = '', known = { value: undefined }] = read.entities[0] ?? []
      const row = rows.get(entityId) ?? (entities.get(entityId) as Shown)
      // The server lists this row, so a URL from `urlOf` that fails may just be wrong.
      if (known.value === undefined && read.isAhead) continue
      // What then differs is only a matter of form, such as a row's excerpt of a text.
      if (row.known?.revision && sameRevision(row.known.revision, known.revision ?? '')) continue
      const isWritten = row.edits.length || folded?.has(entityId)
      const record = isWritten
        ? await this.#show(read, entityId, known)
        : { ...row, known, value: known.value }
      if (record) rows.set(entityId, follow(row, record, exampleOf))
    }
    return rows
  }

  /** A record that the list lacks, from the newest read that has all the fields of `sample`, or else the newest. */
  async recordOf(entityId: string, sample: unknown): Promise<Shown | undefined> {
    const keys = (await this.#recordKeys()).flatMap(({ name, key }) => (name === entityId ? key : []))
    this.#lists ??= this.#loadLists()
    const reads = await Promise.all([
      this.#lists,
      this.#holder.load(this.#tx, keys),
      keptRead(this.#tx.reads, `entity ${entityId}`).then((old) => old ?? []),
    ])
    const found = reads
      .flat()
      .sort(newerFirst)
      .flatMap((read) => {
        const known = read.entities[positionsIn(read.entities).get(entityId) ?? -1]?.[1]
        return known ? { read, known } : []
      })
    const { read, known } =
      found.find(({ known }) => lacking(sample, known.value).length === 0) ?? found[0] ?? {}
    return read && known && this.#show(read, entityId, known, true)
  }

  async #loadLists(): Promise<KeptRead[]> {
    const keys = await Promise.all([
      this.#holder.keys(this.#tx, keysOf('rows', this.#prefix)),
      keysOfReads(this.#tx.reads, keysOf('list', this.#prefix)),
    ])
    return this.#holder.load(this.#tx, keys.flat())
  }

  async #show(
    read: KeptRead,
    entityId: string,
    known: Known,
    evenInDoubt = false,
  ): Promise<Shown | undefined> {
    const snapshot: KeptRead = { ...read, entities: [[entityId, known]] }
    const projection = await this.#views.projectEntity(this.#tx, entityId, [snapshot])
    return projection.isCertain || evenInDoubt ? shownIn(projection, entityId) : undefined
  }
}

/** Gives a field as another row has it, for a row whose own is blank and so shows no form. */
type ExampleOf = (name: string) => unknown

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (Array.isArray(value) && !value.length)
}

function haveSameForm(a: unknown, b: unknown): boolean {
  if (isBlank(a) || isBlank(b)) return true
  if (Array.isArray(a) || Array.isArray(b))
    return Array.isArray(a) && Array.isArray(b) && haveSameForm(a[0], b[0])
  if (isObject(a) && isObject(b)) return Object.keys(a).every((name) => haveSameForm(a[name], b[name]))
  return typeof a === typeof b
}

/** The row's fields that a record lacks, or has in another form, as `{ id, name }` where the list has an id. */
function lacking(row: unknown, record: unknown, exampleOf?: ExampleOf): string[] {
  if (!isObject(row) || record === undefined) return []
  const other = isObject(record) ? record : {}
  const fits = (name: string): boolean =>
    isBlank(other[name]) || haveSameForm(isBlank(row[name]) ? exampleOf?.(name) : row[name], other[name])
  return Object.keys(row).filter((name) => !Object.hasOwn(other, name) || !fits(name))
}

/** A save of the row may stand on the record's revision only if all its fields are the record's. */
function follow(row: Shown, record: Shown, exampleOf: ExampleOf): Shown {
  if (record.value === undefined) return record
  if (!row.known || !isObject(row.value)) return row
  const merged = (own: unknown, later: unknown): unknown => {
    if (!isObject(own) || later === undefined) return own
    const kept = lacking(own, later, exampleOf)
    return Object.fromEntries(
      Object.keys(own).map((name) => [name, (kept.includes(name) ? own : (later as JsonObject))[name]]),
    )
  }
  const base = record.known?.revision && !lacking(row.value, record.value, exampleOf).length ? record : row
  return {
    ...base,
    value: merged(row.value, record.value),
    known: { ...base.known, value: merged(row.known.value, record.known?.value) },
  }
}
