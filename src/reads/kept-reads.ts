import { type Edit, replacesValue } from '../core/edits.js'
import { HoldpostError, ignore, messageOf } from '../core/errors.js'
import { equal } from '../core/json.js'
import { remember } from '../core/memory.js'
import type { ReadRecord, Snapshot } from '../core/records.js'
import { mayLag, NOTHING_KNOWN } from '../core/snapshots.js'
import type { Projection } from '../core/view.js'
import type { OutboxExtension } from '../outbox/extension.js'
import { WrongUser } from '../outbox/guard/session.js'
import type { Transaction } from '../outbox/store/transaction.js'

/** What one read is about, with the server's ids in place of local ones. */
export interface Subject extends Pick<ReadRecord, 'key' | 'entityId' | 'prefix'> {
  /** Absent while the server cannot have it yet. */
  fetch?(): Promise<Snapshot['entities']>
}

export interface ReadOutcome {
  /** Where the data under the unsent edits came from. `none` means that nothing is known, not that there is nothing. */
  source: 'server' | 'device' | 'none'
  /** When that data was read from the server. */
  readAt?: number
  /** Why the server could not be read. */
  error?: HoldpostError
}

interface Plan<Result> {
  subjectOf(tx: Transaction): Promise<Subject>
  project(tx: Transaction, subject: Subject, newestFirst: Snapshot[]): Promise<Projection>
  show(tx: Transaction, subject: Subject, projection: Projection): Promise<Result>
  deviceOnly?: boolean
}

type Began = Pick<ReadRecord, 'settles' | 'readAt' | 'beganBy' | 'at'>

// Bounds the reading again when receipts keep overtaking the reads.
const MAX_READS = 3

/** Reads for one outbox, and keeps the last known state of each. */
export class Reader {
  readonly #outbox: OutboxExtension
  readonly #underWay = new Map<string, { settles: number; done: Promise<ReadRecord> }>()
  /** Reads that were too large to keep, or found the disk full. */
  readonly #unstored = new Map<string, ReadRecord>()

  constructor(outbox: OutboxExtension) {
    this.#outbox = outbox
  }

