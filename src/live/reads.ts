/** Live reads from the server, which show what the device knows until it answers. */

import type { HoldpostError } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { Holder } from '../reads/holder.js'
import { type EntityRead, entityPlan, type ReadEntityOptions } from '../reads/read-entity.js'
import { ListHolder, type ListRead, type ReadListOptions, readWith } from '../reads/read-list.js'
import { type ReadOutcome, readerOf } from '../reads/reader.js'
import { RowMemory } from '../reads/row-memory.js'
import type { Live } from './live.js'
import { readAgain } from './read-again.js'
import { keepRows, keepToken, sameData } from './same-data.js'
import { followStored, type StoredQuery, sameFields } from './stored.js'

export interface Reading {
  /** The first read from the server has neither ended nor failed. What the device knows shows meanwhile. */
  loading: boolean
  /** Reads from the server now, and resolves once the result shows. A failure appears as `error`. */
  refresh(): Promise<void>
}

export interface Paging {
  /** Adds the next page, and resolves once it shows. A call made meanwhile adds no other. A failure appears as `error`. */
  loadMore(): Promise<void>
  loadingMore: boolean
}

export type LiveEntityRead<Value> = EntityRead<Value> & Reading
export type LiveListRead<Item> = ListRead<Item> & Reading & Paging

/** `readEntity`, kept current. */
export function liveReadEntity<Value>(
  outbox: Outbox,
  options: ReadEntityOptions<Value>,
): Live<LiveEntityRead<Value>, ReadEntityOptions<Value>> {
  const { entityId, url } = options
  const holder = new Holder()
  const read = async (options: ReadEntityOptions<Value>): Promise<EntityRead<Value>> =>
    readerOf(outbox).read(entityPlan(outbox, options, holder))
  return followRead<EntityRead<Value>, ReadEntityOptions<Value>>(outbox, options, {
    holder,
    names: { entityId, url },
    initial: { entityId, value: undefined, state: 'committed', baseRevision: undefined, source: 'none' },
    keyOf: ({ entityId, url, key, deviceOnly }) => [entityId, url, key, deviceOnly],
    fetch: read,
    async read(options, previous) {
      const next = keepToken(previous, await read(options))
      return sameData(previous.value, next.value) ? { ...next, value: previous.value } : next
    },
  }).live
}

/** `readList`, kept current. A row that did not change keeps its identity. */
export function liveReadList<Item>(
  outbox: Outbox,
  first: ReadListOptions<Item>,
): Live<LiveListRead<Item>, ReadListOptions<Item>> {
  const holder = new ListHolder()
  const memory = new RowMemory<Item>((previous, next) => keepRows(previous, next, (row) => row.entityId))
  /** How many pages `loadMore` has asked for, and how many are shown. */
  let [wanted, shown] = [1, 0]
  /** How many may show until the server has been asked for more. A longer kept read may be much older. */
  let limit = Infinity
  let more: Promise<void> | undefined
  let lastJson: unknown
  const paged = (options: ReadListOptions<Item>, most = Infinity): ReadListOptions<Item> => {
    const pages = Math.min(Math.max(wanted, options.pages ?? 1), most)
    return options.nextOf ? { ...options, pages } : options
  }

  function stayWithShownRead(): void {
    if (!first.deviceOnly) limit = holder.shown?.pages?.length ?? Infinity
  }

  async function addPage(): Promise<void> {
    wanted = shown + 1
    stayWithShownRead()
    // The read on screen may have that page already.
    await Promise.all([reread(), readMore()])
    // A page that cannot be read must not fail each later read of those before it.
    if (snapshot().error) wanted = Math.min(wanted, shown)
  }

  function loadMore(): Promise<void> {
    if (!snapshot().hasMore) return more ?? Promise.resolve()
    more ??= addPage().finally(() => {
      more = undefined
      return reread()
    })
    return more
  }

  const { live, options, snapshot, reread, readMore } = followRead<
    ListRead<Item> & Paging,
    ReadListOptions<Item>
  >(outbox, first, {
    holder,
    names: { prefix: first.prefix, url: first.url },
    initial: { rows: [], hasMore: false, json: undefined, source: 'none', loadMore, loadingMore: false },
    keyOf: ({ prefix, url, key, deviceOnly }) => [prefix, url, key, deviceOnly],
    inputsOf: ({ where, pages }) => [where, pages],
    rests: true,
    fetch(given, addsPage) {
      const asked = paged(given)
      return readWith(outbox, asked, holder, { onlyFetches: true, addsPage }).finally(() => {
        if ((asked.pages ?? 1) >= (paged(options()).pages ?? 1)) limit = Infinity
      })
    },
    async read(options, previous) {
      const asked = paged(options, limit)
      const read = await readWith(outbox, asked, holder, { memory })
      shown = Math.min(holder.shown?.pages?.length ?? 0, asked.pages ?? 1)
      const isSame = read.json === lastJson || sameData(previous.json, read.json)
      lastJson = read.json
      const rows = read.rows.length || previous.rows.length ? read.rows : previous.rows
      return { ...read, rows, json: isSame ? previous.json : read.json, loadMore, loadingMore: !!more }
    },
  })
  return {
    ...live,
    update(next) {
      const isLonger = (next.pages ?? 1) > (options().pages ?? 1)
      if (isLonger) stayWithShownRead()
      live.update(next)
      if (isLonger) void readMore()
    },
  }
}

