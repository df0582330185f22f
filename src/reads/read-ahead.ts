/** Keeps the record of each of a list's rows, for the `urlOf` option. */

import { ignore } from '../core/errors.js'
import { remember } from '../core/memory.js'
import type { Known } from '../core/records.js'
import type { Reply } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { keysOfReads } from '../outbox/store/reads.js'
import { sameRevision } from '../protocol/headers.js'
import { Holder } from './holder.js'
import { keysOf, keysUnder, markOf, parseKey } from './keys.js'
import { entityPlan } from './read-entity.js'
import { type ReadOutcome, readerOf, type Subject } from './reader.js'

export interface RowToKeep {
  entityId: string
  url: string
  known: Known
}

// After this many failures in a row the link or the server is down, or there is no room. The list's next read goes on.
const MAX_FAILURES = 3

const workers = new WeakMap<Outbox, ReadAhead>()

/** Returns at once. The rows take the place of those that this list gave before. */
export function readAhead(outbox: Outbox, list: Subject, rows: RowToKeep[]): void {
  const worker = workers.get(outbox) ?? new ReadAhead(outbox)
  workers.set(outbox, worker)
  worker.add(list, rows)
}

class ReadAhead {
  readonly #outbox: Outbox
  /** By how each list's keys begin. */
  readonly #waiting = new Map<string, { prefix: string; rows: RowToKeep[] }>()
  /** By URL: the hash of the row that it was read for, kept or not, or `undefined` after a failure that may pass. */
  readonly #tried = new Map<string, number | undefined>()
  #last = Promise.resolve()

  constructor(outbox: Outbox) {
    this.#outbox = outbox
  }

  add({ kind, name, source }: Subject, rows: RowToKeep[]): void {
    const list = keysOf(kind, name, source)
    this.#waiting.set(list, { prefix: name, rows })
    this.#last = this.#last.then(() => this.#run(list)).catch(ignore)
  }

  async #run(list: string): Promise<void> {
    const { prefix = '', rows } = this.#waiting.get(list) ?? {}
    if (!rows) return
    this.#waiting.delete(list)
    const keys = await extensionOf(this.#outbox).read((tx) => keysOfReads(tx.reads, keysUnder(prefix)))
    const marks = new Map(keys.map(parseKey).map(({ source, mark }) => [source, mark]))
    const urls = new Set(rows.map(({ url }) => url))
    const spares = (key: string): boolean =>
      key.startsWith(list) || (key.startsWith(keysUnder(prefix)) && urls.has(parseKey(key).source))
    // Rows that failed go last, so that they cannot hold up the others for good.
    const hasFailed = ({ url }: RowToKeep): number => +(this.#tried.has(url) && !this.#tried.get(url))
    let failures = 0
    for (const row of rows.sort((a, b) => hasFailed(a) - hasFailed(b))) {
      const mark = markOf(row.known)
      const isDone = marks.get(row.url) === mark || this.#tried.get(row.url) === mark
      if (!isDone) await this.#writesDone()
      if (this.#waiting.has(list)) return
      const { error } = isDone ? {} : await this.#read(row, mark, spares)
      const status = (error?.cause as Reply | undefined)?.status ?? 500
      const mayPass = error?.code === 'read_failed' && (status >= 500 || [401, 408, 429].includes(status))
      remember(this.#tried, row.url, mayPass ? undefined : mark)
      if (!isDone) failures = mayPass || error?.code === 'storage_full' ? failures + 1 : 0
      if (failures === MAX_FAILURES) return
    }
  }

  #read(
    { entityId, url, known }: RowToKeep,
    mark: number,
    spares: Subject['spares'],
  ): Promise<Partial<ReadOutcome>> {
    const plan = entityPlan(this.#outbox, { entityId, url }, new Holder())
    return readerOf(this.#outbox).read({
      ...plan,
      subjectOf: async (tx) => ({ ...(await plan.subjectOf(tx)), spares }),
      async fetch(subject, turn) {
        const fetched = await plan.fetch(subject, turn)
        const revision = fetched.entities[0]?.[1].revision
        const hasMovedOn = known.revision && revision && !sameRevision(known.revision, revision)
        return { ...fetched, mark: hasMovedOn ? undefined : mark, isAhead: true }
      },
    })
  }

  /** A person's writes have the link first. */
  async #writesDone(): Promise<void> {
    if (!this.#outbox.status.sending) return
    await new Promise<void>((resolve) => {
      const stop = this.#outbox.subscribe(({ status }) => {
        if (status.sending) return
        stop()
        resolve()
      })
    })
  }
}
