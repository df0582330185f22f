import type { Draft, DraftState, Outbox, WriteRequest } from '../index.js'
import { concernsEntity } from './concerns.js'
import { sameData } from './same-data.js'

export interface DraftSnapshot<Value> {
  /** False until storage has answered. */
  ready: boolean
  /** What to show in the editor. It follows `set` at once, ahead of storage. */
  value: Value | undefined
  /** Whether the value has edits that are not submitted. */
  dirty: boolean
  /** The stored revision, for `update(change, { ifRevision })`. */
  revision: number | undefined
  /** The ETag that the edits began from. */
  baseRevision: string | null | undefined
  /** Values that another tab wrote and this one had not seen. */
  clashes: Value[]
  /** Why the value on screen is not stored, or why the draft could not be read. */
  error: Error | undefined
}

export interface DraftActions<Value> extends Pick<Draft<Value>, 'update' | 'submit' | 'resolveClash'> {
  /** Shows the value now and stores it. A failure appears as `error`, and the value stays on screen. */
  set(value: Value): void
  /** Drops the edits, and goes back to the server's value where the hook was given one. */
  discard(): Promise<void>
}

export type ServerValue<Value> = Parameters<Draft<Value>['load']>[0]

const UNREAD: DraftSnapshot<never> = {
  ready: false,
  value: undefined,
  dirty: false,
  revision: undefined,
  baseRevision: undefined,
  clashes: [],
  error: undefined,
}

export const unreadDraft = (): DraftSnapshot<never> => UNREAD

/** A synchronous face on a draft: an input whose value arrives a task late loses its caret. */
export function createDraftStore<Value>(outbox: Outbox, entityId: string) {
  const draft = outbox.draft<Value>(entityId)
  let snapshot: DraftSnapshot<Value> = UNREAD
  let notify: (() => void) | undefined
  let server: ServerValue<Value> | undefined
  let serverSpelling: string | undefined
  /** Typing that storage has not confirmed. No stored value may replace it on screen. */
  let unstored: { value: Value } | undefined
  let serverIsNew = false
  let stale = false
  let reading = false

  function show(change: Partial<DraftSnapshot<Value>>): void {
    const next = { ...snapshot, ...change }
    if (sameData(snapshot, next)) return
    snapshot = next
    notify?.()
  }

  function showStored(state: DraftState<Value> | undefined): void {
    serverSpelling = state?.entityId
    if (unstored) return
    show({
      ready: true,
      value: sameData(snapshot.value, state?.value) ? snapshot.value : state?.value,
      dirty: state?.dirty ?? false,
      revision: state?.revision,
      baseRevision: state?.baseRevision,
      clashes: state?.clashes ?? [],
      error: undefined,
    })
  }

  // What a draft gives counts as seen by the person, so nothing is read while it could not be shown.
  async function catchUp(): Promise<void> {
    if (reading) return
    reading = true
    while ((stale || serverIsNew) && notify && !unstored) {
      const toLoad = serverIsNew ? server : undefined
      stale = serverIsNew = false
      try {
        showStored(await (toLoad ? draft.load(toLoad) : draft.get()))
      } catch (error) {
        show({ error: error as Error })
      }
    }
    reading = false
  }

  async function store(value: Value): Promise<void> {
    const typing = { value }
    unstored = typing
    show({ value, dirty: true })
    try {
      const state = await draft.set(value)
      if (unstored !== typing) return
      unstored = undefined
      showStored(state)
      void catchUp()
    } catch (error) {
      if (unstored === typing) show({ error: error as Error })
      throw error
    }
  }

  /** After a failed write, storage holds an older value than the person sees. */
  function onceStored<Result>(action: () => Promise<Result>): Promise<Result> {
    return unstored && snapshot.error ? store(unstored.value).then(action) : action()
  }

  async function changeStored(change: () => Promise<DraftState<Value>>): Promise<DraftState<Value>> {
    const state = await onceStored(change)
    showStored(state)
    return state
  }

  const actions: DraftActions<Value> = {
    set: (value) => void store(value).catch(() => {}),
    update: (change, options) => changeStored(() => draft.update(change, options)),
    resolveClash: (choice) => changeStored(() => draft.resolveClash(choice)),
    submit: (request: WriteRequest) => onceStored(() => draft.submit(request)),
    async discard() {
      unstored = undefined
      // Called together, so that no read finds the draft missing in between.
      const [, state] = await Promise.all([draft.discard(), server && draft.load(server)])
      showStored(state)
    },
  }

  return {
    actions,
    snapshot: (): DraftSnapshot<Value> => snapshot,
    subscribe(listener: () => void): () => void {
      notify = listener
      const unsubscribe = outbox.subscribe((change) => {
        if (!concernsEntity(change, entityId, serverSpelling)) return
        stale = true
        void catchUp()
      })
      stale = true
      // The effect that brings the server's value runs next, and one read can serve both.
      queueMicrotask(catchUp)
      return () => {
        notify = undefined
        unsubscribe()
      }
    },
    load(next: ServerValue<Value> | undefined): void {
      if (sameData(server, next)) return
      server = next
      serverIsNew = true
      void catchUp()
    },
  }
}
