import type { Outbox, ReadInfo, View } from '../index.js'
import { concernsEntity } from './concerns.js'
import { sameData } from './same-data.js'
import { useView } from './use-view.js'

/**
 * The server's data with the operations that it lacks. It is `undefined` until storage has answered,
 * because the bare data would show an edit as undone for a moment.
 */
export function useEntity<Value>(
  outbox: Outbox,
  entityId: string,
  serverData: Value | undefined,
  { revision, fetchedAt }: ReadInfo = {},
): View<Value> | undefined {
  return useView<View<Value>>(outbox, {
    key: entityId,
    inputs: [serverData, revision, fetchedAt],
    hasData: serverData !== undefined,
    isEmpty: (view) => view.value === undefined,
    async read(previous) {
      const view = await outbox.view(entityId, serverData, { revision, fetchedAt })
      return previous && sameData(previous, view) ? previous : view
    },
    concerns: (change, view) => concernsEntity(change, entityId, view?.entityId),
  })
}
