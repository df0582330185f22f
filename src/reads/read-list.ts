import { copyOfValue } from '../core/copy.js'
import { demand, demandKnown, describeValue, type HoldpostError } from '../core/errors.js'
import type { Snapshot } from '../core/records.js'
import type { Projection } from '../core/view.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { LoadContext } from '../outbox/guard/reading.js'
import type { Awaitable } from '../outbox/options.js'
import { httpUrl, type Settings } from '../outbox/settings.js'
import { Holder } from './holder.js'
import { type KeptRead, keysOf, parseKey, sourceOf } from './keys.js'
import { deepestFirst, type Listing, listingOf, readListing } from './listings.js'
import { projectList } from './lists.js'
import { OtherReads } from './other-reads.js'
import { type Json, type PageShape, Pages } from './pages.js'
import { type RowToKeep, readAhead } from './read-ahead.js'
import { type Plan, type ReadOutcome, readerOf, type Subject } from './reader.js'
import { type Began, type ReadOptions, urlIn, withServerIds } from './requests.js'
import type { RowMemory } from './row-memory.js'
import { checkListShape, named, type Row, type RowRules, rowsOf } from './rows.js'

export interface ReadListOptions<Item> extends ReadOptions, PageShape<Item>, Pick<RowRules<Item>, 'where'> {
  /** In place of `url`. It must bypass caches. */
  load?(context: LoadContext): Awaitable<readonly Item[]>
  /** How many pages are read, with `nextOf`. `Infinity` reads them all. Default 1. */
  pages?: number
  /** The URL that `readEntity` reads an item's record from. Those records are then kept for offline too. */
  urlOf?(item: Item): string | URL | undefined
}

interface ListView<Item> {
  rows: Row<Item>[]
  /** `nextOf` names a page after these. */
  hasMore: boolean
  /** The first page's answer, as the server gave it. */
  json: Json
  error?: HoldpostError
}

export type ListRead<Item> = ListView<Item> & ReadOutcome

/** What a list remembers from one read to the next. */
export class ListHolder extends Holder {
  /** By the answers that they were taken from. */
  readonly listings = new WeakMap<object, { count: number; listing: Listing | undefined }>()
}

const OPTIONS = 'prefix url load key idOf revisionOf itemsOf where nextOf pages urlOf deviceOnly'.split(' ')

/** Reads a list, or offline gives its last known rows, with the unsent edits, deletes and creates. */
export async function readList<Item>(
  outbox: Outbox,
  options: ReadListOptions<Item>,
): Promise<ListRead<Item>> {
  return readWith(outbox, options, new ListHolder())
}

/** A live list asks the server and shows the device's rows in separate steps. */
interface LiveStep<Item> {
  memory?: RowMemory<Item>
  /** It makes no rows, and only leaves the answer with the holder. */
  onlyFetches?: boolean
  /** The holder's last answer may do for all pages but the last. */
  addsPage?: boolean
}

