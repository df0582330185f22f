import { type Edit, replacesValue } from '../core/edits.js'
import { HoldpostError } from '../core/errors.js'
import { equal } from '../core/json.js'
import { mayLag, NOTHING_KNOWN } from '../core/snapshots.js'
import type { Projection } from '../core/view.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf, type OutboxExtension } from '../outbox/extension.js'
import { keptRead, keysOfReads } from '../outbox/store/reads.js'
import type { Transaction } from '../outbox/store/transaction.js'
import type { Holder } from './holder.js'
import { Keeper, type Place } from './kept-reads.js'
import { type KeptRead, keyOf, newerFirst } from './keys.js'
import { type Began, Requests, type Turn } from './requests.js'

export interface ReadOutcome {
  /** Where the data under the unsent edits came from. `none` means that nothing is known, not that there is nothing. */
  source: 'server' | 'device' | 'none'
  /** When that data was read from the server. */
  readAt?: number
  /** Why the server could not be read, or its answer could not be kept. */
  error?: HoldpostError
}

/** What one read is about, with the server's ids in place of local ones. */
export interface Subject extends Place {
  url: string
  /** The server cannot have it yet. */
  isLocal: boolean
}

/** What a request brought. With a `refusal`, the app's server has ended the kept read. */
export type Fetched = Pick<KeptRead, 'entities' | 'bytes'> &
  Partial<KeptRead> & { mark?: number; refusal?: HoldpostError }

/** How to read one record or list. */
export interface Plan<Result> {
  holder: Holder
  deviceOnly?: boolean
  subjectOf(tx: Transaction): Promise<Subject>
  fetch(subject: Subject, turn: Turn): Promise<Fetched>
  /** Lays the writes on the first of these reads that can be shown. The projection's snapshot has that read's key. */
  project(tx: Transaction, subject: Subject, newestFirst: KeptRead[]): Promise<Projection>
  show(tx: Transaction, subject: Subject, projection: Projection): Promise<Result>
}

// Bounds the reading again when receipts keep overtaking the reads.
const MAX_READS = 3

const readers = new WeakMap<Outbox, Reader>()

export function readerOf(outbox: Outbox): Reader {
  const reader = readers.get(outbox) ?? new Reader(extensionOf(outbox))
  readers.set(outbox, reader)
  return reader
}

/** Reads for one outbox: asks the server, chooses between its answer and the earlier ones, and keeps it. */
class Reader {
  readonly keeper: Keeper
  readonly #outbox: OutboxExtension
  readonly #requests: Requests
  readonly #id: string

  constructor(outbox: OutboxExtension) {
    this.keeper = new Keeper(outbox)
    this.#outbox = outbox
    this.#requests = new Requests(outbox)
    this.#id = outbox.uuid()
  }

