import type { Change, ListOptions, Operation, Outbox, Receipt } from '../index.js'
import { concernsEntity } from './concerns.js'
import { keepRows } from './same-data.js'
import { useLiveRead } from './use-live-read.js'

type Row = Operation | Receipt

function useRows<Kind extends Row>(
  outbox: Outbox,
  options: ListOptions,
  read: () => Promise<Kind[]>,
): Kind[] | undefined {
  const { entityId, needsReview, after, limit } = options
  return useLiveRead<Kind[]>(outbox, {
    key: JSON.stringify([entityId, needsReview, after]),
    inputs: [limit],
    read: async (previous) => keepRows(previous, await read(), (row) => row.operationId),
    // With no row, nothing tells how the server spells a local id, so any change may be this entity's.
    concerns: (change: Change, rows) =>
      entityId === undefined || !rows?.[0] || concernsEntity(change, entityId, rows[0].entityId),
  })
}

/** `outbox.list(options)`, kept current. `undefined` until storage has answered. */
export function useOperations(outbox: Outbox, options: ListOptions = {}): Operation[] | undefined {
  return useRows(outbox, options, () => outbox.list(options))
}

/** `outbox.receipts(options)`, kept current. `undefined` until storage has answered. */
export function useReceipts(
  outbox: Outbox,
  options: { entityId?: string; limit?: number } = {},
): Receipt[] | undefined {
  return useRows(outbox, options, () => outbox.receipts(options))
}
