import { LAST_ID } from '../../core/ids.js'
import { equal } from '../../core/json.js'
import { countsOf, emptyLane, holdOf, reopen } from '../../core/lanes.js'
import type { Counts, Hold, Lane, LaneState, Meta } from '../../core/records.js'
import { type Marker, markersOf, putMarker } from './markers.js'
import type { News } from './news.js'
import type { Query, StoreTransaction } from './schema.js'
import type { StoreTime } from './time.js'

/** What a lane adds to the totals and to `extras`. */
interface Share {
  counts: Counts
  hold?: Hold
  markers: Marker[]
}

function shareOf(lane: Lane): Share {
  return { counts: countsOf(lane), hold: holdOf(lane), markers: markersOf(lane) }
}

/** The lanes of one transaction. Each is read once and written once, and the totals follow. */
export class Lanes {
  readonly #store: StoreTransaction
  readonly #meta: Meta
  readonly #time: StoreTime
  readonly #news: News
  readonly #known = new Map<string, Lane>()
  /** Each lane's share of the totals as they stand. */
  readonly #counted = new Map<Lane, Share>()
  readonly #unsaved = new Set<Lane>()

  constructor(store: StoreTransaction, meta: Meta, time: StoreTime, news: News) {
    this.#store = store
    this.#meta = meta
    this.#time = time
    this.#news = news
  }

  /** The one object for this lane in this transaction. */
  adopt(stored: Lane): Lane {
    const known = this.#known.get(stored.entityId)
    if (known) return known
    this.#known.set(stored.entityId, stored)
    this.#counted.set(stored, shareOf(stored))
    return stored
  }

  async get(entityId: string): Promise<Lane> {
    return this.#known.get(entityId) ?? this.adopt(await readLane(this.#store, entityId))
  }

  /** Lanes in one state, the earliest due first. */
  inState(state: LaneState, limit?: number, dueFrom = 0): Promise<Lane[]> {
    return this.#range({ byIndex: true, from: [state, dueFrom, ''], to: [state, Infinity], limit })
  }

  /** The lanes that wait for this operation or local id. */
  awaiting(key: string): Promise<Lane[]> {
    return this.#range({ byIndex: true, from: ['blocked', 0, key], to: ['blocked', 0, key] })
  }

  withPrefix(prefix: string): Promise<Lane[]> {
    return this.#range({ from: prefix, to: prefix ? prefix + LAST_ID : [] })
  }

  changed(lane: Lane): void {
    lane.shownOn &&= undefined
    this.#unsaved.add(lane)
    this.#news.entityIds.add(lane.entityId)
  }

  reopen(lane: Lane, dueAt?: number): void {
    if (lane.notBefore <= this.#time.now) lane.notBefore = 0
    reopen(lane, dueAt)
    this.changed(lane)
    this.#news.runnable = true
  }

  /** Writes the changed lanes, and brings the totals up to date. */
  save(): void {
    for (const lane of this.#unsaved) {
      const before = this.#counted.get(lane) as Share
      const after = shareOf(lane)
      this.#count(before, -1)
      this.#count(after, 1)
      if (!equal(before.markers, after.markers)) {
        for (const marker of before.markers) this.#store.delete('extras', marker)
        for (const marker of after.markers) putMarker(this.#store, marker)
      }
      this.#counted.set(lane, after)
      if (lane.size) this.#store.put('lanes', lane)
      else this.#store.delete('lanes', lane.entityId)
    }
    this.#unsaved.clear()
  }

  #count({ counts, hold }: Share, sign: number): void {
    for (const name in counts) this.#meta.counts[name as keyof Counts] += sign * counts[name as keyof Counts]
    if (!hold) return
    const { held } = this.#meta
    held[hold] = (held[hold] ?? 0) + sign
    if (!held[hold]) delete held[hold]
  }

  async #range(query: Query): Promise<Lane[]> {
    this.save()
    return (await this.#store.range('lanes', query)).map((lane) => this.adopt(lane))
  }
}

export async function readLane(store: StoreTransaction, entityId: string): Promise<Lane> {
  return (await store.get('lanes', entityId)) ?? emptyLane(entityId)
}
