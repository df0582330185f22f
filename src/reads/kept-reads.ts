import { HoldpostError } from '../core/errors.js'
import type { OutboxExtension } from '../outbox/extension.js'
import { keptRead, keysByAge } from '../outbox/store/reads.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { type Holder, isCurrent } from './holder.js'
import { type KeptRead, keysOf, newerFirst, parseKey, type ReadName } from './keys.js'

export interface Place extends ReadName {
  /** Where format 2 kept it, as tabs of that release still do. */
  oldKey: string
  /** Further reads that must not make room for it. */
  spares?(key: string): boolean
}

/** Keeps the reads of one outbox within `maxReadBytes` in storage, and as much again in memory. */
export class Keeper {
  /** The live queries that have listeners. */
  readonly onScreen = new Set<Holder>()
  readonly #outbox: OutboxExtension
  /** The latest reads that could not be stored, oldest first. */
  #unstored: KeptRead[] = []

  constructor(outbox: OutboxExtension) {
    this.#outbox = outbox
  }

  /** Each read of this place that the device has, in storage or in memory. */
  async find(tx: Transaction, { kind, name, source }: Place, holder: Holder): Promise<KeptRead[]> {
    const prefix = keysOf(kind, name, source)
    const inMemory = [...this.#unstored, holder.shown, holder.answer].filter(
      (read): read is KeptRead => !!read?.key.startsWith(prefix) && isCurrent(tx, read),
    )
    const stored = await holder.load(tx, await holder.keys(tx, prefix))
    return [...new Map([...inMemory, ...stored].map((read) => [read.key, read])).values()]
  }

  /** Stores a read in the place of the earlier ones. If it cannot, they stay, and it gives the reason. */
  async store(fresh: KeptRead, place: Place, holder: Holder): Promise<HoldpostError | undefined> {
    const refusal = (code: HoldpostError['code'], why: string): HoldpostError =>
      new HoldpostError(code, `${place.source || place.name} was read, but is not kept for offline: ${why}`)
    // One read must not push out all the others.
    if (fresh.bytes > this.#outbox.settings.maxReadBytes / 2)
      return refusal('too_large', `its ${fresh.bytes} characters are over half of maxReadBytes`)
    return this.#outbox
      .write((tx) => this.#store(tx, fresh, place, holder))
      .then(
        (isStored) => (isStored ? undefined : refusal('storage_full', 'what is shown fills maxReadBytes')),
        ({ code = 'storage_failed', message }) => refusal(code, message),
      )
  }

  /** As `store`, but a read that cannot be stored takes the place of the earlier ones in memory. */
  async keep(fresh: KeptRead, place: Place, holder: Holder): Promise<HoldpostError | undefined> {
    const { maxReadBytes } = this.#outbox.settings
    const failure = await this.store(fresh, place, holder)
    const prefix = keysOf(place.kind, place.name, place.source)
    const others = this.#unstored.filter((read) => !read.key.startsWith(prefix) || !replaces(fresh, read))
    // A list's rows are taken from its answers again, so memory need not hold both.
    const lean = fresh.pages ? { ...fresh, entities: [] } : fresh
    const isWanted = failure && !fresh.isAhead && fresh.bytes <= maxReadBytes
    let room = maxReadBytes
    this.#unstored = (isWanted ? [...others, lean] : others)
      .reverse()
      .filter(({ bytes }) => {
        room -= bytes
        return room >= 0
      })
      .reverse()
    return failure
  }

  async #store(tx: Transaction, fresh: KeptRead, place: Place, holder: Holder): Promise<boolean> {
    const stored = await holder.load(tx, await holder.keys(tx, keysOf(place.kind, place.name, place.source)))
    if (stored.some((read) => replaces(read, fresh))) return true
    const old = fresh.isEnded || isGone(fresh) ? await keptRead(tx.reads, place.oldKey) : undefined
    const replaced = [...stored.filter((read) => replaces(fresh, read)), ...(old ? [old] : [])]
    const growth = replaced.reduce((bytes, read) => bytes - read.bytes, fresh.bytes)
    const shown = [...this.onScreen].flatMap(({ shown, answer }) => [shown?.key, answer?.key])
    const spared = new Set([...shown, ...replaced.map(({ key }) => key)])
    const hasRoom = await this.#makeRoom(tx, growth, (key) => spared.has(key) || !!place.spares?.(key))
    if (!hasRoom) return false
    for (const read of replaced) tx.reads.replace(read)
    tx.reads.replace(undefined, fresh)
    // No screen shows the first copy that `urlOf` keeps of a row, and a long list would be drawn again for each.
    if (!fresh.isAhead || replaced.length || !parseKey(fresh.key).mark) tx.news.entityIds.add(place.name)
    return true
  }

  async #makeRoom(tx: Transaction, bytes: number, isSpared: (key: string) => boolean): Promise<boolean> {
    const hasRoom = (): boolean =>
      bytes <= 0 || (tx.meta.readBytes ?? 0) + bytes <= this.#outbox.settings.maxReadBytes
    for (const key of hasRoom() ? [] : await keysByAge(tx.reads)) {
      if (!isSpared(key)) tx.reads.replace(await keptRead(tx.reads, key))
      if (hasRoom()) break
    }
    return hasRoom()
  }
}

/** A newer read replaces an older one, but a read of one page leaves a read of five for use offline. */
function replaces(read: KeptRead, other: KeptRead): boolean {
  const reachesAsFar = !read.pages || read.isComplete || read.pages.length >= (other.pages?.length ?? 0)
  return reachesAsFar && newerFirst(read, other) <= 0
}

function isGone({ entityId, entities }: KeptRead): boolean {
  return !!entityId && entities[0]?.[1].value === undefined
}