  async read<Result>(plan: Plan<Result>): Promise<Result & ReadOutcome> {
    for (let reads = 1; ; reads++) {
      const { fresh, error } = plan.deviceOnly ? {} : await this.#fetch(plan)
      const { result, subject, used, isStored, isOvertaken } = await this.#outbox.read((tx) =>
        this.#show(tx, plan, fresh),
      )
      let notKept: HoldpostError | undefined
      if (used) notKept = await this.keeper.keep(used, subject, plan.holder)
      // A reload would lose the read that stands in, so the device needs the new one after all.
      else if (fresh && !isStored) notKept = await this.keeper.store(fresh, subject, plan.holder)
      if (!isOvertaken || reads === MAX_READS) return { ...result, error: error ?? result.error ?? notKept }
    }
  }

  /** A counter orders the reads of all tabs, since the clock can be set back. A failing disk stops no read. */
  #begin(plan: Plan<unknown>): Promise<[Subject, Began]> {
    const begin = async (tx: Transaction, at: number): Promise<[Subject, Began]> => {
      const { settles, sends, clientId } = tx.meta
      const began = { settles, sends, clientId, readAt: tx.time.wall, beganBy: tx.time.now, at }
      return [await plan.subjectOf(tx), began]
    }
    return this.#outbox
      .write((tx) => {
        tx.meta.reads = (tx.meta.reads ?? 0) + 1
        return begin(tx, tx.meta.reads)
      })
      .catch(() => this.#outbox.read((tx) => begin(tx, (tx.meta.reads ?? 0) + 0.5)))
  }

  async #fetch(plan: Plan<unknown>): Promise<{ fresh?: KeptRead; error?: HoldpostError }> {
    const [subject, began] = await this.#begin(plan)
    if (subject.isLocal) return {}
    const turn = this.#requests.turn(began)
    try {
      const { mark, refusal, ...fetched } = await plan.fetch(subject, turn)
      const key = keyOf(subject, turn.began.at, mark)
      const fresh: KeptRead = {
        ...turn.began,
        ...fetched,
        key,
        [subject.kind === 'rows' ? 'prefix' : 'entityId']: subject.name,
        sends: await this.#outbox.read((tx) => tx.meta.sends),
        firstSettles: began.settles,
        isCounted: true,
        isEnded: !!refusal,
        readerId: this.#id,
        bytes: fetched.bytes + key.length,
      }
      return { fresh, error: refusal }
    } catch (error) {
      if (error instanceof HoldpostError && error.code === 'read_failed') return { error }
      throw error
    }
  }

  async #show<Result>(
    tx: Transaction,
    plan: Plan<Result>,
    fresh: KeptRead | undefined,
  ): Promise<{
    result: Result & ReadOutcome
    subject: Subject
    used?: KeptRead
    isStored: boolean
    isOvertaken: boolean
  }> {
    const subject = await plan.subjectOf(tx)
    const reads = await this.#choices(tx, subject, plan.holder, fresh)
    const readOf = ({ snapshot }: Projection): KeptRead | undefined =>
      reads.find(({ key }) => key === (snapshot as KeptRead).key)
    let projection = await plan.project(tx, subject, reads)
    if (fresh && reads.length > 1 && readOf(projection) === fresh) {
      const earlier = reads.filter((read) => read !== fresh)
      const before = await plan.project(tx, subject, earlier)
      if (isFromReplica(projection, before, subject)) projection = before
    }
    const { snapshot, entities } = projection
    const read = readOf(projection)
    const used = read === fresh ? fresh : undefined
    plan.holder.shown = read
    if (used) plan.holder.answer = used
    const hasData = snapshot !== NOTHING_KNOWN && !read?.isEnded
    // A "+1" or a patch on nothing is no value.
    const shown = entities.get(subject.name)
    const isMadeHere =
      subject.kind === 'rows'
        ? subject.isLocal
        : shown?.value !== undefined && (subject.isLocal || shown.overlay.some(replacesValue))
    const source = hasData && fresh ? 'server' : hasData || isMadeHere ? 'device' : 'none'
    const readAt = hasData ? snapshot.readAt : undefined
    return {
      result: { ...(await plan.show(tx, subject, projection)), source, readAt },
      subject,
      used,
      isStored: !!fresh && !!read && !used && (await keysOfReads(tx.reads, read.key)).length > 0,
      isOvertaken: !!fresh && !(used && projection.isCertain) && tx.meta.settles !== fresh.settles,
    }
  }

  /** The reads that may be shown, newest first. */
  async #choices(tx: Transaction, place: Place, holder: Holder, fresh?: KeptRead): Promise<KeptRead[]> {
    // Only a `key` tells one `load` from another, so without it a caller stays with its own answers.
    const isOwn = ({ key, at, readerId }: KeptRead): boolean =>
      holder.answer ? key === holder.answer.key : !fresh || at < fresh.at || readerId !== this.#id
    const kept = (await this.keeper.find(tx, place, holder)).filter(
      (read) => read.key !== fresh?.key && (place.source || isOwn(read)),
    )
    const reads = [...(fresh ? [fresh] : []), ...kept].sort(newerFirst)
    const end = reads.findIndex(({ isEnded }) => isEnded)
    if (reads.length) return end < 0 ? reads : reads.slice(0, end || 1)
    const old = await keptRead(tx.reads, place.oldKey)
    return old ? [old] : []
  }
}

/** A new read that still shows, just after a receipt, what that receipt replaced. */
function isFromReplica(fresh: Projection, before: Projection, { kind }: Subject): boolean {
  const { snapshot } = fresh
  const isRecent = (edit: Edit): boolean =>
    !!edit.effect && (edit.committed?.position ?? Infinity) <= snapshot.settles && mayLag(snapshot, edit)
  for (const [entityId, { overlay, known, value }] of before.entities) {
    const now = fresh.entities.get(entityId)
    // A record that a list lacks may belong to another page or filter.
    if (!overlay.some(isRecent) || (kind === 'rows' && !now?.known)) continue
    const isUnchanged =
      equal(now?.known, known) || (now?.known?.value === undefined && known?.value === undefined)
    if ((isUnchanged && !equal(value, known?.value)) || now?.overlay.some(isRecent)) return true
  }
  return false
}
