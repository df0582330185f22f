import type { Lane } from '../core/records.js'
import type { Query, Store, StoreTransaction } from '../outbox/store/schema.js'

/**
 * The same store, in which the lanes of some records are never chosen for sending. The outbox chooses by asking the
 * lanes' index for its first few, and nothing else does that. Such a lane still takes writes, and is listed and counted.
 */
export function withHeldLanes(store: Store, heldIds: () => Promise<ReadonlySet<string>>): Store {
  return {
    async transact(mode, work) {
      const held = await heldIds()
      return store.transact(mode, held.size ? (tx) => work(passingOver(held, tx)) : work)
    },
    close: () => store.close(),
    destroy: () => store.destroy(),
  }
}

function passingOver(held: ReadonlySet<string>, tx: StoreTransaction): StoreTransaction {
  const firstFree = async (query: Query, limit: number): Promise<Lane[]> => {
    const lanes = await tx.range('lanes', { ...query, limit: limit + held.size })
    return lanes.filter(({ entityId }) => !held.has(entityId)).slice(0, limit)
  }
  return {
    ...tx,
    range: (table, query) =>
      table === 'lanes' && query.byIndex && query.limit
        ? (firstFree(query, query.limit) as never)
        : tx.range(table, query),
  }
}
