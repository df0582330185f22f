import { equal } from '../core/json.js'
import type { KeptRead } from './keys.js'
import { type Json, type PageShape, Pages } from './pages.js'

/** A kept read as one list takes it: with that list's rows, from as many pages as it wants. */
export interface Listing extends KeptRead {
  json: Json
  hasMore: boolean
  /** For each page, how many rows the list has with it. */
  ends: number[]
  /** The rows that pruning has changed or added since the server's answer. */
  folded: Set<string>
}

export function listingOf<Item>(read: KeptRead, pages: Pages<Item>): Listing {
  const { entities, json, ends, next } = pages
  return { ...read, entities, json, ends, hasMore: !!next, folded: new Set() }
}

/** Gives nothing if the list's functions do not fit the read, as after an update of the app. */
export function readListing<Item>(
  read: KeptRead,
  shape: PageShape<Item>,
  count: number,
): Listing | undefined {
  const { prefix = '', pages, entities, listed = 0 } = read
  // Format 2 kept the rows alone.
  if (!pages) return { ...read, json: undefined, hasMore: false, ends: [], folded: new Set() }
  try {
    const listing = listingOf(read, new Pages(prefix, shape, pages.slice(0, count)))
    if (read.settles === read.firstSettles) return listing
    // Pruning has advanced `entities`, which are the rows of the list that kept this read.
    const own = listing.entities
    const isWhole = count >= pages.length
    if ((isWhole && own.length !== listed) || own.some(([id], at) => id !== entities[at]?.[0])) return
    const rows = [...entities.slice(0, own.length), ...entities.slice(listed)]
    const folded = rows.filter(([, known], at) => !equal(known, own[at]?.[1])).map(([id]) => id)
    return { ...listing, entities: rows, folded: new Set(folded) }
  } catch {
    return
  }
}

/** Those with more of the wanted pages come first, so that a list does not shrink. */
export function deepestFirst(newestFirst: Listing[], count: number): Listing[] {
  const depthOf = ({ hasMore, ends }: Listing): number =>
    hasMore && ends.length < count ? ends.length : Number.MAX_SAFE_INTEGER
  return newestFirst.sort((a, b) => depthOf(b) - depthOf(a))
}
