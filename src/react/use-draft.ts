import { useEffect, useMemo, useSyncExternalStore } from 'react'
import type { Outbox } from '../index.js'
import {
  createDraftStore,
  type DraftActions,
  type DraftSnapshot,
  type ServerValue,
  unreadDraft,
} from './draft-store.js'

export type UseDraftResult<Value> = DraftSnapshot<Value> & DraftActions<Value>

/** A draft for controlled inputs. `server` goes to `draft.load` whenever its content changes. */
export function useDraft<Value>(
  outbox: Outbox,
  entityId: string,
  server?: ServerValue<Value>,
): UseDraftResult<Value> {
  const store = useMemo(() => createDraftStore<Value>(outbox, entityId), [outbox, entityId])
  const snapshot = useSyncExternalStore<DraftSnapshot<Value>>(store.subscribe, store.snapshot, unreadDraft)
  // Passed on whole, so that `load` can refuse a misnamed `baseRevision`.
  useEffect(() => store.load(server?.value === undefined ? undefined : server), [store, server])
  return useMemo(() => ({ ...snapshot, ...store.actions }), [snapshot, store])
}
