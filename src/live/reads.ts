/** Live reads from the server, which show what the device knows until it answers. */

import type { Outbox } from '../outbox/api.js'
import type { ReadOutcome } from '../reads/kept-reads.js'
import {
  type EntityRead,
  type ListRead,
  type ReadEntityOptions,
  type ReadListOptions,
  readEntity,
  readList,
} from '../reads/reads.js'
import type { Live } from './live.js'
import { readAgain } from './read-again.js'
import { keepRows, keepToken, sameData } from './same-data.js'
import { followStored, type StoredQuery } from './stored.js'

export interface Reading {
  /** The first read from the server has neither ended nor failed. What the device knows shows meanwhile. */
  loading: boolean
  /** Reads from the server now, and resolves once the result shows. A failure appears as `error`. */
  refresh(): Promise<void>
}

export type LiveEntityRead<Value> = EntityRead<Value> & Reading
export type LiveListRead<Item> = ListRead<Item> & Reading

/** `readEntity`, kept current. */
export function liveReadEntity<Value>(
  outbox: Outbox,
  options: ReadEntityOptions<Value>,
): Live<LiveEntityRead<Value>, ReadEntityOptions<Value>> {
  const { entityId, url } = options
  return followRead<EntityRead<Value>, ReadEntityOptions<Value>>(outbox, options, {
    names: { entityId, url },
    initial: { entityId, value: undefined, state: 'committed', baseRevision: undefined, source: 'none' },
    keyOf: ({ entityId, url, deviceOnly }) => [entityId, url, deviceOnly],
    async read(options, previous) {
      const read = keepToken(previous, await readEntity<Value>(outbox, options))
      return sameData(previous.value, read.value) ? { ...read, value: previous.value } : read
    },
  })
}

/** `readList`, kept current. A row that did not change keeps its identity. */
export function liveReadList<Item>(
  outbox: Outbox,
  options: ReadListOptions<Item>,
): Live<LiveListRead<Item>, ReadListOptions<Item>> {
  return followRead<ListRead<Item>, ReadListOptions<Item>>(outbox, options, {
    names: { prefix: options.prefix, url: options.url },
    initial: { rows: [], source: 'none' },
    keyOf: ({ prefix, url, key, deviceOnly }) => [prefix, url, key, deviceOnly],
    async read(options, previous) {
      const read = await readList(outbox, options)
      return { ...read, rows: keepRows(previous.rows, read.rows, (row) => row.entityId) }
    },
  })
}

/** The server's answer is kept on the device and shown from there, so no result can overtake a newer one. */
function followRead<Result extends ReadOutcome, Options extends { deviceOnly?: boolean }>(
  outbox: Outbox,
  first: Options,
  query: StoredQuery<Result, Options>,
): Live<Result & Reading, Options> {
  let last: Partial<ReadOutcome> & { thrown?: unknown } = {}
  let loading = !first.deviceOnly

  const server = readAgain(outbox, async () => {
    try {
      const { source, error } = await query.read(stored.options(), query.initial)
      // The same failure again is no change.
      last = { source, error: error && error.message === last.error?.message ? last.error : error }
    } catch (thrown) {
      last = { thrown }
    }
    loading = false
    await stored.reread()
    return !last.error && !last.thrown
  })
  const refresh = server.now

  const stored = followStored<Result & Reading, Options>(outbox, first, {
    ...query,
    initial: { ...query.initial, readAt: undefined, error: undefined, loading, refresh },
    start: first.deviceOnly ? undefined : server.start,
    async read(options, previous) {
      // Taken first: what is read now may lack an answer that comes meanwhile.
      const [{ source, error, thrown }, isLoading] = [last, loading]
      if (thrown) throw thrown
      const known = await query.read({ ...options, deviceOnly: true }, previous)
      const isFresh = source === 'server' && known.source !== 'none'
      return { ...known, source: isFresh ? source : known.source, error, loading: isLoading, refresh }
    },
  })
  return stored.live
}