export async function readWith<Item>(
  outbox: Outbox,
  options: ReadListOptions<Item>,
  holder: ListHolder,
  live: LiveStep<Item> = {},
): Promise<ListRead<Item>> {
  checkListOptions(options)
  const extension = extensionOf(outbox)
  const { origins, baseUrl } = extension.settings as Settings
  const { pages: count = 1, urlOf } = options
  const given = urlIn(extension, options, 'readList')
  let fetched: { subject: Subject; pages: Pages<Item> } | undefined
  let others: OtherReads

  function listingFor(read: KeptRead): Listing[] {
    const known = holder.listings.get(read.pages ?? read)
    if (known?.count === count) return known.listing ? [known.listing] : []
    const isFresh = fetched && read.pages === fetched.pages.pages
    const listing = fetched && isFresh ? listingOf(read, fetched.pages) : readListing(read, options, count)
    holder.listings.set(read.pages ?? read, { count, listing })
    return listing ? [listing] : []
  }

  const plan: Plan<ListView<Item>> = {
    holder,
    deviceOnly: options.deviceOnly,
    async subjectOf(tx) {
      const found = await withServerIds(tx, options.prefix, given)
      const oldKey = `list ${JSON.stringify([found.name, options.key ?? found.url])}`
      return { ...found, kind: 'rows', source: sourceOf(found.url, options.key), oldKey }
    },

    async fetch(subject, turn) {
      const place = keysOf('rows', subject.name, subject.source)
      const stored = live.addsPage && (await extension.read((tx) => holder.keys(tx, place)))
      const earlier = stored ? extensible(holder.answer, count, turn.began, stored) : undefined
      const pages = new Pages(subject.name, options, earlier?.pages)
      if (options.load) {
        const loaded = copyOfValue((await turn.load(options.load)) ?? null)
        pages.add({ url: '', at: turn.began.at, headers: {}, loaded })
      }
      const refusal = await pages.fetch(turn, subject.url, count, origins)
      if (refusal) return { entities: [], bytes: 0, refusal }
      fetched = { subject, pages }
      const { entities, bytes, next } = pages
      const read = {
        entities,
        bytes,
        pages: pages.pages,
        listed: entities.length,
        isComplete: !!options.nextOf && !next,
      }
      const dates = earlier && { readAt: earlier.readAt, beganBy: earlier.beganBy }
      return { ...read, ...dates, mark: pages.pages.length }
    },

    async project(tx, { name }, reads) {
      others = new OtherReads(tx, extension, holder, name)
      const listings = deepestFirst(reads.flatMap(listingFor), count)
      const projectOn = (snapshots: Snapshot[]): Promise<Projection> =>
        projectList(tx, extension, name, snapshots)
      if (!live.memory) return projectOn(listings)
      const alsoRead = (await others.unlike(listings)).map((key) => key.name)
      const folded = listings.flatMap((listing) => [...listing.folded])
      return live.memory.project(tx, name, listings, projectOn, [...alsoRead, ...folded])
    },

    async show(tx, { name }, projection) {
      const { json, hasMore = false, folded, entities } = projection.snapshot as Snapshot & Partial<Listing>
      if (live.onlyFetches) return { rows: [], hasMore, json }
      let error: HoldpostError | undefined
      const rows = await rowsOf<Item>(tx, name, projection, {
        where: options.where,
        onError(failure) {
          error ??= failure
        },
        keptOf: (entityId) => others.recordOf(entityId, entities[0]?.[1].value),
        later: await others.later(projection),
        folded,
        hasMore,
      })
      return { rows: live.memory?.merge(projection, rows) ?? rows, hasMore, json, error }
    },
  }

  const result = await readerOf(outbox).read(plan)
  if (!urlOf || !fetched) return result
  try {
    const rows = fetched.pages.entities.flatMap(([entityId, known]): RowToKeep[] => {
      const url = named('urlOf', () => urlOf(known.value as Item))
      return url ? [{ entityId, known, url: httpUrl(url, baseUrl, 'The result of urlOf').href }] : []
    })
    readAhead(outbox, fetched.subject, rows)
    return result
  } catch (error) {
    return { ...result, error: result.error ?? (error as HoldpostError) }
  }
}

function checkListOptions<Item>(options: ReadListOptions<Item>): void {
  demandKnown(options, OPTIONS, 'readList')
  checkListShape(options)
  const { pages = 1, nextOf, load } = options
  for (const name of ['itemsOf', 'revisionOf', 'nextOf', 'urlOf'] as const)
    demand(!options[name] || typeof options[name] === 'function', `${name} must be a function`)
  demand(
    pages >= 1 && Math.floor(pages) === pages,
    `pages is ${describeValue(pages)}, not a whole number above 0 or Infinity`,
  )
  demand(pages === 1 || nextOf, 'pages needs nextOf, which finds the next page')
  demand(!nextOf || !load, 'nextOf needs url. A load function gives the whole list')
}

/** Pages from two moments are one read only if no write has left or settled between them, and no other read came. */
function extensible(
  answer: KeptRead | undefined,
  count: number,
  now: Began,
  storedKeys: string[],
): KeptRead | undefined {
  const isQuiet = answer?.settles === now.settles && answer.sends === now.sends
  const isLatest = isQuiet && storedKeys.every((key) => parseKey(key).at <= answer.at)
  return isLatest && answer.pages?.length === count - 1 ? answer : undefined
}
