import { operationIdAt, orderOf } from '../../core/ids.js'
import type { Lane, OperationRecord, Payload } from '../../core/records.js'
import { originOf } from '../../core/urls.js'
import { KEY } from '../../protocol/headers.js'
import { ownLocalIds } from '../ledger/local-ids.js'
import type { Ports } from '../ports.js'
import type { Transaction } from '../store/transaction.js'

export type WholeOperation = OperationRecord & { payload: Payload }

/** Puts an operation into its lane, at the place that its id gives it. */
export function insert(tx: Transaction, lane: Lane, operation: WholeOperation): void {
  const { operationId } = operation
  tx.operations.add(operation)
  tx.news.inserted ??= []
  tx.news.inserted.push(operation)
  tx.meta.oldest ??= { operationId, createdAt: operation.createdAt }
  tx.meta.origins[originOf(operation.url)] ??= 0
  if (operation.dependsOn) tx.meta.dependants++
  if (operationId > lane.last) lane.last = operationId
  if (lane.size++) tx.lanes.changed(lane)
  else {
    lane.turn = operationId
    tx.lanes.reopen(lane)
  }
}

/** Inserts a changed copy of an operation at the same place, with a new key, and gives its id. */
export async function insertInPlace(
  tx: Transaction,
  ports: Pick<Ports, 'uuid'>,
  copy: WholeOperation,
): Promise<string> {
  const operationId = operationIdAt(orderOf(copy.operationId), ports.uuid())
  const { [KEY]: _, ...headers } = copy.headers
  const uses = copy.uses && (await ownLocalIds(tx, copy.uses))
  insert(tx, await tx.lanes.get(copy.entityId), {
    ...copy,
    operationId,
    headers,
    uses,
    editedAt: tx.time.now,
  })
  return operationId
}
