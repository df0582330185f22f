import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { demandSameKey, Listeners, type Live, oneAtATime } from './live.js'
import { sameData } from './same-data.js'
import { type Names, Subject } from './subject.js'

export interface StoredQuery<Snapshot, Options> {
  names: Names
  initial: Snapshot
  /** The options that say what is read. */
  keyOf(options: Options): unknown[]
  /** The options whose change calls for a new read. */
  inputsOf?(options: Options): unknown[]
  read(options: Options, previous: Snapshot): Promise<Snapshot>
  /** Whether a snapshot shows nothing new. By default all their data is compared. */
  isSame?(previous: Snapshot, next: Snapshot): boolean
  /** After a read it rests three times as long, so that a burst of writes does not wait for a read after each. */
  rests?: boolean
  /** Whether it shows what is typed in drafts. */
  showsDrafts?: boolean
  /** More work for as long as there are listeners. Gives the function that stops it. */
  start?(subject: Subject): () => void
}

// A burst of changes waits at most this long for the next look at the storage.
const MAX_REST_MS = 300

/** Keeps a read from the device's storage current. */
export function followStored<Snapshot, Options>(
  outbox: Outbox,
  first: Options,
  query: StoredQuery<Snapshot, Options>,
): { live: Live<Snapshot, Options>; options(): Options; snapshot(): Snapshot; reread(): Promise<void> } {
  const { initial, inputsOf, isSame = sameData } = query
  const keyOf = (options: Options): string => JSON.stringify(query.keyOf(options))
  const key = keyOf(first)
  const subject = new Subject(outbox, query.names)
  let options = first
  let snapshot = initial
  let failure: { error: unknown } | undefined
  let restsUntil = 0
  let stopResting: (() => void) | undefined
  const now = (): number => extensionOf(outbox).ports.clock.now()

  const reread = oneAtATime(async () => {
    if (!listeners.any) return
    try {
      const beganAt = now()
      await subject.learnServerIds()
      const next = await query.read(options, snapshot)
      if (query.rests) restsUntil = now() + 3 * (now() - beganAt)
      if (!failure && isSame(snapshot, next)) return
      snapshot = next
      failure = undefined
    } catch (error) {
      // A page that signs out closes its outbox, and keeps what it shows until it leaves.
      if (snapshot !== initial && extensionOf(outbox).closing.aborted) return
      failure = { error }
    }
    listeners.notify()
  })

  function rereadRested(): void {
    const leftMs = Math.min(restsUntil - now(), MAX_REST_MS)
    if (stopResting) return
    if (leftMs <= 0) void reread()
    else
      stopResting = extensionOf(outbox).ports.clock.after(leftMs, () => {
        stopResting = undefined
        void reread()
      })
  }

  const listeners: Listeners = new Listeners(() => {
    const unsubscribe = outbox.subscribe((change) => {
      if ((query.showsDrafts || !change.draftsOnly) && subject.isChangedBy(change)) rereadRested()
    })
    void reread()
    const stop = query.start?.(subject)
    return () => {
      unsubscribe()
      stopResting?.()
      stopResting = undefined
      stop?.()
    }
  })

  const live: Live<Snapshot, Options> = {
    key,
    initial,
    subscribe: listeners.subscribe,
    get() {
      if (failure) throw failure.error
      return snapshot
    },
    update(next) {
      demandSameKey(key, keyOf(next))
      const isUnchanged = sameData(inputsOf?.(options), inputsOf?.(next))
      options = next
      if (!isUnchanged) void reread()
    },
  }
  return { live, options: () => options, snapshot: () => snapshot, reread }
}

/** For snapshots whose fields keep their identity while they do not change. It looks at no row. */
export function sameFields<Snapshot extends object>(previous: Snapshot, next: Snapshot): boolean {
  return (Object.keys(next) as (keyof Snapshot)[]).every((name) => previous[name] === next[name])
}