interface ReadQuery<Result, Options> extends StoredQuery<Result, Options> {
  holder: Holder
  /** Reads from the server, and leaves the answer where `read` finds it. */
  fetch(options: Options, addsPage: boolean): Promise<ReadOutcome>
}

interface Followed<Snapshot, Options> {
  live: Live<Snapshot, Options>
  options(): Options
  snapshot(): Snapshot
  reread(): Promise<void>
  readMore(): Promise<void>
}

/** The server's answer is kept on the device and shown from there, so no result can overtake a newer one. */
function followRead<Result extends ReadOutcome, Options extends { deviceOnly?: boolean }>(
  outbox: Outbox,
  first: Options,
  query: ReadQuery<Result, Options>,
): Followed<Result & Reading, Options> {
  let last: Partial<ReadOutcome> & { thrown?: unknown } = {}
  let loading = !first.deviceOnly

  const server = readAgain(outbox, async (addsPage) => {
    try {
      const { source, error } = await query.fetch(stored.options(), addsPage)
      last = { source, error }
    } catch (thrown) {
      last = { thrown }
    }
    loading = false
    await stored.reread()
    // Reading again would not make an answer small enough to keep.
    return last.error?.code !== 'read_failed' && !last.thrown
  })
  const refresh = server.now

  const stored = followStored<Result & Reading, Options>(outbox, first, {
    ...query,
    initial: { ...query.initial, readAt: undefined, error: undefined, loading, refresh },
    isSame: sameFields,
    start(subject) {
      const { onScreen } = readerOf(outbox).keeper
      const stop = first.deviceOnly ? undefined : server.start(subject)
      onScreen.add(query.holder)
      return () => {
        onScreen.delete(query.holder)
        stop?.()
      }
    },
    async read(options, previous) {
      // Taken first: what is read now may lack an answer that comes meanwhile.
      const [{ source, error, thrown }, isLoading] = [last, loading]
      if (thrown) throw thrown
      const known = await query.read({ ...options, deviceOnly: true }, previous)
      const isFresh = source === 'server' && known.source !== 'none'
      // The answer was only in memory, and pruning has outdated it.
      if (source === 'server' && !query.holder.shown && previous.source !== 'none') void refresh()
      return {
        ...known,
        source: isFresh ? source : known.source,
        error: sameError(previous.error, error ?? known.error),
        loading: isLoading,
        refresh,
      }
    },
  })
  return { ...stored, readMore: server.more }
}

/** The same failure again is no change. */
function sameError(
  previous: HoldpostError | undefined,
  next: HoldpostError | undefined,
): HoldpostError | undefined {
  return next?.message === previous?.message ? previous : next
}
