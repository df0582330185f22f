import { LAST_ID } from '../../core/ids.js'
import type { Lane, OperationRecord, Payload } from '../../core/records.js'
import { sizeOf } from '../../core/replies.js'
import type { StoreTransaction } from './schema.js'

// A small payload costs less inside its operation. A large one is read only to be sent.
const MAX_INLINE_SIZE = 32_768

/** The queued operations and their payloads. Lists come in the order of submission. */
export function operationsIn(store: StoreTransaction) {
  return {
    async get(operationId: string): Promise<OperationRecord | undefined> {
      return (await store.range('operations', { byIndex: true, from: operationId, to: operationId }))[0]
    },

    /** The lane's newest operation, unless that has been settled. */
    lastOf({ entityId, last }: Lane): Promise<OperationRecord | undefined> {
      return store.get('operations', [entityId, last])
    },

    ofLane(entityId: string, limit?: number, from = ''): Promise<OperationRecord[]> {
      return store.range('operations', { from: [entityId, from], to: [entityId, LAST_ID], limit })
    },

    ofAllLanes(limit: number, from: string): Promise<OperationRecord[]> {
      return store.range('operations', { byIndex: true, from, to: LAST_ID, limit })
    },

    /** The operations of the entities that begin with `prefix`, lane by lane. */
    withPrefix(prefix: string): Promise<OperationRecord[]> {
      return store.range('operations', { from: [prefix], to: [prefix + LAST_ID] })
    },

    async payloadOf({ payload, operationId }: OperationRecord): Promise<Payload | undefined> {
      return payload ?? store.get('payloads', operationId)
    },

    /** The payload, but never a large one that holds bytes. */
    async textPayloadOf(operation: OperationRecord): Promise<Payload> {
      const isBytes = operation.format === 'bytes' || operation.format === 'multipart'
      return (isBytes ? operation.payload : await this.payloadOf(operation)) ?? {}
    },

    add(operation: OperationRecord & { payload: Payload }): void {
      const { payload, ...rest } = operation
      let { size } = operation
      for (const part of [payload.baseValue, payload.input, payload.snapshot, payload.submitted?.body])
        size += sizeOf(part)
      const isInline = size <= MAX_INLINE_SIZE
      if (!isInline) store.put('payloads', { ...payload, operationId: operation.operationId })
      store.put('operations', isInline ? operation : rest)
    },

    move(operation: OperationRecord, entityId: string): void {
      this.remove(operation)
      store.put('operations', { ...operation, entityId })
    },

    /** Removes `first`, or all of its lane from `first` to `last`. `removePayload` removes their payloads. */
    remove(first: OperationRecord, last?: OperationRecord): void {
      const { entityId } = first
      store.delete('operations', [entityId, first.operationId], last && [entityId, last.operationId])
    },

    removePayload({ payload, operationId }: OperationRecord): void {
      if (!payload) store.delete('payloads', operationId)
    },
  }
}
