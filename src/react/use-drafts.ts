import type { DraftState, Outbox } from '../index.js'
import { concernsPrefix } from './concerns.js'
import { keepRows } from './same-data.js'
import { useLiveRead } from './use-live-read.js'

/** The drafts with edits that are not submitted, kept current. `undefined` until storage has answered. */
export function useDrafts<Value>(
  outbox: Outbox,
  { prefix = '' }: { prefix?: string } = {},
): DraftState<Value>[] | undefined {
  return useLiveRead<DraftState<Value>[]>(outbox, {
    key: prefix,
    inputs: [],
    read: async (previous) =>
      keepRows(previous, await outbox.drafts<Value>({ prefix }), (draft) => draft.entityId),
    concerns: (change) => concernsPrefix(change, prefix),
  })
}