  async read<Result>(plan: Plan<Result>): Promise<Result & ReadOutcome> {
    for (let reads = 1; ; reads++) {
      const begun = plan.deviceOnly ? undefined : await this.#begin(plan)
      let fresh: ReadRecord | undefined
      let error: HoldpostError | undefined
      try {
        if (begun?.subject.fetch) fresh = await this.#fetch(begun.subject, begun.began)
      } catch (failure) {
        if (failure instanceof HoldpostError && failure.code !== 'read_failed') throw failure
        error =
          failure instanceof HoldpostError
            ? failure
            : new HoldpostError('read_failed', whyUnread(failure), failure)
      }
      const { result, isUsed, isOvertaken } = await this.#outbox.read((tx) => this.#show(tx, plan, fresh))
      // One that stands in for the new read may have found the disk full.
      const used = fresh && (isUsed ? fresh : this.#unstored.get(fresh.key))
      if (used) await this.#keep(used)
      if (!fresh || !isOvertaken || reads === MAX_READS) return { ...result, error }
    }
  }

  /** A counter orders the reads of all tabs, since the clock can be set back. A failing disk stops no read. */
  #begin(plan: Plan<unknown>): Promise<{ subject: Subject; began: Began }> {
    const begin = async (tx: Transaction, at: number) => ({
      subject: await plan.subjectOf(tx),
      began: { settles: tx.meta.settles, readAt: tx.time.wall, beganBy: tx.time.now, at },
    })
    return this.#outbox
      .write((tx) => {
        tx.meta.reads = (tx.meta.reads ?? 0) + 1
        return begin(tx, tx.meta.reads)
      })
      .catch(() => this.#outbox.read((tx) => begin(tx, (tx.meta.reads ?? 0) + 0.5)))
  }

  /** Callers share a request, unless a receipt has come since it began. */
  #fetch({ fetch, ...names }: Subject, began: Began): Promise<ReadRecord> {
    const { key } = names
    const shared = this.#underWay.get(key)
    if (shared?.settles === began.settles) return shared.done
    const done = (fetch as NonNullable<typeof fetch>)()
      .then(async (entities) => {
        const sends = await this.#outbox.read((tx) => tx.meta.sends)
        return {
          ...names,
          ...began,
          entities,
          sends,
          isCounted: true,
          bytes: JSON.stringify(entities).length + key.length,
        }
      })
      .finally(() => this.#underWay.get(key)?.done === done && this.#underWay.delete(key))
    this.#underWay.set(key, { settles: began.settles, done })
    return done
  }

  async #show<Result>(
    tx: Transaction,
    plan: Plan<Result>,
    given: ReadRecord | undefined,
  ): Promise<{ result: Result & ReadOutcome; isUsed: boolean; isOvertaken: boolean }> {
    // A receipt may have brought the server's id meanwhile.
    const subject = await plan.subjectOf(tx)
    const fresh = given?.key === subject.key ? given : undefined
    // Pruning advances only the stored reads, so one in memory would step back.
    if ((this.#unstored.get(subject.key)?.settles ?? 0) < (tx.meta.foldedUpTo ?? 0))
      this.#unstored.delete(subject.key)
    const kept = [this.#unstored.get(subject.key), await tx.reads.get(subject.key)]
      .flatMap((record) => record ?? [])
      .sort(newerFirst)
    let projection = await plan.project(tx, subject, [...(fresh ? [fresh] : []), ...kept].sort(newerFirst))
    const [last] = kept
    if (fresh && last && projection.snapshot === fresh) {
      const before = await plan.project(tx, subject, [last])
      if (isFromReplica(projection, before)) projection = before
    }
    const { snapshot, entities } = projection
    // A "+1" or a patch on nothing is no value.
    const shown = entities.get(subject.entityId ?? '')
    const isWhole = shown?.value !== undefined && (!subject.fetch || shown.overlay.some(replacesValue))
    const isKnown = snapshot !== NOTHING_KNOWN || isWhole || (!subject.fetch && !subject.entityId)
    const source = fresh ? 'server' : isKnown ? 'device' : 'none'
    const result = {
      ...(await plan.show(tx, subject, projection)),
      source,
      readAt: snapshot.readAt || undefined,
    } as const
    const isUsed = snapshot === fresh
    return { result, isUsed, isOvertaken: !isUsed && tx.meta.settles !== given?.settles }
  }

  async #keep(fresh: ReadRecord): Promise<void> {
    const { key, entityId, prefix = '' } = fresh
    const { maxReadBytes } = this.#outbox.settings
    // One read must not push out all the others.
    const fits = fresh.bytes <= maxReadBytes / 2
    const storing = this.#outbox.write(async (tx) => {
      const stored = await tx.reads.get(key)
      if (stored && newerFirst(stored, fresh) < 0) return
      tx.reads.replace(stored, fits ? fresh : undefined)
      await tx.reads.shrinkTo(maxReadBytes)
      if (fits && !equal(stored?.entities, fresh.entities)) tx.news.entityIds.add(entityId ?? prefix)
    })
    if (await storing.then(() => fits, ignore)) this.#unstored.delete(key)
    else remember(this.#unstored, key, fresh)
  }
}

function newerFirst(a: ReadRecord, b: ReadRecord): number {
  return b.settles - a.settles || b.at - a.at
}

/** A new read that still shows, just after a receipt, what that receipt replaced. */
function isFromReplica(fresh: Projection, before: Projection): boolean {
  const { snapshot } = fresh
  const isRecent = (edit: Edit): boolean =>
    !!edit.effect && (edit.committed?.position ?? Infinity) <= snapshot.settles && mayLag(snapshot, edit)
  return [...before.entities].some(([entityId, { overlay, known, value }]) => {
    const now = fresh.entities.get(entityId)
    const isUnchanged =
      equal(now?.known, known) || (now?.known?.value === undefined && known?.value === undefined)
    return (
      overlay.some(isRecent) &&
      ((isUnchanged && !equal(value, known?.value)) || !!now?.overlay.some(isRecent))
    )
  })
}

function whyUnread(failure: unknown): string {
  return failure instanceof WrongUser
    ? 'Another user is signed in'
    : `It could not be read: ${messageOf(failure)}`
}
