import { Emitter } from '../../core/emitter.js'
import { toReceipt } from '../../core/receipts.js'
import type { Counts, ReceiptRecord } from '../../core/records.js'
import type { Receipt, Status } from '../../core/types.js'
import type { Change } from '../api.js'
import type { Clock } from '../ports.js'
import type { Committed } from '../store/database.js'

/** What one transaction did, as every tab hears it. */
export interface Commit {
  clientId: string
  version: number
  changed: boolean
  counts: Counts
  /** The outbox that holds the lease, and those that have paused. */
  sender?: string
  pausedBy: string[]
  /** A lane waits for a sign-in. */
  isTurnedAway: boolean
  oldestAt?: number
  entityIds: string[]
  draftsOnly?: boolean
  /** The drafts that changed and stayed dirty or clean, each with the first revision that has the change. */
  draftRevisions?: [entityId: string, revision: number][]
  receipts: ReceiptRecord[]
  renamed: [from: string, to: string][]
}

export function commitOf({ meta, news, changed }: Committed): Commit {
  const { clientId, version, counts, lease, pausedBy, held, oldest } = meta
  const { receipts, renamed } = news
  const entityIds = [...new Set([...news.entityIds, ...news.draftIds.keys()])]
  return {
    clientId,
    version,
    changed,
    counts,
    sender: lease?.owner,
    pausedBy,
    isTurnedAway: !!held['sign-in'],
    oldestAt: oldest?.createdAt,
    entityIds,
    draftsOnly: !news.entityIds.size,
    draftRevisions: [...news.draftIds],
    receipts,
    renamed,
  }
}

export const INITIAL_STATUS: Status = {
  ready: false,
  pending: 0,
  sending: 0,
  needsReview: 0,
  stuck: 0,
  oldestAt: undefined,
  link: 'unknown',
  paused: false,
  needsSignIn: false,
  persistent: false,
  problem: undefined,
}

// How long another tab's message may lag behind its commit before it counts as lost.
const MESSAGE_LAG_MS = 500

/** Keeps `status`, and tells subscribers. */
export class Notifier {
  status = INITIAL_STATUS
  /** This outbox has paused. `status` shows that before it is stored. */
  pausedHere = false
  /** The commits of every tab. */
  readonly commits = new Emitter<Commit>()
  /** Commits may have gone unheard. */
  readonly refreshed = new Emitter()
  readonly closed = new Emitter()
  latest?: Commit
  /** Someone else is signed in, or has opened this name since. */
  isOtherUser = false
  readonly #clock: Clock
  readonly #listeners = new Set<(change: Change) => void>()
  readonly #problems = new Map<string, string>()
  /** Every commit up to `#version` has been heard. `#heard` counts the later ones that have. */
  #version = 0
  #heard = 0
  #stopLagTimer?: () => void

  constructor(clock: Clock) {
    this.#clock = clock
  }

  subscribe(listener: (change: Change) => void): () => void {
    const own = (change: Change): void => listener(change)
    this.#listeners.add(own)
    return () => this.#listeners.delete(own)
  }

  update(
    patch: Partial<Status>,
    entityIds: string[] | 'all' = [],
    receipts: Receipt[] = [],
    draftsOnly = false,
  ): void {
    const paused = this.pausedHere || !!this.latest?.pausedBy.length
    const next = {
      ...this.status,
      ...patch,
      paused,
      needsSignIn: this.isOtherUser || !!this.latest?.isTurnedAway,
    }
    const differs = (Object.keys(next) as (keyof Status)[]).some((key) => next[key] !== this.status[key])
    if (differs) this.status = next
    if (!differs && !entityIds.length) return
    const change = {
      status: this.status,
      entityIds: entityIds === 'all' ? undefined : entityIds,
      receipts,
      draftsOnly,
    }
    // Each listener runs in a microtask of its own, so that one that throws is reported and harms no other.
    for (const listener of this.#listeners) {
      queueMicrotask(() => this.#listeners.has(listener) && listener(change))
    }
  }

  setOtherUser(isOtherUser: boolean): void {
    this.isOtherUser = isOtherUser
    this.update({})
  }

  /** Sets or ends what one source has to say in `status.problem`. Several stand on a line each. */
  report(source: string, problem?: string): void {
    if (this.#problems.get(source) === problem) return
    if (problem) this.#problems.set(source, problem)
    else this.#problems.delete(source)
    this.update({ problem: [...new Set(this.#problems.values())].join('\n') || undefined })
  }

  hear(commit: Commit): void {
    const previous = this.latest
    const isNewDatabase = !previous || (previous.clientId !== commit.clientId && previous.version > 0)
    if (isNewDatabase || commit.version >= previous.version) this.latest = commit
    if (isNewDatabase) this.#catchUp()
    else if (commit.changed && commit.version > this.#version) this.#heard++
    if (this.#hasGap()) {
      this.#stopLagTimer ??= this.#clock.after(MESSAGE_LAG_MS, () => {
        this.#stopLagTimer = undefined
        if (this.#hasGap()) this.refresh()
      })
    }
    this.commits.emit(commit)
    const receipts = this.#listeners.size ? commit.receipts.map(toReceipt) : []
    const { counts, oldestAt } = this.latest as Commit
    const { queued, sending, reviews, stuck } = counts
    const pending = queued - sending - reviews
    this.update(
      { ready: true, pending, sending, needsReview: reviews, stuck, oldestAt },
      commit.entityIds,
      receipts,
      commit.draftsOnly && commit.entityIds.length > 0,
    )
    if (previous && isNewDatabase) this.refresh()
  }

  /** The latest commit without its news. Another tab can tell from its version that it missed a change. */
  summary(): Commit | undefined {
    return (
      this.latest && {
        ...this.latest,
        changed: false,
        entityIds: [],
        draftRevisions: [],
        receipts: [],
        renamed: [],
      }
    )
  }

  /** Has everyone look at the store again, since changes may have gone unheard. */
  refresh(): void {
    this.#catchUp()
    this.refreshed.emit()
    this.update({}, 'all')
  }

  close(): void {
    this.#stopLagTimer?.()
    this.#listeners.clear()
    this.closed.emit()
  }

  #catchUp(): void {
    this.#version = this.latest?.version ?? 0
    this.#heard = 0
  }

  #hasGap(): boolean {
    return (this.latest?.version ?? 0) > this.#version + this.#heard
  }
}
